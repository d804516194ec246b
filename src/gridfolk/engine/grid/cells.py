"""Cells, directions and steps. A cell is (row, col), with (0, 0) at the top left."""

from collections.abc import Sequence

import numpy as np

from gridfolk.engine.arrays import Array
from gridfolk.engine.jit.kernels import kernel
from gridfolk.engine.options import Cell
from gridfolk.engine.random import random_below

NORTH, EAST, SOUTH, WEST = range(4)
ROW_STEP = np.array([-1, 0, 1, 0])
COL_STEP = np.array([0, 1, 0, -1])
NOWHERE = (-1, -1)
NOBODY = -1

COMPASS_MOVES = {"north": NORTH, "east": EAST, "south": SOUTH, "west": WEST}
# Quarter turns clockwise from the facing.
RELATIVE_MOVES = {"forward": 0, "step_right": 1, "backward": 2, "step_left": 3}
TURNS = {"turn_right": 1, "turn_left": 3}
_BLIND_DRAWS = 32


def move_table(actions: Sequence[str]) -> Array:
    """int32 (actions, facings, 3): the step down and across that each name means, and the new facing."""
    table = np.zeros((len(actions), 4, 3), np.int32)
    for name, moves in zip(actions, table, strict=True):
        facings = np.arange(4)
        moves[:, 2] = (facings + TURNS.get(name, 0)) & 3
        if name in COMPASS_MOVES or name in RELATIVE_MOVES:
            heading = (facings + RELATIVE_MOVES[name]) & 3 if name in RELATIVE_MOVES else COMPASS_MOVES[name]
            moves[:, 0], moves[:, 1] = ROW_STEP[heading], COL_STEP[heading]
    return table


@kernel(inline=True)
def on_grid(row: int, col: int, height: int, width: int) -> bool:
    return (row >= 0) & (row < height) & (col >= 0) & (col < width)


@kernel(inline=True, vectorize=False)
def fill(array: Array, value: float) -> None:
    """For a C-contiguous array, this is quicker than `array[:] = value`."""
    entries = array.flat
    for index in range(array.size):
        entries[index] = value


@kernel(inline=True)
def neighbour(cell: Cell, direction: int) -> Cell:
    """The next cell to the `NORTH`, `EAST`, `SOUTH` or `WEST`. It may be off the map."""
    return cell[0] + ROW_STEP[direction & 3], cell[1] + COL_STEP[direction & 3]


@kernel(inline=True)
def turned(down: int, across: int, facing: int) -> tuple[int, int]:
    """An offset on the map as (ahead, right). Turned again, that gives back (down, across)."""
    ahead = down * ROW_STEP[facing & 3] + across * COL_STEP[facing & 3]
    return ahead, down * COL_STEP[facing & 3] - across * ROW_STEP[facing & 3]


@kernel(inline=True)
def room(row: int, col: int, direction: int, height: int, width: int) -> int:
    """The number of cells between this one and the edge of the map."""
    down, across = ROW_STEP[direction & 3], COL_STEP[direction & 3]
    return (down > 0) * (height - 1) + (across > 0) * (width - 1) - down * row - across * col


@kernel(inline=True)
def walk(occupant: Array, agent: int | np.uint32, row: int, col: int, down: int, across: int) -> Cell:
    """Take a step, unless it leads off the map or onto somebody. Returns the agent's cell."""
    # Actions are hard to predict, so an agent that stays runs the same code, with a step of zero.
    inside = on_grid(row + down, col + across, occupant.shape[0], occupant.shape[1])
    goes = occupant[np.uint32(row + inside * down), np.uint32(col + inside * across)] == NOBODY
    occupant[np.uint32(row), np.uint32(col)] = NOBODY
    row, col = row + goes * down, col + goes * across
    occupant[np.uint32(row), np.uint32(col)] = agent
    return row, col


@kernel
def random_cell(rng: Array, world: int, layer: Array, value: int) -> Cell:
    """A uniform cell at which the 2-D map `layer` holds `value`, or `NOWHERE`."""
    height, width = layer.shape
    for _ in range(_BLIND_DRAWS):
        row, col = random_below(rng, world, height), random_below(rng, world, width)
        if layer[row, col] == value:
            return row, col
    # Such cells are rare, so count them instead of hoping.
    found, chosen = 0, NOWHERE
    for row in range(height):
        for col in range(width):
            if layer[row, col] == value:
                found += 1
                if random_below(rng, world, found) == 0:
                    chosen = (row, col)
    return chosen


@kernel(inline=True)
def random_free_cell(rng: Array, world: int, taken: Array) -> Cell:
    """A uniform cell at which the 2-D map `taken` is zero, or (-1, -1) if there is none."""
    return random_cell(rng, world, taken, 0)
