import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

import gridfolk
from gridfolk import InputError

WORLD = "Foraging-6x6-2p-2f-v3"
LAYOUT = {"players": [[0, 0, 1], [5, 5, 2]], "food": [[3, 3, 4], [0, 1, 1]]}


def starts(world_id, **options):
    """Players and foods, each (2000, count, 3), after a reset over an earlier start."""
    batch = gridfolk.make_batch(world_id, 2000, **options)
    batch.reset()
    batch.reset()
    return batch.arrays.players, batch.arrays.foods


def distances(one, other):
    return np.abs(one[:, :, None, :2] - other[:, None, :, :2]).sum(axis=-1)


def test_players_start_apart_and_food_inside_and_spaced():
    players, foods = starts("Foraging-9x9-6p-3f-v3")
    assert (distances(players, players) + np.eye(6)).min() == distances(players, foods).min() == 1
    assert (distances(foods, foods) + 9 * np.eye(3)).min() == 3
    assert (foods[..., :2].min(), foods[..., :2].max()) == (1, 7)


@pytest.mark.parametrize(("version", "side"), [(1, 3), (2, 4), (3, 4)])
def test_players_are_uniform_over_the_board_but_for_version_1s_last_row_and_column(version, side):
    players, _ = starts(f"Foraging-4x4-3p-1f-v{version}")
    counts = np.zeros((4, 4))
    np.add.at(counts, (players[..., 0], players[..., 1]), 1)
    assert counts[:side, :side] == pytest.approx(6000 / side**2, rel=0.2)
    assert counts[:side, :side].sum() == 6000


@pytest.mark.parametrize(
    ("world_id", "levels"),
    [
        ("Foraging-8x8-2p-2f-v3", {1, 2, 3, 4}),
        ("Foraging-8x8-2p-2f-v2", {1, 2, 3}),
        ("Foraging-8x8-2p-2f-v1", {1, 2, 3}),
        ("Foraging-8x8-2p-2f-coop-v1", {4}),
        ("Foraging-8x8-5p-2f-coop-v3", {6}),
        ("Foraging-8x8-2p-2f-ind-v2", {1}),
    ],
)
def test_food_levels_by_version(world_id, levels):
    assert set(starts(world_id, min_player_level=2)[1][..., 2].ravel()) == levels


def test_cooperative_food_needs_the_three_weakest():
    players, foods = starts("Foraging-8x8-5p-1f-coop-v3", max_player_level=9)
    assert np.array_equal(foods[:, 0, 2], np.sort(players[..., 2])[:, :3].sum(axis=1))


def test_level_ranges_are_shuffled_as_pairs():
    ranges = {f"{end}_{kind}_level": [1, 5] for end in ("min", "max") for kind in ("player", "food")}
    for things in starts("Foraging-8x8-2p-2f-v3", **ranges):
        assert (np.sort(things[..., 2]) == [1, 5]).all()
        assert (things[:, 0, 2] == 1).mean() == pytest.approx(0.5, abs=0.05)


def test_a_small_board_runs_out_of_room():
    assert (starts("Foraging-5x5-1p-5f-v3")[1][..., 2] > 0).sum(axis=1).max() == 2


def test_a_start_depends_on_the_seed_alone():
    batch = gridfolk.make_batch(WORLD, 8)
    first = batch.reset(seed=1).obs["agents"].copy()
    batch.reset(options={"layout": LAYOUT})
    batch.step(batch.sample_actions())
    assert np.array_equal(batch.reset(seed=1).obs["agents"], first)


def test_a_layout_holds_for_one_episode():
    batch = gridfolk.make_batch(WORLD, 2, max_steps=1)
    seen = batch.reset(options={"layout": LAYOUT, "other": 1}).obs["agents"].copy()
    assert seen[:, 0].tolist() == [[0, 1, 1, 3, 3, 4, 0, 0, 1, 5, 5, 2]] * 2
    assert not np.array_equal(batch.step(batch.sample_actions()).obs["agents"][0], seen[0])
    assert (batch.arrays.board[:, 1:-1, 1:-1] != 0).sum() == (batch.arrays.foods[..., 2] > 0).sum()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"players": [[0, 0, 1]]}, "layout.players: must list 2"),
        ({"food": []}, "layout.food: must list 1 to 2"),
        ({"food": None}, "layout.food: must list"),
        ({"food": [[1, 1]]}, "layout.food.0: must be"),
        ({"food": [[1, 1.5, 1]]}, "whole number"),
        ({"food": [[6, 1, 1]]}, "off the 6 x 6 board"),
        ({"food": [[-1, 1, 1]]}, "off the 6 x 6 board"),
        ({"food": [[5, 5, 1]]}, "used twice"),
        ({"food": [[1, 1, 5]]}, "from 1 to 4"),
        ({"players": [[1, 1, 0], [2, 2, 1]]}, "from 1 to 2"),
        ({"foods": []}, "did you mean 'food'"),
    ],
)
def test_a_bad_layout_is_named_and_changes_nothing(change, message):
    batch = gridfolk.make_batch(WORLD)
    batch.reset()
    before = batch.snapshot()["arrays"]
    with pytest.raises(InputError, match=message):
        batch.reset(seed=9, options={"layout": LAYOUT | change})
    np.testing.assert_equal(batch.snapshot()["arrays"], before)


JUNK = st.recursive(st.none() | st.integers() | st.floats() | st.text(max_size=3), st.lists, max_leaves=6)
ENTRIES = st.lists(st.tuples(st.integers(0, 6), st.integers(0, 6), st.integers(1, 2)), min_size=2, max_size=2)


@settings(max_examples=100, deadline=None, derandomize=True, database=None)
@given(st.fixed_dictionaries({"players": ENTRIES | JUNK, "food": ENTRIES | JUNK}) | JUNK.filter(bool))
def test_any_layout_is_placed_or_refused(layout):
    batch = gridfolk.make_batch(WORLD)
    try:
        batch.reset(options={"layout": layout})
    except InputError as error:
        assert error.key[0] == "layout"
    else:
        assert batch.arrays.players[0].tolist() == [list(entry) for entry in layout["players"]]
