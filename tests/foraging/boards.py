"""Foraging from a drawn board: `a1` is player 0 at level 1, `b2` player 1 at level 2, `3` a food."""

import numpy as np

import gridfolk

ACTIONS = ".^v<>L"


def start(picture, **options):
    cells = [line.split() for line in picture.strip().splitlines()]
    things = sorted((cell, row, col) for row, line in enumerate(cells) for col, cell in enumerate(line))
    layout = {
        "players": [[row, col, int(cell[1])] for cell, row, col in things if cell[0].isalpha()],
        "food": [[row, col, int(cell)] for cell, row, col in things if cell.isdigit()],
    }
    sizes = {
        "field_size": (len(cells), len(cells[0])),
        "players": len(layout["players"]),
        "max_num_food": len(layout["food"]),
        "max_player_level": 3,
        "max_food_level": 9,
    }
    batch = gridfolk.make_batch("Foraging-9x9-2p-1f-v3", auto_reset=False, **sizes | options)
    batch.reset(options={"layout": layout})
    return batch


def act(batch, actions):
    """One character for each player."""
    return batch.step({"agents": np.array([[ACTIONS.index(action) for action in actions]])})


def positions(batch):
    return [(row, col) for row, col, _ in batch.arrays.players[0].tolist()]


def food_levels(batch):
    return [level for _, _, level in batch.arrays.foods[0].tolist() if level]
