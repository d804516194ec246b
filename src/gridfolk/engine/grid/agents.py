"""Agents on a map: placing them, moving them under a choice of collision rule, and their beams.

These rules keep `position` and `occupant` in step, so a world's own rules only read those two.
"""

import numpy as np

from gridfolk._base.errors import StateError
from gridfolk.engine.grid.cells import NOBODY, NOWHERE, fill, neighbour, on_grid, walk
from gridfolk.engine.grid.rules import WorldState, rule
from gridfolk.engine.options import Cell

AGENTS = 0
"""As a beam's target. No tile has this number."""


@rule
def cell_of(world: WorldState, agent: int) -> Cell:
    """Where an agent is, or `NOWHERE` if it has been removed."""
    return np.int64(world.position[agent, 0]), np.int64(world.position[agent, 1])  # type: ignore[return-value]


@rule
def is_present(world: WorldState, agent: int) -> bool:
    return bool(world.position[agent, 0] >= 0)


@rule
def on_map(world: WorldState, cell: Cell) -> bool:
    return on_grid(cell[0], cell[1], world.ground.shape[0], world.ground.shape[1])


@rule
def is_open(world: WorldState, cell: Cell) -> bool:
    """Whether an agent could step there now."""
    if not on_map(world, cell):
        return False
    return bool(world.occupant[cell] == NOBODY) and not world.constants.solid[world.ground[cell]]


@rule
def remove_agent(world: WorldState, agent: int) -> None:
    """Take an agent off the map. It stays in the episode, and sees nothing."""
    if is_present(world, agent):
        world.occupant[cell_of(world, agent)] = NOBODY
        world.position[agent, 0], world.position[agent, 1] = NOWHERE


@rule
def put_agent(world: WorldState, agent: int, cell: Cell) -> None:
    remove_agent(world, agent)
    if not is_open(world, cell):
        raise StateError("an agent has no open cell to go on: it is solid, taken or off the map")
    world.position[agent, 0], world.position[agent, 1] = cell
    world.occupant[cell] = agent


@rule
def spawn_agent(world: WorldState, agent: int) -> None:
    """Put an agent on a uniform open spawn cell, with a uniform facing if agents can turn."""
    _mark_spawn_cells(world)
    _spawn(world, agent)


@rule
def spawn_agents(world: WorldState) -> None:
    """Spawn all who are not on the map."""
    _mark_spawn_cells(world)
    for agent in world.agents:
        if not is_present(world, agent):
            _spawn(world, agent)


@rule
def _mark_spawn_cells(world: WorldState) -> None:
    eligible, ground, occupant = world.eligible.flat, world.ground.flat, world.occupant.flat
    fill(world.eligible, False)
    for cell in world.constants.spawn:
        eligible[cell] = (occupant[cell] == NOBODY) > world.constants.solid[ground[cell]]


@rule
def _spawn(world: WorldState, agent: int) -> None:
    cell = world.random_cell(world.eligible, True)
    put_agent(world, agent, cell)
    world.eligible[cell] = False
    if world.constants.turning:
        world.facing[agent] = world.random_below(4)


@rule
def scatter(world: WorldState, tile: int, onto: int) -> Cell:
    """Put `tile` on a uniform cell that holds `onto` and no agent. Returns it, or `NOWHERE` if none does."""
    for cell in np.ndindex(world.eligible.shape):
        world.eligible[cell] = (world.ground[cell] == onto) & (world.occupant[cell] == NOBODY)
    chosen: Cell = world.random_cell(world.eligible, True)
    if chosen != NOWHERE:
        world.ground[chosen] = tile
    return chosen


@rule
def _aim(world: WorldState, agent: int) -> Cell:
    """Turn a present agent, and give the step that it wants: none off the map, or onto a solid tile."""
    (row, col), free = cell_of(world, agent), world.frozen[agent] == 0
    facing = np.uint32(world.facing[agent])
    move = world.constants.moves[np.uint32(world.action[agent]), facing]
    world.facing[agent] = move[2] if free else np.int32(facing)
    free &= on_map(world, (row + move[0], col + move[1]))
    tile = world.ground[np.uint32(row + free * move[0]), np.uint32(col + free * move[1])]
    free &= not world.constants.solid[tile]
    return free * np.int64(move[0]), free * np.int64(move[1])


