"""How an episode starts: at random, or from a user's layout."""

import reprlib
from collections.abc import Mapping
from typing import Any

import numpy as np

from gridfolk._base.errors import InputError, suggest
from gridfolk._base.settings import as_whole, section
from gridfolk.engine import (
    Array,
    Compiled,
    Rows,
    is_list,
    kernel,
    random_below,
    random_free_cell,
    random_order,
)
from gridfolk.worlds.foraging.options import ForagingOptions
from gridfolk.worlds.foraging.state import COL, FOOD, FREE, LEVEL, ROW, TAKEN

_FOOD_DRAWS = 1000
_FOOD_SPACING = 2


@kernel(vectorize=False)
def random_start(
    rows: Rows,
    rng: Array,
    board: Array,
    players: Array,
    foods: Array,
    food_total: Array,
    score: Array,
    order: Array,
    player_levels: Array,
    food_levels: Array,
    force_coop: bool,
    version: int,
) -> None:
    margin = 2 if version == 1 else 1
    for world in rows:
        _clear(board[world], foods[world], score[world])
        cells = board[world, 1 : board.shape[1] - margin, 1 : board.shape[2] - margin]
        random_order(rng, world, order[world, : len(player_levels)])
        for player in range(len(player_levels)):
            row, col = random_free_cell(rng, world, cells)
            cells[row, col] = TAKEN
            low, high = player_levels[order[world, player]]
            players[world, player, ROW], players[world, player, COL] = row, col
            players[world, player, LEVEL] = low + random_below(rng, world, high - low + 1)

        weakest_three = _sum_of_three_lowest(players[world])
        random_order(rng, world, order[world, : len(food_levels)])
        placed = food_total[world] = 0
        for _ in range(_FOOD_DRAWS):
            row = 1 + random_below(rng, world, board.shape[1] - 4)
            col = 1 + random_below(rng, world, board.shape[2] - 4)
            if board[world, row + 1, col + 1] == FREE and _far_from_food(foods[world], placed, row, col):
                low, high = food_levels[order[world, placed]]
                level = high or weakest_three
                if not force_coop:
                    # Before version 3, the maximum itself was never drawn.
                    level = low + random_below(rng, world, level - low + (1 if version == 3 else 0))
                _add_food(board[world], foods[world], placed, row, col, level)
                food_total[world] += level
                placed += 1
                if placed == len(food_levels):
                    break
        for player in range(len(player_levels)):
            cells[players[world, player, ROW], players[world, player, COL]] = FREE


@kernel(vectorize=False)
def place_layout(
    rows: Rows,
    board: Array,
    players: Array,
    foods: Array,
    food_total: Array,
    score: Array,
    given_players: Array,
    given_foods: Array,
) -> None:
    for world in rows:
        _clear(board[world], foods[world], score[world])
        for player in range(len(given_players)):
            for column in range(3):
                players[world, player, column] = given_players[player, column]
        food_total[world] = 0
        for placed in range(len(given_foods)):
            row, col, level = given_foods[placed]
            _add_food(board[world], foods[world], placed, row, col, level)
            food_total[world] += level


@kernel(inline=True, vectorize=False)
def _clear(board: Array, foods: Array, score: Array) -> None:
    for slot in range(len(foods)):
        if foods[slot, LEVEL]:
            board[foods[slot, ROW] + 1, foods[slot, COL] + 1] = FREE
        foods[slot, ROW], foods[slot, COL], foods[slot, LEVEL] = -1, -1, 0
    for player in range(len(score)):
        score[player] = 0


@kernel(inline=True, vectorize=False)
def _add_food(board: Array, foods: Array, placed: int, row: int, col: int, level: int) -> None:
    board[row + 1, col + 1] = FOOD
    slot = placed
    while slot and (foods[slot - 1, ROW], foods[slot - 1, COL]) > (row, col):
        for column in range(3):
            foods[slot, column] = foods[slot - 1, column]
        slot -= 1
    foods[slot, ROW], foods[slot, COL], foods[slot, LEVEL] = row, col, level


@kernel(inline=True, vectorize=False)
def _far_from_food(foods: Array, placed: int, row: int, col: int) -> bool:
    far = True
    for slot in range(placed):
        far &= abs(foods[slot, ROW] - row) + abs(foods[slot, COL] - col) > _FOOD_SPACING
    return far


@kernel(inline=True, vectorize=False)
def _sum_of_three_lowest(players: Array) -> int:
    first = second = third = 2**31
    for player in range(len(players)):
        level = int(players[player, LEVEL])
        first, second, third = (
            min(first, level),
            min(second, max(first, level)),
            min(third, max(second, level)),
        )
    return first + (second if len(players) > 1 else 0) + (third if len(players) > 2 else 0)


def layout_start(layout: object, options: ForagingOptions) -> Compiled:
    """Check `{"players": [[row, col, level], ...], "food": [...]}`, and give the pass that places it."""
    with section("layout"):
        if not isinstance(layout, Mapping):
            raise InputError(f"must be a dict with players and food, not {reprlib.repr(layout)}")
        for key in layout:
            if key not in ("players", "food"):
                raise InputError(f"unknown key; {suggest(key, ('players', 'food'))}", [str(key)])
        used: set[tuple[int, int]] = set()
        with section("players"):
            counts = (options.players, options.players)
            players = _entries(layout.get("players"), counts, options.top_player_level, options, used)
        with section("food"):
            counts = (1, options.max_num_food)
            foods = _entries(layout.get("food"), counts, options.top_food_level, options, used)
    return Compiled(place_layout, given_players=players, given_foods=foods)


def _entries(
    listed: Any, counts: tuple[int, int], top_level: int, options: ForagingOptions, used: set[tuple[int, int]]
) -> Array:
    fewest, most = counts
    if not is_list(listed) or not fewest <= len(listed) <= most:
        wanted = str(most) if fewest == most else f"{fewest} to {most}"
        raise InputError(f"must list {wanted} entries of [row, col, level], not {reprlib.repr(listed)}")
    entries = []
    for index, entry in enumerate(listed):
        with section(index):
            if not is_list(entry) or len(entry) != 3:
                raise InputError(f"must be [row, col, level], not {reprlib.repr(entry)}")
            row, col, level = map(as_whole, entry)
            height, width = options.field_size
            if not (0 <= row < height and 0 <= col < width):
                raise InputError(f"cell ({row}, {col}) is off the {height} x {width} board")
            if (row, col) in used:
                raise InputError(f"cell ({row}, {col}) is used twice")
            if not 1 <= level <= top_level:
                raise InputError(f"the level must be from 1 to {top_level}, not {level}")
            used.add((row, col))
            entries.append((row, col, level))
    return np.array(entries, np.int32)
