"""The scenario objects behind a batch.

One of them, the prototype, runs the batch methods for all worlds. If any method is plain Python, each world
also gets an instance of its own.
"""

from collections.abc import Callable, Collection
from typing import Any

import numpy as np

from gridfolk._base.errors import InputError
from gridfolk._base.limits import check_memory
from gridfolk._base.trees import Tree
from gridfolk.engine import Array, Arrays, Rows
from gridfolk.plugins import Program
from gridfolk.worlds.economy.api.environment import BaseEnvironment
from gridfolk.worlds.economy.api.world import ENGINE_ARRAYS
from gridfolk.worlds.economy.builtin_scenarios.wood_and_stone import WoodAndStone
from gridfolk.worlds.economy.runtime.attributes import (
    capture_agents,
    capture_parts,
    capture_world,
    move_into_batch,
    restore_agents,
    restore_parts,
    restore_world,
)
from gridfolk.worlds.economy.runtime.calls import setting_names, watch
from gridfolk.worlds.economy.runtime.driver import modules_of

_INSTANCE_BYTES = 100_000
_BYTE = 255


class Instances:
    def __init__(self, build: Callable[[], BaseEnvironment]) -> None:
        self._build = build
        self.prototype = self.build_one()
        self.envs: list[BaseEnvironment] = []
        self.per_world = False
        self.whole_health = True
        """Whether every stage puts only small whole numbers on the map."""
        self.unlogged: Collection[str] = ()
        self.settings = [setting_names(module) for module in modules_of(self.prototype)]
        """For each module, the attributes that its kernels read."""
        self.make_program: Callable[[Arrays], Program | None] = lambda arrays: None
        self.program: Program | None = None
        self._watchers: list[list[Callable[[], Any]]] = []
        self._usual: list[Any] = []
        self._unusual = np.zeros(0, bool)
        """The worlds in which Python code has changed an attribute that a built-in batch method reads."""
        self._attached: Arrays | None = None

    def build_one(self) -> BaseEnvironment:
        env = self._build()
        env.world._unseeded = False
        env.world._sync.to_arrays()
        acting = env.all_agents if env.world.planner._table.sizes else env.world.agents
        # Rewards that suit any world go through `env.agents`.
        vars(env).setdefault("agents", acting)
        return env

    def allocate(self, count: int) -> dict[str, Array]:
        """Each world's arrays start as its scenario's constructor left them."""
        first = self.prototype.world._named
        named = {name: array for name, array in first.items() if name not in ENGINE_ARRAYS}
        if self.per_world:
            size = _INSTANCE_BYTES + 2 * sum(array.nbytes for array in named.values())
            check_memory(count * size, f"{count:,} scenario objects", "Use a smaller num_envs")
        self.envs = [self.build_one() for _ in range(count)] if self.per_world else []
        everyone = (*self.envs, self.prototype)
        if self.whole_health and all(_has_whole_health(env) for env in everyone):
            # Stepping is bound by reading the map, and this one takes an eighth of the memory.
            named["layers"] = named["layers"].astype(np.uint8)
        arrays = {name: array.repeat(count, axis=0) for name, array in named.items()}
        for row, env in enumerate(self.envs):
            for name, array in arrays.items():
                if name not in env.world._named or env.world._named[name].shape[1:] != array.shape[1:]:
                    raise InputError(f"{type(env).__name__} gives its worlds different sizes of {name}")
                array[row] = env.world._named[name][0]
        for env in everyone:
            env.world._unlogged = self.unlogged
        self._watchers = [[*map(watch, modules_of(env), self.settings)] for env in everyone]
        self.review_all()
        return arrays

    def compile(self, arrays: Arrays) -> Program | None:
        self.program = self.program or self.make_program(arrays)
        return self.program

    def attached(self, arrays: Arrays, row: int) -> BaseEnvironment:
        """A scenario object whose `world.arrays` are this world's."""
        if not self.per_world:
            self.prototype.world._attach(arrays, row)
            return self.prototype
        self._attach(arrays)
        if self.program is not None:
            self.program.release(row)
        return self.envs[row]

    def view(self, arrays: Arrays, row: int) -> BaseEnvironment:
        """The same, with its objects up to date."""
        env = self.attached(arrays, row)
        env.world._sync.in_objects = False
        env.world._sync.to_objects()
        return env

    def _attach(self, arrays: Arrays) -> None:
        if self._attached is not arrays:
            self._attached = arrays
            for row, env in enumerate(self.envs):
                move_into_batch(env, arrays, row)

    def release(self, row: int) -> None:
        """Python code has finished with a world."""
        self.envs[row].world._sync.to_arrays()
        self._unusual[row] = [read() for read in self._watchers[row]] != self._usual

    def review_all(self) -> None:
        *settings, self._usual = ([read() for read in watchers] for watchers in self._watchers)
        self._unusual = np.array([found != self._usual for found in settings], bool)

    def by_settings(self, rows: Rows) -> list[tuple[BaseEnvironment, Rows]]:
        """Whose batch methods to call, and for which of the rows."""
        if not self.per_world or not self._unusual.any():
            return [(self.prototype, rows)]
        unusual = self._unusual[rows]
        apart = [(self.envs[rows[line]], rows[line : line + 1]) for line in np.flatnonzero(unusual)]
        return apart if unusual.all() else [(self.prototype, rows[~unusual]), *apart]

    def state_dict(self, arrays: Arrays) -> Tree:
        views = [self.view(arrays, row) for row in range(len(self.envs))]
        return {
            "model": capture_parts(self.prototype),
            "parts": [capture_parts(env) for env in views],
            "agents": [capture_agents(env) for env in views],
            "model_agents": capture_agents(self.prototype),
            "worlds": [capture_world(env) for env in (self.prototype, *views)],
        }

    def load_state_dict(self, arrays: Arrays, state: Tree) -> None:
        self._attach(arrays)
        # Snapshots of release 1 have no "model_agents" and no "worlds".
        if "model_agents" in state:
            restore_agents(self.prototype, state["model_agents"])
            self.prototype.world._sync.forget()
        restore_parts(self.prototype, state["model"])
        for env, parts, agents in zip(self.envs, state["parts"], state["agents"], strict=False):
            restore_agents(env, agents)
            restore_parts(env, parts)
            env.world._sync.forget()
        for env, attributes in zip((self.prototype, *self.envs), state.get("worlds", ()), strict=False):
            restore_world(env, attributes)
        self.review_all()


def _has_whole_health(env: BaseEnvironment) -> bool:
    """Whether its constructor has left only bytes on the map, and built-in regrowth will."""
    limits = [most for _, _, most in env._regrowth()] if isinstance(env, WoodAndStone) else []
    return all(most in range(_BYTE) for most in limits) and bool(
        np.isin(env.world.arrays.layers, range(_BYTE)).all()
    )
