"""What a learner says about settings that have no effect, and about a run in which it never updated."""

import pytest
from small_worlds import CORRIDOR, RELAY, prepare, train

from gridfolk import InputError
from gridfolk.assembly.registry import make_world
from gridfolk.compat.ppage.learner_keys import translate
from gridfolk.learners import list_learners
from gridfolk.learners.assignment import assign_learners, resolved_section

FORAGING = "Foraging-5x5-2p-1f-v3"


def unused(world_id, section):
    notes = [
        note for learner in prepare(world_id, section, 100, num_envs=4).learners for note in learner.notes
    ]
    return [note.partition(" has no effect")[0] for note in notes if " has no effect" in note]


@pytest.mark.parametrize(
    ("name", "idle", "others"),
    [
        ("dqn", {"sequence_length": 4, "burn_in": 20}, {}),
        ("dqn", {}, {"burn_in": 20, "recurrent": True}),
        ("dqn", {"conv": True, "cer": True}, {}),
        ("vdn", {"team_reward": False}, {}),
        ("iql", {"epsilon_share": 0.2, "alpha": 0.5}, {"epsilon_decay": 0.9, "alpha_power": 0.8}),
        ("iql", {"min_epsilon": 0.5, "epsilon_decay": 0.9}, {"epsilon": 0.1}),
        ("pr2", {"alpha": 0.5}, {"tabular": False, "lr": 0.1}),
        ("nash_q", {"share": False}, {"tabular": False}),
        ("ippo", {"cer": True, "cer_starts": 0.5}, {}),
        ("ippo", {"popart": True}, {"normalize_returns": False}),
        ("actor_critic", {"gae_lambda": 0.5, "clip": 0.1, "num_workers": 3}, {}),
        ("random", {"gamma": 0.5}, {}),
    ],
)
def test_a_setting_without_effect_gets_a_note(name, idle, others):
    assert sorted(unused(FORAGING, {"name": name, **idle, **others})) == sorted(idle)


def test_team_settings_get_a_note_only_in_a_group_of_one():
    assert unused(RELAY, {"share": False, "team_reward": True}) == ["team_reward", "share"]


@pytest.mark.parametrize("name", sorted({*list_learners()} - {"mixed"}))
def test_a_worlds_defaults_get_no_note_even_when_written_out(name):
    section = resolved_section(assign_learners(name, make_world(FORAGING, {}), FORAGING))
    assert section["gamma"] in (0.92, 0.95)
    assert unused(FORAGING, section) == []


def test_a_shared_setting_that_every_group_overrides_gets_a_note():
    assert unused(FORAGING, {"lr": 0.1, "agents": {"learning_rate": 0.2}}) == ["the shared lr"]
    assert unused(RELAY, {"lr": 0.1, "planner": {"learning_rate": 0.2}}) == []


@pytest.mark.parametrize("other", ["LR", "learning_rate"])
def test_two_spellings_in_one_section_are_refused(other):
    twice = {"lr": 0.1, other: 0.2}
    for section in (twice, {"agents": twice}):
        with pytest.raises(InputError, match="given twice"):
            unused(FORAGING, section)
    with pytest.raises(InputError, match="given twice"):
        translate("dqn", twice)


@pytest.mark.parametrize(
    ("section", "reason"),
    [
        ({"name": "ippo", "n_steps": 8}, "num_envs * n_steps = 160 steps, and the run had 100"),
        ({"name": "dqn", "min_replay_size": 150}, "min_replay_size = 150 steps, and the run had 100"),
        ({"name": "dqn", "replay_ratio": 2}, "batch_size / replay_ratio = 128 steps"),
    ],
)
def test_a_learner_that_never_updated_says_why(section, reason):
    (note,) = train(CORRIDOR, section, 100).learners[0].closing_notes()
    assert note.startswith("never updated") and reason in note
    assert train(CORRIDOR, section, 300).learners[0].closing_notes() == []
