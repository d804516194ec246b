"""The `default` observation, which is one's own cell and all distances, and `local_only`."""

import math
from typing import Any

import numpy as np

from gridfolk._base.settings import Settings
from gridfolk.engine import Array, Arrays, Rows, kernel
from gridfolk.worlds.predator_prey.observations.shared import (
    BuiltInObservation,
    Range,
    Stage,
    agent_cells,
    as_cell,
    as_list,
    obstacle_cells,
    obstacle_names,
)
from gridfolk.worlds.predator_prey.state import X, Y


class LocalOnlyObservation(BuiltInObservation):
    """One's own cell."""

    _Params = Settings
    thread_safe = True

    def build(self, env: Any) -> dict[str, Any]:
        return {agent.agent_name: agent._get_obs() for agent in env.agents}

    def encode(self, observation: Any, env: Any) -> Array:
        return self._vector(observation["local"])

    def encode_batch(self, state: Arrays, rows: Rows, out: Array) -> None:
        _encode_cells(rows, state.position, out)

    def _layout(self, stage: Stage) -> list[tuple[list[Range], int]]:
        return [([(0, stage.size - 1)], 2)]


class DefaultObservation(BuiltInObservation):
    """One's own cell, and the Euclidean distance, rounded down, to every other agent and every obstacle."""

    _Params = Settings
    thread_safe = True

    def build(self, env: Any) -> dict[str, Any]:
        agents, obstacles, observations = agent_cells(env), obstacle_cells(env), {}
        for observer, x, y in agents:
            to_agents = {
                other.agent_name: int(math.hypot(u - x, v - y))
                for other, u, v in agents
                if other is not observer
            }
            to_obstacles = {name: int(math.hypot(u - x, v - y)) for name, u, v in obstacles}
            distances = {"dist_agents": to_agents, "dist_obstacles": to_obstacles}
            observations[observer.agent_name] = {"local": as_cell(x, y), "global": distances}
        return observations

    def encode(self, observation: Any, env: Any) -> Array:
        agents, obstacles = observation["global"]["dist_agents"], observation["global"]["dist_obstacles"]
        values = [*as_list(observation["local"]), *(agents[name] for name in sorted(agents))]
        values += [obstacles.get(name, 0) for name in obstacle_names(len(env._obstacle_location))]
        return np.array(values, np.float32)

    def encode_batch(self, state: Arrays, rows: Rows, out: Array) -> None:
        _encode_cells(rows, state.position, out)
        _encode_distances(rows, state.position, state.obstacles, state.name_order[0], out)

    def _layout(self, stage: Stage) -> list[tuple[list[Range], int]]:
        edge = stage.size - 1
        return [
            ([(0, edge)], 2),
            ([(0, int(math.hypot(edge, edge)))], len(stage.agents) - 1 + stage.obstacles),
        ]


@kernel(vectorize=False)
def _encode_cells(rows: Rows, position: Array, out: Array) -> None:
    for world in rows:
        for agent in range(position.shape[1]):
            out[world, agent, X], out[world, agent, Y] = position[world, agent, X], position[world, agent, Y]


@kernel(inline=True)
def _floored_distance(here: Array, there: Array) -> float:
    dx, dy = there[X] - here[X], there[Y] - here[Y]
    return float(np.floor(np.sqrt(np.float32(dx * dx + dy * dy))))


@kernel(vectorize=False)
def _encode_distances(rows: Rows, position: Array, obstacles: Array, name_order: Array, out: Array) -> None:
    for world in rows:
        for observer in range(position.shape[1]):
            here, at = position[world, observer], 2
            for other in name_order:
                if other != observer:
                    out[world, observer, at] = _floored_distance(here, position[world, other])
                    at += 1
            slots = out[world, observer, at:]
            for index in range(len(slots)):
                slots[index] = _floored_distance(here, obstacles[world, index])
