import numpy as np
import pytest
from foraging.boards import act, start

import gridfolk

BOARD = """
    a1 .  .  .  .  .
    .  2  .  .  .  .
    b2 .  .  .  3  .
    .  .  .  c3 .  .
    .  .  1  .  .  .
"""
UNSEEN = [-1, -1, 0]


def entries(batch, player):
    return batch.latest.obs["agents"][0, player].reshape(-1, 3).tolist()


def test_full_sight_lists_foods_by_row_and_then_oneself_first():
    foods = [[1, 1, 2], [2, 4, 3], [4, 2, 1]]
    assert entries(start(BOARD), 1) == [*foods, [2, 0, 2], [0, 0, 1], [3, 3, 3]]


def test_short_sight_counts_from_the_corner_of_the_view():
    assert entries(start(BOARD, sight=1), 2) == [[0, 2, 3], [2, 0, 1], UNSEEN, [1, 1, 3], UNSEEN, UNSEEN]


def test_players_but_not_foods_are_seen_further_from_the_top_left():
    assert entries(start(BOARD, sight=2), 0) == [[1, 1, 2], UNSEEN, UNSEEN, [0, 0, 1], [2, 0, 2], [3, 3, 3]]


def test_foods_move_up_the_list_as_others_go():
    batch = start(BOARD)
    act(batch, ".^.")
    act(batch, ".L.")
    assert entries(batch, 0)[:3] == [[2, 4, 3], [4, 2, 1], UNSEEN]


def test_without_levels_a_player_is_two_numbers():
    seen = start(BOARD, sight=1, observe_agent_levels=False).latest.obs["agents"][0, 0]
    assert seen[9:].tolist() == [0, 0, 2, 0, -1, -1]


@pytest.mark.parametrize(("levels", "own"), [(True, 2), (False, 1)])
def test_the_grid_is_centred_and_blank_off_the_board(levels, own):
    batch = start(BOARD, sight=1, grid_observation=True, observe_agent_levels=levels)
    players, foods, free = batch.latest.obs["agents"][0, 1].tolist()
    assert players == [[0, 0, 0], [0, own, 0], [0, 0, 0]]
    assert foods == [[0, 0, 2], [0, 0, 0], [0, 0, 0]]
    assert free == [[0, 1, 0], [0, 0, 1], [0, 1, 1]]


def test_a_shared_cell_shows_the_level_of_the_highest_index():
    batch = start("a3 b2 c1\n. . .\n. . 1", sight=1, grid_observation=True)
    assert act(batch, ">>.").obs["agents"][0, 0, 0, 1].tolist() == [0, 2, 1]


@pytest.mark.parametrize(("players", "top_food"), [(1, 2), (2, 4), (5, 6)])
def test_bounds_follow_the_board_and_the_three_weakest(players, top_food):
    batch = gridfolk.make_batch("Foraging-2s-8x8-2p-1f-v3", players=players, field_size=(4, 7))
    assert batch.groups["agents"].observation_space.high[:6].tolist() == [3, 6, top_food, 3, 6, 2]


def test_the_compact_observation_hides_what_is_out_of_sight():
    other = BOARD.replace("a1 .  .  .  .  .", ".  .  .  .  .  a3").replace(".  2", "7  .")
    one, two = (
        start(board, sight=1, observation="compact").latest.obs["agents"][0] for board in (BOARD, other)
    )
    assert np.array_equal(one[2], two[2]) and not np.array_equal(one[1], two[1])
