"""The warehouse on the grid toolkit, and its Gymnasium env."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Self

import numpy as np

from gridfolk._base.limits import check_memory
from gridfolk._base.settings import SettingRow
from gridfolk.adapters import PeerGymnasiumEnv
from gridfolk.engine import (
    Arrays,
    FieldOfView,
    GridWorld,
    Group,
    Pass,
    Scene,
    Sprite,
    Tile,
    layout_option,
    read_map,
    warn_of_unused,
)
from gridfolk.worlds.warehouse import observations, rules
from gridfolk.worlds.warehouse.layouts import read_layout
from gridfolk.worlds.warehouse.options import WarehouseOptions

# For a delivery, to the carrier and to each other robot; and for putting the shelf back.
_PAY = {"individual": (1.0, 0.0, 0.0), "global": (1.0, 1.0, 0.0), "two_stage": (0.5, 0.0, 0.5)}
_SHELVES = {
    rules.SHELF: Sprite(0, 0, "square", (170, 165, 190), glyph="s", size=0.85, name="shelf"),
    rules.REQUESTED: Sprite(0, 0, "square", (215, 45, 70), glyph="R", size=0.85, name="requested shelf"),
}
_BYTES_PER_CELL_SEEN = 28


class Warehouse(GridWorld):
    """The multi-robot warehouse: robots carry requested shelves to a goal, and put them back.

    Plug-ins can read the standing `shelves` (rows, cols) and each robot's `load`: 0 none, 1 a shelf, 2 a
    requested one.
    """

    Options = WarehouseOptions
    options: WarehouseOptions
    gymnasium_env = "gridfolk.worlds.warehouse.world:WarehouseEnv"
    # Not `cooperative`: `reward_type` says who is paid, and robots that share it learn far more slowly.
    family = "warehouse"
    legend = {".": Tile("corridor"), "x": Tile("rack", (228, 224, 214)), "g": Tile("goal", (140, 205, 150))}
    actions = ("none", "forward", "turn_left", "turn_right", "toggle_load")
    atoms, counters = ("delivered",), ("deliveries",)
    agent_atoms = (
        *("delivered", "loaded", "unloaded", "returned", "blocked"),
        *("carrying", "carrying_requested", "at_goal"),
    )
    reset, advance = [rules.request_shelves], [rules.step]

    def __init__(self, options: WarehouseOptions) -> None:
        compact, robots = options.observation == "compact", options.n_agents
        warn_of_unused(options, ["normalised_coordinates"], compact, "on compact observations")
        size = robots * _BYTES_PER_CELL_SEEN * (2 * options.sensor_range + 1) ** 2
        check_memory(size, "one world's observations", "Use a smaller sensor_range")
        self.map, self.num_agents = options.floor, robots
        floor = read_map(self.map, "x.g")
        self.observation_space = observations.observation_space(options, *floor.shape)
        self.observe = [observations.see_compact if compact else observations.see_standard]
        self.state = {
            "shelves": (floor == "x").astype(np.uint8),
            "load": np.zeros(robots, np.uint8),
            "has_delivered": np.zeros(robots, bool),
            "idle_steps": 0,
            "sensed": np.pad(np.zeros(floor.shape, np.uint8), options.sensor_range),
        }
        self.constants = {
            "goals": np.flatnonzero(floor == "g").astype(np.uint32),
            "unrequested": self.map.count("x") - options.request_queue_size,
            "patience": options.max_inactivity_steps or 0,
            "offsets": observations.sensed_offsets(options.sensor_range, floor.shape[1]),
            **dict(zip(("carrier_pay", "others_pay", "return_pay"), _PAY[options.reward_type], strict=True)),
        }
        super().__init__(options)

    @classmethod
    def create(cls, world_id: str, options: Mapping[str, Any]) -> Self:
        return cls(WarehouseOptions.for_id(world_id, options))

    @classmethod
    def option_table(cls, world_id: str) -> list[SettingRow]:
        implied = WarehouseOptions.for_id(world_id, {})
        return [row._replace(default=getattr(implied, row.name)) for row in WarehouseOptions.table()]

    @classmethod
    def learner_defaults(cls, world_id: str, learner: str) -> dict[str, Any]:
        # Deliveries are rare and late, so fresh steps teach more than a wide network or a second epoch.
        cheap = {"hidden_layers": (64, 64), "epochs": 1, "minibatch_size": 1024, "gae_lambda": 0.95}
        return cheap if learner in ("ippo", "mappo") else {}

    def groups(self) -> tuple[Group, ...]:
        return tuple(replace(group, idle_action=None) for group in super().groups())

    def fixed_start(self, options: Mapping[str, Any]) -> Pass | None:
        layout = layout_option(options)
        if layout is None:
            return None
        return self.as_pass(
            rules.start_from_layout, **read_layout(layout, self.options, self.characters == "x")
        )

    def tiles(self, arrays: Arrays, row: int) -> Scene:
        scene, shelves, cells = super().tiles(arrays, row), arrays.shelves[row], arrays.position[row].tolist()
        standing = [replace(_SHELVES[shelves[y, x]], row=y, col=x) for y, x in np.argwhere(shelves).tolist()]
        loads = [_SHELVES.get(load) for load in arrays.load[row].tolist()]
        carried = [
            replace(load, row=cells[robot][0], col=cells[robot][1], size=0.45, index=robot)
            for robot, load in enumerate(loads)
            if load
        ]
        return replace(
            scene,
            sprites=[*standing, *scene.sprites, *carried],
            facts=[{"carrying": load.name if load else "nothing"} for load in loads],
            views=[FieldOfView.around(y, x, self.options.sensor_range) for y, x in cells],
        )


class WarehouseEnv(PeerGymnasiumEnv):
    """The Gymnasium env, with the attributes that code written for rware reads."""

    def __init__(self, world_id: str, **options: Any) -> None:
        super().__init__(world_id, **options)
        self.grid_size = self.batch.arrays.ground.shape[1:]