@rule
def move_in_turn(world: WorldState) -> None:
    """Agents move one at a time, in a new random order. A move onto somebody fails."""
    world.random_order(world.order)
    for turn in world.agents:
        agent = np.uint32(world.order[turn])
        world.moved[agent] = False
        if is_present(world, agent):
            (row, col), (down, across) = cell_of(world, agent), _aim(world, agent)
            cell = walk(world.occupant, agent, row, col, down, across)
            world.position[agent, 0], world.position[agent, 1] = cell
            world.moved[agent] = (cell[0] != row) | (cell[1] != col)


@rule
def move_together(world: WorldState) -> None:
    """Agents move at once, so a queue advances as one, and a ring of them turns. Two never swap.

    Of rivals for a cell, the one with the longest queue behind it wins, and then the lowest index.
    """
    occupant, claim, width = world.occupant.flat, world.claim.flat, world.ground.shape[1]
    for agent in world.agents:
        (row, col), step = cell_of(world, agent), (0, 0)
        if row >= 0:
            step = _aim(world, agent)
        world.step[agent, 0], world.step[agent, 1] = step
        world.target[agent] = max((row + step[0]) * width + col + step[1], 0)
        world.moved[agent] = (step[0] != 0) | (step[1] != 0)
        claim[world.target[agent]] = agent
    # Most steps have no meeting, and then need no branch that the processor could not predict.
    meeting = False
    for agent in world.agents:
        target = world.target[agent]
        meeting |= (claim[target] != agent) | (world.moved[agent] & (occupant[target] != NOBODY))
    if meeting:
        _give_way(world)
    for agent in world.agents:
        (row, col), goes = cell_of(world, agent), world.moved[agent]
        if row >= 0:
            occupant[np.uint32(row * width + col)] = NOBODY
            world.position[agent, 0] = row + goes * world.step[agent, 0]
            world.position[agent, 1] = col + goes * world.step[agent, 1]
    for agent in world.agents:
        row, col = cell_of(world, agent)
        if row >= 0:
            occupant[np.uint32(row * width + col)] = agent


@rule
def _give_way(world: WorldState) -> None:
    """Of those who want to move, leave `moved` true only for those who may."""
    claim = world.claim.flat
    for agent in world.agents:
        world.queue[agent] = world.moved[agent]
    for agent in world.agents:
        if world.moved[agent]:
            _lengthen_queues(world, agent)
    for agent in world.agents:
        rival = claim[world.target[agent]]
        if (world.queue[agent], rival) > (world.queue[rival], agent):
            claim[world.target[agent]] = agent
    for agent in world.agents:
        world.moved[agent] = world.moved[agent] and _has_way(world, agent)


@rule
def _lengthen_queues(world: WorldState, agent: int) -> None:
    """`queue` counts an agent and the longest line behind it. In a ring, it grows past all the agents."""
    while True:
        leader, length = world.occupant.flat[world.target[agent]], min(world.queue[agent], len(world.queue))
        if leader == NOBODY or not 0 < world.queue[leader] <= length:
            return
        world.queue[leader], agent = length + 1, leader


@rule
def _has_way(world: WorldState, agent: int) -> bool:
    """Whether the agent and all ahead of it win their cells, up to a free one or round a ring."""
    occupant = world.occupant.flat
    while world.claim.flat[world.target[agent]] == agent:
        leader = occupant[world.target[agent]]
        if leader == NOBODY or world.queue[leader] == 0:
            return bool(leader == NOBODY)
        if world.queue[agent] > len(world.queue):
            return bool(occupant[world.target[leader]] != agent)
        agent = leader
    return False


@rule
def fire_beam(world: WorldState, agent: int, length: int, target: int, lane: int = 0, mark: int = 1) -> Cell:
    """Follow a beam the way an agent faces. Returns the cell of the first `target` on it, or `NOWHERE`.

    The target is a tile or `AGENTS`. Lane 0 starts ahead of the agent, and lanes -1 and 1 on its left and
    right. Solid tiles end a beam. The cells that it crosses get the bits of `mark` in `beams`, for this step.
    """
    if not is_present(world, agent):
        return NOWHERE
    facing = world.facing[agent]
    cell = neighbour(cell_of(world, agent), facing + lane)
    for _ in range(length):
        if not on_map(world, cell):
            break
        if world.occupant[cell] != NOBODY if target == AGENTS else world.ground[cell] == target:
            return cell
        if world.constants.solid[world.ground[cell]]:
            break
        world.beams[cell] |= mark
        cell = neighbour(cell, facing)
    return NOWHERE
