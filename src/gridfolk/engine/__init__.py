"""All that a world's author needs: the contract, kernels, random streams, grid mechanics and scenes."""

from gridfolk._base.settings import Real, Settings, Whole
from gridfolk.engine._arrays import Array, Arrays, Rows
from gridfolk.engine._grid import (
    COL_STEP,
    EAST,
    NORTH,
    ROW_STEP,
    SOUTH,
    WEST,
    copy_window,
    on_grid,
    random_free_cell,
)
from gridfolk.engine._kernels import kernel
from gridfolk.engine._passes import Compiled, Pass
from gridfolk.engine._random import random_below, random_normal, random_order, random_true, random_uniform
from gridfolk.engine._scene import AGENT_COLORS, Scene, Sprite
from gridfolk.engine._simd import simd
from gridfolk.engine._spec import Group, WorldSpec
from gridfolk.engine._world import World

__all__ = [
    "AGENT_COLORS",
    "COL_STEP",
    "EAST",
    "NORTH",
    "ROW_STEP",
    "SOUTH",
    "WEST",
    "Array",
    "Arrays",
    "Compiled",
    "Group",
    "Pass",
    "Real",
    "Rows",
    "Scene",
    "Settings",
    "Sprite",
    "Whole",
    "World",
    "WorldSpec",
    "copy_window",
    "kernel",
    "on_grid",
    "random_below",
    "random_free_cell",
    "random_normal",
    "random_order",
    "random_true",
    "random_uniform",
    "simd",
]
