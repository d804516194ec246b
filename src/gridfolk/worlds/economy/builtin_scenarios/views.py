"""What agents and the planner see of a wood-and-stone world.

Maps of layers are written channel-last, as they are stored. A map of indices has a plane of owners for
each private landmark and then a plane of agents: 0 for nobody, 1 for oneself, and otherwise idx + 2.
"""

import functools

import numpy as np

from gridfolk.engine import SIMD_WIDTH, Array, Rows, kernel, read_cell, simd
from gridfolk.worlds.economy.api.terrain import COL, NOBODY, ROW

_SELF, _FIRST_AGENT = 1, 2


@functools.cache
def on_map_flags(side: int, depth: int) -> Array:
    return np.tile(np.arange(depth) == depth - 1, side).astype(np.float32)


@kernel(inline=True, vectorize=False)
def _zero(array: Array) -> None:
    entries = array.flat
    for index in range(len(entries)):
        entries[index] = 0


@kernel(inline=True)
def _copy_piece(
    source: Array, read: int, target: Array, write: int, flags: Array, at: int, size: int
) -> None:
    for index in simd(size):
        health, flag = np.float32(source[np.uint64(read + at + index)]), flags[np.uint64(at + index)]
        target[np.uint64(write + at + index)] = flag if flag else health


@kernel(vectorize=False)
def observe_layers(
    rows: Rows, layers: Array, loc: Array, windows: Array, flags: Array, size: tuple[int, int, int]
) -> None:
    """`layers` is (worlds, H * W * depth) and `windows` (worlds, n, side * side * depth).

    `flags` is one line of a window, with ones in its last channel. That beats a second, strided loop.
    """
    height, width, depth = size
    side = len(flags) // depth
    for world in rows:
        for agent in range(loc.shape[1]):
            source, target = layers[world], windows[world, agent]
            top, left = loc[world, agent, ROW] - side // 2, loc[world, agent, COL] - side // 2
            first, last = max(0, -top), min(side, height - top)
            start, stop = max(0, -left), min(side, width - left)
            if stop - start < side:
                _zero(target)
            elif last - first < side:
                _zero(target[: first * len(flags)])
                _zero(target[last * len(flags) :])
            read, write = ((top + first) * width + left + start) * depth, (first * side + start) * depth
            count = (stop - start) * depth
            for _ in range(first, last):
                if count < SIMD_WIDTH:
                    _copy_piece(source, read, target, write, flags, 0, count)
                else:
                    # Whole pieces, of which the last overlaps, spare every piece the cost of a mask.
                    at = 0
                    while at < count - SIMD_WIDTH:
                        _copy_piece(source, read, target, write, flags, at, SIMD_WIDTH)
                        at += SIMD_WIDTH
                    _copy_piece(source, read, target, write, flags, count - SIMD_WIDTH, SIMD_WIDTH)
                read, write = read + width * depth, write + side * depth


@kernel(vectorize=False)
def observe_whole_map(rows: Rows, layers: Array, maps: Array) -> None:
    """`layers` is (worlds, cells, depth) and `maps` (worlds, observers, cells, depth - 1)."""
    for world in rows:
        for observer in range(maps.shape[1]):
            for cell in range(maps.shape[2]):
                for channel in range(maps.shape[3]):
                    maps[world, observer, cell, channel] = layers[world, cell, channel]


@kernel(inline=True)
def _code(agent: np.int16, observer: np.int16) -> np.int16:
    return np.int16(0 if agent < 0 else _SELF if agent == observer else agent + _FIRST_AGENT)


@kernel(inline=True, vectorize=False)
def _put_owners(seen: Array, owners: Array, top: int, left: int, own: np.int16) -> None:
    (lines, span), (height, width), source, target = seen.shape, owners.shape, owners.flat, seen.flat
    first, start = max(0, -top), max(0, -left)
    read, write = (top + first) * width + left + start, first * span + start
    for _ in range(first, min(lines, height - top)):
        for index in simd(min(span, width - left) - start):
            target[np.uint64(write + index)] = _code(source[np.uint64(read + index)], own)
        read, write = read + width, write + span


@kernel(inline=True, vectorize=False)
def _put_agents(seen: Array, loc: Array, top: int, left: int, own: np.int16) -> None:
    """Those out of view go on the first cell, which is put right at the end. That needs no branch."""
    (lines, span), cells, first = seen.shape, seen.flat, np.int16(0)
    for agent in range(len(loc)):
        row, col = read_cell(loc, agent)
        visible = (
            (row >= 0) & (np.uint64(row - top) < np.uint64(lines)) & (np.uint64(col - left) < np.uint64(span))
        )
        cell, code = visible * ((row - top) * span + col - left), _code(np.int16(agent), own)
        cells[np.uint64(cell)] = code
        if (row == top) & (col == left) & visible:
            first = code
    cells[0] = first


@kernel(vectorize=False)
def observe_indices(rows: Rows, owners: Array, loc: Array, maps: Array, windowed: bool, mobile: bool) -> None:
    """`maps` is (worlds, observers, planes, lines, span): windows around mobile agents, or whole maps."""
    planes, lines, span = maps.shape[2:]
    for world in rows:
        _zero(maps[world])
        for observer in range(maps.shape[1]):
            seen, own = maps[world, observer], np.int16(observer if mobile else NOBODY)
            top = loc[world, observer, ROW] - lines // 2 if windowed else 0
            left = loc[world, observer, COL] - span // 2 if windowed else 0
            for plane in range(planes - 1):
                _put_owners(seen[plane], owners[world, plane], top, left, own)
            _put_agents(seen[planes - 1], loc[world], top, left, own)


@kernel(inline=True, vectorize=False)
def _put_holdings(seen: Array, at: Array, held: Array, scale: float, row: float, col: float) -> None:
    """`at` lists the columns of nothing, of the inventory, or of the inventory and the location."""
    for resource in range(min(len(at), len(held))):
        seen[at[resource]] = held[resource] * scale
    if len(at) > len(held):
        seen[at[len(held)]], seen[at[len(held) + 1]] = row, col


@kernel(vectorize=False)
def observe_holdings(
    rows: Rows,
    inventory: Array,
    loc: Array,
    scale: float,
    height: int,
    width: int,
    agents: Array,
    agent_at: Array,
    planner: Array,
    planner_at: Array,
    view_at: Array,
) -> None:
    n = loc.shape[1]
    for world in rows:
        _put_holdings(planner[world], planner_at, inventory[world, n], scale, 0.0, 0.0)
        for agent in range(n):
            row, col = loc[world, agent, ROW] / height, loc[world, agent, COL] / width
            _put_holdings(agents[world, agent], agent_at, inventory[world, agent], scale, row, col)
            _put_holdings(planner[world], view_at[agent], inventory[world, agent], scale, row, col)
