"""A reward that keeps a pack together, in both of the forms that a reward can take.

List this file under `plugins:` and `team_proximity` under `rewards.shaping`, as in
predator_prey/team_proximity.yaml. `gridfolk check examples/team_proximity.py` tests it.
"""

import numpy as np

from gridfolk.rewards import RewardFunction, register_reward


class TeamProximity(RewardFunction):
    """Pays each predator `weight` for every other predator within `radius` cells, by Manhattan distance."""

    family = "predator_prey"
    thread_safe = True

    def __init__(self, weight=1.0, radius=3):
        super().__init__(weight)
        self.radius = radius

    def compute(self, env):
        """One world, as Python objects. This is all that a reward needs."""
        pay = {agent.agent_name: 0.0 for agent in env.agents}
        pack = [agent for agent in env.agents if agent.agent_type.startswith("predator")]
        for hunter in pack:
            gaps = [
                abs(hunter._agent_location - mate._agent_location).sum()
                for mate in pack
                if mate is not hunter
            ]
            pay[hunter.agent_name] = self.weight * sum(gap <= self.radius for gap in gaps)
        return pay

    def compute_batch(self, state, rows):
        """The same for many worlds at once. A batch uses this in place of `compute`."""
        pack = state.spec.group("predator").members
        x, y = state.position[rows, pack].T  # each (predators, worlds)
        gaps = abs(x[:, None] - x) + abs(y[:, None] - y)
        mates_nearby = (gaps <= self.radius).sum(axis=1) - 1
        pay = np.zeros((len(rows), len(state.spec.agents)))
        pay[:, pack] = self.weight * mates_nearby.T
        return pay


register_reward("team_proximity", TeamProximity)
