"""All that a world's author needs: the contract, kernels, random streams, grid mechanics and scenes."""

from gridfolk._base.settings import Real, Settings, Whole
from gridfolk.engine.arrays import (
    Array,
    Arrays,
    Observation,
    Rows,
    agent_name,
    as_rows,
    for_all_agents,
    leaves,
    read_only,
)
from gridfolk.engine.grid import (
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
from gridfolk.engine.jit.chains import Calls, chain, run_calls
from gridfolk.engine.jit.kernels import (
    INTERPRETED,
    SIMD_WIDTH,
    cpu_has,
    kernel,
    read_cell,
    recording_compilations,
    simd,
    specialise,
)
from gridfolk.engine.options import Cell, is_list, layout_option, read_cells, rename_max_steps, warn_of_unused
from gridfolk.engine.passes import BoundPass, Compiled, Pass, bind, bind_all, is_python, pass_name
from gridfolk.engine.random import (
    derive_seed,
    first_uniform_below,
    mix_bits,
    new_streams,
    random_below,
    random_normal,
    random_order,
    random_true,
    random_uniform,
)
from gridfolk.engine.scene import AGENT_COLORS, Color, FieldOfView, Scene, Shape, Sprite
from gridfolk.engine.simulation import Allocator, Shard, Simulation, check_batch_memory
from gridfolk.engine.spec import LIFECYCLE_ATOMS, Group, WorldSpec
from gridfolk.engine.threads import ThreadPool
from gridfolk.engine.world import World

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
    "FieldOfView",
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
