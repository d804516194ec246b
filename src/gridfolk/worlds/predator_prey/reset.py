"""How an episode starts."""

from collections.abc import Sequence

import numpy as np

from gridfolk._base.errors import InputError
from gridfolk.engine import Array, Rows, kernel, read_cells
from gridfolk.worlds.predator_prey.rules import _AT_RANDOM, _TAKEN, _scatter, cell_of
from gridfolk.worlds.predator_prey.state import (
    OBSTACLE,
    PREDATOR,
    PREY,
    X,
    Y,
)


def obstacle_count(size: int, percentage: float, agents: int) -> int:
    # The order of operations is PPAGE's, and decides the rounding: 57% of 10x10 is 56.
    return min(int(percentage / 100.0 * size * size), size * size - agents)


@kernel(vectorize=False)
def random_start(
    rows: Rows,
    rng: Array,
    board: Array,
    position: Array,
    start: Array,
    obstacles: Array,
    captured: Array,
    just_captured: Array,
    capturing: Array,
    captures: Array,
) -> None:
    for world in rows:
        cells = board[world].flat
        for index in range(len(cells)):
            cells[index] = 0
        _scatter(rng, world, board, position, _TAKEN)
        _scatter(rng, world, board, obstacles, OBSTACLE)
        captures[world] = 0
        for agent in range(position.shape[1]):
            board[cell_of(position, world, agent)] = 0
            start[world, agent, X] = position[world, agent, X]
            start[world, agent, Y] = position[world, agent, Y]
            captured[world, agent] = just_captured[world, agent] = capturing[world, agent] = False


def read_layout(layout: object, roles: Sequence[int], size: int, obstacles: int | None) -> dict[str, Array]:
    """The cells that `place_layout` takes. Without a number of `obstacles`, the layout may list any."""
    sides = {"predators": np.equal(roles, PREDATOR), "prey": np.equal(roles, PREY)}
    counts = {side: int(members.sum()) for side, members in sides.items()}
    cells = read_cells(layout, {**counts, "obstacles": obstacles}, (size, size), "[x, y]")
    agents = np.full((len(roles), 2), _AT_RANDOM, np.int32)
    for side in sides.keys() & cells.keys():
        agents[sides[side]] = np.reshape(cells[side], (-1, 2))
    blocked = np.array(cells.get("obstacles", ()), np.int32).reshape(-1, 2)
    if len(agents) + len(blocked) > size * size:
        raise InputError(f"leave no room for {len(agents)} agents", ["layout", "obstacles"])
    return {"agent_cells": agents, "obstacle_cells": blocked}


@kernel(vectorize=False)
def place_layout(
    rows: Rows,
    rng: Array,
    board: Array,
    position: Array,
    start: Array,
    obstacles: Array,
    agent_cells: Array,
    obstacle_cells: Array,
) -> None:
    """After `random_start`: put things on their cells, and draw the rest anew around them."""
    for world in rows:
        board[world].fill(0)
        for index in range(len(obstacle_cells)):
            x, y = obstacle_cells[index, X], obstacle_cells[index, Y]
            obstacles[world, index, X], obstacles[world, index, Y], board[world, x, y] = x, y, OBSTACLE
        for agent in range(len(agent_cells)):
            x, y = agent_cells[agent, X], agent_cells[agent, Y]
            if x != _AT_RANDOM:
                position[world, agent, X], position[world, agent, Y], board[world, x, y] = x, y, _TAKEN
        for agent in range(len(agent_cells)):
            if agent_cells[agent, X] == _AT_RANDOM:
                _scatter(rng, world, board, position[:, agent : agent + 1], _TAKEN)
        _scatter(rng, world, board, obstacles[:, len(obstacle_cells) :], OBSTACLE)
        for agent in range(len(agent_cells)):
            board[cell_of(position, world, agent)] = 0
            start[world, agent, X] = position[world, agent, X]
            start[world, agent, Y] = position[world, agent, Y]
