"""Set-up and recording code shared by the economy cases. Public API only."""

import math
import tempfile
from collections.abc import Mapping
from pathlib import Path

import numpy as np

LEFT, RIGHT, UP, DOWN = ({"Gather": k} for k in (1, 2, 3, 4))
BUILD = {"Build": 1}


def bid(resource, price):
    return {f"ContinuousDoubleAuction.Buy_{resource}": price + 1}


def ask(resource, price):
    return {f"ContinuousDoubleAuction.Sell_{resource}": price + 1}


def plain(value):
    """A JSON-able deep copy."""
    if isinstance(value, Mapping):
        return {str(k): plain(v) for k, v in value.items()}
    if isinstance(value, (np.ndarray, np.generic)):
        return plain(value.tolist())
    if isinstance(value, float):
        if not math.isfinite(value):
            return str(value)
        return int(value) if value.is_integer() else value
    if value is None or isinstance(value, (str, int)):
        return value
    return [plain(v) for v in value]


def from_rows(api, rows, components, n_agents, scenario="layout_from_file", **kwargs):
    """A file-layout economy drawn by `rows` ('.' is bare ground). Nothing regrows unless asked."""
    kwargs = {"resource_regen_prob": 0, "flatten_observations": False, **kwargs}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder).resolve() / "layout.txt"
        path.write_text(";".join(rows).replace(".", " "))
        return api.make_env_instance(
            scenario + "/simple_wood_and_stone",
            components=components,
            n_agents=n_agents,
            world_size=[len(rows), len(rows[0])],
            env_layout_file=str(path),
            **kwargs,
        )


def start(env, locs, **kwargs):
    """Reset, then put the agents on the given cells."""
    env.reset(**kwargs)
    env.world.clear_agent_locs()
    for agent, (r, c) in zip(env.world.agents, locs, strict=False):
        env.world.set_agent_loc(agent, r, c)
    return env


def give(env, resource, amounts):
    for agent, amount in zip(env.world.agents, amounts, strict=False):
        agent.state["inventory"][resource] += amount


def holdings(env):
    keys = ("loc", "inventory", "escrow", "endogenous")
    return plain({a.idx: {k: a.state[k] for k in keys} for a in env.world.agents})


def masks(obs):
    return plain({idx: o["action_mask"] for idx, o in obs.items()})


def part(one_obs, prefix):
    return plain({k: v for k, v in one_obs.items() if k.startswith(prefix)})


def metrics(env):
    """env.metrics without the one counter that flips on rounding noise around zero."""
    return plain({k: v for k, v in env.metrics.items() if k != "labor/warmup_integrator"})


class Picker:
    """A fixed linear congruential sequence, for long scripted runs."""

    def __init__(self, state):
        self.state = state

    def among(self, options):
        self.state = (self.state * 1103515245 + 12345) % 2**31
        return options[(self.state >> 8) % len(options)]

    def allowed(self, mask):
        return self.among([i for i, ok in enumerate(mask) if ok])

    def allowed_each(self, mask, sizes):
        return [self.allowed(m) for m in np.split(np.asarray(mask), np.cumsum(sizes)[:-1])]
