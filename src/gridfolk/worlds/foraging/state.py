"""Foraging's arrays, and the constants that index them."""

import numpy as np

from gridfolk.engine import Array
from gridfolk.worlds.foraging.options import ForagingOptions

ACTION_NAMES = ("none", "north", "south", "west", "east", "load")
NONE, LOAD = 0, 5
ROW_MOVE = np.array([0, -1, 1, 0, 0, 0], np.int32)
COL_MOVE = np.array([0, 0, 0, -1, 1, 0], np.int32)

ROW, COL, LEVEL = range(3)
FREE, FOOD, WALL, TAKEN = 0, 1, 2, 4

ATOMS = ("cleared",)
CLEARED = 0
AGENT_ATOMS = ("loaded", "loaded_together", "failed_load")
LOADED, LOADED_TOGETHER, FAILED_LOAD = range(3)


def allocate_state(options: ForagingOptions, count: int) -> dict[str, Array]:
    (rows, cols), players, slots = options.field_size, options.players, options.max_num_food
    board = np.full((count, rows + 2, cols + 2), WALL, np.uint8)
    board[:, 1:-1, 1:-1] = FREE
    return {
        # What blocks a move, inside a ring of walls: cell (row, col) is board[row + 1, col + 1].
        "board": board,
        "players": np.zeros((count, players, 3), np.int32),
        # The foods left, in row-major order; then (-1, -1, 0).
        "foods": np.zeros((count, slots, 3), np.int32),
        "food_total": np.zeros(count, np.int64),
        "score": np.zeros((count, players)),
        # Scratch space.
        "claims": np.zeros((count, players), np.int32),
        "loading": np.zeros((count, players), bool),
        "order": np.zeros((count, max(players, slots)), np.int32),
    }
