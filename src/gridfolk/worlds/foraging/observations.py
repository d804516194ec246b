"""The standard observations: a vector of positions, or a grid around the observer."""

import numpy as np
from gymnasium import spaces

from gridfolk._base.limits import check_memory
from gridfolk.engine import Array, Compiled, Rows, kernel, on_grid, simd
from gridfolk.worlds.foraging.options import ForagingOptions
from gridfolk.worlds.foraging.state import COL, LEVEL, ROW

_PLAYER_CHANNEL, _FOOD_CHANNEL, _FREE_CHANNEL = range(3)


def vector_observation(options: ForagingOptions) -> tuple[spaces.Box, Compiled]:
    corner = [side - 1 for side in options.field_size]
    width = 3 if options.observe_agent_levels else 2
    foods, players = options.max_num_food, options.players
    low = [-1, -1, 0] * foods + [-1, -1, 0][:width] * players
    high = [*corner, options.top_food_level] * foods + [*corner, options.top_player_level][:width] * players
    space = spaces.Box(np.array(low, np.float32), np.array(high, np.float32))
    if options.sight >= max(corner) and options.observe_agent_levels:
        return space, Compiled(_observe_everything)
    return space, Compiled(_observe_vector, sight=options.sight, levels=options.observe_agent_levels)


def grid_observation(options: ForagingOptions) -> tuple[spaces.Box, Compiled]:
    side = 2 * options.sight + 1
    check_memory(options.players * 3 * side * side * 4, "one world's observations", "Lower sight")
    tops = (options.top_player_level if options.observe_agent_levels else 1, options.top_food_level, 1)
    high = np.array(tops, np.float32)[:, None, None].repeat(side, 1).repeat(side, 2)
    step = Compiled(_observe_grid, size=options.field_size, levels=options.observe_agent_levels)
    return spaces.Box(np.zeros_like(high), high), step


@kernel(inline=True)
def _put(vector: Array, at: int, row: int, col: int, level: int, with_level: bool) -> int:
    vector[np.uint32(at)], vector[np.uint32(at + 1)] = row, col
    if with_level:
        vector[np.uint32(at + 2)] = level
    return at + 2 + with_level


@kernel(vectorize=False)
def _observe_vector(rows: Rows, players: Array, foods: Array, obs: Array, sight: int, levels: bool) -> None:
    count, slots = players.shape[1], foods.shape[1]
    for world in rows:
        for observer in range(count):
            vector = obs[world, observer]
            own_row, own_col, own_level = players[world, observer]
            top, left = max(own_row - sight, 0), max(own_col - sight, 0)
            at = 0
            for slot in range(slots):
                row, col, level = foods[world, slot]
                if (level > 0) & (abs(row - own_row) <= sight) & (abs(col - own_col) <= sight):
                    at = _put(vector, at, row - top, col - left, level, True)
            while at < 3 * slots:
                at = _put(vector, at, -1, -1, 0, True)
            at = _put(vector, at, own_row - top, own_col - left, own_level, levels)
            for other in range(count):
                row, col, level = players[world, other]
                # Near the top or left edge this reaches further than `sight`, as in lbforaging.
                if (other != observer) & on_grid(row - top, col - left, 2 * sight + 1, 2 * sight + 1):
                    at = _put(vector, at, row - top, col - left, level, levels)
            while at < len(vector):
                at = _put(vector, at, -1, -1, 0, levels)


@kernel(vectorize=False)
def _observe_everything(rows: Rows, players: Array, foods: Array, obs: Array) -> None:
    """The vector under full sight, where nothing is hidden or shifted and so entries are plain copies."""
    count, slots = players.shape[1], foods.shape[1]
    for world in rows:
        listed = foods[world].flat
        for observer in range(count):
            for index in simd(3 * slots):
                obs[world, observer, index] = listed[index]
        for index in range(count):
            player = players[world, index]
            row, col, level = player[ROW], player[COL], player[LEVEL]
            for observer in range(count):
                # Observers come first in their own lists.
                place = (index != observer) * (index + (index < observer))
                _put(obs[world, observer], 3 * (slots + place), row, col, level, True)


@kernel(vectorize=False)
def _observe_grid(
    rows: Rows, players: Array, foods: Array, obs: Array, size: tuple[int, int], levels: bool
) -> None:
    side = obs.shape[-1]
    for world in rows:
        for observer in range(players.shape[1]):
            planes = obs[world, observer]
            top, left = players[world, observer, ROW] - side // 2, players[world, observer, COL] - side // 2
            for row in range(side):
                for col in range(side):
                    planes[_PLAYER_CHANNEL, row, col] = planes[_FOOD_CHANNEL, row, col] = 0
                    planes[_FREE_CHANNEL, row, col] = on_grid(top + row, left + col, size[0], size[1])
            _paint(planes, _PLAYER_CHANNEL, players[world], top, left, levels)
            _paint(planes, _FOOD_CHANNEL, foods[world], top, left, True)


@kernel(inline=True, vectorize=False)
def _paint(planes: Array, channel: int, things: Array, top: int, left: int, levels: bool) -> None:
    for index in range(len(things)):
        row, col, level = things[index, ROW] - top, things[index, COL] - left, things[index, LEVEL]
        if level and on_grid(row, col, planes.shape[1], planes.shape[2]):
            planes[channel, row, col] = level if levels else 1
            planes[_FREE_CHANNEL, row, col] = 0
