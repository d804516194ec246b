"""Where an agent may stand. These kernels take one world's arrays."""

from gridfolk.engine import Array, kernel, on_grid, random_below
from gridfolk.worlds.economy._entities import PUBLIC

ROW, COL = 0, 1
OFF_MAP = NO_OWNER = -1
NOBODY = -2
"""In place of an agent's index: someone who owns nothing."""
_BLIND_DRAWS = 32


@kernel(inline=True)
def is_accessible(layers: Array, owners: Array, solid: Array, agent: int, row: int, col: int) -> bool:
    if not on_grid(row, col, layers.shape[0], layers.shape[1]):
        return False
    for kind in range(len(solid)):
        channel, plane = solid[kind, 0], solid[kind, 1]
        if layers[row, col, channel] > 0 and (plane == PUBLIC or owners[plane, row, col] != agent):
            return False
    return True


@kernel(inline=True)
def can_occupy(
    layers: Array, owners: Array, loc: Array, solid: Array, agent: int, row: int, col: int
) -> bool:
    # No map of occupants is kept, so whoever writes `loc` cannot leave one stale.
    taken = False
    for other in range(len(loc)):
        taken |= (loc[other, ROW] == row) & (loc[other, COL] == col)
    return not taken and is_accessible(layers, owners, solid, agent, row, col)


@kernel
def map_accessibility(layers: Array, owners: Array, solid: Array, result: Array) -> None:
    for agent in range(result.shape[0]):
        for row in range(result.shape[1]):
            for col in range(result.shape[2]):
                result[agent, row, col] = is_accessible(layers, owners, solid, agent, row, col)


@kernel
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


@kernel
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
