"""The warehouse's rules. `shelves` maps the standing shelves, and `load` has what each robot carries."""

import numpy as np

from gridfolk.engine import NOBODY, WorldState, cell_of, move_together, neighbour, on_map, put_players, rule

NO_SHELF, SHELF, REQUESTED = range(3)


@rule
def request_shelves(world: WorldState) -> None:
    for _ in range(world.options.request_queue_size):
        world.shelves[world.random_cell(world.shelves, SHELF)] = REQUESTED


@rule
def start_from_layout(world: WorldState) -> None:
    put_players(world)
    for cell in np.ndindex(world.shelves.shape):
        world.shelves[cell] = world.constants.shelves[cell]
    for robot in world.agents:
        if world.constants.players[robot, 3]:
            _lift(world, robot)


@rule
def step(world: WorldState) -> None:
    for robot in world.agents:
        world.frozen[robot] = False
        if (world.load[robot] != NO_SHELF) & (world.action[robot] == world.actions.forward):
            ahead = neighbour(cell_of(world, robot), world.facing[robot])
            world.frozen[robot] = on_map(world, ahead) and world.shelves[ahead] != NO_SHELF
    move_together(world)
    for robot in world.agents:
        if world.action[robot] == world.actions.toggle_load:
            _toggle_load(world, robot)
    for goal in world.constants.goals:
        robot = world.occupant.flat[goal]
        if robot != NOBODY:
            world.agent_atoms.at_goal[robot] = True
            if world.load[robot] == REQUESTED:
                _deliver(world, robot)
    for robot in world.agents:
        world.agent_atoms.blocked[robot] = (world.action[robot] == world.actions.forward) > world.moved[robot]
        world.agent_atoms.carrying[robot] = world.load[robot] != NO_SHELF
        world.agent_atoms.carrying_requested[robot] = world.load[robot] == REQUESTED
    world.idle_steps = 0 if world.atoms.delivered else world.idle_steps + 1
    world.terminated = 0 < world.constants.patience <= world.idle_steps


@rule
def _lift(world: WorldState, robot: int) -> None:
    cell = cell_of(world, robot)
    world.load[robot], world.shelves[cell] = world.shelves[cell], NO_SHELF


@rule
def _toggle_load(world: WorldState, robot: int) -> None:
    cell = cell_of(world, robot)
    if not world.load[robot]:
        _lift(world, robot)
        world.agent_atoms.loaded[robot] = world.load[robot] != NO_SHELF
    elif world.ground[cell] == world.legend.rack:
        world.shelves[cell], world.load[robot] = world.load[robot], NO_SHELF
        world.agent_atoms.unloaded[robot] = True
        if world.has_delivered[robot]:
            world.has_delivered[robot], world.agent_atoms.returned[robot] = False, True
            world.reward[robot] += world.constants.return_pay


@rule
def _deliver(world: WorldState, robot: int) -> None:
    _request_another(world)
    world.load[robot], world.has_delivered[robot] = SHELF, True
    world.atoms.delivered = world.agent_atoms.delivered[robot] = True
    world.counters.deliveries += 1
    for paid in world.agents:
        world.reward[paid] += world.constants.carrier_pay if paid == robot else world.constants.others_pay


@rule
def _request_another(world: WorldState) -> None:
    """Uniformly among the shelves that are not requested, carried or standing."""
    drawn = world.random_below(world.constants.unrequested)
    for robot in world.agents:
        drawn -= world.load[robot] == SHELF
        if drawn < 0:
            world.load[robot] = REQUESTED
            return
    world.shelves[world.random_cell(world.shelves, SHELF)] = REQUESTED
