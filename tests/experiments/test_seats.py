import copy
import shutil

import numpy as np
import pytest
from experiments.tiny import CHASE, FORAGING, outcome, rows, train, train_until, write

import gridfolk
from gridfolk import InputError, PluginError, ScriptedPolicy
from gridfolk._base.yaml import load_yaml
from gridfolk.experiments.config.raw import read_raw_config
from gridfolk.experiments.config.resolve import resolve_experiment
from gridfolk.experiments.evaluation.weights import policy_tree
from gridfolk.experiments.runs.opponents import load_policies
from gridfolk.experiments.training.trainer import Trainer
from gridfolk.learners import RandomLearner

TABULAR = {**CHASE, "learner": "iql"}
TEAM = {**FORAGING, "learner": "iql"}
RESTLESS = """
    import random

    import gridfolk

    class Restless(gridfolk.ScriptedPolicy):
        def reset(self):
            self.turns = 0

        def act(self, env, agent):
            self.turns += 1
            return (self.turns + random.randrange(2)) % 5

    gridfolk.register_policy("restless", Restless)
"""


def trainer(experiment, **keys):
    return Trainer(resolve_experiment(read_raw_config({**experiment, **keys})))


def always(action):
    gridfolk.register_policy(f"always_{action}", lambda env, agent: action)
    return f"always_{action}"


def test_a_fixed_partner_plays_its_seat_and_leaves_the_loss():
    collector = trainer(TEAM, policies={"PLAYER_1": always(3)}).collector
    for _ in range(12):
        transition = collector.step()
        assert (transition.actions[:, 1, 0] == 3).all()
        assert transition.counted[:, 0].all() and not transition.counted[:, 1].any()


def test_each_episode_draws_one_member_and_current_learns_only_from_its_own():
    collector = trainer(TABULAR, policies={"prey": [always(0), always(1), "current"]}, num_envs=64).collector
    before, changes, shares = None, 0, []
    for _ in range(60):
        starts = collector._starts.copy()
        transition = collector.step()
        drawn = np.stack(list(collector.seating.drawn()["prey"].values()))
        member = drawn.argmax(axis=0)
        np.testing.assert_equal(transition.counted[:, 1], member == 2)
        np.testing.assert_equal(transition.actions[member < 2, 1, 0], member[member < 2])
        if before is not None:
            np.testing.assert_equal(member[~starts], before[~starts])
            changes += (member != before).sum()
        before = member
        shares += member[starts].tolist()
    assert changes > 100
    assert np.bincount(shares) / len(shares) == pytest.approx([1 / 3] * 3, abs=0.07)


def test_a_member_acts_only_on_its_own_worlds(monkeypatch):
    train(TABULAR, "a", steps=8)
    sizes, usual = [], RandomLearner.actor
    monkeypatch.setattr(RandomLearner, "actor", lambda self, n, seed: sizes.append(n) or usual(self, n, seed))
    trainer(TABULAR, policies={"prey": ["random", "flee", "a", "current"]}, num_envs=200).collector.step()
    assert sizes == [70]


def test_an_agent_has_a_learner_of_its_own(run):
    learner = {"agents": {"name": "iql", "gamma": 0.5}, "player_1": {"alpha": 0.3}}
    result = train(TEAM, run, learner=learner)
    stored = load_yaml(run / "config.yaml").data["learner"]
    assert (stored["player_1"]["gamma"], stored["player_1"]["alpha"]) == (0.5, 0.3)
    assert stored["agents"]["alpha"] != 0.3
    assert list(result["learners"]) == ["agents", "player_1"]
    assert gridfolk.evaluate(run) == result["evaluation"]
    assert train(run / "config.yaml", "again")["policy_sha256"] == result["policy_sha256"]


def test_two_learners_of_a_group_get_their_own_seats_and_rewards():
    learner = {"name": "iql", "player_1": {"team_reward": False}}
    collector, paid = trainer(TEAM, learner=learner, num_envs=256).collector, []
    received = [[], []]
    for learner, transitions in zip(collector.learners, received, strict=True):
        learner.learn = transitions.append
    for _ in range(10):
        paid.append(collector.step().step.reward.all.copy())
    paid = np.array(paid)
    assert [part[0].counted[0].tolist() for part in received] == [[True, False], [False, True]]
    learned = np.array([transition.reward for transition in received[0]])
    assert paid.any()
    np.testing.assert_allclose(learned[..., 0], paid.mean(axis=-1), rtol=1e-6)
    np.testing.assert_allclose(learned[..., 1], paid[..., 1], rtol=1e-6)


