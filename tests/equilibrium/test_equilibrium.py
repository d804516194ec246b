import json

import numpy as np
import pytest
import small_worlds
from experiments import tiny
from small_worlds import CORRIDOR, MATCHING_PENNIES, MATRIX, PRISONERS_DILEMMA, RELAY

from gridfolk.cli import main
from gridfolk.experiments import check_equilibrium
from gridfolk.experiments.equilibrium.check import _verdict
from gridfolk.learners import Learner, register_learner

EVALUATION = {"episodes": 200, "checkpoints": 0}
SMALL_PPO = {"name": "ippo", "hidden_layers": [8], "n_steps": 4, "lr": 0.03}


class MostlyHeads(Learner):
    """Plays action 0 four times in five, and learns nothing."""

    def act(self, percept, starts):
        return self.actor(len(starts), self.steps_done)(percept, starts)

    def actor(self, num_envs, seed):
        random = np.random.default_rng(seed)
        return lambda percept, starts: {
            self.task.group.name: (random.random((num_envs, 1)) > 0.8).astype(int)
        }

    def learn(self, transition):
        pass

    def weights(self):
        return {}

    def load_weights(self, weights):
        pass


@pytest.fixture
def train(tmp_path, monkeypatch):
    tiny.skip_pictures(monkeypatch)

    def run(world, learner, steps=2000, **keys):
        experiment = {
            "world": world,
            "learner": learner,
            "steps": steps,
            "num_envs": 20,
            "evaluation": EVALUATION,
        }
        tiny.train(experiment | keys, tmp_path / "run")
        return tmp_path / "run"

    return run


def check(run, **settings):
    return check_equilibrium(run, trust_plugins=True, quiet=True, **settings)


def each(checked, key):
    return [own[key] for own in checked["agents"].values()]


@pytest.mark.parametrize(
    ("learner", "candidates"),
    [
        ({"name": "iql", "team_reward": True}, ["iql from the present policy", "iql from scratch"]),
        (
            {"name": "vdn", "lr": 0.01, "batch_size": 64, "replay_ratio": 2},
            ["dqn from the present policy", "dqn from scratch"],
        ),
        ("cql", ["ippo from scratch", "ippo from scratch, greedy"]),
    ],
)
def test_each_prisoner_gains_2_from_cooperating_with_the_other(train, learner, candidates):
    checked = check(train(MATRIX, learner))
    assert each(checked, "present") == [3, 3]
    assert each(checked, "gain") == [2, 2]
    assert list(checked["agents"]["player_0"]["candidates"]) == ["the present policy", *candidates]
    assert (checked["verdict"], checked["level"]) == ("not an equilibrium", 0.975)


def test_no_prisoner_gains_once_both_defect_and_the_run_stays_as_it_was(train):
    run = train(MATRIX, "iql")
    before = tiny.contents(run)
    checked = check(run)
    assert each(checked, "gain_interval") == [[0, 0], [0, 0]]
    assert each(checked, "best_reply") == ["the present policy"] * 2
    assert (checked["largest_gain"], checked["verdict"]) == (0, "no profitable deviation found")
    assert checked["budget"] == {"steps": 2000}
    assert tiny.contents(run) == before


def test_a_uniform_player_gains_six_tenths_against_mostly_heads(train):
    register_learner("mostly_heads", MostlyHeads)
    options = {"payoffs": MATCHING_PENNIES, "own_groups": True}
    run = train(MATRIX, {"side_0": "random", "side_1": "mostly_heads"}, options=options)
    checked = check(run, steps=6000, episodes=4000)
    low, high = checked["agents"]["player_0"]["gain_interval"]
    assert low < 0.6 < high and high - low < 0.12
    assert checked["agents"]["player_1"]["gain"] == 0


def test_with_shared_weights_the_others_keep_their_policy(train, capsys):
    # Both learn action 0, and then meet a game in which only a lone deviation pays.
    run = train(MATRIX, SMALL_PPO, 4000, options={"payoffs": small_worlds.shared([[1, 0], [0, 0]])})
    payoffs = f"options.payoffs={small_worlds.symmetric([[3, 0], [5, -9]])}"
    assert main(["eval", str(run), payoffs, "--equilibrium", "--json", "--trust-plugins"]) == 0
    assert each(json.loads(capsys.readouterr().out), "gain") == pytest.approx([2, 2], abs=0.01)


