"""Small drawn maps: `A`, `B`, `C` are predators, `x`, `y`, `z` prey, `o` a bystander and `#` an obstacle."""

import numpy as np

from gridfolk.worlds.predator_prey import Agent, BaseReward, GridWorldEnv

KINDS = {**dict.fromkeys("ABC", "predator"), **dict.fromkeys("xyz", "prey"), "o": "owl"}
ACTIONS = ">v<^."


def start(drawing, order=None, **options):
    """An env that pays the base reward. Agents move in `order`, by default that of `KINDS`."""
    lines = [line.split() for line in drawing.strip().splitlines()]
    marks = [(mark, (x, y)) for y, line in enumerate(lines) for x, mark in enumerate(line)]
    cells = dict(marks)
    agents = [Agent(KINDS[name], None, name) for name in order or KINDS if name in cells]
    env = GridWorldEnv(agents, size=len(lines[0]), perc_num_obstacle=0, seed=0, **options)
    env.reward_fn = BaseReward().compute
    env.reset()
    for agent in agents:
        agent._agent_location = np.array(cells[agent.agent_name], np.int32)
    env._obstacle_location = [np.array(cell, np.int32) for mark, cell in marks if mark == "#"]
    return env


def act(env, arrows):
    """One step, with an arrow or a dot for each agent."""
    return env.step({a.agent_name: ACTIONS.index(arrow) for a, arrow in zip(env.agents, arrows, strict=True)})


def cells(env):
    return [tuple(map(int, agent._agent_location)) for agent in env.agents]


def rewards(result):
    return list(result["reward"].values())
