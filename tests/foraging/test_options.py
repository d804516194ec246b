import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

import gridfolk
from gridfolk import InputError
from gridfolk.worlds.foraging import Foraging

WORLD = "Foraging-8x8-2p-3f-v3"
SEEDED = settings(max_examples=150, deadline=None, derandomize=True, database=None)


def options_of(world_id, **options):
    return gridfolk.make_batch(world_id, **options).world.options


@pytest.mark.parametrize(
    ("world_id", "implied"),
    [
        ("Foraging-12x12-4p-7f-v3", {"field_size": (12, 12), "sight": 12, "players": 4, "max_num_food": 7}),
        ("Foraging-3s-8x8-2p-3f-v3", {"sight": 3}),
        ("Foraging-grid-8x8-2p-3f-v3", {"grid_observation": True}),
        (
            "Foraging-8x8-2p-3f-coop-ind-pen-v2",
            {"force_coop": True, "max_food_level": 1, "penalty": 0.1, "spawn_version": 2},
        ),
        ("foraging-8X8-2P-3F-COOP-V3", {"force_coop": True}),
    ],
)
def test_an_id_stands_for_options(world_id, implied):
    assert options_of(world_id) == options_of(WORLD, **implied)


@pytest.mark.parametrize(
    "world_id",
    [
        "Foraging-8x9-2p-3f-v3",
        "Foraging-8x8-2p-3f",
        "Foraging-8x8-2p-3f-v4",
        "Foraging-8x8-3f-2p-v3",
        "Foraging-8x8-2p-3f-pen-coop-v3",
        "Foraging-2s-grid-8x8-2p-3f-v3",
        "Foraging-8x8-2p-3f-v3\n",
        "Foraging-８x８-2p-3f-v3",
    ],
)
def test_an_id_outside_the_grammar_is_shown_the_grammar(world_id):
    with pytest.raises(InputError, match=r"did you mean 'Foraging-.*Ids have the form"):
        options_of(world_id)


def test_a_new_field_size_leaves_sight_alone():
    assert options_of(WORLD, field_size=[20, 5]).sight == 8


def test_options_may_be_spelled_as_people_and_numpy_do():
    loose = {"Max_Steps": "2e1", "force_coop": "yes", "field_size": np.array([9, 9]), "players": np.int64(2)}
    clean = {"max_episode_steps": 20, "force_coop": True, "field_size": (9, 9)}
    assert options_of(WORLD, **loose, max_player_level=np.array([2, 3])) == options_of(
        WORLD, **clean, max_player_level=(2, 3)
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_player_level": [1, 2, 3]}, "max_player_level: needs one level or a list of 2"),
        ({"min_food_level": [1]}, "min_food_level: needs one level or a list of 3"),
        ({"min_player_level": 0}, "min_player_level: a level must be from 1"),
        ({"min_player_level": [1, 3]}, "min_player_level: 3 is above max_player_level"),
        ({"min_food_level": 3, "max_food_level": 2}, "min_food_level: 3 is above max_food_level"),
        ({"min_food_level": 3}, "min_food_level: is above 2"),
        ({"field_size": (2, 8)}, "field_size"),
        ({"field_size": (8, 10**6)}, "field_size.*1024"),
        ({"players": 65}, "players: 65 do not fit"),
        ({"players": True}, "players: must be a whole number"),
        ({"sight": 0}, "sight"),
        ({"penalty": float("nan")}, "penalty: must be a finite number"),
        ({"max_steps": 0}, "max_steps: must be from 1"),
        ({"max_steps": 5, "max_episode_steps": 6}, "the same option"),
        ({"spawn_version": 4}, "spawn_version"),
        ({"sihgt": 2}, "did you mean 'sight'"),
        ({"players": 1000, "field_size": (99, 99), "sight": 1000, "grid_observation": True}, "Lower sight"),
    ],
)
def test_a_bad_option_is_named(options, message):
    with pytest.raises(InputError, match=message):
        options_of(WORLD, **options)


def test_forced_cooperation_ignores_the_minimum_food_level():
    assert options_of(WORLD, min_food_level=3, force_coop=True).top_food_level == 4


ID_PARTS = ["-grid", "-2s", "-0s", "-8x8", "-2x2", "-2p", "-0p", "-99p", "-3f", "-coop", "-v3", "9" * 12, "-"]


@SEEDED
@given(st.text(max_size=8) | st.lists(st.sampled_from(ID_PARTS), max_size=6).map("".join))
def test_any_id_is_built_or_refused(tail):
    try:
        assert Foraging.create(f"Foraging{tail}", {}).spec.family == "foraging"
    except InputError as error:
        assert error.key or "Ids have the form" in str(error)


LEVELS = st.integers(1, 4) | st.lists(st.integers(1, 4), min_size=2, max_size=2)
OPTIONS = {
    "players": st.integers(1, 10),
    "field_size": st.tuples(st.integers(3, 9), st.integers(3, 9)),
    "max_num_food": st.integers(1, 6),
    "sight": st.integers(1, 10),
    "max_steps": st.integers(1, 9),
    "spawn_version": st.integers(1, 3),
    "observation": st.sampled_from(["standard", "compact"]),
    **dict.fromkeys(["min_player_level", "max_player_level", "min_food_level", "max_food_level"], LEVELS),
    **dict.fromkeys(["force_coop", "grid_observation", "observe_agent_levels"], st.booleans()),
}


@SEEDED
@given(st.fixed_dictionaries({}, optional=OPTIONS))
def test_any_options_are_refused_or_keep_observations_in_their_space(options):
    try:
        batch = gridfolk.make_batch("Foraging-8x8-2p-2f-v3", 8, **options)
    except InputError as error:
        assert error.key[0] in OPTIONS
        return
    space, step = batch.groups["agents"].observation_space, batch.reset()
    for _ in range(10):
        assert ((space.low <= step.obs["agents"]) & (step.obs["agents"] <= space.high)).all()
        step = batch.step(batch.sample_actions())
