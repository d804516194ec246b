"""A world whose actions spell out its labels, so that a test can write any trace."""

from types import SimpleNamespace

import numpy as np
from gymnasium import spaces

import gridfolk
from gridfolk.engine import Group, Scene, World, WorldSpec

DEEDS = "abc-!"
"""An agent's own three atoms; `-` leaves play, and `!` ends the episode."""
WAGE = 10.0
AGENTS = ("ann", "bob", "boss")


def act(arrays, rows):
    deeds = (arrays.action[rows, :, None] >> np.arange(len(DEEDS)) & 1).astype(bool)
    arrays.agent_labels[rows] |= deeds[..., :3]
    arrays.labels[rows, 0] |= deeds[..., 2].any(axis=1)
    arrays.active[rows] &= ~deeds[..., 3]
    arrays.terminated[rows] = deeds[..., 4].any(axis=1)
    arrays.reward[rows] += WAGE


act.thread_safe = True


class Puppets(World):
    """Two puppets and a planner. The atom `bell` rings when anyone does `c`."""

    advance = (act,)

    def __init__(self, horizon=5, **facts):
        spaces_of = (spaces.Box(0, 1, (1,)), spaces.Discrete(2 ** len(DEEDS)))
        groups = (
            Group("puppets", AGENTS[:2], *spaces_of),
            Group("planner", AGENTS[2:], *spaces_of, planner=True),
        )
        self.spec = WorldSpec(
            groups, horizon, atoms=("bell",), agent_atoms=("a", "b", "c"), family="puppets", **facts
        )

    def allocate(self, count):
        return {"obs": np.zeros((count, len(AGENTS), 1), np.float32)}

    def tiles(self, arrays, row):
        return Scene(1, 1)


def stage(objective, horizon=5, num_envs=1, facts=None, **options):
    batch = gridfolk.make_batch(Puppets(horizon, **facts or {}), num_envs, objective=objective, **options)
    batch.reset()
    return batch


def perform(batch, actions):
    """Step with actions of shape (worlds, 3)."""
    actions = np.array(actions, ndmin=2)
    return batch.step({"puppets": actions[:, :2], "planner": actions[:, 2:]})


def action_of(deeds):
    return sum(1 << DEEDS.index(deed) for deed in deeds if deed != ".")


def play(batch, *scripts):
    """Play one script for each of the first agents, such as "a . bc". Gives arrays (agents, steps)."""
    scripts = [script.split() for script in scripts]
    rows = []
    for index in range(len(scripts[0])):
        actions = [action_of(script[index]) for script in scripts] + [0] * (len(AGENTS) - len(scripts))
        step = perform(batch, actions)
        after = step.final if step.done[0] else step
        row = {"reward": step.reward.all, "bootstrap": batch.arrays.objective_bootstrap}
        row |= {"satisfied": after.satisfied.all, "state": after.monitor.all}
        rows.append({name: values[0].copy() for name, values in row.items()})
    return SimpleNamespace(**{name: np.array([row[name] for row in rows]).T.tolist() for name in rows[0]})


def random_actions(seed, steps, worlds):
    """Mostly atoms, with a rare removal or early end."""
    chances = np.array([0.25, 0.25, 0.15, 0.03, 0.02])
    deeds = np.random.default_rng(seed).random((steps, worlds, len(AGENTS), len(DEEDS))) < chances
    return (deeds << np.arange(len(DEEDS))).sum(axis=-1)


class Tip(gridfolk.RewardFunction):
    def compute(self, env):
        return {agent.agent_name: self.weight for agent in env.agents}
