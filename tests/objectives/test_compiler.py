import itertools
import os
import re
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st
from objectives.ltlf import formulas, holds, text, traces

from gridfolk import GridfolkError, InputError
from gridfolk.objectives import compile
from gridfolk.objectives.compiler import folded_monitor
from gridfolk.objectives.monitor import LOST, UNDECIDED, WON

SEEDED = settings(max_examples=300, deadline=None, derandomize=True, database=None)
TWELVE = "abcdefghijkl"


def same(one, other):
    return np.array_equal(one.table, other.table) and np.array_equal(one.accepting, other.accepting)


@SEEDED
@given(formulas("abc"), st.lists(traces("abcd"), min_size=5, max_size=5))
def test_monitors_agree_with_the_definition(tree, examples):
    monitor = compile(text(tree))
    assert [monitor.accepts(trace) for trace in examples] == [holds(tree, trace) for trace in examples]


@SEEDED
@given(formulas(["a", "b", "a_ever", "c_ever"]), st.lists(traces("abc"), min_size=5, max_size=5))
def test_folded_monitors_agree_with_the_definition(tree, examples):
    monitor = folded_monitor(compile(text(tree)), frozenset(["a_ever", "c_ever"]))
    assert [monitor.accepts(trace) for trace in examples] == [holds(tree, trace) for trace in examples]


@SEEDED
@given(formulas("ab"))
def test_any_two_states_are_told_apart_by_some_trace(tree):
    monitor = compile(text(tree))
    differ = monitor.accepting[:, None] != monitor.accepting
    for _ in range(monitor.num_states):
        differ |= differ[monitor.table[:, None], monitor.table[None]].any(axis=-1)
    assert np.array_equal(differ, ~np.eye(monitor.num_states, dtype=bool))


@pytest.mark.parametrize(
    ("formula", "states"),
    [
        ("true", 1),
        ("a & !a", 1),
        ("a", 3),
        ("X X a", 5),
        ("G a", 2),
        ("G F a", 2),
        ("F a & G !b", 3),
        ("F (a & F (b & F c))", 4),
        ("F (a_ever & b)", 2),
        (" & ".join(f"F {atom}" for atom in TWELVE[:9]), 512),
    ],
)
def test_number_of_states(formula, states):
    assert compile(formula).num_states == states


def test_states_are_numbered_breadth_first_with_letters_ascending():
    monitor = compile("!wall U key")
    assert monitor.atoms == ("key", "wall")
    assert monitor.table.tolist() == [[0, 1, 2, 1], [1, 1, 1, 1], [2, 2, 2, 2]]
    assert monitor.kind.tolist() == [UNDECIDED, WON, LOST]
    assert (monitor.table.dtype, monitor.kind.dtype, monitor.accepting.dtype) == (np.int16, np.int8, bool)


def test_numbering_ignores_the_hash_seed():
    formula = "G (ask -> F grant) & (key R door) | X wall"
    code = f"from gridfolk.objectives import compile; print(compile({formula!r}).table.tolist())"
    done = subprocess.run(
        [sys.executable, "-c", code], env=os.environ | {"PYTHONHASHSEED": "7"}, capture_output=True, text=True
    )
    assert done.stdout.strip() == str(compile(formula).table.tolist())


def test_a_sticky_atom_becomes_a_stage():
    assert same(
        folded_monitor(compile("F (key_ever & door)"), frozenset(["key_ever"])), compile("F (key & F door)")
    )


def test_a_cached_monitor_cannot_be_changed():
    assert compile("F a") is compile("F a")
    with pytest.raises(ValueError, match="read-only"):
        compile("F a").table[0, 0] = 1


def test_a_step_may_be_a_dict_of_truths_but_not_a_string():
    assert not compile("F a").accepts([{"a": False}])
    assert compile("F a").accepts([{"a": True}])
    with pytest.raises(TypeError, match="set of atoms"):
        compile("F a").accepts(["a"])


