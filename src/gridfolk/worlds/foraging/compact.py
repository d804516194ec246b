"""The compact observation: offsets from oneself, nearest first, and nothing that the standard one lacks."""

import numpy as np
from gymnasium import spaces

from gridfolk.engine import Array, Compiled, Rows, kernel
from gridfolk.worlds.foraging.options import ForagingOptions
from gridfolk.worlds.foraging.state import COL, LEVEL, ROW

_OWN_SIZE, _FOOD_SIZE, _PLAYER_SIZE = 3, 8, 5
_INDEX_BITS = 10


def compact_observation(options: ForagingOptions) -> tuple[spaces.Box, Compiled]:
    size = _OWN_SIZE + _FOOD_SIZE * options.max_num_food + _PLAYER_SIZE * (options.players - 1)
    step = Compiled(
        _observe_compact,
        sight=options.sight,
        reach=min(options.sight, max(options.field_size) - 1),
        top_level=options.top_food_level,
        top_player_level=options.top_player_level,
        levels=options.observe_agent_levels,
    )
    return spaces.Box(-1, 1, (size,), np.float32), step


@kernel(inline=True, vectorize=False)
def _nearest_first(things: Array, skip: int, row: int, col: int, sight: int, order: Array) -> int:
    """List the visible things' indices in `order`, by distance and then by index. Returns their number."""
    count = 0
    for index in range(len(things)):
        down, across = abs(things[index, ROW] - row), abs(things[index, COL] - col)
        if things[index, LEVEL] and index != skip and down <= sight and across <= sight:
            key, place = ((down + across) << _INDEX_BITS) | index, count
            while place and order[place - 1] > key:
                order[place] = order[place - 1]
                place -= 1
            order[place] = key
            count += 1
    for place in range(count):
        order[place] &= (1 << _INDEX_BITS) - 1
    return count


@kernel(inline=True)
def _put_offset(vector: Array, at: int, down: int, across: int, reach: int) -> None:
    """Each offset twice: squashed, which shows the last cells sharply, and linear, which keeps the range."""
    vector[at], vector[at + 1] = down / (abs(down) + 1), across / (abs(across) + 1)
    vector[at + 2], vector[at + 3] = down / reach, across / reach


@kernel(vectorize=False)
def _observe_compact(
    rows: Rows,
    players: Array,
    foods: Array,
    order: Array,
    obs: Array,
    sight: int,
    reach: int,
    top_level: int,
    top_player_level: int,
    levels: bool,
) -> None:
    for world in rows:
        for observer in range(players.shape[1]):
            vector, nearest = obs[world, observer], order[world]
            for at in range(len(vector)):
                vector[at] = 0
            row, col, level = players[world, observer]
            vector[0], vector[1] = 2 * min(row, sight) / reach - 1, 2 * min(col, sight) / reach - 1
            vector[2] = levels * level / top_player_level
            for place in range(_nearest_first(foods[world], -1, row, col, sight, nearest)):
                food, at = foods[world, nearest[place]], _OWN_SIZE + _FOOD_SIZE * place
                _put_offset(vector, at, food[ROW] - row, food[COL] - col, reach)
                vector[at + 4] = abs(food[ROW] - row) + abs(food[COL] - col) == 1
                vector[at + 5] = food[LEVEL] / top_level
                vector[at + 6] = levels and food[LEVEL] <= level
                vector[at + 7] = _company(players[world], observer, food, sight)
            for place in range(_nearest_first(players[world], observer, row, col, sight, nearest)):
                other = players[world, nearest[place]]
                at = _OWN_SIZE + _FOOD_SIZE * foods.shape[1] + _PLAYER_SIZE * place
                _put_offset(vector, at, other[ROW] - row, other[COL] - col, reach)
                vector[at + 4] = other[LEVEL] / top_player_level if levels else 1


@kernel(inline=True, vectorize=False)
def _company(players: Array, observer: int, food: Array, sight: int) -> float:
    """The mean of 1 / distance to this food over the other players that the observer sees."""
    total = 0.0
    for other in range(len(players)):
        down, across = (
            players[other, ROW] - players[observer, ROW],
            players[other, COL] - players[observer, COL],
        )
        if other != observer and abs(down) <= sight and abs(across) <= sight:
            total += 1 / (abs(players[other, ROW] - food[ROW]) + abs(players[other, COL] - food[COL]))
    return total / max(1, len(players) - 1)
