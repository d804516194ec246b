import json

import numpy as np
import pytest
from chemistry.dishes import TWO, Dish
from hypothesis import given, settings, strategies as st

import gridfolk
from gridfolk.worlds.chemistry import decode_event, decode_events, make_chemistry_env

MEAL = {
    "event": "vesicle_reaction",
    "reaction_name": "MetabolizeXY",
    "agent": "player_1",
    "player_index": 2,
    "vesicle_name": "avatar_vesicle_2",
    "reactant_compound": "y",
    "product_compound": "energy",
}
FIELDS = {key: value for key, value in MEAL.items() if key not in ("event", "agent")}


def flat_list(text, number):
    values = (part for pair in FIELDS.items() for part in pair)
    return [text("dict"), *(text(value) if isinstance(value, str) else number(value) for value in values)]


def test_every_agent_gets_its_own_list_of_all_events_with_vesicles_first():
    dish = Dish("^x ^y . >x . y", vesicle=["x"])
    dish.step(), dish.step(0, 0, 1), dish.step()
    first = {**MEAL, "agent": "player_0", "player_index": 1, "vesicle_name": "avatar_vesicle_1"}
    fired = {"event": "reaction", "reaction_name": "MetabolizeXY"}
    assert dish.events == [{**first, "reactant_compound": "x"}, MEAL, fired]
    other = dish.infos["player_2"]["events"]
    assert json.loads(json.dumps(other)) == dish.events
    assert other[0] is not dish.events[0]


def test_there_are_no_events_at_reset():
    dish = Dish("^x ^y . >x . y", vesicle=["x"])
    dish.step(), dish.step(0, 0, 1), dish.step()
    assert dish.env.reset()[1]["player_0"] == make_chemistry_env(TWO).reset()[1]["player_0"] == {"events": []}


@pytest.mark.parametrize(
    "raw",
    [
        MEAL,
        ("vesicle_reaction", flat_list(str.encode, lambda number: np.array(float(number)))),
        ["vesicle_reaction", flat_list(str, float)],
        (b"vesicle_reaction", {key.encode(): value for key, value in FIELDS.items()}),
        {"event": "vesicle_reaction", **FIELDS, "player_index": np.int64(2)},
    ],
    ids=["ours", "melting pot", "json", "mapping", "no agent"],
)
def test_every_shape_decodes_to_the_same_plain_dict(raw):
    event = decode_event(raw)
    assert event == MEAL and event is not raw
    assert type(event["player_index"]) is int


def test_reactions_and_unknown_events_decode():
    raws = [("reaction", [b"dict", b"name", b"R2y"]), ("Began", [b"str", b"ok"]), ("Zap", {"power": 3})]
    assert decode_events(raws) == [
        {"event": "reaction", "reaction_name": "R2y"},
        {"event": "Began", "value": "ok"},
        {"event": "Zap", "power": 3},
    ]


@pytest.mark.parametrize(
    "raw",
    [
        None,
        "reaction",
        {"reaction_name": "R1x"},
        ("reaction",),
        ("reaction", []),
        ("reaction", [b"dict", b"name"]),
        ("reaction", [b"list", b"name", b"R1x"]),
        ("reaction", [b"dict", 1, 2]),
        ("reaction", [b"dict", b"name", b"\xff"]),
        ("reaction", {"name": ["R1x"]}),
        ("note", [b"str"]),
        (7, {}),
        *(
            ("vesicle_reaction", {"player_index": bad})
            for bad in (0, -1, 1.5, True, "1", np.nan, np.inf, [1])
        ),
    ],
    ids=repr,
)
def test_anything_else_is_refused(raw):
    with pytest.raises(gridfolk.InputError):
        decode_event(raw)


def test_a_bad_event_is_named_by_its_place_in_the_list():
    with pytest.raises(ValueError, match=r"events\.1"):
        decode_events([MEAL, None])
    with pytest.raises(ValueError, match="must be a list"):
        decode_events(MEAL)


WORDS = st.sampled_from(["event", "dict", "str", "name", "reaction", "player_index", "agent", b"dict"])
ANYTHING = st.recursive(
    WORDS | st.none() | st.floats() | st.integers() | st.binary(max_size=2),
    lambda inner: st.lists(inner, max_size=4) | st.tuples(WORDS, inner) | st.dictionaries(WORDS, inner),
    max_leaves=8,
)


@settings(max_examples=200, deadline=None, derandomize=True, database=None)
@given(ANYTHING)
def test_random_input_decodes_once_and_for_all_or_is_refused(raw):
    try:
        event = decode_event(raw)
    except gridfolk.InputError:
        return
    assert json.dumps(decode_event(event)) == json.dumps(event)
