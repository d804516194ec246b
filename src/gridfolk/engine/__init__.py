"""All that a world's author needs: the contract, kernels, random streams, the grid toolkit and scenes."""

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
from gridfolk.engine.grid.agents import (
    AGENTS,
    cell_of,
    fire_beam,
    is_open,
    is_present,
    move_in_turn,
    move_together,
    on_map,
    put_agent,
    remove_agent,
    scatter,
    spawn_agent,
    spawn_agents,
)
from gridfolk.engine.grid.cells import (
    COL_STEP,
    EAST,
    NOBODY,
    NORTH,
    NOWHERE,
    ROW_STEP,
    SOUTH,
    WEST,
    fill,
    move_table,
    neighbour,
    on_grid,
    random_free_cell,
    room,
    turned,
    walk,
)
from gridfolk.engine.grid.maps import Tile, read_map, tile_numbers
from gridfolk.engine.grid.rules import WorldState, rule
from gridfolk.engine.grid.windows import Window, copy_turned, copy_window, put_offset
from gridfolk.engine.grid.world import BEAM_COLORS, GridWorld, end_at_random, put_players
from gridfolk.engine.jit import linalg
from gridfolk.engine.jit.cache import cache_root
from gridfolk.engine.jit.chains import Calls, chain, run_calls
from gridfolk.engine.jit.clock import running_time
from gridfolk.engine.jit.kernels import (
    INTERPRETED,
    PLAIN,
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
from gridfolk.engine.world import RowView, World

__all__ = [
    "AGENTS",
    "AGENT_COLORS",
    "COL_STEP",
    "EAST",
    "NOBODY",
    "NORTH",
    "NOWHERE",
    "ROW_STEP",
    "SOUTH",
    "WEST",
    "Array",
    "Arrays",
    "Compiled",
    "FieldOfView",
    "GridWorld",
    "Group",
    "Pass",
    "Real",
    "Rows",
    "Scene",
    "Settings",
    "Sprite",
    "Tile",
    "Whole",
    "Window",
    "World",
    "WorldSpec",
    "cell_of",
    "copy_turned",
    "copy_window",
    "fill",
    "fire_beam",
    "is_open",
    "is_present",
    "kernel",
    "move_in_turn",
    "move_together",
    "neighbour",
    "on_grid",
    "on_map",
    "put_agent",
    "random_below",
    "random_free_cell",
    "random_normal",
    "random_order",
    "random_true",
    "random_uniform",
    "remove_agent",
    "rule",
    "scatter",
    "simd",
    "spawn_agent",
    "spawn_agents",
]