@pytest.mark.parametrize("learner", [CHASE["learner"], {**CHASE["learner"], "recurrent": True}, "iql"])
def test_a_run_with_a_pool_resumes_exactly_and_stands_alone(tmp_path, learner):
    write(tmp_path / "restless.py", RESTLESS)
    train(CHASE, "pool/seed_0", steps=64, learner=learner)
    pool = ["restless", "flee", "random", "pool/seed_*", "past", "current"]
    experiment = {**CHASE, "learner": learner, "plugins": "restless.py", "policies": {"prey": pool}}
    straight = train(experiment, "straight", keep_policies=4)
    train_until(416, experiment, "stopped", keep_policies=4)
    shutil.rmtree("pool")
    resumed = train(experiment, "stopped", keep_policies=4)
    assert outcome(resumed, tmp_path / "stopped") == outcome(straight, tmp_path / "straight")
    assert not [note for note in resumed["notes"] if "exact" in note]
    assert gridfolk.evaluate("stopped", trust_plugins=True) == straight["evaluation"]
    against = straight["evaluation"]["against"]["prey"]
    assert {name: part["episodes"] for name, part in against.items()} == dict.fromkeys(
        ["restless", "flee", "random", "pool/seed_0", "past", "current"], 2
    )
    mean = np.mean([part["group_return"]["predator"] for part in against.values()])
    assert mean == pytest.approx(straight["evaluation"]["group_return"]["predator"])
    assert any(name.startswith("evaluation/against/prey/") for name in rows(tmp_path / "straight")[0])


def test_past_holds_evenly_spaced_snapshots():
    training = trainer(TABULAR, policies={"prey": ["past", "current"]}, keep_policies=4)
    counts = [training.step() is None or len(training.past.policies) for _ in range(100)]
    assert [counts.index(count) for count in (1, 2, 3, 4)] == [0, 25, 50, 75]
    sizes = [len(weights[1]["weights"]["keys"]) for weights in training.past.weights]
    assert sizes[0] == 0 and sizes == sorted(set(sizes))


def test_past_plays_its_episodes_in_training_with_weights_that_stay():
    training = trainer(CHASE, policies={"prey": ["past", "current"]}, keep_policies=4)
    collector, share = training.collector, []
    first = copy.deepcopy(policy_tree(collector.learners))
    for _ in range(100):
        training.step()
        by_past = collector.seating.drawn()["prey"]["past"]
        np.testing.assert_equal(collector.seating.open[:, 1], ~by_past)
        share.append(by_past.mean())
    assert 0.3 < np.mean(share) < 0.7
    np.testing.assert_equal(policy_tree(training.past.policies[0].learners), first)
    with pytest.raises(AssertionError):
        np.testing.assert_equal(policy_tree(collector.learners), first)


def test_past_alone_freezes_a_group_at_its_first_weights():
    train(TABULAR, "first")
    train(TABULAR, "second", {"learner.init_from": "first", "policies.prey": "past"}, seed=1)
    scores = [gridfolk.evaluate("first", {"prey": name}, episodes=50) for name in ("first", "second")]
    assert scores[0] == scores[1]


@pytest.mark.parametrize(
    ("policies", "message"),
    [
        ({"pray": "flee"}, "policies.pray: no group or agent .*did you mean 'prey'"),
        ({"prey": []}, "policies.prey: is an empty pool"),
        ({"prey": "runs/seed_*"}, "matches no run folder"),
        ({"prey": "flea"}, "neither a run folder nor a policy's name; did you mean 'flee'"),
        ({"prey": "greedy"}, "works only in foraging"),
        ({"prey": [3]}, "must be a policy's name"),
        ({"prey": "flee", "prey_1": "random"}, "policies.prey: has no effect"),
    ],
)
def test_a_bad_pool_is_refused_before_training(run, policies, message):
    with pytest.raises(InputError, match=message):
        train(TABULAR, run, policies=policies)
    assert not run.exists()


def test_a_members_plugins_need_trust(tmp_path):
    write(tmp_path / "restless.py", RESTLESS)
    train(TABULAR, "a", plugins="restless.py", policies={"predator": "restless"}, steps=8)
    with pytest.raises(InputError, match="--trust-plugins"):
        train(TABULAR, "b", policies={"prey": "a"})
    gridfolk.train({**TABULAR, "policies": {"prey": "a"}}, "b", trust_plugins=True, quiet=True)
    with pytest.raises(InputError, match="--trust-plugins"):
        gridfolk.load_policy("b")
    with pytest.raises(InputError, match="trained no learner for predator"):
        gridfolk.evaluate("b", {"predator": "a"}, trust_plugins=True)


