"""What robots see: rware's vector, and a compact one that turns with the robot."""

import numpy as np
from gymnasium import spaces

from gridfolk.engine import (
    COL_STEP,
    NOBODY,
    ROW_STEP,
    Array,
    Cell,
    WorldState,
    cell_of,
    fill,
    on_map,
    rule,
    simd,
    turned,
)
from gridfolk.worlds.warehouse.options import WarehouseOptions
from gridfolk.worlds.warehouse.rules import NO_SHELF, REQUESTED, SHELF

DIRECTION = np.array([0, 3, 1, 2], np.uint32)
"""By facing, rware's number for it: 0 up, 1 down, 2 left, 3 right."""
_OWN, _COMPACT_OWN, _PER_CELL = 8, 13, 7
_ROBOT = 3


def observation_space(options: WarehouseOptions, height: int, width: int) -> spaces.Box:
    window = _PER_CELL * (2 * options.sensor_range + 1) ** 2
    if options.observation == "compact":
        return spaces.Box(-1, 1, (_COMPACT_OWN + window,), np.float32)
    high = np.ones(_OWN + window, np.float32)
    if not options.normalised_coordinates:
        high[:2] = width - 1, height - 1
    return spaces.Box(np.zeros_like(high), high)


def _cell_numbers() -> Array:
    """What is shown of a cell, by its shelf plus _ROBOT times (1 + a robot's facing)."""
    table = np.zeros((5, _ROBOT, _PER_CELL + 1), np.float32)
    table[0, :, 1] = table[1:, :, 0] = table[:, SHELF:, 5] = table[:, REQUESTED, 6] = 1
    table[np.arange(1, 5), :, 1 + DIRECTION] = 1
    return table.reshape(-1, _PER_CELL + 1)


_CELL_NUMBERS = _cell_numbers()


def sensed_offsets(reach: int, width: int) -> Array:
    """Where a window's cells lie from its corner, in the flat map `sensed`, which has a margin of `reach`."""
    side = np.arange(2 * reach + 1)
    return (side[:, None] * (width + 2 * reach) + side).astype(np.uint32).ravel()


@rule
def see_standard(world: WorldState) -> None:
    (height, width), reach, offsets = world.ground.shape, world.options.sensor_range, world.constants.offsets
    sensed, span = world.sensed.flat, width + 2 * reach
    for row in range(height):
        for col in simd(width):
            sensed[np.uint64((row + reach) * span + reach + col)] = world.shelves[row, col]
    for robot in world.agents:
        row, col = cell_of(world, robot)
        sensed[np.uint64((row + reach) * span + reach + col)] += world.load[robot] + _ROBOT * (
            1 + world.facing[robot]
        )
    for robot in world.agents:
        vector, (row, col) = world.obs[robot], cell_of(world, robot)
        vector[0], vector[1] = col, row
        if world.options.normalised_coordinates:
            vector[0], vector[1] = col / max(width - 1, 1), row / max(height - 1, 1)
        vector[2] = world.load[robot] != NO_SHELF
        vector[3] = vector[4] = vector[5] = vector[6] = 0
        vector[np.uint32(3 + DIRECTION[np.uint32(world.facing[robot])])] = 1
        vector[7] = world.ground[np.uint32(row), np.uint32(col)] != world.legend.rack
        for cell in range(len(offsets)):
            kind = sensed[np.uint64(row * span + col) + offsets[cell]]
            for index in simd(_PER_CELL):
                vector[np.uint64(_OWN + _PER_CELL * cell + index)] = _CELL_NUMBERS[kind, index]


@rule
def see_compact(world: WorldState) -> None:
    (height, width), reach = world.ground.shape, world.options.sensor_range
    fill(world.obs, 0)
    for robot in world.agents:
        vector, (row, col), facing = world.obs[robot], cell_of(world, robot), world.facing[robot]
        vector[0], vector[1] = 2 * row / max(height - 1, 1) - 1, 2 * col / max(width - 1, 1) - 1
        vector[2 + facing] = 1
        vector[6], vector[7] = world.load[robot] != NO_SHELF, world.load[robot] == REQUESTED
        vector[8] = world.ground[row, col] != world.legend.rack
        down, across = height, width
        for goal in world.constants.goals:
            y, x = divmod(np.int64(goal), width)
            if abs(y - row) + abs(x - col) < abs(down) + abs(across):
                down, across = y - row, x - col
        ahead, right = turned(down, across, facing)
        vector[9], vector[10] = ahead / (abs(ahead) + 1), right / (abs(right) + 1)
        vector[11], vector[12] = ahead / max(height, width), right / max(height, width)
        at = _COMPACT_OWN
        for ahead in range(reach, -reach - 1, -1):
            for right in range(-reach, reach + 1):
                down, across = turned(ahead, right, facing)
                _see_cell(world, (row + down, col + across), facing, vector[at : at + _PER_CELL])
                at += _PER_CELL


@rule
def _see_cell(world: WorldState, cell: Cell, facing: int, numbers: Array) -> None:
    if not on_map(world, cell):
        numbers[6] = 1
        return
    shelf, other = world.shelves[cell], world.occupant[cell]
    if other != NOBODY:
        heading = (world.facing[other] - facing) & 3
        numbers[0], numbers[1], numbers[2] = 1, -ROW_STEP[heading], COL_STEP[heading]
        shelf |= world.load[other]
    numbers[3], numbers[4] = shelf != NO_SHELF, shelf == REQUESTED
    numbers[5] = world.ground[cell] == world.legend.rack
