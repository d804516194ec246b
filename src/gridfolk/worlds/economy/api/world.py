"""`env.world`: one world's agents and map, and the arrays behind them."""

import math
from collections.abc import Collection, Mapping, Sequence
from typing import Any, cast

import numpy as np
from numpy.typing import DTypeLike

from gridfolk._base.errors import InputError, StateError, UnknownNameError, suggest
from gridfolk._base.limits import check_memory
from gridfolk._base.settings import section, whole_in_range
from gridfolk.engine import Array, Arrays, Rows, WorldSpec, random_order
from gridfolk.worlds.economy.api.actions import ActionTable
from gridfolk.worlds.economy.api.agents import (
    MOBILE_CLASS,
    PLANNER_CLASS,
    PLANNER_IDX,
    BaseAgent,
    BasicPlanner,
    agent_registry,
)
from gridfolk.worlds.economy.api.contract import AGENTS, PLANNER
from gridfolk.worlds.economy.api.entities import COIN, LABOR, Layers
from gridfolk.worlds.economy.api.maps import Maps
from gridfolk.worlds.economy.api.sync import StateSync, Table
from gridfolk.worlds.economy.api.terrain import NO_OWNER, NOBODY, OFF_MAP, can_occupy, random_open_cell

ENGINE_ARRAYS = ("rng", "step_count", "labels", "agent_labels", "mask", "reward")
"""The arrays that a batch's engine supplies, and that a single environment keeps for itself."""
TAX_DAY = 0
TRADED, BUILT, FIRST_GATHERED = range(3)
"""Columns of `labels` and of `agent_labels`. The gathered atoms follow in the order of the resources."""
CLASS_MASK = "class_mask"
"""With several classes, the masks of all their subspaces, from which each agent's `mask` is taken."""


class Cache(dict[Any, Any]):
    """Things that point into arrays. A copy starts empty, since they would point into the original."""

    def __reduce__(self) -> tuple[Any, ...]:
        return Cache, ()


def class_counts(n_agents: Mapping[Any, Any]) -> dict[str, int]:
    """By the names under which the classes are registered."""
    counts: dict[str, int] = {}
    for name, count in n_agents.items():
        with section("n_agents"):
            cls = agent_registry.get(name)
            if issubclass(cls, BasicPlanner) or cls.name in counts:
                cause = (
                    "is listed twice" if cls.name in counts else "is a planner, of which there is always one"
                )
                raise InputError(cause, [name])
            counts[cls.name] = whole_in_range(name, count, 0)
    return counts


