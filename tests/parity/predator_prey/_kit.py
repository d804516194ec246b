"""Set-up and recording code used by the cases. Layouts never come from env.rng."""

import copy
import random

import numpy as np


def make(api, roster, size, rewards=(), observe=None, actions=None, **options):
    """Build an env. A roster row is (name, type) or (name, type, speed, stamina)."""
    agents = []
    for i, (name, kind, *motion) in enumerate(roster):
        agent = api.Agent(agent_type=kind, agent_team=f"{kind}_{i + 1}", agent_name=name)
        if motion:
            agent.agent_speed, agent.stamina = motion
        agents.append(agent)
    env = api.GridWorldEnv(agents=agents, size=size, perc_num_obstacle=0, seed=0, **options)
    if rewards:

        def total(world):
            parts = [reward.compute(world) for reward in rewards]
            return {a.agent_name: sum(p[a.agent_name] for p in parts) for a in world.agents}

        env.reward_fn = total
    if observe is not None:
        env.observation_builder = observe.build
        env.observation_encoder = observe.encode
    if actions is not None:
        env.action_space_plugin = actions
    return env


def place(env, cells, obstacles=()):
    """Reset, then put the agents (in list order) and the obstacles on the given cells."""
    env.reset()
    core = getattr(env, "env", env)
    for agent, cell in zip(core.agents, cells, strict=True):
        agent._agent_location = np.array(cell, dtype=np.int32)
    core._obstacle_location = [np.array(cell, dtype=np.int32) for cell in obstacles]


def step(env, actions):
    """Take one step; return (a compact record of it, the step's own result)."""
    out = env.step(actions)
    row = {
        "pos": [int(v) for a in env.agents for v in a._agent_location],
        "reward": [float(out["reward"][a.agent_name]) for a in env.agents],
    }
    row.update({flag: True for flag in ("terminated", "truncated") if out[flag]})
    if env._captured_agents:
        row["captured"] = sorted(env._captured_agents)
    return row, out


def rollout(env, seed, steps, obstacles=0, n_actions=5, watch=0, omit=0.0):
    """Play random episodes. Every `watch` steps, also record one agent's observation."""
    rng = random.Random(seed)
    names = [a.agent_name for a in env.agents]
    grid = [(x, y) for x in range(env.size) for y in range(env.size)]
    rows, over = [], True
    for t in range(steps):
        if over:
            cells = rng.sample(grid, len(names) + obstacles)
            place(env, cells[: len(names)], cells[len(names) :])
        row, out = step(env, {n: rng.randrange(n_actions) for n in names if rng.random() >= omit})
        if watch and t % watch == 0:
            seen = out["obs"][names[t // watch % len(names)]]
            row["obs"] = copy.deepcopy(seen)
            if getattr(env, "observation_encoder", None):
                row["encoded"] = env.observation_encoder(seen, env).tolist()
        rows.append(row)
        over = out["terminated"] or out["truncated"]
    return rows


def raises(kind, call):
    try:
        call()
    except kind:
        return True
    return False
