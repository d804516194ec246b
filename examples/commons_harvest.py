"""Commons harvest, a world in one file: apples regrow only beside other apples.

Harvesters earn 1 for each apple, so each gains by taking what all would gain by leaving. One that takes
an apple from a thin patch becomes a suspect. The warden, who is paid for the apples left standing, can
fine the suspects near it, which freezes them for a while.
"""

from dataclasses import replace

import numpy as np
from gymnasium.spaces import Box, Discrete
from pydantic import Field

import gridfolk
from gridfolk import engine
from gridfolk.engine import GridWorld, Group, Tile, Whole, cell_of, rule

APPLE, PERSON, SUSPECT, WARDEN = range(4)  # the channels of `land`, which agents see a window of
DENSITY, THIN_PATCH, WARDEN_REACH, WARDEN_PAY, FROZEN_STEPS = 0.4, 2, 2, 0.5, 10


class Options(GridWorld.Options):
    size: Whole = Field(11, ge=5, le=256, description="side of the map")
    harvesters: Whole = Field(4, ge=1, le=20, description="number of harvesters")
    seeds: Whole = Field(4, ge=0, le=10_000, description="cells that get a chance to sprout in each step")


@rule
def apples_around(world, row, col):
    count = 0
    for tile in world.ground[max(row - 1, 0) : row + 2, max(col - 1, 0) : col + 2].flat:
        count += tile == world.legend.apple
    return count


@rule
def can_fine(world, agent):
    (row, col), warden = cell_of(world, agent), cell_of(world, -1)  # the warden is the last agent
    return world.suspect[agent] and max(abs(row - warden[0]), abs(col - warden[1])) <= WARDEN_REACH


@rule
def plant(world):
    for cell in np.ndindex(world.ground.shape):
        if world.random_uniform() < DENSITY:
            world.ground[cell] = world.legend.apple
            world.counters.apples_left += 1


@rule
def harvest_and_fine(world):
    for agent in range(world.options.harvesters):
        row, col = cell_of(world, agent)
        world.frozen[agent] = max(world.frozen[agent] - 1, 0)
        if world.action[-1] == world.actions.fine and can_fine(world, agent):
            world.suspect[agent], world.frozen[agent] = False, FROZEN_STEPS
            world.agent_atoms.fined[agent] = True
        elif world.ground[row, col] == world.legend.apple and not world.frozen[agent]:
            world.ground[row, col] = world.legend.grass
            world.counters.apples_left -= 1
            world.reward[agent] += 1
            world.agent_atoms.ate[agent] = True
            if apples_around(world, row, col) < THIN_PATCH:
                world.suspect[agent] = world.agent_atoms.overharvested[agent] = True


@rule
def regrow(world):
    size = world.options.size
    for _ in range(world.options.seeds):
        row, col = world.random_below(size), world.random_below(size)
        if world.random_below(8) < apples_around(world, row, col):
            world.counters.apples_left += world.ground[row, col] != world.legend.apple
            world.ground[row, col] = world.legend.apple
    world.reward[-1] += WARDEN_PAY * world.counters.apples_left / size**2
    world.terminated = world.atoms.depleted = world.counters.apples_left == 0


@rule
def look(world):
    engine.fill(world.land, 0)
    for row in range(world.options.size):
        for col in range(world.options.size):
            world.land[row, col, APPLE] = world.ground[row, col] == world.legend.apple
    for agent in world.agents:
        row, col = cell_of(world, agent)
        world.land[row, col, PERSON], world.land[row, col, SUSPECT] = 1, world.suspect[agent]
    world.land[row, col, WARDEN] = 1
    world.mask[-1, world.actions.fine] = False
    for agent in world.agents:
        row, col = cell_of(world, agent)
        engine.copy_window(world.land, row, col, world.obs[agent])
        for way in range(4):
            free = engine.is_open(world, engine.neighbour((row, col), way))
            world.mask[agent, world.actions.north + way] = free and not world.frozen[agent]
        if can_fine(world, agent):
            world.mask[-1, world.actions.fine] = True


class CommonsHarvest(GridWorld):
    Options, family = Options, "commons"
    legend = {".": Tile("grass"), "a": Tile("apple", (200, 45, 45), "apple")}
    actions = ("stay", "north", "east", "south", "west", "fine")
    atoms, agent_atoms, counters = ("depleted",), ("ate", "overharvested", "fined"), ("apples_left",)
    reset, advance, observe = [plant], [engine.move_in_turn, harvest_and_fine, regrow], [look]

    def __init__(self, options):
        size, reach = options.size, 2 if options.observation == "compact" else 3
        self.map, self.num_agents = ("." * size + "\n") * size, options.harvesters + 1
        self.window = engine.Window(reach, reach, reach)
        self.observation_space = Box(0, 1, (*self.window.shape, 4), np.uint8)
        self.state = {"suspect": np.zeros(self.num_agents, bool), "land": np.zeros((size, size, 4), np.uint8)}
        super().__init__(options)

    def groups(self):
        space = super().groups()[0].observation_space
        harvesters = [f"harvester_{index}" for index in range(self.options.harvesters)]
        return (
            Group("harvesters", harvesters, space, Discrete(5), self.actions[:5], masked=True),
            Group("warden", ["warden_0"], space, Discrete(6), self.actions, masked=True, planner=True),
        )

    def agent_sprite(self, arrays, row, agent):
        sprite = super().agent_sprite(arrays, row, agent)
        if agent == self.options.harvesters:
            return replace(sprite, shape="star", label="", glyph="W", size=0.95)
        sprite = replace(sprite, label="!" * int(arrays.suspect[row, agent]), glyph="H")
        return replace(sprite, color=(170, 190, 205)) if arrays.frozen[row, agent] else sprite


gridfolk.register_world("CommonsHarvest-v0", CommonsHarvest)
