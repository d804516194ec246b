"""What an economy carries from episode to episode.

Users' code may keep anything anywhere, so it is whatever differs from a newly built scenario. That leaves
out the options, which the batch that takes the state over may have set otherwise.
"""

import random
import warnings
from functools import cached_property
from typing import Any

import numpy as np
from gymnasium.utils.env_checker import data_equivalence

from gridfolk._base.trees import Tree
from gridfolk.engine import Array, Arrays
from gridfolk.worlds.economy.api.environment import BaseEnvironment
from gridfolk.worlds.economy.api.world import ENGINE_ARRAYS
from gridfolk.worlds.economy.runtime.attributes import capture_by_owner, restore_by_owner
from gridfolk.worlds.economy.runtime.calls import is_shipped
from gridfolk.worlds.economy.runtime.driver import modules_of
from gridfolk.worlds.economy.runtime.instances import Instances

_NEVER_CARRIED = (*ENGINE_ARRAYS, "choice", "planner_choice", "map_edited", "turn_order")
_STREAMS = ("Generator", "RandomState", "Random")
_SPARE_SEED = 0x5EED5EED


class Carried:
    def __init__(self, instances: Instances) -> None:
        self._instances, self._world = instances, instances.prototype.world
        self._sizes = [self._world.n_agents, *self._world.world_size]

    @cached_property
    def _new(self) -> tuple[dict[str, Array], Tree]:
        """The arrays and attributes of a spare scenario. Building it leaves the global streams alone."""
        streams = np.random.get_state(), random.getstate()
        np.random.seed(_SPARE_SEED)
        random.seed(_SPARE_SEED)
        try:
            with warnings.catch_warnings(action="ignore"):
                env = self._instances.build_one()
                attributes = capture_by_owner(env)
        finally:
            np.random.set_state(streams[0])
            random.setstate(streams[1])
        world = env.world
        # The built-in scenarios' resets overwrite all other arrays.
        built_in = all(is_shipped(type(part)) for part in modules_of(env))
        names = world._lasting if built_in else world._named.keys() - {*_NEVER_CARRIED, *world._per_episode}
        return {name: world._named[name][0] for name in sorted(names)}, attributes

    def capture(self, arrays: Arrays, row: int) -> Tree:
        instances = self._instances
        values = {name: np.array(arrays[name][row]) for name in self._new[0]}
        values["completions"] += arrays.just_ended[row]
        return {
            "sizes": list(self._sizes),
            "arrays": {
                name: value for name, value in values.items() if not np.array_equal(value, self._new[0][name])
            },
            "model": self._changes(instances.prototype, len(arrays.rng)),
            "instance": self._changes(instances.view(arrays, row)) if instances.envs else None,
        }

    def _changes(self, env: BaseEnvironment, worlds: int | None = None) -> Tree:
        changes: dict[str, dict[str, Tree]] = {}
        for owner, saved in capture_by_owner(env).items():
            first = self._new[1][owner]["values"]
            for name, value in saved["values"].items():
                if _is_stream(value) or (name in first and data_equivalence(value, first[name], exact=True)):
                    continue
                sized_late = isinstance(value, np.ndarray) and value.shape != getattr(
                    first.get(name), "shape", 0
                )
                if sized_late and value.shape[:1] == (worlds,) and name != "_global_buffer":
                    _leave_out(f"{name} of the {owner}", "it seems to hold all worlds; use declare_array")
                else:
                    changes.setdefault(owner, {})[name] = value
        return changes

    def load(self, arrays: Arrays, state: Tree) -> None:
        instances, resized = self._instances, list(state["sizes"]) != self._sizes
        for name, first in self._new[0].items():
            value = state["arrays"].get(name, first)
            if np.shape(value) != first.shape or (resized and name in ("loc", "owners")):
                if first.size and name not in self._world._core:
                    _leave_out(f"the array {name}", "its shape depends on an option that differs")
                value = first
            arrays[name][:] = value
        arrays.just_ended[:], arrays.map_edited[:] = False, True
        self._restore([instances.prototype], state["model"], resized)
        views = [instances.view(arrays, row) for row in range(len(instances.envs))]
        self._restore(views, state["instance"] or state["model"], resized)
        instances.review_all()

    def _restore(self, envs: list[BaseEnvironment], changes: Tree, resized: bool) -> None:
        attributes = {}
        for owner, first in self._new[1].items() if envs else ():
            values = {name: value for name, value in first["values"].items() if not _is_stream(value)}
            for name, value in changes.get(owner, {}).items():
                if not resized or name == "_global_buffer" or _is_scalar(value):
                    values[name] = value
                elif name != "curr_optimization_metric":
                    _leave_out(f"{name} of the {owner}", "n_agents or world_size differs")
            attributes[owner] = {"values": values, "names": [*first["names"], *values]}
        for env in envs:
            restore_by_owner(env, attributes)


def _is_stream(tree: Tree) -> bool:
    """Random streams stay behind, or all worlds would draw alike."""
    return isinstance(tree, dict) and tree.get("__kind__") in _STREAMS


def _is_scalar(tree: Any) -> bool:
    if isinstance(tree, dict):
        return tree.get("__kind__") == "scalar"
    return not isinstance(tree, list | np.ndarray)


def _leave_out(what: str, why: str) -> None:
    warnings.warn(f"{what} is not carried over from earlier episodes, since {why}", stacklevel=1)
