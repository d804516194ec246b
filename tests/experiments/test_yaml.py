import codecs

import pytest
from hypothesis import given, settings, strategies as st

from gridfolk import InputError
from gridfolk._base.yaml import dump_yaml, load_yaml, parse_yaml

CLEAN = "world: Café\nlearner:\n  lr: 0.001\n  layers: [8, 8]\n"
DATA = {"world": "Café", "learner": {"lr": 0.001, "layers": [8, 8]}}


@pytest.mark.parametrize(
    "saved",
    [
        codecs.BOM_UTF8 + CLEAN.encode(),
        CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.replace("\n", "\r").encode(),
        CLEAN.encode("utf-16"),
        codecs.BOM_UTF16_BE + CLEAN.encode("utf-16-be"),
        f"---\n{CLEAN}...\n".encode(),
        f"{CLEAN}---\n".encode(),
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, saved):
    path = tmp_path / "mon expérience.yaml"
    path.write_bytes(saved)
    assert load_yaml(path).data == DATA


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("2e6", 2e6),
        ("2_000_000", 2_000_000),
        ("1E-3", 0.001),
        ("-.5", -0.5),
        ("010", 10),
        ("yes", True),
        ("No", False),
        ("OFF", False),
        ("'yes'", "yes"),
        ("~", None),
        ("", None),
        ("2024-13-45", "2024-13-45"),
        ("1:30", "1:30"),
        ("F a & !b", "F a & !b"),
        ("9" * 5000, "9" * 5000),
    ],
)
def test_plain_values_mean_what_people_mean(text, value):
    read = parse_yaml(f"key: {text}", "f").data["key"]
    assert (read, type(read)) == (value, type(value))


def test_keys_stay_text():
    assert parse_yaml("on: 1\n0: 2", "f").data == {"on": 1, "0": 2}


def test_aliases_and_merges_give_copies():
    data = parse_yaml("a: &base {x: [1], y: 2}\nb: {y: 3, <<: *base}", "f").data
    data["a"]["x"].append(9)
    assert data["b"] == {"x": [1], "y": 3}


def alias_bomb():
    lines = [f"l{level}: &l{level} [{', '.join([f'*l{level - 1}'] * 9)}]" for level in range(1, 10)]
    return "\n".join(["l0: &l0 [x]", *lines])


def deep_by_aliases():
    return "\n".join(["l0: &l0 []", *(f"l{level}: &l{level} [*l{level - 1}]" for level in range(1, 50))])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a: 1\nobjective: ! a U b", "line 2: .*quote the formula"),
        ("objective: !a U b", "line 1: .*quote the formula"),
        ("objective: !(a | b)", "line 1: .*quote the formula"),
        ("a: !!python/object/apply:os.getcwd []", "line 1: .*tag"),
        ("a:\n\tb: 1", "line 2: .*tab"),
        ("a: 1\nb: 2\na: 3", "line 3: a: is given twice, first on line 1"),
        ("a:\n  - {b: 1, 'b': 2}", "line 2: b: is given twice"),
        ("a: {lr:1e-3}", "line 1: lr:1e-3: put a space after the colon"),
        ("a: [1\nb: 2", "line 2: not valid YAML.*from line 1"),
        ("a: 1\nb: \x07", "line 2: the character U\\+0007"),
        ("a: 1\n---\nb: 2", "line 2: a second document"),
        ("a: &a [*a]", "line 1: \\*a refers to no complete anchor"),
        ("? [a]\n: 1", "line 1: a key must be a name"),
        ("<<: 3", "line 1: << takes a mapping"),
        ("[" * 100, "line 1: nested deeper than the limit of 32"),
        (deep_by_aliases(), "nested deeper than the limit of 32"),
        (alias_bomb(), "more than the limit of 20,000 values"),
        ("#" * 300_000, "longer than the limit"),
    ],
    ids=lambda text: text[:24],
)
def test_a_mistake_names_the_file_the_line_and_the_cause(text, message):
    with pytest.raises(InputError, match=f"^f.yaml.*{message}"):
        parse_yaml(text, "f.yaml")


@pytest.mark.parametrize(
    ("key", "place"),
    [(["terms", 1, "weight"], "f, line 5"), (["terms", 0, "absent"], "f, line 3"), (["other"], "f")],
)
def test_an_error_is_placed_at_its_key_or_the_nearest_section(key, place):
    document = parse_yaml("# note\nTerms:\n  - name: a\n  - name: b\n    WEIGHT: x\n", "f")
    assert str(document.locate(InputError("bad", key))) == f"{place}: {'.'.join(map(str, key))}: bad"


@settings(max_examples=300, deadline=None, derandomize=True)
@given(st.lists(st.sampled_from([*"ab1 \n\t:-,[]{}&*!|>?'\"%#\\", ": ", "<<", "---", "\n  "]), max_size=20))
def test_any_text_gives_data_or_our_own_error(pieces):
    try:
        parse_yaml("".join(pieces), "f")
    except InputError as error:
        assert str(error).startswith("f")


WORDS = st.text(" :#-!'\"\n\t\x85é01e.", max_size=6) | st.sampled_from(
    ["yes", "2e6", "1_0", "null", "!a", "a: b", "<<", "a:b"]
)
LEAVES = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | WORDS


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    st.recursive(
        LEAVES,
        lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=3),
        max_leaves=8,
    )
)
def test_what_is_written_reads_back(data):
    assert parse_yaml(dump_yaml({"data": data}), "f").data == {"data": data}
