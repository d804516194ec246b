"""The `absolute` and `relative` observations: every agent and obstacle, by cell or by offset."""

import math
from typing import Any, ClassVar, Literal

import numpy as np
from pydantic import Field

from gridfolk._base.settings import Settings
from gridfolk.engine import Array, Arrays, Rows, kernel
from gridfolk.plugins import read_params
from gridfolk.worlds.predator_prey.observations.shared import (
    SPEED,
    TEAM_NUMBER,
    BuiltInObservation,
    Range,
    Stage,
    agent_cells,
    as_cell,
    as_list,
    describe_agents,
    obstacle_cells,
    obstacle_names,
)
from gridfolk.worlds.predator_prey.state import BYSTANDER, X, Y

_OWN_SIZE, _AGENT_SIZE, _OBSTACLE_SIZE = 6, 6, 3
_WALLS = ("left", "right", "up", "down")
_DistanceType = Literal["euclidean", "manhattan"]


class AbsoluteParams(Settings):
    include_agents: bool = Field(True, description="other agents are seen")
    include_obstacles: bool = Field(True, description="obstacles are seen")
    distance_type: _DistanceType = Field("euclidean", description="`euclidean` or `manhattan`")


class RelativeParams(AbsoluteParams):
    distance_type: _DistanceType = Field("manhattan", description="`euclidean` or `manhattan`")
    include_walls: bool = Field(False, description="the distances to the four edges are seen")


class _EntityObservation(BuiltInObservation):
    _by_offset: ClassVar[bool]
    _place_key: ClassVar[str]
    thread_safe = True

    def build(self, env: Any) -> dict[str, Any]:
        params, agents, obstacles = read_params(self), agent_cells(env), obstacle_cells(env)
        measure = math.hypot if params.distance_type == "euclidean" else _manhattan
        key, everyone = self._place_key, {}
        for observer, x, y in agents:
            left, top = (x, y) if self._by_offset else (0, 0)
            local = {"pos": as_cell(x - left, y - top), **_identity(observer), "speed": observer.agent_speed}
            view: dict[str, Any] = {"local": local}
            if params.include_agents:
                view["agents"] = {
                    other.agent_name: {
                        key: as_cell(u - left, v - top),
                        "dist": measure(u - x, v - y),
                        **_identity(other),
                    }
                    for other, u, v in agents
                    if other is not observer
                }
            if params.include_obstacles:
                view["obstacles"] = {
                    name: {key: as_cell(u - left, v - top), "dist": measure(u - x, v - y)}
                    for name, u, v in obstacles
                }
            if self._by_offset and params.include_walls:
                view["walls"] = dict(zip(_WALLS, (x, env.size - 1 - x, y, env.size - 1 - y), strict=True))
            everyone[observer.agent_name] = view
        return everyone

    def encode(self, observation: Any, env: Any) -> Array:
        local, key = observation["local"], self._place_key
        values = [*as_list(local["pos"]), *self._identity_features(local), local["speed"]]
        for _, entity in sorted(observation.get("agents", {}).items()):
            values += (*as_list(entity[key]), entity["dist"], *self._identity_features(entity))
        values += (0.0,) * (_OWN_SIZE + _AGENT_SIZE * (len(env.agents) - 1) - len(values))
        obstacles = observation.get("obstacles", {})
        for name in obstacle_names(len(env._obstacle_location)):
            entity = obstacles.get(name)
            values += (*as_list(entity[key]), entity["dist"]) if entity else (0.0,) * _OBSTACLE_SIZE
        if self._by_offset:
            values += [observation.get("walls", {}).get(wall, 0) for wall in _WALLS]
        return np.array(values, np.float32)

    def encode_batch(self, state: Arrays, rows: Rows, out: Array) -> None:
        params = read_params(self)
        agents = state.position, state.traits[0], state.name_order[0]
        kinds = params.include_agents, params.include_obstacles, self._by_offset and params.include_walls
        frame = self._by_offset, params.distance_type == "euclidean", state.board.shape[1] - 1
        _encode_entities(rows, *agents, state.obstacles, kinds, *frame, out)

    def _layout(self, stage: Stage) -> list[tuple[list[Range], int]]:
        edge, tops = stage.size - 1, describe_agents(stage.agents, 1)["traits"][0].max(axis=0)
        place: list[Range] = [(-edge if self._by_offset else 0, edge)] * 2
        identity: list[Range] = [(0, BYSTANDER), (0, BYSTANDER), (0, tops[TEAM_NUMBER])]
        return [
            ([*place, *identity, (0, tops[SPEED])], 1),
            ([*place, (0, 2 * edge), *identity], len(stage.agents) - 1),
            ([*place, (0, 2 * edge)], stage.obstacles),
            ([(0, edge)], len(_WALLS) * self._by_offset),
        ]

    def _identity_features(self, entity: dict[str, Any]) -> tuple[float, ...]:
        return self._agent_type_id(entity["type"]), *self._team_features(entity["team"])


class AbsoluteObservation(_EntityObservation):
    """The cell of every agent and obstacle, with its distance; and agents' types and teams."""

    _Params = AbsoluteParams
    _by_offset, _place_key = False, "pos"


class RelativeObservation(_EntityObservation):
    """As `AbsoluteObservation`, but with oneself at (0, 0), and optionally the distances to the edges."""

    _Params = RelativeParams
    _by_offset, _place_key = True, "rel_pos"


def _manhattan(dx: int, dy: int) -> int:
    return abs(dx) + abs(dy)


def _identity(agent: Any) -> dict[str, Any]:
    return {"type": agent.agent_type, "team": agent.agent_team}


@kernel(inline=True)
def _put_place(slot: Array, here: Array, there: Array, by_offset: bool, euclidean: bool) -> None:
    dx, dy = there[X] - here[X], there[Y] - here[Y]
    slot[0], slot[1] = there[X] - by_offset * here[X], there[Y] - by_offset * here[Y]
    slot[2] = np.sqrt(np.float32(dx * dx + dy * dy)) if euclidean else np.float32(abs(dx) + abs(dy))


@kernel(vectorize=False)
def _encode_entities(
    rows: Rows,
    position: Array,
    traits: Array,
    name_order: Array,
    obstacles: Array,
    kinds: tuple[bool, bool, bool],
    by_offset: bool,
    euclidean: bool,
    edge: int,
    out: Array,
) -> None:
    with_agents, with_obstacles, with_walls = kinds
    first_obstacle = _OWN_SIZE + _AGENT_SIZE * (position.shape[1] - 1)
    for world in rows:
        for observer in range(position.shape[1]):
            here, vector = position[world, observer], out[world, observer]
            for at in range(len(vector)):
                vector[at] = 0
            if not by_offset:
                vector[0], vector[1] = here[X], here[Y]
            vector[2], vector[3], vector[4], vector[5] = traits[observer]
            slot = vector[_OWN_SIZE:]
            for other in name_order:
                if with_agents and other != observer:
                    _put_place(slot, here, position[world, other], by_offset, euclidean)
                    slot[3], slot[4], slot[5] = traits[other, :SPEED]
                    slot = slot[_AGENT_SIZE:]
            for index in range(obstacles.shape[1] * with_obstacles):
                slot = vector[first_obstacle + _OBSTACLE_SIZE * index :]
                _put_place(slot, here, obstacles[world, index], by_offset, euclidean)
            if with_walls:
                vector[-4], vector[-3], vector[-2], vector[-1] = (
                    here[X],
                    edge - here[X],
                    here[Y],
                    edge - here[Y],
                )
