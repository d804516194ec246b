"""The rules: where episodes start, how agents move and capture, and how far stamina takes them."""

import numpy as np

from gridfolk.engine import Array, Rows, kernel, random_below
from gridfolk.worlds.predator_prey.state import (
    CAPTURE,
    CAUGHT_PREY,
    OBSTACLE,
    PREDATOR,
    PREY,
    WAS_CAUGHT,
    X,
    Y,
)

# Marks that a pass puts on the board, and wipes before it returns.
_TAKEN, _PREDATOR_HERE, _PREY_HERE = 2, 4, 8
_AT_RANDOM = -1
_BOTH_SIDES = _PREDATOR_HERE | _PREY_HERE
_ROLE_MARKS = np.array([_PREDATOR_HERE, _PREY_HERE, 0], np.uint8)


@kernel(inline=True)
def cell_of(position: Array, world: int, agent: int) -> tuple[int, np.uint32, np.uint32]:
    """The index into `board` of the cell that an agent stands on."""
    return world, np.uint32(position[world, agent, X]), np.uint32(position[world, agent, Y])


@kernel(inline=True, vectorize=False)
def _scatter(rng: Array, world: int, board: Array, cells: Array, mark: int) -> None:
    """Draw distinct free cells. Even filling the whole board takes only about cells * ln(cells) draws."""
    size = board.shape[1]
    for index in range(cells.shape[1]):
        while True:
            x, y = np.uint32(random_below(rng, world, size)), np.uint32(random_below(rng, world, size))
            if not board[world, x, y]:
                break
        board[world, x, y] = mark
        cells[world, index, X], cells[world, index, Y] = x, y


@kernel(vectorize=False)
def look_up_moves(rows: Rows, action: Array, move: Array, directions: Array) -> None:
    for world in rows:
        for agent in range(move.shape[1]):
            chosen = np.uint32(action[world, agent])
            move[world, agent, X], move[world, agent, Y] = directions[chosen, X], directions[chosen, Y]


@kernel(inline=True)
def move_budget(speed: int, stamina: int) -> int:
    """How many sub-steps an agent repeats its move for."""
    return min(max(speed, 1), max(stamina, 0))


@kernel(vectorize=False)
def refill_stamina(rows: Rows, stamina: Array, allowance: Array) -> None:
    for world in rows:
        for agent in range(len(allowance)):
            stamina[world, agent] = allowance[agent]


@kernel(vectorize=False)
def ration_moves(
    rows: Rows, substep: Array, move: Array, speed: Array, stamina: Array, budget: Array
) -> None:
    """Spend a whole step's stamina in its first sub-step, and hold back the moves past that budget."""
    for world in rows:
        for agent in range(move.shape[1]):
            if substep[world] == 0:
                moving = (move[world, agent, X] | move[world, agent, Y]) != 0
                budget[world, agent] = moving * move_budget(speed[agent], stamina[world, agent])
                stamina[world, agent] -= budget[world, agent]
            if substep[world] >= budget[world, agent]:
                move[world, agent, X] = move[world, agent, Y] = 0


@kernel(vectorize=False)
def move_and_capture(
    rows: Rows,
    move: Array,
    role: Array,
    board: Array,
    position: Array,
    captured: Array,
    just_captured: Array,
    capturing: Array,
    capture_rank: Array,
    captures: Array,
    terminated: Array,
    sharing: bool,
    blocking: bool,
    threshold: float,
) -> None:
    edge, agents = board.shape[1] - 1, position.shape[1]
    for world in rows:
        sides_met = False
        for agent in range(agents):
            old_x, old_y, free = (
                position[world, agent, X],
                position[world, agent, Y],
                not captured[world, agent],
            )
            x = np.uint32(min(max(old_x + move[world, agent, X], 0), edge))
            y = np.uint32(min(max(old_y + move[world, agent, Y], 0), edge))
            moves = free & (board[world, x, y] & (OBSTACLE * blocking) == 0)
            if not sharing:
                moves &= not _ally_stands_at(position[world], role[world], captured[world], agent, x, y)
            # Arithmetic in place of a branch, which random play would often mispredict.
            x, y = np.uint32(old_x + moves * (x - old_x)), np.uint32(old_y + moves * (y - old_y))
            position[world, agent, X], position[world, agent, Y] = x, y
            # Each agent moves once, so its mark is final.
            marks = board[world, x, y] | (free * _ROLE_MARKS[np.uint8(role[world, agent])])
            board[world, x, y] = marks
            sides_met |= marks & _BOTH_SIDES == _BOTH_SIDES
            just_captured[world, agent] = capturing[world, agent] = False
        if sides_met:
            _capture(world, role, board, position, captured, just_captured, capturing, capture_rank, captures)
        for agent in range(agents):
            board[cell_of(position, world, agent)] &= OBSTACLE
        terminated[world] = captures[world] >= threshold


@kernel(vectorize=False)
def _capture(
    world: int,
    role: Array,
    board: Array,
    position: Array,
    captured: Array,
    just_captured: Array,
    capturing: Array,
    capture_rank: Array,
    captures: Array,
) -> None:
    for agent in range(role.shape[1]):
        if board[cell_of(position, world, agent)] & _BOTH_SIDES != _BOTH_SIDES or captured[world, agent]:
            continue
        capturing[world, agent] = role[world, agent] == PREDATOR
        if role[world, agent] == PREY:
            captured[world, agent] = just_captured[world, agent] = True
            captures[world] += 1
            capture_rank[world, agent] = captures[world]


@kernel(inline=True, vectorize=False)
def _ally_stands_at(
    position: Array, role: Array, captured: Array, agent: int, x: np.uint32, y: np.uint32
) -> bool:
    """The two sides are the predators and everyone else."""
    found = False
    for other in range(len(role)):
        ally = (other != agent) & ((role[other] == PREDATOR) == (role[agent] == PREDATOR))
        found |= ally & (not captured[other]) & (position[other, X] == x) & (position[other, Y] == y)
    return found


@kernel(vectorize=False)
def label_captures(
    rows: Rows,
    captures: Array,
    just_captured: Array,
    capturing: Array,
    labels: Array,
    agent_labels: Array,
    active: Array,
) -> None:
    for world in rows:
        if not captures[world]:
            continue
        for agent in range(active.shape[1]):
            if capturing[world, agent]:
                agent_labels[world, agent, CAUGHT_PREY] = labels[world, CAPTURE] = True
            if just_captured[world, agent]:
                agent_labels[world, agent, WAS_CAUGHT] = True
                active[world, agent] = False
