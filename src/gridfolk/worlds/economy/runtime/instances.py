"""The scenario objects behind a batch.

One of them, the model, runs the batch methods for all worlds. If any method is plain Python, each world
also gets an instance of its own.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from gridfolk._base.errors import InputError
from gridfolk._base.limits import check_memory
from gridfolk._base.trees import Tree
from gridfolk.engine import Array, Arrays, Rows
from gridfolk.worlds.economy.api.built_in import BuiltIn
from gridfolk.worlds.economy.api.environment import BaseEnvironment, parts_of
from gridfolk.worlds.economy.api.module import is_ours
from gridfolk.worlds.economy.api.options import option_classes
from gridfolk.worlds.economy.api.world import ENGINE_ARRAYS
from gridfolk.worlds.economy.runtime.attributes import (
    capture_agents,
    capture_parts,
    capture_world,
    move_into_batch,
    restore_agents,
    restore_parts,
    restore_world,
)

_INSTANCE_BYTES = 100_000


class Instances:
    def __init__(self, build: Callable[[], BaseEnvironment]) -> None:
        self._build = build
        self.prototype = self.build_one()
        self.envs: list[BaseEnvironment] = []
        self.per_world = False
        self.sealed = all(is_ours(type(part)) for part in parts_of(self.prototype))
        """Whether the model has been out of reach of users' code, which could change its settings."""
        self.revision = 0
        """Rises whenever we may have changed them ourselves."""
        self._usual = _settings_of(self.prototype)
        self._unusual = np.zeros(0, bool)
        """The worlds in which Python code has changed an attribute that a built-in batch method reads."""
        self._attached: Arrays | None = None

    def build_one(self) -> BaseEnvironment:
        env = self._build()
        env.world._events, env.world._unseeded = None, False
        env.world._sync.to_arrays()
        acting = env.all_agents if env.world.planner._table.sizes else env.world.agents
        # Rewards that suit any world go through `env.agents`.
        vars(env).setdefault("agents", acting)
        return env

    def allocate(self, count: int) -> dict[str, Array]:
        """Each world's arrays start as its scenario's constructor left them."""
        own = {
            name: array for name, array in self.prototype.world._named.items() if name not in ENGINE_ARRAYS
        }
        if all(is_ours(type(part)) and part._has_whole_health() for part in parts_of(self.prototype)):
            # Stepping is bound by reading the map, and this one takes an eighth of the memory.
            own["layers"] = own["layers"].astype(np.uint8)
        if self.per_world:
            each = _INSTANCE_BYTES + 2 * sum(array.nbytes for array in own.values())
            check_memory(count * each, f"{count:,} scenario objects", "Use a smaller num_envs")
        arrays = {name: array.repeat(count, axis=0) for name, array in own.items()}
        self.envs = [self.build_one() for _ in range(count)] if self.per_world else []
        for row, env in enumerate(self.envs):
            for name, array in arrays.items():
                if name not in env.world._named or env.world._named[name].shape[1:] != array.shape[1:]:
                    raise InputError(f"{type(env).__name__} gives its worlds different sizes of {name}")
                array[row] = env.world._named[name][0]
        self.review_all()
        return arrays

    def view(self, arrays: Arrays, row: int) -> BaseEnvironment:
        """A scenario object that shows this world, as it is now."""
        self.sealed = False
        if not self.per_world:
            self.prototype.world._attach(arrays, row)
            env = self.prototype
        else:
            self._attach(arrays)
            env = self.envs[row]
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
        self._unusual[row] = _settings_of(self.envs[row]) != self._usual

    def review_all(self) -> None:
        self.revision += 1
        self._usual = _settings_of(self.prototype)
        self._unusual = np.array([_settings_of(env) != self._usual for env in self.envs], bool)

    def by_settings(self, rows: Rows) -> list[tuple[BaseEnvironment, Rows]]:
        """Whose batch methods to call, and for which of the rows."""
        if not self.per_world or not self._unusual.any():
            return [(self.prototype, rows)]
        unusual = self._unusual[rows]
        apart = [(self.envs[rows[line]], rows[line : line + 1]) for line in np.flatnonzero(unusual)]
        return apart if unusual.all() else [(self.prototype, rows[~unusual]), *apart]

    def state_dict(self, arrays: Arrays) -> Tree:
        faces = [self.view(arrays, row) for row in range(len(self.envs))]
        return {
            "model": capture_parts(self.prototype),
            "parts": [capture_parts(env) for env in faces],
            "agents": [capture_agents(env) for env in faces],
            "model_agents": capture_agents(self.prototype),
            "worlds": [capture_world(env) for env in (self.prototype, *faces)],
        }

    def load_state_dict(self, arrays: Arrays, state: Tree) -> None:
        self._attach(arrays)
        # Snapshots of release 1 have no "model_agents" and no "worlds".
        if "model_agents" in state:
            restore_agents(self.prototype, state["model_agents"])
            self.prototype.world._sync.forget()
        restore_parts(self.prototype, state["model"])
        for env, parts, agents in zip(self.envs, state["parts"], state["agents"], strict=True):
            restore_agents(env, agents)
            restore_parts(env, parts)
            env.world._sync.forget()
        for env, attributes in zip((self.prototype, *self.envs), state.get("worlds", ()), strict=False):
            restore_world(env, attributes)
        self.review_all()


@functools.cache
def _names_read(cls: type) -> Sequence[str]:
    if not issubclass(cls, BuiltIn):
        return ()
    return (
        *(name for options in option_classes(cls) for name in options.model_fields),
        *cls._also_reads,
        "inv_scale",
    )


def _settings_of(env: BaseEnvironment) -> list[Any]:
    values = [getattr(part, name) for part in parts_of(env) for name in _names_read(part.__class__)]
    return [value.tobytes() if isinstance(value, np.ndarray) else value for value in values]
