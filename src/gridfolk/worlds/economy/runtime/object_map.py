"""For compiled plug-ins: the arrays behind an economy's objects."""

import math
import numbers
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np

from gridfolk._base.settings import as_real, as_whole, section
from gridfolk.engine import Array, random_order
from gridfolk.plugins import Entries, Field, Holders, ObjectMap, map_view, refuse
from gridfolk.worlds.economy import social_metrics, welfare
from gridfolk.worlds.economy.api.agents import BaseAgent
from gridfolk.worlds.economy.api.entities import COIN
from gridfolk.worlds.economy.api.environment import BaseEnvironment
from gridfolk.worlds.economy.api.module import on_arrays
from gridfolk.worlds.economy.api.sync import StateSync
from gridfolk.worlds.economy.api.terrain import (
    OFF_MAP,
    can_occupy,
    is_accessible,
    random_open_cell,
)
from gridfolk.worlds.economy.runtime.calls import is_shipped
from gridfolk.worlds.economy.runtime.driver import modules_of

_STRUCTURE = ("world", "components", "all_agents", "agents", "n_agents", "num_agents", "_driver")
_WORLD = ("agents", "planner", "maps", "n_agents", "world_size", "resources", "landmarks", "endogenous")
_INT_OR_FLOAT = frozenset[type]({int, float})


def holders_of(env: BaseEnvironment) -> Holders:
    """Wherever a scenario or a component may keep state."""
    world = env.world
    return {
        **{f"module {index}": [module] for index, module in enumerate(modules_of(env))},
        "world": [world],
        "agents": world.agents,
        "agents' state": [agent.state for agent in world.agents],
        "planner": [world.planner],
        "planner's state": [world.planner.state],
    }


@map_view.register
def _map_for_reading(env: BaseEnvironment, objects: ObjectMap) -> None:
    """For rewards, atoms and policies. What users' modules keep in Python may differ between worlds."""
    map_economy(env, objects, writable=False)
    if all(is_shipped(type(module)) for module in modules_of(env)):
        objects.open |= set(map(id, (*modules_of(env), *env.all_agents)))


def map_economy(env: BaseEnvironment, objects: ObjectMap, writable: bool) -> None:
    world, arrays = env.world, SimpleNamespace()
    rows = {
        name: Field(name, writable=writable and name != "rng", has_world_axis=True) for name in world._named
    }
    objects.declare(arrays, **rows)
    objects.declare(env, _STRUCTURE if writable else (*_STRUCTURE, "episode_length", *_WORLD[4:]))
    objects.declare(env._driver, ["agents"])
    objects.declare(world, (*_WORLD, "_layers", "_sync"), arrays=arrays)
    for component in env.components:
        objects.declare(component, ["world"])
    for part in (world.maps, world._layers, *(agent._table for agent in env.all_agents)):
        objects.declare(part, vars(part))
    for line, agent in enumerate(env.all_agents):
        objects.declare(
            agent,
            vars(agent).keys() & {"idx", "agent_type", "multi_action_mode", "action_dim", "_table"},
            state=_state(world, agent, line, writable),
            action=_action(world, agent, line, writable),
        )
    objects.marks |= dict.fromkeys(("layers", "owners"), "map_edited")
    objects.error_contexts.add(section)
    objects.kernels |= {random_order, can_occupy, is_accessible, random_open_cell}
    objects.kernels |= {welfare.gini, welfare.equality_times_productivity, welfare.inverse_income_mean}
    objects.stand_ins |= {
        StateSync.store_places: _nothing,
        as_whole: _whole,
        as_real: _real,
        social_metrics._vector: _vector,
        on_arrays: _on_arrays,
    }


def _state(world: Any, agent: BaseAgent, line: int, writable: bool) -> Entries:
    def amount(key: str, value: Any, array: str, *index: int) -> Field:
        # Whole amounts of goods appear as ints, and any other stays one until it is changed.
        may_be_int = type(value) is not float or (key != COIN and key in world.resources)
        return Field(array, (line, *index), _INT_OR_FLOAT if may_be_int else None, writable=writable)

    def amounts(name: str, keys: list[str]) -> Entries:
        held = agent.state[name]
        columns = {key: at for at, key in enumerate(keys) if isinstance(held.get(key), numbers.Real)}
        fields = {key: amount(key, held[key], name, at) for key, at in columns.items()}
        return Entries(fields, None if len(fields) == len(held) else held)

    fields: dict[str, Any] = {name: amounts(name, world.resources) for name in ("inventory", "escrow")}
    if agent is not world.planner:
        fields["endogenous"] = amounts("endogenous", world.endogenous)
        limits = {"low": OFF_MAP, "high": max(world.world_size) - 1, "check": partial(_check_place, world)}
        fields["loc"] = Field("loc", (line,), writable=writable, is_list=True, **limits)
        fields |= {
            name: amount(name, agent.state[name], name) for name in world._fields if name in agent.state
        }
    return Entries(fields, agent.state)


def _action(world: Any, agent: BaseAgent, line: int, writable: bool) -> Entries:
    array, line = ("planner_choice", 0) if agent is world.planner else ("choice", line)
    fields = {
        name: Field(array, (line, agent._table.column(name)), low=0, high=size, writable=writable)
        for name, size in agent._table.sizes.items()
    }
    return Entries({**dict.fromkeys(agent.action, 0), **fields})


def _check_place(world: Any, place: Any) -> None:
    row, col = place
    assert world.is_valid(row, col) or row == col == OFF_MAP


def _nothing(sync: StateSync) -> None:
    pass


def _whole(value: Any) -> int:
    assert not isinstance(value, bool | np.bool_) and value == int(value)
    return int(value)


def _real(value: Any) -> float:
    assert math.isfinite(value)
    return float(value)


def _vector(name: str, values: Any) -> Array:
    vector = np.array(values, np.float64).reshape(-1)
    assert vector.size
    return vector


def _on_arrays(world: Any, function: Any) -> None:
    refuse("calls a built-in method that runs kernels of its own")
