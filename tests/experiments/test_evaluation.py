import numpy as np
import pytest
from experiments.tiny import CHASE, FORAGING, train
from small_worlds import RELAY

import gridfolk
from gridfolk import InputError
from gridfolk.experiments.evaluation.evaluate import (
    evaluate,
    evaluate_finally,
    evaluation_batch,
    wilson_interval,
)
from gridfolk.experiments.runs.opponents import load_policies
from gridfolk.experiments.runs.run import Run

STAGED = {
    "formula": "F player_i_loaded",
    "reward_mode": "handcrafted",
    "milestones": [
        {"atom": "player_i_failed_load", "amount": 0.1},
        {"atom": "player_i_loaded", "amount": 1, "target": True},
    ],
}


def random_match(world, **overrides):
    return load_policies(world, overrides, {})


@pytest.mark.parametrize(
    ("successes", "expected"), [(0, (0, 0.0370)), (50, (0.4038, 0.5962)), (100, (0.9630, 1))]
)
def test_wilson_intervals_of_a_hundred_episodes(successes, expected):
    assert wilson_interval(successes, 100) == pytest.approx(expected, abs=5e-5)


def test_claiming_a_half_takes_531_of_1000():
    assert wilson_interval(530, 1000)[0] < 0.5 <= wilson_interval(531, 1000)[0]


def test_an_episode_is_the_same_however_many_are_played(monkeypatch):
    monkeypatch.setattr("gridfolk.experiments.evaluation.evaluate._MOST_WORLDS", 16)
    experiment, players = random_match("Foraging-5x5-2p-1f-v3")
    few, many = (evaluate(experiment, players, count, seed=3).values for count in (20, 50))
    np.testing.assert_equal(few, {name: values[:20] for name, values in many.items()})
    assert not np.array_equal(many["length"][:16], many["length"][16:32])


def test_every_episode_is_played_to_its_end():
    values = evaluate(*random_match("Foraging-5x5-2p-1f-v3"), 200, seed=0).values
    cleared = values["metrics/cleared"] == 1
    assert 0 < cleared.mean() < 1
    assert (values["length"][~cleared] == 50).all() and values["length"][cleared].min() < 50
    np.testing.assert_allclose(values["group_return/agents"], cleared)


def test_satisfaction_is_per_agent_joint_and_the_designers():
    objective = {"formula": "F player_i_loaded", "designer": "F cleared"}
    evaluation = evaluate(*random_match("Foraging-5x5-2p-2f-v3", objective=objective), 200, seed=0)
    values, summary = evaluation.values, evaluation.summary()
    each = [values[f"return/player_{index}"] > 0 for index in (0, 1)]
    assert summary["satisfaction"] == {
        "player_0": each[0].mean(),
        "player_1": each[1].mean(),
        "joint": (each[0] & each[1]).mean(),
        "designer": values["metrics/cleared"].mean(),
    }
    assert summary["satisfaction_interval"]["player_0"] == list(wilson_interval(each[0].sum(), 200))


def test_an_agent_without_a_formula_has_no_satisfaction():
    match = random_match("PredatorPrey-v0", objective={"formula": {"predator": "F player_i_caught_prey"}})
    assert list(evaluate(*match, 4, seed=0).summary()["satisfaction"]) == [
        "predator_1",
        "predator_2",
        "joint",
    ]


def test_an_opened_run_gives_the_scores_of_its_result(run):
    result, opened = train(FORAGING, run, {"evaluation.checkpoints": 8}), Run.open(run)
    assert evaluate_finally(opened.experiment, opened.policies()).summary() == result["evaluation"]
    best = evaluate_finally(opened.experiment, opened.policies(best=True)).summary()
    assert {**best, "steps": result["absolute"]["steps"]} == result["absolute"]


