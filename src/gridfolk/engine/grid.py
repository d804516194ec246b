"""Grid mechanics that worlds share. A cell is (row, col), with (0, 0) at the top left."""

import numpy as np

from gridfolk.engine.arrays import Array
from gridfolk.engine.jit.kernels import kernel
from gridfolk.engine.random import random_below

NORTH, EAST, SOUTH, WEST = range(4)
ROW_STEP = np.array([-1, 0, 1, 0])
COL_STEP = np.array([0, 1, 0, -1])
_BLIND_DRAWS = 32


@kernel(inline=True)
def on_grid(row: int, col: int, height: int, width: int) -> bool:
    return (row >= 0) & (row < height) & (col >= 0) & (col < width)


@kernel
def random_free_cell(rng: Array, world: int, taken: Array) -> tuple[int, int]:
    """A uniform cell at which the 2-D map `taken` is zero, or (-1, -1) if there is none."""
    height, width = taken.shape
    for _ in range(_BLIND_DRAWS):
        row, col = random_below(rng, world, height), random_below(rng, world, width)
        if not taken[row, col]:
            return row, col
    # The map is crowded, so count the free cells instead of hoping.
    free, chosen = 0, (-1, -1)
    for row in range(height):
        for col in range(width):
            if not taken[row, col]:
                free += 1
                if random_below(rng, world, free) == 0:
                    chosen = (row, col)
    return chosen


@kernel(inline=True)
def copy_window(layers: Array, row: int, col: int, window: Array) -> None:
    """Copy the cells around (row, col) into `window`, with zeros beyond the edge.

    Both are C-contiguous and channel-last, (height, width, channels), so each line is one run of memory.
    """
    height, width, channels = layers.shape
    lines, span = window.shape[0], window.shape[1]
    top, left = row - lines // 2, col - span // 2
    start, stop = max(0, -left), min(span, width - left)
    source, target = layers.flat, window.flat
    if top < 0 or top + lines > height or stop - start < span:
        for index in range(window.size):
            target[index] = 0
    for line in range(max(0, -top), min(lines, height - top)):
        read = np.uint64(((top + line) * width + left + start) * channels)
        write = np.uint64((line * span + start) * channels)
        for index in range(max(0, stop - start) * channels):
            target[write + np.uint64(index)] = source[read + np.uint64(index)]
