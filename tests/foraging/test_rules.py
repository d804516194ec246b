import numpy as np
import pytest
from foraging.boards import act, food_levels, positions, start

import gridfolk

ROW_OF_THREE = """
    .  .  .  .
    a1 b1 c1 .
    .  .  .  1
"""
AROUND_ONE_FOOD = """
    .  a1 .  .  .
    b3 4  c2 .  6
    .  .  .  .  .
"""


def rewards(step):
    return step.reward["agents"][0].tolist()


def true_atoms(batch):
    return {name for name, holds in zip(batch.spec.label_names, batch.latest.labels[0], strict=True) if holds}


@pytest.mark.parametrize(
    ("actions", "cells"),
    [
        pytest.param("^v>", [(0, 0), (2, 1), (1, 3)], id="free moves"),
        pytest.param("<..", [(1, 0), (1, 1), (1, 2)], id="the edge blocks"),
        pytest.param("><.", [(1, 1), (1, 0), (1, 2)], id="neighbours swap"),
        pytest.param(">>>", [(1, 1), (1, 2), (1, 3)], id="players follow one that leaves"),
        pytest.param(">..", [(1, 0), (1, 1), (1, 2)], id="nobody enters the cell of one that stays"),
        pytest.param(">L.", [(1, 0), (1, 1), (1, 2)], id="a load claims the loader's cell"),
        pytest.param(">^<", [(1, 0), (0, 1), (1, 2)], id="rivals for a cell both stay"),
        pytest.param(">>.", [(1, 1), (1, 1), (1, 2)], id="following a blocked player shares its cell"),
    ],
)
def test_moves(actions, cells):
    batch = start(ROW_OF_THREE)
    act(batch, actions)
    assert positions(batch) == cells


def test_food_blocks_a_move_even_as_it_is_collected():
    batch = start(AROUND_ONE_FOOD)
    act(batch, "LL<")
    assert (positions(batch)[2], food_levels(batch)) == ((1, 2), [6])
    act(batch, "..<")
    assert positions(batch)[2] == (1, 1)


@pytest.mark.parametrize(
    ("actions", "options", "paid", "left"),
    [
        ("LL.", {}, [0.1, 0.3, 0], [6]),
        ("LLL", {}, [0.4 / 6, 0.2, 0.8 / 6], [6]),
        ("LLL", {"normalize_reward": False}, [4, 12, 8], [6]),
        ("L.L", {}, [0, 0, 0], [4, 6]),
        ("L.L", {"penalty": 0.25}, [-0.25, 0, -0.25], [4, 6]),
    ],
)
def test_loaders_share_a_food_by_level_and_bystanders_do_not_count(actions, options, paid, left):
    batch = start(AROUND_ONE_FOOD, **options)
    assert rewards(act(batch, actions)) == pytest.approx(paid)
    assert food_levels(batch) == left


def test_a_load_beside_no_food_costs_nothing():
    batch = start("a1 . .\n. 1 .\n. . .", penalty=1)
    assert (rewards(act(batch, "L")), food_levels(batch), true_atoms(batch)) == ([0], [1], set())


def test_a_loader_takes_food_from_north_south_west_and_east_in_turn():
    batch = start(
        """
        . 1  .
        3 a9 4
        . 2  .
        """,
        max_player_level=9,
    )
    assert [rewards(act(batch, "L"))[0] for _ in range(4)] == pytest.approx([0.1, 0.2, 0.3, 0.4])


@pytest.mark.parametrize(
    ("middle", "outer", "paid", "left"), [("a1", "b1", [1, 0], [2]), ("b1", "a1", [2, 2], [1])]
)
def test_the_lowest_index_chooses_the_food_for_all_beside_it(middle, outer, paid, left):
    batch = start(f". . . .\n1 {middle} 2 {outer}\n. . . .", normalize_reward=False)
    assert (rewards(act(batch, "LL")), food_levels(batch)) == (paid, left)


def test_players_in_one_cell_both_count():
    batch = start("a1 b1 c1\n. 2 .\n. . .")
    act(batch, ">>.")
    assert rewards(act(batch, "LL.")) == [0.5, 0.5, 0]


@pytest.mark.parametrize(
    ("actions", "atoms"),
    [
        ("LL.", {"0_loaded", "0_loaded_together", "1_loaded", "1_loaded_together"}),
        (".L.", {"1_failed_load"}),
    ],
)
def test_atoms_name_the_loaders_for_one_step(actions, atoms):
    batch = start(AROUND_ONE_FOOD)
    act(batch, actions)
    assert true_atoms(batch) == {f"player_{atom}" for atom in atoms}
    act(batch, "...")
    assert true_atoms(batch) == set()


@pytest.mark.parametrize(
    ("last", "ends", "atoms"),
    [("L", (True, False), {"cleared", "player_0_loaded"}), (".", (False, True), {"timeout"})],
)
def test_clearing_the_board_terminates_even_at_the_limit(last, ends, atoms):
    batch = start("a1 1 .\n. . .\n. . .", max_steps=2)
    assert not act(batch, ".").done[0]
    step = act(batch, last)
    assert (step.terminated[0], step.truncated[0]) == ends
    assert true_atoms(batch) == {"terminal", *atoms}


def test_a_board_with_no_room_for_food_ends_at_once():
    batch = gridfolk.make_batch("Foraging-3x3-9p-1f-v3")
    batch.reset()
    step = act(batch, "L" * 9)
    assert step.terminated[0] and not step.reward.all.any()


def test_a_cleared_board_pays_one_in_all():
    batch = gridfolk.make_batch(
        "Foraging-5x5-3p-2f-v3", 64, auto_reset=False, with_metrics=True, max_steps=300
    )
    batch.reset()
    total = sum(batch.step(batch.sample_actions()).reward.all.sum(axis=1) for _ in range(300))
    step = batch.latest
    assert step.terminated.any() and np.allclose(total[step.terminated], 1)
    assert np.allclose(total, step.metrics["food_collected"])


def test_the_largest_levels_do_not_overflow_the_total():
    top = {"min_player_level": 10**6, "max_player_level": 10**6}
    batch = gridfolk.make_batch("Foraging-400x400-3p-1000f-coop-v3", **top)
    batch.reset()
    assert batch.arrays.food_total[0] == sum(food_levels(batch)) > 2**31
