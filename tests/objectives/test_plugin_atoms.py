import numpy as np
import pytest
from objectives.puppets import AGENTS, Puppets, action_of, perform, play, stage

from gridfolk import InputError, PluginError
from gridfolk.objectives import register_atom
from gridfolk.objectives.atoms import atom_names
from gridfolk.objectives.labels import LabelHistory

BOTH = action_of("ab")


@pytest.mark.parametrize(
    "function",
    [
        lambda state, rows: state.action[rows] == BOTH,
        lambda env: env.action == BOTH,
        lambda env: {name: True for name, action in zip(AGENTS, env.action, strict=True) if action == BOTH},
    ],
)
def test_an_agents_atom_means_the_same_in_each_form(function):
    register_atom("player_i_both", function)
    assert play(stage("F player_i_both"), "a ab .", ". b ab").reward[:2] == [[0, 1, 0], [0, 0, 1]]
    assert play(stage("F (player_1_both_ever & bell)"), "c . c", ". ab .").reward[0] == [0, 0, 1]


@pytest.mark.parametrize(
    "function", [lambda state, rows: state.step_count[rows] == 2, lambda env: env.step_count == 2]
)
def test_an_atom_holds_in_a_step_if_it_did_in_any_substep(function):
    register_atom("second", function)
    batch = stage("second & X !second & !player_i_a", horizon=6, facts={"substeps": 3})
    assert play(batch, ". .").reward[:2] == [[0, 1], [0, 1]]


def test_an_atom_runs_only_where_a_formula_uses_it():
    register_atom("broken", lambda env: 1 / 0)
    assert play(stage("F player_i_a"), "a").reward[0] == [1]
    with pytest.raises(PluginError, match=r"test_plugin_atoms.py, line \d+: atom broken raised ZeroDivision"):
        play(stage("F (broken & player_i_a)"), "a")


@pytest.mark.parametrize(("thread_safe", "threads"), [(False, 1), (True, 2)])
def test_only_a_thread_safe_atom_keeps_the_threads(thread_safe, threads):
    register_atom("player_i_idle", lambda state, rows: state.action[rows] == 0, thread_safe=thread_safe)
    with stage("F player_i_idle", num_envs=2, threads=2) as batch:
        assert batch.threads == threads
        assert perform(batch, [[0, 1, 0], [1, 0, 0]]).reward["puppets"].tolist() == [[1, 0], [0, 1]]


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda env: None, r"gave None, not bools of shape \(3,\)"),
        (lambda env: [True, [False], True], r"not bools"),
        (lambda env: {"anne": True}, r"did you mean 'ann'"),
        (lambda state, rows: np.ones(len(rows), bool), r"not bools of shape \(1, 3\)"),
        (lambda state, rows: state.reward[rows], r"gave float64"),
    ],
)
def test_a_wrong_result_names_the_function(function, message):
    register_atom("player_i_odd", function)
    with pytest.raises(PluginError, match=rf"test_plugin_atoms.py, line \d+: atom player_i_odd .*{message}"):
        play(stage("F player_i_odd"), "a")


@pytest.mark.parametrize("name", ["Rich", "last", "rich_ever", "player_0_rich", "player_i_", "a b", "", None])
def test_a_name_that_no_formula_could_use_is_refused(name):
    with pytest.raises(InputError):
        register_atom(name, lambda env: True)


def test_an_atom_is_listed_and_known_only_in_its_family():
    register_atom("here", lambda env: True, family="Puppets")
    register_atom("there", lambda env: True, family="foraging")
    own = ["player_i_a", "player_i_b", "player_i_c"]
    assert atom_names(Puppets().spec) == ["timeout", "terminal", "bell", *own, "here"]
    with pytest.raises(InputError, match="registered for the family 'foraging'"):
        stage("F there")


def test_a_plugin_cannot_silently_shadow_a_worlds_atom():
    register_atom("player_i_a", lambda env: [True] * 3)
    with pytest.raises(InputError, match="rename it"):
        stage("F player_i_a")


def test_labels_by_name_hold_plugin_atoms_and_sticky_forms():
    register_atom("player_i_both", lambda env: env.action == BOTH)
    batch = stage("F player_i_both", horizon=2, auto_reset=False)
    history = LabelHistory(batch.spec, batch.objective.plugin_atoms)

    def true_atoms():
        return {atom for atom, holds in history.read(batch.arrays).items() if holds}

    first = {"player_1_a", "player_1_b", "player_1_both"}
    play(batch, ".", "ab")
    assert true_atoms() == first | {f"{atom}_ever" for atom in first}
    play(batch, ".")
    assert true_atoms() == {"timeout", "terminal"} | {
        f"{atom}_ever" for atom in (*first, "timeout", "terminal")
    }
    batch.reset()
    assert true_atoms() == set()
