"""`env.world`: one world's agents and map, and the arrays behind them."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, cast

import numpy as np
from numpy.typing import DTypeLike

from gridfolk._base.errors import InputError, StateError
from gridfolk._base.limits import check_memory
from gridfolk.engine import Array, Arrays, Rows, WorldSpec, random_order
from gridfolk.worlds.economy.api.actions import ActionTable
from gridfolk.worlds.economy.api.agents import PLANNER_IDX, BaseAgent, agent_registry
from gridfolk.worlds.economy.api.entities import COIN, LABOR, Layers
from gridfolk.worlds.economy.api.maps import Maps
from gridfolk.worlds.economy.api.sync import StateSync
from gridfolk.worlds.economy.api.terrain import NO_OWNER, NOBODY, OFF_MAP, can_occupy, random_open_cell

ENGINE_ARRAYS = ("rng", "step_count", "labels", "agent_labels", "mask")
"""The arrays that a batch's engine supplies, and that a single environment keeps for itself."""
TAX_DAY = 0
TRADED, BUILT, FIRST_GATHERED = range(3)
"""Columns of `labels` and of `agent_labels`. The gathered atoms follow in the order of the resources."""


class World:
    """One world. `arrays` holds its state with a first axis of length 1; batch methods get all worlds'.

    With n mobile agents, whose line in an array comes before the planner's:

    | array | type and shape after the first axis | holds |
    |---|---|---|
    | `layers` | float64 (H, W, channels) | see `maps.channel`; uint8 in a batch of only built-in parts |
    | `owners` | int16 (private landmarks, H, W) | an agent's index, or -1 |
    | `loc` | int32 (n, 2) | row and column, or -1 and -1 |
    | `inventory`, `escrow` | float64 (n + 1, resources) | in the order of `resources` |
    | `endogenous` | float64 (n, quantities) | in the order of `endogenous` |
    | `choice`, `planner_choice` | int32 (n or 1, subspaces + 1) | this step's choices; see `choice_column` |
    | `step_count`, `completions` | int32, int64 | the timestep; episodes finished |
    | `map_edited` | bool | tells kernels to rebuild what they derive from `layers` |
    """

    def __init__(
        self,
        world_size: Sequence[int],
        n_agents: int,
        world_resources: Sequence[str],
        world_landmarks: Sequence[str],
        multi_action_mode_agents: bool = False,
        multi_action_mode_planner: bool = True,
        endogenous: Sequence[str] = (LABOR,),
        coin_channel: bool = False,
    ) -> None:
        self.world_size, self.n_agents = list(world_size), n_agents
        self.resources, self.endogenous = list(world_resources), list(endogenous)
        self._layers = Layers(self.resources, world_landmarks, coin_channel)
        self.landmarks = list(self._layers.landmarks)
        self.maps = Maps(self, self._layers)
        mobile = agent_registry.get("BasicMobileAgent")
        self.agents = [mobile(idx, multi_action_mode=multi_action_mode_agents) for idx in range(n_agents)]
        self.planner = agent_registry.get("BasicPlanner")(
            PLANNER_IDX, multi_action_mode=multi_action_mode_planner
        )
        self._coin, self._labor = self.resources.index(COIN), self.endogenous.index(LABOR)
        self._fields: list[str] = []
        self._events: dict[str, list[Any]] | None = {}
        """The built-in components' logs of this episode. A batch keeps none."""
        self._lasting = {"completions"}
        """The built-in parts' arrays that outlive a reset."""
        self._per_episode: set[str] = set()
        """Their other arrays."""
        self._unseeded = False
        self._sync = StateSync(self)
        self._hold({})
        self._declare_core()
        self._core = set(self._named)

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Copies of an env that was never seeded or reset must not all play the same episodes."""
        vars(self).update(state)
        if state.get("_unseeded"):
            self._draw_seed()

    def _draw_seed(self) -> None:
        self._named["rng"][0], self._unseeded = np.random.randint(2**63, dtype=np.uint64), True

    def _declare_core(self) -> None:
        n, everyone = self.n_agents, [*self.agents, self.planner]
        self.declare_array("layers", (*self.world_size, self._layers.depth))
        self.declare_array("owners", (len(self._layers.private), *self.world_size), np.int16, NO_OWNER)
        self.declare_array("map_edited", (), bool, True)
        self.declare_array("loc", (n, 2), np.int32, OFF_MAP)
        self.declare_array("turn_order", (n,), np.int32)
        self.declare_array("completions", (), np.int64)
        self.declare_array("rng", (), np.uint64)
        self.declare_array("step_count", (), np.int32)
        self.declare_array("labels", (TAX_DAY + 1,), bool)
        self.declare_array("agent_labels", (n, FIRST_GATHERED + len(self.resources)), bool)
        goods = set(self.resources) - {COIN}
        for name, holders, keys in (
            ("inventory", everyone, self.resources),
            ("escrow", everyone, self.resources),
            ("endogenous", self.agents, self.endogenous),
        ):
            self.declare_array(name, (len(holders), len(keys)))
            self._sync.link(name, holders, name, keys, goods)
            for agent in holders:
                agent.state[name] = dict.fromkeys(keys, 0)

    def _adopt_actions(self, mobile: ActionTable, planner: ActionTable) -> None:
        for name, agents, table in (
            ("choice", self.agents, mobile),
            ("planner_choice", [self.planner], planner),
        ):
            for agent in agents:
                agent._adopt(table)
            self.declare_array(name, (len(agents), len(table.sizes) + 1), np.int32)
            self._sync.link(name, agents, "action", list(table.sizes))
        self.declare_array(
            "mask", (self.n_agents + 1, max(sum(mobile.heads), sum(planner.heads))), bool, True
        )

    def _hold(self, named: Mapping[str, Array], spec: WorldSpec | None = None) -> None:
        self._named = dict(named)
        self.arrays = Arrays(cast(WorldSpec, spec), named)

    def _attach(self, batch: Arrays, row: int) -> None:
        """Become the face of one world of a batch."""
        self._hold({name: batch[name][row : row + 1] for name in self._named}, batch.spec)
        self._sync.forget()

    def declare_array(
        self, name: str, shape: Sequence[int] = (), dtype: DTypeLike = np.float64, fill: float = 0
    ) -> None:
        """Add `state.<name>`, with this shape for each world, for batch methods. Call it in `__init__`."""
        if name in self._named:
            raise InputError(f"there is already an array called {name!r}")
        if self.arrays.spec is not None:
            raise StateError(f"a batch cannot grow; declare the array {name!r} in __init__")
        size = math.prod(shape) * np.dtype(dtype).itemsize + sum(a.nbytes for a in self._named.values())
        check_memory(size, f"one world with its {name}", "Use a smaller economy")
        self._hold({**self._named, name: np.full((1, *shape), fill, dtype)})

    def declare_field(self, name: str) -> None:
        """Keep the number `agent.state[name]` of the mobile agents in `state.<name>`, float64 (worlds, n)."""
        if name not in self._fields:
            self.declare_array(name, (self.n_agents,))
            self._fields.append(name)
            self._sync.link(name, self.agents, "state", [name])

    def choice_column(self, subspace: str) -> int:
        """A subspace's place on the last axis of `state.choice`, or else of `state.planner_choice`."""
        table = self.agents[0]._table if self.agents[0].has_component(subspace) else self.planner._table
        table.checked(subspace, 0)
        return table.column(subspace)

    @property
    def timestep(self) -> int:
        return self.arrays.step_count.item()

    @timestep.setter
    def timestep(self, value: int) -> None:
        self.arrays.step_count[0] = value

    def get_random_order_agents(self) -> list[BaseAgent]:
        order = self.arrays.turn_order[0]
        random_order(self.arrays.rng, 0, order)
        return [self.agents[index] for index in order.tolist()]

    def is_valid(self, r: int, c: int) -> bool:
        return bool(0 <= r < self.world_size[0] and 0 <= c < self.world_size[1])

    def is_location_accessible(self, r: int, c: int, agent: BaseAgent) -> bool:
        return self.is_valid(r, c) and self.maps.is_accessible(r, c, agent.idx)

    def can_agent_occupy(self, r: int, c: int, agent: BaseAgent) -> bool:
        """Whether the cell is accessible and nobody is on it, not even this agent."""
        return self.is_valid(r, c) and bool(can_occupy(*self._terrain(), agent.idx, int(r), int(c)))

    def set_agent_loc(self, agent: BaseAgent, r: int, c: int) -> list[int]:
        """Move the agent if it can occupy the cell. Returns where it now stands."""
        if self.can_agent_occupy(r, c, agent):
            self.maps.set_agent_loc(agent, r, c)
        return [int(part) for part in agent.loc]

    def get_random_unoccupied_loc(self, agent: BaseAgent | None = None) -> tuple[int, int]:
        """A uniform cell with no agent and no solid landmark, or one that `agent` can occupy."""
        index = NOBODY if agent is None else agent.idx
        row, col = random_open_cell(self.arrays.rng, *self._terrain(), index, 0, self.world_size[0])
        if row == OFF_MAP:
            raise StateError(
                f"get_random_unoccupied_loc found no free cell on the {self.maps.sz_h} x {self.maps.sz_w} map"
            )
        return int(row), int(col)

    def clear_agent_locs(self) -> None:
        self.maps.clear_agent_loc()

    def agent_locs_are_valid(self) -> bool:
        return all(self.is_location_accessible(agent.loc[0], agent.loc[1], agent) for agent in self.agents)

    @property
    def loc_map(self) -> Array:
        """A new int16 (H, W): the index of the agent on each cell, or -1."""
        result = np.full(self.world_size, -1, np.int16)
        for agent in self.agents:
            if self.is_valid(*agent.loc):
                result[tuple(agent.loc)] = agent.idx
        return result

    def location_resources(self, r: int, c: int) -> dict[str, float]:
        return self._present(self._layers.on_map, r, c)

    def location_landmarks(self, r: int, c: int) -> dict[str, float]:
        return self._present(self._layers.landmarks, r, c)

    def create_landmark(self, landmark_name: str, r: int, c: int, agent_idx: int | None = None) -> None:
        self.maps.set_point(landmark_name, r, c, 1, owner=agent_idx)

    def consume_resource(self, resource_name: str, r: int, c: int) -> None:
        self.maps.set_point_add(resource_name, r, c, -1)

    def _present(self, names: Sequence[str], r: int, c: int) -> dict[str, float]:
        if not self.is_valid(r, c):
            return {}
        health, channel = self.arrays.layers[0, r, c].tolist(), self._layers.channel
        return {name: health[channel[name]] for name in names if health[channel[name]] > 0}

    def _total_coin(self, state: Arrays, rows: Rows) -> Array:
        """(len(rows), n): the mobile agents' Coin, escrow included."""
        return state.inventory[rows, :-1, self._coin] + state.escrow[rows, :-1, self._coin]

    def _terrain(self) -> tuple[Array, Array, Array, Array]:
        self._sync.store_places()
        return self.arrays.layers[0], self.arrays.owners[0], self.arrays.loc[0], self._layers.solid