class World:
    """One world. `arrays` holds its state with a first axis of length 1; batch methods get all worlds'.

    With n mobile agents, whose line in an array comes before the planner's:

    | array | type and shape after the first axis | holds |
    |---|---|---|
    | `layers` | float64 (H, W, channels) | see `maps.channel`; uint8 in a batch with `whole_health` |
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
        n_agents: int | Mapping[str, int],
        world_resources: Sequence[str],
        world_landmarks: Sequence[str],
        multi_action_mode_agents: bool = False,
        multi_action_mode_planner: bool = True,
        endogenous: Sequence[str] = (LABOR,),
        coin_channel: bool = False,
    ) -> None:
        counts = class_counts(n_agents) if isinstance(n_agents, Mapping) else {AGENTS: n_agents}
        self.world_size, self.n_agents = list(world_size), sum(counts.values())
        self.resources, self.endogenous = list(world_resources), list(endogenous)
        self._layers = Layers(self.resources, world_landmarks, coin_channel)
        self.landmarks = list(self._layers.landmarks)
        self.maps = Maps(self, self._layers)
        self.agents: list[BaseAgent] = []
        self._classes: dict[str, slice] = {}
        """The agents of each class, or all of them under `agents`."""
        for group, count in counts.items():
            cls, first = agent_registry.get(MOBILE_CLASS if group == AGENTS else group), len(self.agents)
            self._classes[group] = slice(first, first + count)
            self.agents += [cls(first + k, multi_action_mode=multi_action_mode_agents) for k in range(count)]
            for agent in self.agents[first:] if group != AGENTS else ():
                agent.agent_type = group
        self.planner = agent_registry.get(PLANNER_CLASS)(
            PLANNER_IDX, multi_action_mode=multi_action_mode_planner
        )
        self._groups = {name: self.agents[at] for name, at in self._classes.items() if self.agents[at]}
        self._mask_array = CLASS_MASK if len(self._groups) > 1 else "mask"
        self._groups[PLANNER] = [self.planner]
        self._coin, self._labor = self.resources.index(COIN), self.endogenous.index(LABOR)
        self._fields: list[str] = []
        self._unlogged: Collection[str] = ()
        """The components whose events a batch does not log."""
        self._cache = Cache()
        self._lasting = {"completions"}
        """The built-in parts' arrays that outlive a reset."""
        self._per_episode: set[str] = set()
        """Their other arrays."""
        self._unseeded = False
        self._sync = StateSync(self)
        self._hold({})
        self._declare_core()
        self._core = set(self._named)

    _scratch = ("_cache",)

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
        self.declare_array("reward", (n + 1,))
        self.declare_array("labels", (TAX_DAY + 1,), bool)
        self.declare_array("agent_labels", (n, FIRST_GATHERED + len(self.resources)), bool)
        goods = set(self.resources) - {COIN}
        for name, holders, keys in (
            ("inventory", everyone, self.resources),
            ("escrow", everyone, self.resources),
            ("endogenous", self.agents, self.endogenous),
        ):
            self.declare_array(name, (len(holders), len(keys)))
            loose = set(keys) - {LABOR} if name == "endogenous" else ()
            self._sync.link(Table(name, holders, name, keys, goods, loose))
            for agent in holders:
                agent.state[name] = dict.fromkeys(keys, 0)

    def _adopt_actions(self, sizes: Mapping[str, Mapping[str, int]]) -> None:
        """`sizes` holds each group's subspaces."""
        union: dict[str, int] = {}
        for subspaces in (sizes[group] for group in self._groups if group != PLANNER):
            union |= {name: max(size, union.get(name, 0)) for name, size in subspaces.items()}
        shared, n = ActionTable(union, self.agents[0].multi_action_mode), self.n_agents
        self.declare_array("choice", (n, len(union) + 1), np.int32)
        self.declare_array("planner_choice", (1, len(sizes[PLANNER]) + 1), np.int32)
        for group, agents in self._groups.items():
            shares = group != PLANNER and self._mask_array == CLASS_MASK
            table = ActionTable(sizes[group], agents[0].multi_action_mode, shared if shares else None)
            for agent in agents:
                agent._adopt(table)
            place = ([agent.idx for agent in agents], [*map(table.column, table.sizes)]) if shares else None
            array = "planner_choice" if group == PLANNER else "choice"
            self._sync.link(Table(array, agents, "action", list(table.sizes), place=place), group)
        widest = max(sum(agents[0]._table.heads) for agents in self._groups.values())
        self.declare_array("mask", (n + 1, widest), bool, True)
        if self._mask_array == CLASS_MASK:
            self.declare_array(CLASS_MASK, (n + 1, max(widest, sum(shared.heads))), bool, True)
            self._per_episode.add(CLASS_MASK)

    def _hold(self, named: Mapping[str, Array], spec: WorldSpec | None = None) -> None:
        self._named = dict(named)
        self.arrays = Arrays(cast(WorldSpec, spec), named)

    def _attach(self, batch: Arrays, row: int) -> None:
        """Become the view of one world of a batch."""
        if (batch, row) not in self._cache:
            self._cache[batch, row] = Arrays(
                batch.spec, {name: batch[name][row : row + 1] for name in self._named}
            )
        self.arrays = self._cache[batch, row]
        self._named = self.arrays._named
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
            self._link_field(name)

    def _link_field(self, name: str) -> None:
        """Classes that lack a field which others have do not get it."""
        holders = [agent for agent in self.agents if name in agent.state]
        apart = self._mask_array == CLASS_MASK and 0 < len(holders) < self.n_agents
        place = ([agent.idx for agent in holders], [0]) if apart else None
        self._sync.link(Table(name, holders if apart else self.agents, "state", [name], place=place))

    def members(self, class_name: str) -> slice:
        """Where the agents of a class of `n_agents` lie in `agents`, and on the arrays' axis of agents."""
        if class_name not in self._classes:
            raise UnknownNameError(
                f"n_agents has no class {class_name!r}; {suggest(class_name, self._classes)}"
            )
        return self._classes[class_name]

    def agents_of(self, class_name: str) -> list[BaseAgent]:
        """The mobile agents of a registered class, or of its subclasses."""
        name = agent_registry.get(class_name).name
        return [agent for agent in self.agents if name in agent._class_names()]

    def choice_column(self, subspace: str) -> int:
        """A subspace's place on the last axis of `state.choice`, or else of `state.planner_choice`."""
        shared = self.agents[0]._table.shared
        table = shared if subspace in shared.sizes else self.planner._table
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
