"""The `local_radius` observation: offsets to whatever lies within a Manhattan distance."""

import functools
import struct
from typing import Any

import numpy as np
from pydantic import Field

from gridfolk._base.settings import Settings, Whole
from gridfolk.engine import Array, Arrays, Rows, kernel
from gridfolk.plugins import read_params
from gridfolk.worlds.predator_prey.observations.shared import (
    TYPE_ID,
    BuiltInObservation,
    Range,
    Stage,
    agent_cells,
    as_cell,
    as_list,
    obstacle_cells,
    obstacle_names,
)
from gridfolk.worlds.predator_prey.state import BYSTANDER, X, Y

DEFAULT_RADIUS, MAX_RADIUS = 3, 10**6
_OWN_SIZE, _AGENT_SIZE, _OBSTACLE_SIZE = 3, 5, 4
# Several times quicker than assigning to a slice of an array.
_put_own, _put_agent, _put_obstacle = (
    struct.Struct(f"{size}f").pack_into for size in (_OWN_SIZE, _AGENT_SIZE, _OBSTACLE_SIZE)
)
_BYTES = 4
_BLIND = -1
"""The reach for a kind of thing that is left out."""


class RadiusParams(Settings):
    radius: Whole = Field(
        DEFAULT_RADIUS, ge=0, le=MAX_RADIUS, description="the Manhattan distance that agents see"
    )
    include_agents: bool = Field(True, description="other agents are seen")
    include_obstacles: bool = Field(True, description="obstacles are seen")

    @property
    def reaches(self) -> tuple[int, int]:
        """How far agents are seen, and how far obstacles are."""
        return (
            self.radius if self.include_agents else _BLIND,
            self.radius if self.include_obstacles else _BLIND,
        )


class LocalRadiusObservation(BuiltInObservation):
    """One's own cell, and the agents and obstacles within `radius`. Nothing blocks sight."""

    _Params = RadiusParams
    thread_safe = True

    def build(self, env: Any) -> dict[str, Any]:
        params = read_params(self)
        agent_reach, obstacle_reach = params.reaches
        agents, obstacles = agent_cells(env), obstacle_cells(env)
        return {
            observer.agent_name: {
                "local": as_cell(x, y),
                "visible_agents": {
                    other.agent_name: {"rel_pos": (u - x, v - y), "dist": gap, "type": other.agent_type}
                    for other, u, v in agents
                    if (gap := abs(u - x) + abs(v - y)) <= agent_reach and other is not observer
                },
                "visible_obstacles": {
                    name: {"rel_pos": (u - x, v - y), "dist": gap}
                    for name, u, v in obstacles
                    if (gap := abs(u - x) + abs(v - y)) <= obstacle_reach
                },
                "radius": params.radius,
            }
            for observer, x, y in agents
        }

    def encode(self, observation: Any, env: Any) -> Array:
        names = sorted([agent.agent_name for agent in env.agents])
        indices, first = obstacle_names(len(env._obstacle_location)), _OWN_SIZE + _AGENT_SIZE * len(names)
        vector = np.zeros(first + _OBSTACLE_SIZE * len(indices), np.float32)
        raw = vector.data
        _put_own(raw, 0, *as_list(observation["local"]), observation["radius"])
        for name, entity in observation["visible_agents"].items():
            at = _OWN_SIZE + _AGENT_SIZE * names.index(name)
            _put_agent(
                raw, at * _BYTES, 1, *entity["rel_pos"], entity["dist"], self._agent_type_id(entity["type"])
            )
        for name, entity in observation["visible_obstacles"].items():
            if name in indices:
                at = first + _OBSTACLE_SIZE * indices[name]
                _put_obstacle(raw, at * _BYTES, 1, *entity["rel_pos"], entity["dist"])
        return vector

    def encode_batch(self, state: Arrays, rows: Rows, out: Array) -> None:
        params, order, size = read_params(self), state.name_order[0], state.board.shape[1]
        agent_reach, obstacle_reach = params.reaches
        tables = _sightings(agent_reach, size), _sightings(obstacle_reach, size)
        scratch = np.empty(len(order), np.int64), np.empty(state.obstacles.shape[1], np.int64)
        type_ids = state.traits[0, :, TYPE_ID].take(order)
        _encode_radius(
            rows, state.position, state.obstacles, order, type_ids, params.radius, tables, scratch, out
        )

    def _layout(self, stage: Stage) -> list[tuple[list[Range], int]]:
        radius, edge = read_params(self).radius, stage.size - 1
        offset = (-min(radius, edge), min(radius, edge))
        slot: list[Range] = [(0, 1), offset, offset, (0, min(radius, 2 * edge))]
        local: list[Range] = [(0, edge), (0, edge), (0, radius)]
        return [(local, 1), ([*slot, (0, BYSTANDER)], len(stage.agents)), (slot, stage.obstacles)]