@pytest.mark.parametrize(
    ("loose", "explicit"),
    [
        ("!a U b", "(!a) U b"),
        ("F a U b", "(F a) U b"),
        ("a U b R c", "a U (b R c)"),
        ("a R b W c", "a R (b W c)"),
        ("a U b & c", "(a U b) & c"),
        ("a | b & c", "a | (b & c)"),
        ("a | b -> c", "(a | b) -> c"),
        ("a -> b -> c", "a -> (b -> c)"),
        ("a -> b <-> c", "(a -> b) <-> c"),
        ("FGa", "F (G a)"),
        ("WXa", "!X !a"),
        ("a W X b", "a W (X b)"),
        ("last", "WX false"),
        ("<>[]X[!]a", "F G X a"),
        ("~a && not b and ¬c ∧ True", "!a & !b & !c"),
        ("a || b or c ∨ FALSE", "a | b | c"),
        ("a => b → c", "a -> b -> c"),
        ("a <=> b ↔ c", "a <-> b <-> c"),
        ("\ta\r\n&\u00a0b ", "a & b"),
    ],
)
def test_precedence_and_spellings(loose, explicit):
    assert same(compile(loose), compile(explicit))


def test_the_longest_word_is_one_atom():
    assert compile("last_food & order & aUb & nota").atoms == ("aUb", "last_food", "nota", "order")


@pytest.mark.parametrize(
    ("formula", "column"),
    [
        ("", 1),
        ("F", 2),
        ("a b", 3),
        ("a & & b", 5),
        ("F (a", 3),
        ("a)", 2),
        ("a $ b", 3),
        ("F Bad", 3),
        ("()", 2),
    ],
)
def test_a_syntax_error_names_its_column(formula, column):
    with pytest.raises(ValueError, match=f"column {column} ") as caught:
        compile(formula)
    assert isinstance(caught.value, GridfolkError)


@pytest.mark.parametrize("formula", [None, 3, b"F a", ["F a"]])
def test_a_formula_must_be_text(formula):
    with pytest.raises(InputError, match="must be text"):
        compile(formula)


@pytest.mark.parametrize(
    ("formula", "limit"),
    [
        ("a" + " " * 2000, "2,000 characters"),
        ("(" * 101 + "a" + ")" * 101, "100 levels of nesting"),
        ("!" * 101 + "a", "100 levels of nesting"),
        (" & ".join(TWELVE + "m"), "12 atoms"),
        (f"F (a & {'X ' * 20} b)", "4,096 states"),
        (" & ".join(f"F {atom}" for atom in TWELVE[:11]), "1,048,576 table cells"),
        (" & ".join(f"({'X' * n}a | {'X' * n}b)" for n in range(1, 15)), "4,096 and-sets"),
        (" <-> ".join(f"F {atom}" for atom in TWELVE), "units of work"),
    ],
    ids=lambda value: value[:24],
)
def test_a_formula_past_a_limit_is_refused_by_name(formula, limit):
    with pytest.raises(InputError, match=limit):
        compile(formula)


def test_formulas_at_the_limits_compile():
    assert compile("(" * 100 + "a" + ")" * 100 + " " * 1799).num_states == 3
    assert compile("X" * 100 + "a").num_states == 103
    assert compile(" & ".join(TWELVE * 40)).num_states == 3


def test_folding_is_held_to_the_limits():
    sticky = [f"{atom}_ever" for atom in TWELVE]
    with pytest.raises(InputError, match="table cells"):
        folded_monitor(compile(f"F ({' & '.join(sticky)})"), frozenset(sticky))


@SEEDED
@given(st.text() | st.lists(st.sampled_from([*"ab()!&|FGXURW<>-=[] ", "last", "->"])).map("".join))
def test_any_text_gives_a_monitor_or_a_place(formula):
    try:
        assert compile(formula).formula == formula
    except InputError as error:
        assert "column" in str(error) or "limit" in str(error)


@SEEDED
@given(formulas("abc", leaves=5))
def test_each_drawn_edge_is_taken_by_exactly_the_labels_of_its_guard(tree):
    monitor = compile(text(tree))
    dot = monitor.to_dot()
    assert dot.count("doublecircle") == monitor.accepting.sum()
    edges = re.findall(r'(\d+) -> (\d+) \[label="(.*)"\]', dot)
    for state, letter in itertools.product(*map(range, monitor.table.shape)):
        label = {atom for bit, atom in enumerate(monitor.atoms) if letter >> bit & 1}
        taken = [
            int(to) for start, to, guard in edges if int(start) == state and compile(guard).accepts([label])
        ]
        assert taken == [monitor.table[state, letter]]