def test_an_agent_seeks_the_worlds_reward_even_if_training_turned_it_off(train):
    options = {"payoffs": small_worlds.symmetric(np.array(PRISONERS_DILEMMA[0])[::-1].tolist())}
    checked = check(train(MATRIX, "iql", options=options, rewards={"base": {"enabled": False}}))
    assert all(low > 0 for low, _ in each(checked, "gain_interval"))


@pytest.mark.parametrize(
    ("leftmost", "satisfaction", "verdict"),
    [(0, 1, "equilibrium within tolerance"), (1, 0, "no profitable deviation found")],
)
def test_only_agents_that_succeed_are_known_to_be_in_equilibrium(
    train, capsys, leftmost, satisfaction, verdict
):
    objective = {"formula": "F player_i_a", "designer": "G !player_0_b"}
    options = {"agents": 2, "leftmost": leftmost, "horizon": 6}
    run = train(CORRIDOR, "iql", 4000, options=options, objective=objective)
    checked = check(run)
    assert (each(checked, "present"), checked["verdict"]) == ([satisfaction] * 2, verdict)
    # Wilson's lower end for 200 of 200, at 97.5%.
    assert each(checked, "gain_bound") == pytest.approx([0.0245 if satisfaction else 1] * 2, abs=1e-4)
    assert main(["eval", str(run), "--equilibrium", "--steps", "100", "--trust-plugins"]) == 0
    printed = capsys.readouterr().out
    assert all(
        words in printed for words in (verdict, "satisfaction/joint", "satisfaction/designer", "100 steps")
    )


def test_a_gain_counts_only_if_its_whole_interval_is_above_the_tolerance():
    agents = [
        {"gain_interval": [0.04, 0.5], "gain_bound": 0.6},
        {"gain_interval": [0, 0], "gain_bound": 0.01},
    ]
    assert _verdict(agents, 0.03) == "not an equilibrium"
    assert _verdict(agents, 0.05) == "no profitable deviation found"
    assert _verdict(agents, 0.7) == "equilibrium within tolerance"


@pytest.mark.parametrize("learner", ["mappo", "qmix", "pr2", "nash_q", "mixed"])
def test_any_learner_can_be_checked_with_masks_heads_and_agents_that_leave(train, learner):
    checked = check(train(RELAY, learner, 200), steps=100, episodes=10)
    assert checked["largest_gain"] == max(each(checked, "gain"))
    assert each(checked, "gain") == pytest.approx(
        np.subtract(each(checked, "deviation"), each(checked, "present"))
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(["--steps", "5"], "belong to --equilibrium"), (["--equilibrium", "--tolerance", "-1"], "at least 0")],
)
def test_bad_options_are_refused(capsys, arguments, message):
    assert main(["eval", "Foraging-5x5-2p-1f-v3", *arguments]) == 2
    assert message in capsys.readouterr().err


def test_a_check_of_some_agents_leaves_out_the_others(train, capsys):
    run = train(MATRIX, "iql", options={"payoffs": PRISONERS_DILEMMA})
    everyone = list(check(run, steps=100)["agents"])
    one = check(run, agents=everyone[1:], steps=100)
    assert list(one["agents"]) == everyone[1:] and one["level"] == 0.95
    assert main(["eval", str(run), "--equilibrium", "--agent", "nobody", "--trust-plugins"]) == 2
    assert "'nobody' is not an agent" in capsys.readouterr().err
    certain = [{"gain_interval": [0, 0], "gain_bound": 0.0}]
    assert _verdict(certain, 0.05, everyone=False) == "no profitable deviation found"


def test_an_agent_that_explores_in_evaluation_gains_by_stopping(train):
    run = train(MATRIX, {"name": "iql", "eval_epsilon": 0.8}, options={"payoffs": PRISONERS_DILEMMA})
    result = check(run, steps=1000)
    assert result["verdict"] == "not an equilibrium"
    assert all(gain["best_reply"].endswith("greedy") for gain in result["agents"].values())
