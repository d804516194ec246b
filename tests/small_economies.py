"""Small economies drawn by hand, and a user's scenario."""

import re
import tempfile
from pathlib import Path

import numpy as np

from gridfolk.worlds import economy

LEFT, RIGHT, UP, DOWN = ({"Gather": move} for move in (1, 2, 3, 4))
BUILD = {"Build": 1}
GATHER = [("Gather", {})]


def bid(price, good="Wood"):
    return {f"ContinuousDoubleAuction.Buy_{good}": price + 1}


def ask(price, good="Wood"):
    return {f"ContinuousDoubleAuction.Sell_{good}": price + 1}


def drawn(picture, components=GATHER, scenario=economy.LayoutFromFile, log=False, **options):
    """A started economy. In `picture`, digits are agents, W and S sources, @ water, and spaces part rows."""
    rows = picture.split()
    places = {int(mark): [r, c] for r, row in enumerate(rows) for c, mark in enumerate(row) if mark.isdigit()}
    options = {"resource_regen_prob": 0, "flatten_observations": False, "seed": 0, **options}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "map.txt")
        path.write_text(re.sub(r"\d", ".", ";".join(rows)))
        env = scenario(components, len(places), (len(rows), len(rows[0])), env_layout_file=path, **options)
    env.reset(force_dense_logging=log)
    for agent in env.world.agents:
        agent.state["loc"] = places[agent.idx]
    return env


def give(env, **amounts):
    for resource, each in amounts.items():
        for agent, amount in zip(env.world.agents, each, strict=True):
            agent.inventory[resource] += amount


def held(env, resource, where="inventory"):
    return [agent.state[where][resource] for agent in env.world.agents]


def labor(env):
    return held(env, "Labor", "endogenous")


def legal_actions(env, observations, stream):
    actions = {}
    for agent in env.all_agents:
        mask, sizes = observations[str(agent.idx)]["action_mask"], np.atleast_1d(agent.action_spaces)
        heads = [int(stream.choice(np.flatnonzero(part))) for part in np.split(mask, np.cumsum(sizes)[:-1])]
        actions[agent.idx] = heads if agent.multi_action_mode else heads[0]
    return actions


class Drizzle(economy.BaseEnvironment):
    """Coin falls at random. It uses `np.random`, keeps state on itself and on agents, and has atoms."""

    name = "drizzle"
    required_entities = ["Coin"]
    component_set = GATHER
    atoms = ["dry", "player_i_rich"]

    def __init__(self, *args, chance=0.05, **kwargs):
        super().__init__(*args, **kwargs)
        self.chance = chance

    def reset_starting_layout(self):
        self.world.maps.set("Coin", np.random.random(self.world_size) < self.chance)
        self.fallen = 0

    def reset_agent_states(self):
        self.world.clear_agent_locs()
        for agent in self.world.agents:
            agent.state.update(inventory={"Coin": 0}, endogenous={"Labor": 0}, diary=[0])
            self.world.set_agent_loc(agent, *self.world.get_random_unoccupied_loc())

    def scenario_step(self):
        drops = np.random.random(self.world_size) < self.chance
        self.world.maps.set_add("Coin", drops)
        self.fallen += int(drops.sum())

    def generate_observations(self):
        purses = {
            a.idx: {"purse": a.inventory["Coin"], "days": len(a.state["diary"])} for a in self.world.agents
        }
        return {**purses, "p": {"fallen": self.fallen}}

    def compute_reward(self):
        for agent in self.world.agents:
            agent.state["diary"].append(agent.inventory["Coin"])
        return {"p": 0, **{a.idx: a.state["diary"][-1] - a.state["diary"][-2] for a in self.world.agents}}

    def generate_labels(self):
        rich = [agent.inventory["Coin"] >= 2 for agent in self.world.agents]
        return {"dry": not self.world.maps.get("Coin").any(), "player_i_rich": rich}

    def scenario_metrics(self):
        return {"fallen": self.fallen}
