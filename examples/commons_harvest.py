"""Commons harvest, a world in one file: apples regrow only beside other apples.

Harvesters earn 1 for each apple, so each gains by taking what all would gain by leaving. One that takes
an apple from a thin patch becomes a suspect. The warden, who is paid for the apples left standing, can
fine the suspects near it, which freezes them for a while.
"""

from typing import Literal

import numpy as np
from gymnasium.spaces import Box, Discrete
from pydantic import Field

import gridfolk
from gridfolk import engine
from gridfolk.engine import COL_STEP, ROW_STEP, Compiled, Group, Sprite, Whole, kernel

ACTIONS = ("stay", "north", "east", "south", "west", "fine")
STAY, FINE = 0, 5
APPLE, PERSON, SUSPECT, WARDEN = range(4)  # the channels of the map
ATE, OVERHARVESTED, FINED = range(3)  # each agent's atoms
DENSITY, THIN_PATCH, WARDEN_REACH, WARDEN_PAY, FROZEN_STEPS = 0.4, 2, 2, 0.5, 10


class Options(engine.Settings):
    size: Whole = Field(11, ge=5, le=256, description="side of the map")
    harvesters: Whole = Field(4, ge=1, le=20, description="number of harvesters")
    seeds: Whole = Field(4, ge=0, le=10_000, description="cells that get a chance to sprout in each step")
    max_steps: Whole = Field(100, ge=1, description="step limit")
    observation: Literal["standard", "compact"] = Field("standard", description="7x7, or 5x5 as a vector")


@kernel
def apples_around(land, row, col):
    return land[max(row - 1, 0) : row + 2, max(col - 1, 0) : col + 2, APPLE].sum()


@kernel
def is_open(land, row, col):
    return engine.on_grid(row, col, len(land), len(land)) and not land[row, col, PERSON]


@kernel
def can_fine(land, warden, row, col):
    return land[row, col, SUSPECT] and max(abs(row - warden[0]), abs(col - warden[1])) <= WARDEN_REACH


@kernel
def plant(rows, rng, land, position, frozen):
    for world in rows:
        land[world], frozen[world] = 0, 0
        for row, col in np.ndindex(land.shape[1:3]):
            land[world, row, col, APPLE] = engine.random_uniform(rng, world) < DENSITY
        for agent in range(position.shape[1]):
            position[world, agent] = row, col = engine.random_free_cell(rng, world, land[world, :, :, PERSON])
            land[world, row, col, PERSON] = 1
        land[world, row, col, WARDEN] = 1  # the warden is the last agent


@kernel
def move(rows, rng, action, land, position, frozen, order):
    for world in rows:
        engine.random_order(rng, world, order[world])  # nobody always gets there first
        for agent in order[world]:
            (row, col), way = position[world, agent], action[world, agent] - 1
            if frozen[world, agent]:
                frozen[world, agent] -= 1
            elif 0 <= way < 4 and is_open(land[world], row + ROW_STEP[way], col + COL_STEP[way]):
                position[world, agent] = y, x = row + ROW_STEP[way], col + COL_STEP[way]
                for channel in (PERSON, SUSPECT, WARDEN):
                    land[world, y, x, channel] = land[world, row, col, channel]
                    land[world, row, col, channel] = 0


@kernel
def harvest_and_fine(rows, action, land, position, frozen, reward, agent_labels):
    for world in rows:
        for agent in range(position.shape[1] - 1):
            row, col = position[world, agent]
            if action[world, -1] == FINE and can_fine(land[world], position[world, -1], row, col):
                land[world, row, col, SUSPECT], frozen[world, agent] = 0, FROZEN_STEPS
                agent_labels[world, agent, FINED] = True
            elif land[world, row, col, APPLE] and not frozen[world, agent]:
                land[world, row, col, APPLE] = 0
                reward[world, agent] += 1
                agent_labels[world, agent, ATE] = True
                if apples_around(land[world], row, col) < THIN_PATCH:
                    land[world, row, col, SUSPECT] = agent_labels[world, agent, OVERHARVESTED] = True


@kernel
def regrow(rows, rng, land, reward, labels, terminated, seeds):
    size = land.shape[1]
    for world in rows:
        for _ in range(seeds):
            row, col = engine.random_below(rng, world, size), engine.random_below(rng, world, size)
            if engine.random_below(rng, world, 8) < apples_around(land[world], row, col):
                land[world, row, col, APPLE] = 1
        standing = land[world, :, :, APPLE].sum()
        reward[world, -1] += WARDEN_PAY * standing / size**2
        terminated[world] = labels[world, 0] = standing == 0


@kernel
def look(rows, land, position, frozen, window, mask):
    for world in rows:
        mask[world, -1, FINE] = False
        for agent in range(position.shape[1]):
            row, col = position[world, agent]
            engine.copy_window(land[world], row, col, window[world, agent])
            for way in range(4):
                free = is_open(land[world], row + ROW_STEP[way], col + COL_STEP[way])
                mask[world, agent, 1 + way] = free and not frozen[world, agent]
            if can_fine(land[world], position[world, -1], row, col):
                mask[world, -1, FINE] = True


class CommonsHarvest(engine.World):
    Options = Options

    def __init__(self, options):
        super().__init__(options)
        self.window = (5, 5, 4) if options.observation == "compact" else (7, 7, 4)
        self.seen = (100,) if options.observation == "compact" else self.window
        space = Box(0, 1, self.seen, np.uint8)
        harvesters = [f"harvester_{index}" for index in range(options.harvesters)]
        groups = (
            Group("harvesters", harvesters, space, Discrete(5), ACTIONS[:FINE], masked=True),
            Group("warden", ["warden_0"], space, Discrete(6), ACTIONS, masked=True, planner=True),
        )
        atoms = {"atoms": ("depleted",), "agent_atoms": ("ate", "overharvested", "fined")}
        self.spec = engine.WorldSpec(groups, horizon=options.max_steps, family="commons", **atoms)
        self.reset = [plant]
        self.advance = [move, harvest_and_fine, Compiled(regrow, seeds=options.seeds)]
        self.observe = [look]

    def allocate(self, count):
        size, agents = self.options.size, len(self.spec.agents)
        return {
            "land": np.zeros((count, size, size, 4), np.uint8),
            "position": np.zeros((count, agents, 2), np.int32),
            "frozen": np.zeros((count, agents), np.int32),
            "order": np.zeros((count, agents), np.int32),
            "window": np.zeros((count, agents, *self.window), np.uint8),
        }

    def observations(self, arrays):
        seen = arrays.window.reshape(*arrays.frozen.shape, *self.seen)
        return {group.name: seen[:, group.members] for group in self.spec.groups}

    def metrics(self, arrays, rows):
        return {"apples_left": arrays.land[rows, :, :, APPLE].sum(axis=(1, 2))}

    def tiles(self, arrays, row):
        land, (*harvesters, warden) = arrays.land[row], arrays.position[row]
        sprites = [Sprite(y, x, "apple", (200, 45, 45), size=0.6) for y, x in np.argwhere(land[..., APPLE])]
        for (y, x), frozen in zip(harvesters, arrays.frozen[row], strict=False):
            color, label = (170, 190, 205) if frozen else (0, 114, 178), "!" * land[y, x, SUSPECT]
            sprites.append(Sprite(y, x, "circle", color, label, glyph="H", agent=True))
        sprites.append(Sprite(*warden, "star", (230, 159, 0), glyph="W", size=0.95, agent=True))
        return engine.Scene(*land.shape[:2], sprites, caption=f"step {arrays.step_count[row]}")


gridfolk.register_world("CommonsHarvest-v0", CommonsHarvest)
