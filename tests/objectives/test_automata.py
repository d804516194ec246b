"""Monitors that users build themselves."""

import dataclasses

import numpy as np
import pytest

import gridfolk
from gridfolk._base.yaml import load_yaml
from gridfolk.objectives import Monitor, compile
from gridfolk.objectives.settings import ObjectiveSettings

WORLD = "Foraging-5x5-2p-2f-v3"
TABLE, ACCEPTING = np.array([[0, 1], [1, 2], [2, 2]]), np.array([False, False, True])
TWICE = Monitor("loads twice", ("player_i_loaded",), TABLE, ACCEPTING, np.array([0, 0, 1]))


def rewards(objective):
    env = gridfolk.make(WORLD, objective=objective)
    env.reset(options={"layout": {"players": [[1, 1, 1], [4, 4, 1]], "food": [[1, 0, 1], [1, 2, 1]]}})
    return [env.step({"player_0": 5, "player_1": 0})[1]["player_0"] for _ in range(2)]


def test_the_table_counts_and_not_the_text():
    assert rewards(compile("F player_i_loaded")) == [1, 0]
    assert rewards(TWICE) == rewards(dataclasses.replace(TWICE, formula="F player_i_loaded")) == [0, 1]
    assert rewards({"formula": {"player_0": TWICE}, "designer": TWICE}) == [0, 1]


def test_a_compiled_monitor_is_stored_as_its_formula():
    stored = ObjectiveSettings.parse(compile("F a")).resolved()
    assert stored["formula"] == "F a" and "automata" not in stored


def test_a_run_stores_the_automaton(tmp_path):
    config = {"world": WORLD, "learner": "random", "steps": 64, "num_envs": 2, "objective": TWICE}
    gridfolk.train(
        config | {"evaluation": {"episodes": 2, "checkpoints": 0}}, out=tmp_path / "run", quiet=True
    )
    assert rewards(load_yaml(tmp_path / "run" / "config.yaml").data["objective"]) == [0, 1]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"table": TABLE + 1}, "states from 0 to 2"),
        ({"table": TABLE - 1}, "states from 0 to 2"),
        ({"table": TABLE[:, :1]}, "each of 2 letters"),
        ({"table": TABLE / 2}, "whole number"),
        ({"accepting": ACCEPTING[:2]}, "each of the 3 states"),
        ({"atoms": ("player_i_laded",)}, "unknown atom"),
    ],
)
def test_a_broken_automaton_is_refused(change, message):
    with pytest.raises(gridfolk.InputError, match=message):
        gridfolk.make(WORLD, objective=dataclasses.replace(TWICE, **change))