@functools.lru_cache(maxsize=4)
def _sightings(reach: int, size: int) -> Array:
    """The slot (1, dx, dy, distance), or zeros, for every offset on the board, with (0, 0) in the middle.

    Copying a slot from this table takes one load and one store, and is three times as fast as computing it.
    """
    table = np.zeros((2 * size - 1, 2 * size - 1, _OBSTACLE_SIZE), np.float32)
    near = np.arange(-min(reach, size - 1), min(reach, size - 1) + 1, dtype=np.int32)
    dx, dy = np.meshgrid(near, near, indexing="ij")
    gap = abs(dx) + abs(dy)
    slots = np.stack([np.ones_like(gap), dx, dy, gap], axis=-1)
    table[dx + size - 1, dy + size - 1] = slots * (gap <= reach)[..., None]
    return table


@kernel(inline=True)
def _table_index(sightings: Array, x: int, y: int) -> int:
    """It is linear, so the index of an offset is the difference between those of two cells."""
    return _OBSTACLE_SIZE * (x * len(sightings) + y)


@kernel(inline=True)
def _copy_slot(sightings: Array, first: int, vector: Array, at: int) -> np.float32:
    """Returns 1 if the slot shows something."""
    table = sightings.flat
    # All four are read before any is written, so that the compiler may move them as one.
    visible, dx = table[np.uint64(first)], table[np.uint64(first + 1)]
    dy, gap = table[np.uint64(first + 2)], table[np.uint64(first + 3)]
    vector[np.uint64(at)], vector[np.uint64(at + 1)] = visible, dx
    vector[np.uint64(at + 2)], vector[np.uint64(at + 3)] = dy, gap
    return np.float32(visible)


@kernel(vectorize=False)
def _encode_radius(
    rows: Rows,
    position: Array,
    obstacles: Array,
    name_order: Array,
    type_ids: Array,
    radius: int,
    sightings: tuple[Array, Array],
    scratch: tuple[Array, Array],
    out: Array,
) -> None:
    (of_agents, of_obstacles), (agents, rocks) = sightings, scratch
    middle = _table_index(of_agents, len(of_agents) // 2, len(of_agents) // 2)
    for world in rows:
        for place, agent in enumerate(name_order):
            agents[np.uint64(place)] = _table_index(
                of_agents, position[world, agent, X], position[world, agent, Y]
            )
        for index in range(len(rocks)):
            rocks[index] = _table_index(of_agents, obstacles[world, index, X], obstacles[world, index, Y])
        for own_place in range(len(agents)):
            observer = name_order[own_place]
            vector, origin = out[world, observer], middle - agents[own_place]
            vector[0], vector[1], vector[2] = (
                position[world, observer, X],
                position[world, observer, Y],
                radius,
            )
            for place in range(len(agents)):
                at = _OWN_SIZE + _AGENT_SIZE * place
                visible = _copy_slot(of_agents, origin + agents[place], vector, at)
                vector[np.uint64(at + _OBSTACLE_SIZE)] = visible * type_ids[place]
            for entry in range(_AGENT_SIZE):
                vector[np.uint64(_OWN_SIZE + _AGENT_SIZE * own_place + entry)] = 0
            for index in range(len(rocks)):
                at = _OWN_SIZE + _AGENT_SIZE * len(agents) + _OBSTACLE_SIZE * index
                _copy_slot(of_obstacles, origin + rocks[index], vector, at)
