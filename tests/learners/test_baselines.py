"""PPAGE's style of use: `Algorithm(env, params).train()`, its registry, and its keys in config folders."""

import csv

import numpy as np
import pytest

from gridfolk import InputError, StorageError, learners
from gridfolk.compat.ppage import algorithm as ppage_algorithm
from gridfolk.compat.ppage.learner_keys import run_keys, translate, unused_keys
from gridfolk.learners import A3C, DQN, IQL, BaseAlgorithm
from gridfolk.worlds.predator_prey import (
    Agent,
    BaseReward,
    CrossActionSpace,
    GridWorldEnv,
    RelativeObservation,
    SpeedWrapper,
)

ALGORITHMS = ["iql", "cql", "mixed", "dqn", "actor_critic", "a2c", "a3c"]


def chase(max_steps=12, seed=3):
    agents = [Agent("prey", 2, "hare"), Agent("predator", 1, "fox")]
    env = GridWorldEnv(agents, size=3, perc_num_obstacle=0, seed=seed, max_steps=max_steps)
    builder = RelativeObservation()
    env.reward_fn = BaseReward().compute
    env.observation_builder, env.observation_encoder = builder.build, builder.encode
    return env


def choices(algorithm):
    env = chase(seed=9)
    return [algorithm.select_actions(env.reset()[0]) for _ in range(20)]


@pytest.mark.parametrize("name", ALGORITHMS)
def test_every_algorithm_trains_evaluates_and_comes_back_from_a_file(name, tmp_path):
    params = {"episodes": 8, "seed": 1, "verbose": False, "action_dim": 5}
    algorithm = learners.get(name)(chase(), params)
    algorithm.save(tmp_path / "untrained")
    algorithm.train()
    algorithm.save(tmp_path / "policy.pkl")
    loaded = type(algorithm).load(chase(), params, tmp_path / "policy.pkl")
    loaded.save(tmp_path / "again")
    untrained, trained, again = (
        (tmp_path / file).read_bytes() for file in ("untrained", "policy.pkl", "again")
    )
    assert untrained != trained == again and choices(loaded) == choices(algorithm)
    scores = loaded.evaluate(episodes=3, max_steps=4)
    assert scores.keys() == {
        *("episodes", "mean_episode_length", "capture_rate", "mean_return_fox", "mean_return_hare")
    }
    assert scores["episodes"] == 3 and 1 <= scores["mean_episode_length"] <= 4


def test_training_plays_the_users_own_env_with_its_hooks():
    env = SpeedWrapper(chase())
    env.action_space_plugin = CrossActionSpace()
    env.capture_threshold = 2
    env.reward_fn = lambda env: {"fox": float(tuple(env.agents[1]._agent_location) == (0, 0))}
    env.observation_builder = lambda env: {a.agent_name: {"at": a._agent_location} for a in env.agents}
    algorithm = IQL(env, {"episodes": 150, "epsilon": 1.0, "alpha": 0.5, "gamma": 0.5, "seed": 0})
    algorithm.train()
    up_and_left = 2
    assert algorithm.select_actions({"fox": {"at": [1, 1]}}) == {"fox": up_and_left}


def test_the_same_seeds_give_the_same_run():
    runs = [IQL(chase(), {"episodes": 20, "seed": 5}) for _ in range(2)]
    for algorithm in runs:
        algorithm.train()
    assert runs[0].history == runs[1].history and len(runs[0].history) == 20


def test_curves_have_a_row_for_each_episode_and_epsilon_decays_after_each(tmp_path, capsys):
    paths = {"curves_path": tmp_path / "new" / "curves.csv", "save_path": tmp_path / "dqn.pt"}
    params = {"episodes": 4, "epsilon_decay": 0.5, "min_epsilon": 0.2, "batch_size": 1, "log_interval": 2}
    DQN(chase(), params | paths).train()
    rows = list(csv.DictReader(paths["curves_path"].read_text().splitlines()))
    assert list(rows[0]) == ["episode", "epsilon", "fox_reward", "hare_reward", "fox_loss", "hare_loss"]
    assert [float(row["epsilon"]) for row in rows] == pytest.approx([1, 0.5, 0.25, 0.2])
    assert np.isfinite([float(row["fox_loss"]) for row in rows]).all()
    assert paths["save_path"].exists() and len(capsys.readouterr().out.splitlines()) == 2


def test_a_network_needs_no_encoder():
    env = GridWorldEnv([Agent("predator", 1, "fox"), Agent("prey", 2, "hare")], max_steps=5)
    assert DQN(env, {}).select_actions(env.reset()[0]).keys() == {"fox", "hare"}


