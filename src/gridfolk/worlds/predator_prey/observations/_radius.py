"""The `local_radius` observation: offsets to whatever lies within a Manhattan distance."""

from typing import Any

import numpy as np
from pydantic import Field

from gridfolk.engine import Array, Arrays, Rows, Settings, Whole, kernel
from gridfolk.rewards._params import read_params
from gridfolk.worlds.predator_prey._state import BYSTANDER, X, Y
from gridfolk.worlds.predator_prey.observations._shared import (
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

DEFAULT_RADIUS, MAX_RADIUS = 3, 10**6
_OWN_SIZE, _AGENT_SIZE, _OBSTACLE_SIZE = 3, 5, 4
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
        values = [*as_list(observation["local"]), observation["radius"]]
        for name in sorted([agent.agent_name for agent in env.agents]):
            if seen := observation["visible_agents"].get(name):
                values += (1, *seen["rel_pos"], seen["dist"], self._agent_type_id(seen["type"]))
            else:
                values += (0.0,) * _AGENT_SIZE
        first, indices = len(values), obstacle_names(len(env._obstacle_location))
        values += (0.0,) * (_OBSTACLE_SIZE * len(indices))
        for name, seen in observation["visible_obstacles"].items():
            if name in indices:
                at = first + _OBSTACLE_SIZE * indices[name]
                values[at : at + _OBSTACLE_SIZE] = (1, *seen["rel_pos"], seen["dist"])
        return np.array(values, np.float32)

    def encode_batch(self, state: Arrays, rows: Rows, out: Array) -> None:
        params = read_params(self)
        agents = state.position, state.traits[0], state.name_order[0]
        _encode_radius(rows, *agents, state.obstacles, params.radius, *params.reaches, out)

    def _layout(self, stage: Stage) -> list[tuple[list[Range], int]]:
        radius, edge = read_params(self).radius, stage.size - 1
        offset = (-min(radius, edge), min(radius, edge))
        slot: list[Range] = [(0, 1), offset, offset, (0, min(radius, 2 * edge))]
        own: list[Range] = [(0, edge), (0, edge), (0, radius)]
        return [(own, 1), ([*slot, (0, BYSTANDER)], len(stage.agents)), (slot, stage.obstacles)]


@kernel(inline=True)
def _put_sighting(slot: Array, dx: int, dy: int, reach: int) -> bool:
    """Writes zeros for what is out of reach, without a branch: sightings are too random to predict."""
    gap = abs(dx) + abs(dy)
    seen = gap <= reach
    slot[0], slot[1], slot[2], slot[3] = seen, seen * dx, seen * dy, seen * gap
    return seen


@kernel
def _encode_radius(
    rows: Rows,
    position: Array,
    traits: Array,
    name_order: Array,
    obstacles: Array,
    radius: int,
    agent_reach: int,
    obstacle_reach: int,
    out: Array,
) -> None:
    agents = position.shape[1]
    for world in rows:
        for observer in range(agents):
            x, y = position[world, observer, X], position[world, observer, Y]
            seen = out[world, observer]
            seen[0], seen[1], seen[2] = x, y, radius
            for place in range(agents):
                other = name_order[place]
                slot = seen[_OWN_SIZE + _AGENT_SIZE * place :]
                reach = _BLIND if other == observer else agent_reach
                visible = _put_sighting(
                    slot, position[world, other, X] - x, position[world, other, Y] - y, reach
                )
                slot[4] = visible * traits[other, TYPE_ID]
            slots = seen[_OWN_SIZE + _AGENT_SIZE * agents :]
            for index in range(obstacles.shape[1]):
                dx, dy = obstacles[world, index, X] - x, obstacles[world, index, Y] - y
                _put_sighting(slots[_OBSTACLE_SIZE * index :], dx, dy, obstacle_reach)
