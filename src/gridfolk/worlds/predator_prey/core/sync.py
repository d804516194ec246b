"""Between a `GridWorldEnv`'s Python objects and the arrays that the kernels work on."""

import reprlib
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from gridfolk._base.errors import InputError, suggest
from gridfolk._base.limits import MAX_AGENTS, MAX_MAP_SIDE
from gridfolk._base.settings import whole_in_range
from gridfolk.engine import Array
from gridfolk.worlds.predator_prey.state import OBSTACLE, X, Y, allocate_state, role_of


class Row:
    """The state arrays for one world, as attributes. They are only a copy: the env's objects are the truth.

    Kernels check no bounds, so whatever users have put into the env is checked on its way in here.
    """

    def __init__(self, env: Any, obstacles: int) -> None:
        self.shape = shape_of(env, obstacles)
        self.names = [agent.agent_name for agent in env.agents]
        self.size = whole_in_range("size", env.size, 1, MAX_MAP_SIDE)
        _check_roster(self.names, self.size)
        roles = [role_of(agent.agent_type) for agent in env.agents]
        vars(self).update(allocate_state(1, self.size, roles, obstacles))
        self.rng, self.terminated = np.zeros(1, np.uint64), np.zeros(1, bool)
        # Keep `board` true to `obstacles`, so that `store` need only paint it when they change.
        self.board[0, 0, 0] = OBSTACLE if obstacles else 0

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Array: ...

    def store(self, env: Any) -> None:
        """Copy the env's objects into the arrays."""
        cells = [agent._agent_location for agent in env.agents]
        if _differ(cells, self.position):
            self.position[0] = self._checked(cells, self.names)
        if _differ(env._obstacle_location, self.obstacles):
            self._paint(env._obstacle_location)
        self._mark(self.captured, env._captured_agents)
        self._mark(self.just_captured, env._captured_this_step)
        self._mark(self.capturing, env._capturing_predators)
        for rank, name in enumerate(env._captured_agents):
            self.capture_rank[0, self.names.index(name)] = rank - len(env._captured_agents)
        self.captures[0] = env._captures_total

    def _paint(self, cells: Any) -> None:
        self.obstacles[0] = self._checked(cells, (f"obstacle_{index}" for index in range(len(cells))))
        self.board[0] = 0
        self.board[0, self.obstacles[0, :, X], self.obstacles[0, :, Y]] = OBSTACLE

    def _mark(self, flags: Array, names: Iterable[str]) -> None:
        flags.fill(False)
        for name in names:
            if name not in self.names:
                raise InputError(f"the capture records name {name!r}; {suggest(name, map(str, self.names))}")
            flags[0, self.names.index(name)] = True

    def _checked(self, cells: Any, names: Iterable[str]) -> Array:
        for name, cell in zip(names, cells, strict=True):
            if not _is_cell(cell, self.size):
                shown = reprlib.repr(cell.tolist() if isinstance(cell, np.ndarray) else cell)
                raise InputError(f"{name} must be at [x, y], both from 0 to {self.size - 1}, not at {shown}")
        return np.array(cells, np.int32).reshape(-1, 2)


def shape_of(env: Any, obstacles: int) -> tuple[Any, ...]:
    """All that a row is allocated for."""
    return env.size, obstacles, [(agent.agent_name, agent.agent_type) for agent in env.agents]


def load_step(env: Any, state: Any, row: int) -> None:
    """Copy what a step changes into the env. Arrays and lists are new, so old ones keep their values."""
    # Here and below by index: a loop over an array ends in an exception, which costs as much as the loop.
    cells = state.position[row].copy()
    for index, agent in enumerate(env.agents):
        agent._agent_location = cells[index]
    env._captures_total = state.captures.item(row)
    env._captured_agents, env._captured_this_step, env._capturing_predators = [], [], set()
    if True in state.captured[row].tolist():
        names = [agent.agent_name for agent in env.agents]
        by_rank = sorted(np.flatnonzero(state.captured[row]), key=state.capture_rank[row].item)
        env._captured_agents = [names[agent] for agent in by_rank]
        env._captured_this_step = [names[agent] for agent in by_rank if state.just_captured[row, agent]]
        env._capturing_predators = {names[agent] for agent in np.flatnonzero(state.capturing[row])}
    env._captures_this_step = len(env._captured_this_step)


def load_layout(env: Any, state: Any, row: int) -> None:
    """Copy what only a reset changes into the env."""
    cells, obstacles = state.start[row].copy(), state.obstacles[row].copy()
    for index, agent in enumerate(env.agents):
        agent._start_location = cells[index]
    env._obstacle_location = [obstacles[index] for index in range(len(obstacles))]


def _check_roster(names: list[str], size: int) -> None:
    if not 1 <= len(names) <= MAX_AGENTS:
        raise InputError(f"must hold from 1 to {MAX_AGENTS} agents, not {len(names)}", ["agents"])
    if len(names) > size * size:
        raise InputError(f"too many: {len(names)} do not fit on a {size}x{size} grid", ["agents"])
    if len(set(names)) < len(names):
        repeated = next(name for name in names if names.count(name) > 1)
        raise InputError(f"the name {repeated!r} is used twice", ["agents"])


def _differ(cells: Any, stored: Array) -> bool:
    """A quick test, which also says yes for equal cells that are not held as int32 arrays."""
    try:
        return b"".join(cells) != stored.tobytes()
    except (TypeError, ValueError):
        return True


def _is_cell(cell: Any, size: int) -> bool:
    try:
        x, y = cell.tolist() if isinstance(cell, np.ndarray) else cell
        return bool(x == int(x) and y == int(y) and 0 <= x < size and 0 <= y < size)
    except (TypeError, ValueError, OverflowError):
        return False