def test_a_displaced_learner_is_noted(run):
    with pytest.warns(UserWarning, match="learner.prey: has no effect"):
        result = train(TABULAR, run, learner={"name": "iql", "prey": "dqn"}, policies={"prey": "flee"})
    assert list(result["learners"]) == ["predator"] and "learner.prey" in result["notes"][0]


def test_a_run_of_scripts_alone_is_a_baseline(run):
    result = train(FORAGING, run, learner=None, policies={"agents": "greedy"})
    assert result["evaluation"]["group_return"]["agents"] > 0.9
    assert gridfolk.evaluate(run) == result["evaluation"]


def test_a_policy_plays_another_seat_as_the_one_that_it_trained_in():
    train(FORAGING, "left", {"learner.greedy_eval": True, "policies.player_1": "greedy"})
    experiment, policies = load_policies("left", {}, {"agents": "left"})
    step = experiment.make_batch(32, 0).reset()
    step.obs["agents"][:, 1] = step.obs["agents"][:, 0]
    found = policies.actor(32, 0).explain(step, np.ones(32, bool))
    np.testing.assert_array_equal(found["player_0"]["probabilities"], found["player_1"]["probabilities"])


def test_a_policy_plays_another_map_size_if_the_shapes_allow():
    train(FORAGING, "small", steps=8)
    with pytest.warns(UserWarning, match="other options"):
        assert gridfolk.evaluate("Foraging-8x8-2p-1f-v3", {"player_0": "small"}, 4)["episodes"] == 4
    with pytest.raises(InputError, match=r"observations float32 \(9,\), and this world has float32 \(12,\)"):
        gridfolk.evaluate("Foraging-8x8-2p-2f-v3", {"player_0": "small"})


def test_the_built_in_scripts_beat_random_play():
    def captures(**policies):
        options = {"options.max_steps": 30, "options.predators": 1, "options.prey": 1}
        scores = gridfolk.evaluate("PredatorPrey-v0", policies, 200, overrides=options)
        return scores["metrics"]["capture_rate"]

    assert captures(predator="chase") > 0.9
    assert captures(prey="flee") < captures() / 3
    for world in ("Foraging-8x8-2p-2f-coop-v3", "Foraging-10x10-3p-3f-v3"):
        assert gridfolk.evaluate(world, {"agents": "greedy"}, 200)["group_return"]["agents"] > 0.9


def test_a_batch_method_plays_as_the_plain_one_does():
    class Both(ScriptedPolicy):
        def act_batch(self, state, rows, agents):
            return state.position[rows][:, agents, 0] % 5

    gridfolk.register_policy("batched", Both)
    gridfolk.register_policy("plain", lambda env, agent: int(agent._agent_location[0]) % 5)
    scores = [gridfolk.evaluate("PredatorPrey-v0", {"prey": name}, 8) for name in ("batched", "plain")]
    assert scores[0] == scores[1]


@pytest.mark.parametrize(
    ("policy", "message"),
    [
        (lambda env, agent: 5, "test_seats.py, line .*gave prey_1 the action 5, not one from 0 to 4"),
        (lambda env, agent: "up", "gave 'up', not an integer"),
        (lambda env, agent: 1 // 0, "ZeroDivisionError.*agent was prey_1"),
    ],
)
def test_a_scripts_mistake_names_its_place(policy, message):
    gridfolk.register_policy("broken", policy)
    with pytest.raises(PluginError, match=message):
        gridfolk.evaluate("PredatorPrey-v0", {"prey": "broken"}, 2)


def test_a_loaded_policy_acts_in_a_batch_and_by_name_and_explains_itself(run):
    train(CHASE, run, {"learner.greedy_eval": True, "policies.prey": "flee"})
    policy, env = gridfolk.load_policy(run), gridfolk.load_env(run)
    observations, _ = env.reset(seed=3)
    while env.agents:
        ((agent, found),) = policy.explain(observations).items()
        actions = policy(observations)
        assert agent == "predator_1" and actions[agent] == found["probabilities"].argmax()
        assert isinstance(found["value"], float)
        in_batch = policy.act_batch(env.batch.latest)
        assert actions == {"predator_1": in_batch["predator"][0, 0], "prey_1": in_batch["prey"][0, 0]}
        observations, *_ = env.step(actions)
    with pytest.raises(InputError, match="prey_1 has a scripted policy"):
        policy(dict(env.reset()[0]))
    with pytest.raises(InputError, match="the policy plays predator"):
        policy.act_batch(gridfolk.make_batch("Foraging-5x5-2p-1f-v3").reset())
