import numpy as np
import pytest
from small_worlds import CORRIDOR, MATRIX, RELAY, prepare, run

import gridfolk
from gridfolk.assembly.registry import make_world
from gridfolk.experiments.evaluation.trained import TrainedPolicy
from gridfolk.learners import Learner, LearnerSettings, Whole, assignment
from gridfolk.learners.assignment import assign_learners, resolved_section
from gridfolk.learners.collector import Collector
from gridfolk.plugins.registry import Registry
from gridfolk.policies import PolicyMap, Seat

LEFT = 0


class Stubborn(Learner):
    """Each agent always plays its own entry of `actions`."""

    class Settings(LearnerSettings):
        actions: tuple[Whole, ...] = (LEFT,)

    def __init__(self, task, settings):
        super().__init__(task, settings)
        self.total = 0.0

    def act(self, percept, starts):
        return {self.task.group.name: np.tile(self.settings.actions, (len(starts), 1))}

    def learn(self, transition):
        self.total += float(transition.reward.sum())

    def actor(self, num_envs, seed):
        return self.act

    def weights(self):
        return {}

    def load_weights(self, weights):
        pass


def stubborn(world, steps=1000, settings=None, **options):
    return prepare(world, {"name": f"{__name__}:Stubborn", **(settings or {})}, steps, num_envs=1, **options)


def trace(collector, steps, field):
    return [getattr(collector.step(), field)[0].tolist() for _ in range(steps)]


def test_team_reward_is_the_groups_mean():
    assert trace(stubborn(MATRIX, settings={"actions": [0, 1]}), 1, "reward") == [[0, 5]]
    transition = stubborn(MATRIX, settings={"actions": [0, 1], "team_reward": True}).step()
    assert (transition.reward.tolist(), transition.other_reward.tolist()) == ([[2.5, 2.5]], [[0, 5]])


def test_cooperative_worlds_share_rewards_unless_an_objective_pays():
    def shares(**options):
        (learner,) = prepare("Foraging-5x5-2p-1f-v3", "random", 10, **options).learners
        return learner.shares_reward(learner.task.group)

    assert shares()
    assert not shares(objective="F player_i_loaded")


def test_a_time_limit_bootstraps_from_the_final_observation():
    collector = run(stubborn(CORRIDOR, horizon=2), 1)
    transition = collector.step()
    assert (transition.ended.tolist(), transition.bootstrap.tolist()) == ([True], [[1]])
    assert transition.step.obs["agents"].item() == 3
    assert transition.after(lambda percept: percept.obs["agents"]).item() == 1


def test_a_leaver_and_a_final_horizon_end_the_return():
    assert trace(prepare(RELAY, "random", 9), 3, "bootstrap") == [[1, 0, 1], [1, 0, 1], [0, 0, 0]]
    assert trace(prepare(RELAY, "random", 9), 4, "counted") == [[1, 1, 1], [1, 0, 1], [1, 0, 1], [1, 1, 1]]


def test_a_winner_leaves_the_loss_while_the_others_play_on():
    collector = stubborn(CORRIDOR, settings={"actions": [0, 1]}, agents=2, objective="F player_i_a")
    assert trace(collector, 3, "bootstrap")[-1] == [0, 1]
    transition = collector.step()
    assert (transition.counted.tolist(), transition.present.tolist()) == ([[False, True]], [[True, True]])
    assert not transition.ended.any()


def test_an_episode_is_cut_short_once_every_verdict_is_in():
    assert trace(stubborn(CORRIDOR, objective="F player_i_a"), 6, "ended") == [False, False, True] * 2


def test_an_objective_that_only_measures_cuts_nothing_short():
    collector = stubborn(CORRIDOR, objective={"formula": "F player_i_a", "reward_mode": "world"})
    assert not any(trace(collector, 6, "ended"))


def test_novelty_pays_once_an_episode_and_less_each_time():
    rewards = np.ravel(trace(stubborn(CORRIDOR, settings={"novelty": True}, horizon=4), 8, "reward"))
    assert rewards == pytest.approx([0, 0, 0.3, 0, 0, 0, 0.3 / np.sqrt(1.001), 0])


def test_novelty_fades_over_the_last_fifth():
    rewards = np.ravel(trace(stubborn(CORRIDOR, 20, {"novelty": 1}, horizon=4), 24, "reward"))
    assert rewards[2::4] == pytest.approx([1, 1, 1, 1, 0.5, 0], abs=0.01)


def test_frozen_agents_keep_their_policy_and_leave_the_loss():
    (fixed,) = stubborn(MATRIX, settings={"actions": [1, 1]}).learners
    collector = stubborn(MATRIX, settings={"actions": [0, 0]})
    spec = collector.batch.spec
    seating = PolicyMap(spec, [Seat.of("second", [1], TrainedPolicy([fixed], spec))]).actor(1, 0)
    transition = Collector(collector.batch, collector.learners, seating).step()
    assert transition.actions[0, :, 0].tolist() == [0, 1]
    assert transition.counted.tolist() == [[True, False]]


def test_a_users_learner_resumes_from_its_attributes():
    first, second = (stubborn(MATRIX, settings={"actions": [0, 0]}) for _ in range(2))
    second.load_state_dict(run(first, 2).state_dict())
    assert run(second, 3).learners[0].total == 18


def test_a_registered_learner_is_found_by_name_in_any_case(monkeypatch):
    monkeypatch.setattr(assignment, "LEARNERS", Registry("learner", Learner))
    gridfolk.register_learner("stubborn", Stubborn)
    assert type(prepare(CORRIDOR, "Stubborn", 10).learners[0]) is Stubborn
    with pytest.raises(TypeError, match="must subclass Learner"):
        gridfolk.register_learner("odd", dict)


def test_a_groups_own_settings_win_and_common_keys_skip_learners_without_them():
    world = make_world(RELAY, {})
    given = {"gamma": 0.5, "learning_rate": 0.1, "runners": {"gamma": 0.7}, "planner": "random"}
    runners, planner = assignments = assign_learners(given, world, RELAY)
    assert (runners.name, runners.settings.gamma, runners.settings.lr) == ("ippo", 0.7, 0.1)
    assert (planner.name, planner.settings.gamma) == ("random", 0.5)
    again = assign_learners(resolved_section(assignments), world, RELAY)
    assert [made._replace(written=None) for made in again] == [
        made._replace(written=None) for made in assignments
    ]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ("ipo", "name: unknown learner 'ipo'; did you mean 'ippo'"),
        ({"runner": {"name": "ippo"}}, "did you mean 'runners'"),
        ({"planner": {"lr": -1}}, "planner.lr: must be greater than 0"),
        ({"planner": {"name": "random", "lr": 1}}, "planner.lr: unknown key"),
        (["ippo"], "must be a learner's name or a mapping"),
    ],
)
def test_a_bad_learner_section_names_its_key(given, message):
    with pytest.raises(gridfolk.InputError, match=message):
        assign_learners(given, make_world(RELAY, {}), RELAY)
