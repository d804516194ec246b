"""What agents and the planner see of a wood-and-stone world.

Maps of layers are written channel-last, as they are stored. A map of indices has a plane of owners for
each private landmark and then a plane of agents: 0 for nobody, 1 for oneself, and otherwise idx + 2.
"""

import functools

import numpy as np

from gridfolk.engine import Array, Rows, kernel, on_grid
from gridfolk.worlds.economy._terrain import COL, NOBODY, ROW

_SELF, _FIRST_AGENT = 1, 2


@functools.cache
def on_map_flags(side: int, depth: int) -> Array:
    return np.tile(np.arange(depth) == depth - 1, side).astype(np.float32)


@kernel(inline=True)
def _zero(flat: Array) -> None:
    for index in range(len(flat)):
        flat[index] = 0


@kernel
def observe_layers(rows: Rows, layers: Array, loc: Array, windows: Array, flags: Array, depth: int) -> None:
    """`layers` is (worlds, H, W * depth) and `windows` (worlds, n, side * side * depth).

    `flags` is one line of a window, with ones in its last channel. That beats a second, strided loop.
    """
    height, width, side = layers.shape[1], layers.shape[2] // depth, len(flags) // depth
    for world in rows:
        for agent in range(loc.shape[1]):
            window = windows[world, agent]
            top, left = loc[world, agent, ROW] - side // 2, loc[world, agent, COL] - side // 2
            start, stop = max(0, -left), min(side, width - left)
            if top < 0 or top + side > height or stop - start < side:
                _zero(window)
            for line in range(max(0, -top), min(side, height - top)):
                source = layers[world, top + line, (left + start) * depth :]
                target = window[(line * side + start) * depth :]
                for index in range((stop - start) * depth):
                    health = np.float32(source[index])
                    target[index] = flags[index] if flags[index] else health


@kernel
def observe_whole_map(rows: Rows, layers: Array, maps: Array) -> None:
    """`layers` is (worlds, cells, depth) and `maps` (worlds, observers, cells, depth - 1)."""
    for world in rows:
        for observer in range(maps.shape[1]):
            for cell in range(maps.shape[2]):
                for channel in range(maps.shape[3]):
                    maps[world, observer, cell, channel] = layers[world, cell, channel]


@kernel(inline=True)
def _code(agent: int, observer: int) -> int:
    return _SELF if agent == observer else agent + _FIRST_AGENT


@kernel(inline=True)
def _put_owners(seen: Array, owners: Array, top: int, left: int, own: int) -> None:
    """Most lines of a window hold no house, and a search without branches passes them quickly."""
    start, stop = np.uint64(max(0, left)), np.uint64(max(0, min(owners.shape[1], left + seen.shape[1])))
    for row in range(np.uint64(max(0, top)), np.uint64(max(0, min(len(owners), top + len(seen))))):
        signs = np.int16(-1)
        for col in range(start, stop):
            signs &= owners[row, col]
        if signs >= 0:
            for col in range(start, stop):
                if owners[row, col] >= 0:
                    seen[np.int64(row) - top, np.int64(col) - left] = _code(owners[row, col], own)


@kernel
def observe_indices(rows: Rows, owners: Array, loc: Array, maps: Array, windowed: bool, mobile: bool) -> None:
    """`maps` is (worlds, observers, planes, lines, span): windows around mobile agents, or whole maps."""
    planes, lines, span = maps.shape[2:]
    for world in rows:
        for observer in range(maps.shape[1]):
            seen, own = maps[world, observer], observer if mobile else NOBODY
            top = loc[world, observer, ROW] - lines // 2 if windowed else 0
            left = loc[world, observer, COL] - span // 2 if windowed else 0
            cells = seen.flat
            for index in range(seen.size):
                cells[index] = 0
            for plane in range(planes - 1):
                _put_owners(seen[plane], owners[world, plane], top, left, own)
            for agent in range(loc.shape[1]):
                row, col = loc[world, agent, ROW], loc[world, agent, COL]
                if row >= 0 and on_grid(row - top, col - left, lines, span):
                    seen[planes - 1, row - top, col - left] = _code(agent, own)


@kernel(inline=True)
def _put_holdings(seen: Array, at: Array, held: Array, scale: float, row: float, col: float) -> None:
    """`at` lists the columns of nothing, of the inventory, or of the inventory and the location."""
    for resource in range(min(len(at), len(held))):
        seen[at[resource]] = held[resource] * scale
    if len(at) > len(held):
        seen[at[len(held)]], seen[at[len(held) + 1]] = row, col


@kernel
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
