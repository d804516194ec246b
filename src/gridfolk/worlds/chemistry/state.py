"""Chemistry's arrays, and the constants that index them.

Cells are numbered row by row. A slot is a cell's number, or for a vesicle the number of cells plus its
player's index.
"""

import numpy as np

from gridfolk.engine import Array, kernel
from gridfolk.worlds.chemistry.substrate import EMPTY, MAX_REACTANTS

ACTION_NAMES = ("none", "forward", "backward", "step_left", "step_right", "turn_left", "turn_right", "io")
IO = 7
COOLDOWN_STEPS = 2

ROW, COL, FACING, COOLDOWN = range(4)

REACTION, PLACE = range(2)
NO_REACTION = -1

CELL, CELL_ROW, CELL_COL = range(3)

MOLECULES, INITIATORS, FIRED, LAST_CHANGE, ALL_FIRED, ALL_PAID = range(6)


def allocate_state(size: tuple[int, int], players: int, count: int) -> dict[str, Array]:
    cells = size[0] * size[1]
    slots = cells + players
    return {
        "ground": np.zeros((count, *size), np.uint8),
        "held": np.zeros((count, players), np.uint8),
        "players": np.zeros((count, players, 4), np.int32),
        "score": np.zeros((count, players)),
        # The player on each cell, or NOBODY.
        "occupant": np.zeros((count, cells), np.int8),
        # The step at whose end each slot got its compound. A claim sets it ahead, to the step at whose end
        # `product` arrives, so in step t the slots in mid-reaction are those with written >= t.
        "written": np.zeros((count, slots), np.int32),
        "product": np.zeros((count, slots), np.uint8),
        # Each vesicle's reaction and its place among the reactants: still to be paid, and paid in this step.
        "owed": np.zeros((count, players, 2), np.int16),
        "paid": np.zeros((count, players, 2), np.int16),
        # Lists, whose lengths are in `counters`: (cell, row, col) of what is not empty, the (cell, compound)
        # of this step's initiators, and this step's reactions.
        "molecules": np.zeros((count, cells, 3), np.uint16),
        "initiators": np.zeros((count, slots, 2), np.uint16),
        "fired": np.zeros((count, slots), np.uint8),
        # Those lengths, the last step in which a slot is due to change, and the episode's event counts.
        "counters": np.zeros((count, 6), np.int64),
        # Scratch space.
        "candidates": np.zeros((count, MAX_REACTANTS, 2), np.int32),
        "order": np.zeros((count, players), np.int32),
    }


@kernel(vectorize=False)
def list_molecules(ground: Array, molecules: Array) -> int:
    """Most cells are empty and few steps change any, so the other kernels walk this list, not the map."""
    count = 0
    for row in range(ground.shape[0]):
        for col in range(ground.shape[1]):
            if ground[row, col] != EMPTY:
                molecules[count, CELL] = row * ground.shape[1] + col
                molecules[count, CELL_ROW], molecules[count, CELL_COL] = row, col
                count += 1
    return count


AHEAD, BEHIND, ASIDE = 9, 1, 5
WINDOW = (AHEAD + 1 + BEHIND, 2 * ASIDE + 1)


@kernel(inline=True)
def in_window(ahead: int, right: int) -> bool:
    return (ahead >= -BEHIND) & (ahead <= AHEAD) & (abs(right) <= ASIDE)
