"""What agents see: windows on the map, centred or turned, and offsets as numbers for a network."""

from typing import NamedTuple

import numpy as np

from gridfolk.engine.arrays import Array
from gridfolk.engine.grid.agents import cell_of, is_present, on_map
from gridfolk.engine.grid.cells import COL_STEP, NOBODY, ROW_STEP, fill, room, turned
from gridfolk.engine.grid.rules import WorldState, rule
from gridfolk.engine.jit.kernels import kernel
from gridfolk.engine.options import Cell


class Window(NamedTuple):
    """How many cells an agent sees in each direction. An agent that cannot turn faces north."""

    ahead: int
    behind: int
    aside: int

    @property
    def shape(self) -> tuple[int, int]:
        return self.ahead + 1 + self.behind, 2 * self.aside + 1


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


@kernel(inline=True, vectorize=False)
def copy_turned(layer: Array, row: int, col: int, up: int, eye: Cell, window: Array) -> None:
    """Copy the cells around (row, col) so that it lands on `eye`, with the direction `up` at the top.

    Both arrays are 2-D and C-contiguous. What lies beyond the edge is left as it was.
    """
    (height, width), (lines, span) = layer.shape, window.shape
    ahead = min(eye[0], room(row, col, up, height, width))
    right = min(span - 1 - eye[1], room(row, col, up + 1, height, width))
    behind = min(lines - 1 - eye[0], room(row, col, up + 2, height, width))
    left = min(eye[1], room(row, col, up + 3, height, width))
    forward = ROW_STEP[up & 3] * width + COL_STEP[up & 3]
    sideways = COL_STEP[up & 3] * width - ROW_STEP[up & 3]
    source, target = layer.flat, window.flat
    for line in range(-ahead, behind + 1):
        read, write = row * width + col - line * forward, (eye[0] + line) * span + eye[1]
        for place in range(-left, right + 1):
            target[np.uint64(write + place)] = source[np.uint64(read + place * sideways)]


@kernel(inline=True)
def put_offset(vector: Array, at: int, ahead: int, right: int, per_cell: float) -> None:
    """Four numbers: squashed, which shows the last cells sharply, and a distance that keeps the range."""
    distance = abs(ahead) + abs(right)
    vector[np.uint32(at)], vector[np.uint32(at + 1)] = ahead / (abs(ahead) + 1), right / (abs(right) + 1)
    vector[np.uint32(at + 2)], vector[np.uint32(at + 3)] = 2 / (1 + distance), 1 - distance * per_cell


@rule
def see_window(world: WorldState) -> None:
    """The default observation: a channel for each tile, then one for agents, or four for their facings."""
    ahead, _, aside = world.constants.window
    tiles = len(world.constants.solid) - 1
    fill(world.obs, 0)
    for agent in world.agents:
        if not is_present(world, agent):
            continue
        (row, col), facing, window = cell_of(world, agent), world.facing[agent], world.obs[agent]
        for line in range(window.shape[0]):
            for place in range(window.shape[1]):
                down, across = turned(ahead - line, place - aside, facing)
                cell = row + down, col + across
                if on_map(world, cell):
                    window[line, place, world.ground[cell] - 1] = 1
                    other = world.occupant[cell]
                    if other != NOBODY:
                        turn = (world.facing[other] - facing) & 3 if world.constants.turning else 0
                        window[line, place, tiles + turn] = 1
