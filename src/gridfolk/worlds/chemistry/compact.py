"""The compact observation: the way to the nearest of each thing, and nothing that the structured one lacks.

With K compounds it holds, in order:

| numbers | what |
|---|---|
| 5 (K - 1) | a sighting of each compound but `empty`, on the ground or held by another player |
| 5, 5 | the nearest of those that reacts with what one holds: for no reward, and for a reward |
| 4 | the offset of the nearest other player |
| K, K | one-hots of what one holds, and of what is underfoot |
| 4 | whether the way ahead, right, behind and left is blocked |
| 2, 2 | the way to the map's centre: down and across, then ahead and right |
| 4, 1 | a one-hot of the facing, and the cooldown |

A sighting is an offset and whether the molecule is held, or zeros if none is in view.
"""

import numpy as np
from gymnasium import spaces

from gridfolk.engine import Array, Rows, kernel, put_offset, room, turned
from gridfolk.worlds.chemistry.state import (
    COL,
    COOLDOWN_STEPS,
    FACING,
    MOLECULES,
    ROW,
    in_window,
)
from gridfolk.worlds.chemistry.substrate import EMPTY, MAX_SIDE
from gridfolk.worlds.chemistry.tables import END

_OFFSET_SIZE, _SIGHTING_SIZE, _BEARINGS_SIZE = 4, 5, 13
_NEARNESS = 2
_UNSEEN, _HELD = 2**30, 2**16
_BYTE = 255


def compact_space(compounds: int) -> spaces.Box:
    offsets = _SIGHTING_SIZE * (compounds + 1) + _OFFSET_SIZE
    high = np.ones(offsets + 2 * compounds + _BEARINGS_SIZE, np.float32)
    high[_NEARNESS:offsets:_SIGHTING_SIZE] = 2
    return spaces.Box(-np.ones_like(high), high)


def sighting_table(height: int, width: int, whole_map: bool) -> Array:
    """int32 (facings, 2 height - 1, 2 width - 1): the key of each offset, with (0, 0) in the middle."""
    table = np.empty((4, 2 * height - 1, 2 * width - 1), np.int32)
    _list_sightings(table, whole_map)
    return table


@kernel(vectorize=False)
def observe_compact(
    rows: Rows,
    ground: Array,
    held: Array,
    players: Array,
    molecules: Array,
    counters: Array,
    nearest: Array,
    obs: Array,
    partners: Array,
    sightings: Array,
) -> None:
    (height, width), compounds = ground.shape[1:], len(partners)
    per_cell = 1 / (height + width - 1)
    for world in rows:
        for observer in range(held.shape[1]):
            vector, best, viewer = obs[world, observer], nearest[world], players[world, observer]
            for index in range(len(vector)):
                vector[index] = 0
            keys, origin = sightings[viewer[FACING]], (height - 1 - viewer[ROW], width - 1 - viewer[COL])
            _find_on_ground(ground[world], molecules[world, : counters[world, MOLECULES]], keys, origin, best)
            bearings = vector[len(vector) - _BEARINGS_SIZE :]
            other = _find_on_players(players[world], held[world], observer, keys, origin, best, bearings)
            at = 0
            for compound in range(EMPTY + 1, compounds):
                at = _put_sighting(vector, at, best[compound], per_cell)
            for paying in range(2):
                at = _put_sighting(
                    vector, at, _least(best, partners[held[world, observer], paying]), per_cell
                )
            _put_offset(vector, at, other, per_cell)
            vector[at + _OFFSET_SIZE + int(held[world, observer])] = 1
            vector[at + _OFFSET_SIZE + compounds + int(ground[world, viewer[ROW], viewer[COL]])] = 1
            _put_bearings(bearings, viewer, height, width)


@kernel(vectorize=False)
def _list_sightings(table: Array, whole_map: bool) -> None:
    """A key is one integer that sorts the nearest first, and breaks ties in the observer's own frame."""
    for facing, line, place in np.ndindex(table.shape):
        ahead, right = turned(line - table.shape[1] // 2, place - table.shape[2] // 2, facing)
        key = (abs(ahead) + abs(right)) << 17 | (MAX_SIDE - ahead) << 8 | (MAX_SIDE + right)
        table[facing, line, place] = key if whole_map | in_window(ahead, right) else _UNSEEN


@kernel(inline=True)
def _offset_of(key: int) -> tuple[int, int, int]:
    """Ahead, right, and the distance."""
    return MAX_SIDE - (key >> 8 & _BYTE), (key & _BYTE) - MAX_SIDE, key >> 17


@kernel(inline=True, vectorize=False)
def _find_on_ground(
    ground: Array, molecules: Array, keys: Array, origin: tuple[int, int], best: Array
) -> None:
    """The map's cell (0, 0) lies at `origin` in `keys`."""
    for compound in range(len(best)):
        best[compound] = _UNSEEN
    for index in range(len(molecules)):
        _, row, col = molecules[index]
        compound = ground[row, col]
        best[compound] = min(best[compound], keys[np.uint32(origin[0] + row), np.uint32(origin[1] + col)])


@kernel(inline=True, vectorize=False)
def _find_on_players(
    players: Array,
    held: Array,
    observer: int,
    keys: Array,
    origin: tuple[int, int],
    best: Array,
    blocked: Array,
) -> int:
    """Add what the others hold to `best`, and mark the ways they block. Returns the nearest's sighting."""
    closest = _UNSEEN
    for player in range(len(players)):
        if player != observer:
            at = np.uint32(origin[0] + players[player, ROW]), np.uint32(origin[1] + players[player, COL])
            key = int(keys[at]) | _HELD
            closest, best[held[player]] = min(closest, key), min(best[held[player]], key)
            ahead, right, distance = _offset_of(key)
            if distance == 1:
                blocked[1 - ahead if ahead else 2 - right] = 1
    return closest


@kernel(inline=True, vectorize=False)
def _least(best: Array, compounds: Array) -> int:
    key = _UNSEEN
    for index in range(len(compounds)):
        if compounds[index] != END:
            key = min(key, best[compounds[index]])
    return key


@kernel(inline=True)
def _put_sighting(vector: Array, at: int, key: int, per_cell: float) -> int:
    _put_offset(vector, at, key, per_cell)
    vector[np.uint32(at + _OFFSET_SIZE)] = key & _HELD != 0
    return at + _SIGHTING_SIZE


@kernel(inline=True)
def _put_offset(vector: Array, at: int, key: int, per_cell: float) -> None:
    if key != _UNSEEN:
        ahead, right, _ = _offset_of(key)
        put_offset(vector, at, ahead, right, per_cell)


@kernel(inline=True, vectorize=False)
def _put_bearings(bearings: Array, viewer: Array, height: int, width: int) -> None:
    row, col, facing, cooldown = viewer
    for turn in range(4):
        bearings[turn] += room(row, col, facing + turn, height, width) == 0
    # Twice the offset, which is whole even where the centre lies between cells.
    down, across = height - 1 - 2 * row, width - 1 - 2 * col
    ahead, right = turned(down, across, facing)
    longest = max(height - 1, width - 1, 1)
    bearings[4], bearings[5] = down / max(height - 1, 1), across / max(width - 1, 1)
    bearings[6], bearings[7] = ahead / longest, right / longest
    bearings[8 + facing], bearings[12] = 1, cooldown / COOLDOWN_STEPS