def test_cross_play_takes_each_groups_policy_from_its_own_run(tmp_path):
    for name, learner in (("first", CHASE["learner"]), ("second", "iql")):
        train(CHASE, tmp_path / name, learner=learner)
    mixed = load_policies("first", {}, {"PREY": "second"})
    mirrored = load_policies("second", {}, {"predator": "first"})
    np.testing.assert_equal(*(evaluate(*match, 50, seed=0).values for match in (mixed, mirrored)))
    assert str(mixed[1]) == "sampled actions for predator and second for prey"
    assert str(load_policies("first", {}, {"prey": "random"})[1]).endswith("random for prey")


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"options.prey": 2}, "cannot play prey here: .*observations"),
        ({"objective": "F player_i_caught_prey"}, "another objective"),
    ],
)
def test_a_policy_for_another_world_cannot_join(tmp_path, overrides, message):
    train(CHASE, tmp_path / "host", steps=8)
    train(CHASE, tmp_path / "guest", overrides, steps=8)
    with pytest.raises(InputError, match=message):
        load_policies("host", {}, {"prey": "guest"})


@pytest.mark.parametrize(
    "overrides",
    [
        {},
        {"learner.recurrent": True, "objective": STAGED},
        {"learner": "iql", "objective": STAGED},
        {"learner": "nash_q"},
        {"learner.name": "mappo", "world": RELAY, "options": {}},
    ],
    ids=["plain", "recurrent", "tabular", "centralised", "masks and heads"],
)
def test_a_loaded_policy_acts_by_name_as_it_does_in_a_batch(run, overrides):
    train(FORAGING, run, overrides, steps=200)
    opened, env = Run.open(run, trust_plugins=True), gridfolk.load_env(run, trust_plugins=True)
    policy = gridfolk.load_policy(run, trust_plugins=True, seed=5)
    policies = opened.policies()
    batch, actor = evaluation_batch(opened.experiment, policies, 1, 0), policies.actor(1, 5)
    for seed in range(8):
        (observations, infos), step, starts = env.reset(seed=seed), batch.reset(seed), np.ones(1, bool)
        policy.reset()
        while env.agents:
            given = (observations,) if seed % 2 else (dict(observations), infos, env.state())
            actions, expected = policy(*given), actor(step, starts)
            for name, group in batch.groups.items():
                playing = step.active[name][0]
                chosen = np.array([actions[agent] for agent in group.agents])
                np.testing.assert_array_equal(chosen[playing], expected[name][0][playing])
            observations, _, _, _, infos = env.step(actions)
            step, starts = batch.step(expected), np.zeros(1, bool)


@pytest.mark.parametrize(
    "world", ["PredatorPrey-v0", "chemistry__two_metabolic_cycles", "GatherTradeBuild-v0"]
)
def test_a_loaded_policy_plays_legally_in_each_familys_env(run, world):
    train(FORAGING, run, world=world, options={}, steps=8, evaluation={"episodes": 1, "max_steps": 2})
    env, policy = gridfolk.load_env(run), gridfolk.load_policy(run)
    observations, infos = env.reset(seed=0)
    for _ in range(5):
        actions = policy(observations, infos)
        assert all(env.action_space(agent).contains(actions[agent]) for agent in env.agents)
        observations, _, _, _, infos = env.step(actions)


def test_a_policy_takes_a_gymnasium_tuple_and_repeats_for_a_seed(run):
    train(FORAGING, run, steps=8)
    observations, _ = gridfolk.make_gymnasium(FORAGING["world"]).reset(seed=0)
    policy, draws = gridfolk.load_policy(run), []
    for seed in (1, 1, 2):
        policy.reset(seed)
        draws.append([policy(observations) for _ in range(10)])
    assert draws[0] == draws[1] != draws[2]
    assert [type(action) for action in draws[0][0]] == [int, int]


@pytest.mark.parametrize(
    ("observations", "message"),
    [
        ({"player0": np.zeros(9)}, "unknown agent 'player0'; did you mean 'player_0'"),
        ({"player_0": np.zeros(4)}, r"player_0 must have the shape \(9,\), not \(4,\)"),
        ({"player_0": "text"}, "must be an array of numbers"),
        (7, "must be a dict by agent's name"),
    ],
)
def test_a_policy_refuses_what_is_not_an_observation(run, observations, message):
    train(FORAGING, run, steps=8)
    with pytest.raises(InputError, match=message):
        gridfolk.load_policy(run)(observations)


def test_load_env_has_the_runs_options_and_objective(run):
    train(FORAGING, run, objective="F player_i_loaded", steps=8)
    env = gridfolk.load_env(run, render_mode="ansi")
    observations, _ = env.reset(seed=0)
    assert (env.max_cycles, list(observations["player_0"])) == (10, ["observation", "monitor", "time_left"])
    assert "step 0" in env.render()
