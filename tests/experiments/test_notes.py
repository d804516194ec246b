"""Inputs that have no effect on a run are named in its notes, once."""

import warnings

import pytest
from experiments.tiny import CHASE, train, write

from gridfolk import InputError, evaluate
from gridfolk._base.yaml import dump_yaml
from gridfolk.cli import main

TERM = """
    from gridfolk import RewardFunction

    class Term(RewardFunction):
        def compute(self, env):
            return {{a.agent_name: {paid} for a in env.agents if a.agent_type == "{side}"}}
"""


def notes(tmp_path, keys, paid="self.weight", side="predator", **term):
    write(tmp_path / "noted_term.py", TERM.format(paid=paid, side=side))
    rewards = {"shaping": [{"name": "noted_term:Term", **term}]}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return train({**CHASE, "rewards": rewards}, tmp_path / "run", keys)["notes"]


@pytest.mark.parametrize(
    ("keys", "term", "note"),
    [
        ({}, {"paid": "1.0", "weight": 0}, "shaping.0.weight: seems to have no effect"),
        ({}, {"scale": 5}, "shaping.0.scale: seems to have no effect"),
        ({}, {"params": {"scale": 5}}, "shaping.0.params.scale: seems to have no effect"),
        ({}, {"side": "Predator"}, "noted_term:Term gave the learning agents a total of 0"),
        ({"policies.prey": "flee"}, {"side": "prey"}, "gave the learning agents a total of 0"),
        ({"options.predator_type": "wolf"}, {"side": "wolf"}, "'wolf' does not start with 'predator'"),
        ({"options.obstacle_penalty": 3}, {}, "obstacle_penalty has no effect"),
        (
            {"objective": {"formula": {"predator": "F player_i_caught_prey"}, "reward_mode": "shaped"}},
            {},
            "reward_mode shaped has no effect",
        ),
    ],
)
def test_an_input_without_effect_is_noted(tmp_path, keys, term, note):
    assert sum(note in text for text in notes(tmp_path, keys, **term)) == 1


@pytest.mark.parametrize(
    ("keys", "term"),
    [
        ({}, {"weight": 2}),
        ({}, {"weight": 0}),
        ({}, {"paid": "1.0"}),
        ({}, {"paid": "self.params['scale']", "scale": 5}),
        ({"options.predator_type": "Predator_fast"}, {"side": "predator_fast"}),
        ({"options.obstacle_penalty": 3, "options.block_agents_by_obstacles": False}, {}),
    ],
)
def test_an_input_with_an_effect_is_not(tmp_path, keys, term):
    assert notes(tmp_path, keys, **term) == []


def test_evaluations_do_not_repeat_a_warning(run):
    with pytest.warns(UserWarning, match="local_radius has no effect") as caught:
        train(CHASE, run, {"options.local_radius": 1, "evaluation.checkpoints": 8})
    assert len(caught) <= 2


def test_commands_print_each_note_once(tmp_path, capsys):
    write(tmp_path / "chase.yaml", dump_yaml(CHASE))
    sweep = ["sweep", "chase.yaml", "options.local_radius=1", "sweep.seed=[0, 1]", "--workers", "1"]
    note = "the option local_radius has no effect"
    with warnings.catch_warnings():
        warnings.simplefilter("always")
        assert main(["train", "chase.yaml", "options.local_radius=1", "--out", "one"]) == 0
        assert "".join(capsys.readouterr()).count(note) == 1
        for command in ([*sweep, "pictures=false", "--out", "both"], ["report", "both"]):
            assert main(command) == 0
            assert capsys.readouterr().out.count(f"Note on 2 runs: {note}") == 1


def test_best_is_warned_of_where_there_is_no_run():
    with pytest.warns(UserWarning, match="best has no effect"):
        evaluate("Foraging-5x5-2p-1f-v3", episodes=2, best=True)


def test_a_setting_at_the_top_level_is_shown_its_place(run):
    with pytest.raises(InputError, match=r"learner\.lr"):
        train(CHASE, run, lr=0.001)
