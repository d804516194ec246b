"""What the built-in observations have in common.

Each exists twice, and the tests hold the two equal: in Python for the dicts of a single env, and as a
kernel for the vectors of a batch.
"""

import functools
from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from gridfolk.engine import Array
from gridfolk.worlds.predator_prey.observations.base import ObservationBuilder

TYPE_ID, TEAM_ID, TEAM_NUMBER, SPEED = range(4)
"""The columns of `traits`."""

Range = tuple[float, float]


class Stage(NamedTuple):
    """All that decides the length and the bounds of an encoding."""

    size: int
    agents: Sequence[Any]
    obstacles: int


class BuiltInObservation(ObservationBuilder):
    @abstractmethod
    def _layout(self, stage: Stage) -> list[tuple[list[Range], int]]:
        """The encoding as a list of (the range of each entry of a slot, the number of such slots)."""


def describe_agents(agents: Sequence[Any], count: int) -> dict[str, Array]:
    """What the kernels need to know of the agents, repeated for `count` worlds."""
    type_id, team = ObservationBuilder._agent_type_id, ObservationBuilder._team_features
    traits = [(type_id(agent.agent_type), *team(agent.agent_team), agent.agent_speed) for agent in agents]
    name_order = sorted(range(len(agents)), key=lambda index: agents[index].agent_name)
    return {
        "traits": np.tile(np.array(traits, np.float32), (count, 1, 1)),
        # Encodings take the agents in the string order of their names.
        "name_order": np.tile(np.array(name_order, np.uint32), (count, 1)),
    }


def agent_cells(env: Any) -> list[tuple[Any, ...]]:
    """(agent, x, y). Plain ints are many times quicker to work with than NumPy's."""
    return [(agent, *as_list(agent._agent_location)) for agent in env.agents]


def obstacle_cells(env: Any) -> list[tuple[Any, ...]]:
    """(name, x, y)."""
    cells = env._obstacle_location
    return [(name, *as_list(cell)) for name, cell in zip(obstacle_names(len(cells)), cells, strict=True)]


@functools.lru_cache(maxsize=8)
def obstacle_names(count: int) -> dict[str, int]:
    """Each obstacle's index, by name."""
    return {f"obstacle_{index}": index for index in range(count)}


def as_list(cell: Any) -> Any:
    return cell.tolist() if type(cell) is np.ndarray else cell


def as_cell(x: int, y: int) -> Array:
    return np.array((x, y), np.int32)
