"""Coins ripen around a few springs, and agents walk about to pick them up.

Train it with `gridfolk train examples/economy/coin_harvest.yaml --out runs/harvest`.
"""

import numpy as np

from gridfolk.worlds.economy import BaseEnvironment, scenario_registry, social_metrics


@scenario_registry.add
class CoinHarvest(BaseEnvironment):
    name = "coin-springs"
    required_entities = ["Coin"]
    component_set = [("Gather", {})]
    atoms = ["player_i_rich"]

    def __init__(self, *args, springs=3, ripening=0.05, **kwargs):
        super().__init__(*args, **kwargs)
        self.springs, self.ripening = springs, ripening

    def reset_starting_layout(self):
        self.fertile = np.zeros(self.world_size, bool)
        for row, col in np.random.randint(self.world_size, size=(self.springs, 2)):
            self.fertile[max(0, row - 1) : row + 2, max(0, col - 1) : col + 2] = True
        self.world.maps.set("Coin", self.fertile)

    def reset_agent_states(self):
        self.world.clear_agent_locs()
        for agent in self.world.agents:
            agent.inventory["Coin"] = agent.endogenous["Labor"] = agent.state["counted"] = 0
            self.world.set_agent_loc(agent, *self.world.get_random_unoccupied_loc())

    def scenario_step(self):
        ripe = self.fertile & (np.random.random(self.world_size) < self.ripening)
        self.world.maps.get("Coin")[ripe] = 1

    def generate_observations(self):
        return {agent.idx: {"purse": agent.inventory["Coin"] * self.inv_scale} for agent in self.world.agents}

    def compute_reward(self):
        rewards = {"p": 0}
        for agent in self.world.agents:
            rewards[agent.idx] = agent.inventory["Coin"] - agent.state["counted"]
            agent.state["counted"] = agent.inventory["Coin"]
        return rewards

    def generate_labels(self):
        return {"player_i_rich": [agent.inventory["Coin"] >= 10 for agent in self.world.agents]}

    def scenario_metrics(self):
        coin = [agent.inventory["Coin"] for agent in self.world.agents]
        return {"harvest": sum(coin), "equality": social_metrics.get_equality(coin)}