def test_a3c_makes_an_env_for_each_worker():
    made = []

    def make():
        made.append(chase(seed=len(made)))
        return made[-1]

    algorithm = A3C(chase(), {"env_fn": make, "num_workers": 3, "episodes": 6, "verbose": False})
    algorithm.train()
    assert len(made) == 3 and len(algorithm.history) == 6


def test_an_endless_env_gets_a_warning_and_a_step_limit():
    env = chase(max_steps=None)
    env.capture_threshold, env.reward_fn = 2, lambda env: {"fox": 1.0}
    algorithm = IQL(env, {"episodes": 1})
    with pytest.warns(UserWarning, match="end after 500 steps"):
        algorithm.train()
    assert algorithm.history[0]["fox_reward"] == 500


@pytest.mark.parametrize(
    ("name", "params", "message"),
    [
        ("iql", {"action_dim": 4}, "action_dim: is 4, but the action space has 5"),
        ("iql", {"episodes": 0}, "episodes: must be at least 1"),
        ("mixed", {"prey_algo": "cqll"}, "prey_algo: 'cqll' is not valid; did you mean 'cql'"),
        ("dqn", {"learning_rate": -1}, "learning_rate: must be greater than 0"),
        ("a2c", {"learning_rate": "fast"}, "learning_rate: must be a finite number"),
        ("a3c", {"env_fn": 3}, "env_fn: must be a function"),
    ],
)
def test_bad_parameters_are_refused_by_name(name, params, message):
    with pytest.raises(InputError, match=message):
        learners.get(name)(chase(), params)


def test_a_misspelt_key_draws_a_warning():
    with pytest.warns(UserWarning, match="did you mean 'alpha'"):
        IQL(chase(), {"alhpa": 0.3})


def test_a_file_of_another_algorithm_or_a_pickle_is_refused(tmp_path):
    IQL(chase(), {}).save(tmp_path / "iql")
    with pytest.raises(InputError, match="saved with algorithm iql, not dqn"):
        DQN.load(chase(), {}, tmp_path / "iql")
    (tmp_path / "old.pkl").write_bytes(b"\x80\x04}\x94.")
    with pytest.raises(StorageError, match="old.pkl"):
        IQL.load(chase(), {}, tmp_path / "old.pkl")


def test_a_custom_algorithm_registers_once_and_inherits_evaluate(monkeypatch):
    class Still(BaseAlgorithm):
        def select_actions(self, observations):
            return dict.fromkeys(observations, 4)

        def train(self):
            pass

    table = ppage_algorithm._ALGORITHMS
    monkeypatch.setattr(table, "_entries", dict(table._entries))
    learners.register("still", Still)
    assert learners.list_algorithms() == [*ALGORITHMS, "still"]
    scores = learners.get("still")(chase(), {}).evaluate(2)
    assert (scores["mean_episode_length"], scores["mean_return_fox"], scores["capture_rate"]) == (12, -60, 0)
    with pytest.raises(ValueError, match="already registered"):
        learners.register("still", Still)
    with pytest.raises(ValueError, match="unknown algorithm 'jalgt'"):
        learners.get("jalgt")


def test_keys_that_are_left_out_take_ppages_defaults():
    assert translate("IQL", None) == {
        "name": "iql",
        "averaging": 0.05,
        "gamma": 0.99,
        "alpha": 0.1,
        "epsilon": 0.1,
        "epsilon_decay": 1.0,
        "min_epsilon": 0.01,
    }
    assert run_keys("iql", {"seed": None}) == {"episodes": 500, "num_envs": 2}
    assert run_keys("a2c", {"seed": 4}) == {"episodes": 1000, "seed": 4}


def test_dqn_updates_once_a_step_and_counts_copies_over_all_agents():
    section = translate("dqn", {"batch_size": 16, "target_update_interval": 90}, agents=3)
    assert [section[key] for key in ("replay_ratio", "min_replay_size", "target_update_interval")] == [
        16,
        16,
        30,
    ]


@pytest.mark.parametrize(
    ("params", "rates"),
    [
        ({}, (3e-4, 1e-3)),
        ({"learning_rate": 0.01}, (0.01, 0.01)),
        ({"learning_rate": 0.01, "actor_learning_rate": 0.02}, (0.02, 0.01)),
    ],
)
def test_a2cs_learning_rate_replaces_both_defaults(params, rates):
    section = translate("a2c", params)
    assert (section["lr"], section["critic_lr"]) == rates


def test_only_keys_without_an_effect_are_reported():
    params = {"verbose": False, "save_path": "q.pkl", "curves_path": None, "cer": True, "gama": 0.5}
    assert list(unused_keys("iql", params)) == ["save_path", "gama"]
