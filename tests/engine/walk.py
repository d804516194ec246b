"""A small world that uses all of the contract: two groups, masks, several heads, sub-steps and chance."""

import numpy as np
from gymnasium import spaces

import gridfolk
from gridfolk.engine import Compiled, Group, Scene, World, WorldSpec, kernel, random_below

GOAL = 9


@kernel
def place(rows, rng, position):
    for world in rows:
        position[world] = random_below(rng, world, 3)


@kernel
def stride(rows, rng, action, position, reward, labels, terminated, goal):
    for world in rows:
        position[world] += action[world, 0] + random_below(rng, world, 2)
        reward[world, 0] += 1
        labels[world, 0] |= position[world] % 2 == 1
        terminated[world] = position[world] >= goal


@kernel
def look(rows, position, obs, mask):
    for world in rows:
        for agent in range(obs.shape[1]):
            obs[world, agent, 0] = position[world]
        mask[world, 0, 2] = position[world] % 2 == 0


class Walk(World):
    """A walker is paid 1 for each sub-step on its way to the goal. Two judges only watch."""

    reset, observe = (place,), (look,)

    def __init__(self, horizon=5, substeps=1):
        seen = spaces.Box(0, 99, (1,))
        walkers = Group("walkers", ("walker",), seen, spaces.Discrete(3), masked=True)
        judges = Group("judges", ("left", "right"), seen, spaces.MultiDiscrete([2, 4]))
        self.spec = WorldSpec((walkers, judges), horizon, substeps=substeps, atoms=("odd",))
        self.advance = [Compiled(stride, goal=GOAL)]

    def allocate(self, count):
        return {"position": np.zeros(count, np.int64), "obs": np.zeros((count, 3, 1), np.float32)}

    def tiles(self, arrays, row):
        return Scene(1, GOAL)

    def metrics(self, arrays, rows):
        return {"distance": arrays.position[rows]}


def started(world=None, num_envs=4, **options):
    batch = gridfolk.make_batch(world or Walk(), num_envs, **options)
    batch.reset()
    return batch


def walking(batch, pace):
    return {"walkers": np.full((batch.num_envs, 1), pace), "judges": np.zeros((batch.num_envs, 2, 2), int)}


def trajectory(batch, steps=20):
    """(steps, worlds, 5): all that the walker is told, under random actions."""
    rows = []
    for _ in range(steps):
        step = batch.step(batch.sample_actions())
        final = np.where(step.done, step.final_obs["walkers"][:, 0, 0], 0)
        told = (step.obs["walkers"][:, 0], final, step.reward["walkers"], step.terminated, step.truncated)
        rows.append(np.column_stack(told))
    return np.array(rows)
