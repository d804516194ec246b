"""Where an agent may stand. These kernels take one world's arrays."""

import numpy as np

from gridfolk.engine import Array, kernel, on_grid, random_below, read_cell, simd
from gridfolk.worlds.economy.api.entities import PUBLIC

ROW, COL = 0, 1
OFF_MAP = NO_OWNER = -1
NOBODY = -2
"""In place of an agent's index: someone who owns nothing."""
_BLIND_DRAWS = 32


Cells = tuple[tuple[int, int], ...]


@kernel(inline=True, vectorize=False)
def _accessible(layers: Array, owners: Array, solid: Array, agent: int, cells: Cells) -> int:
    """One bit for each cell. No branch depends on the map, so all the reads wait for memory together."""
    height, width, depth = layers.shape
    health, owner, allowed = layers.flat, owners.flat, 0
    for bit, (row, col) in enumerate(cells):
        allowed |= on_grid(row, col, height, width) << bit
    inside = allowed
    for kind in range(len(solid)):
        channel, plane = solid[kind, 0], solid[kind, 1]
        for bit, (row, col) in enumerate(cells):
            cell = (inside >> bit & 1) * (row * width + col)
            owned = plane != PUBLIC and owner[np.uint64(plane * height * width + cell)] == agent
            allowed &= ~(((health[np.uint64(cell * depth + channel)] > 0) & (not owned)) << bit)
    return allowed


@kernel(inline=True, vectorize=False)
def open_cells(layers: Array, owners: Array, loc: Array, solid: Array, agent: int, cells: Cells) -> int:
    """One bit for each of the cells that is accessible and has nobody on it."""
    # No map of occupants is kept, so whoever writes `loc` cannot leave one stale.
    taken = np.int32(0)
    for other in simd(len(loc)):
        its_row, its_col = read_cell(loc, other)
        for bit, (row, col) in enumerate(cells):
            taken = np.int32(taken | ((its_row == np.int32(row)) & (its_col == np.int32(col))) << bit)
    return _accessible(layers, owners, solid, agent, cells) & ~int(taken)


@kernel(inline=True)
def is_accessible(layers: Array, owners: Array, solid: Array, agent: int, row: int, col: int) -> bool:
    return _accessible(layers, owners, solid, agent, ((row, col),)) != 0


@kernel(inline=True)
def can_occupy(
    layers: Array, owners: Array, loc: Array, solid: Array, agent: int, row: int, col: int
) -> bool:
    return open_cells(layers, owners, loc, solid, agent, ((row, col),)) != 0


@kernel(vectorize=False)
def map_accessibility(layers: Array, owners: Array, solid: Array, result: Array) -> None:
    for agent in range(result.shape[0]):
        for row in range(result.shape[1]):
            for col in range(result.shape[2]):
                result[agent, row, col] = is_accessible(layers, owners, solid, agent, row, col)


@kernel(vectorize=False)
def random_open_cell(
    rng: Array, layers: Array, owners: Array, loc: Array, solid: Array, agent: int, top: int, bottom: int
) -> tuple[int, int]:
    """A uniform cell that the agent can occupy in rows `top` to `bottom - 1`, or (-1, -1).

    `rng` is the world's stream alone, as `rng[world : world + 1]`.
    """
    width = layers.shape[1]
    for _ in range(_BLIND_DRAWS):
        row, col = top + random_below(rng, 0, bottom - top), random_below(rng, 0, width)
        if can_occupy(layers, owners, loc, solid, agent, row, col):
            return row, col
    free, chosen = 0, (OFF_MAP, OFF_MAP)
    for row in range(top, bottom):
        for col in range(width):
            if can_occupy(layers, owners, loc, solid, agent, row, col):
                free += 1
                if random_below(rng, 0, free) == 0:
                    chosen = (row, col)
    return chosen


@kernel(vectorize=False)
def nearest_open_cell(
    layers: Array, owners: Array, loc: Array, solid: Array, agent: int, row: int, col: int
) -> tuple[int, int]:
    """The cell that the agent can occupy at the fewest steps from (row, col), or (-1, -1)."""
    for distance in range(layers.shape[0] + layers.shape[1] + abs(row) + abs(col)):
        for down in range(-distance, distance + 1):
            for side in range(-1, 2, 2):
                across = side * (distance - abs(down))
                if can_occupy(layers, owners, loc, solid, agent, row + down, col + across):
                    return row + down, col + across
    return OFF_MAP, OFF_MAP
