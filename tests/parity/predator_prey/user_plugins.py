"""A user's own reward, observation builder and action space, registered and used by name."""

import numpy as np
from _kit import make, place, rollout


def run(api):
    class Pack(api.RewardFunction):
        """Pays a predator once for every other predator within `reach` cells."""

        def compute(self, env):
            pay = dict.fromkeys((a.agent_name for a in env.agents), 0.0)
            pack = [a for a in env.agents if a.agent_type.startswith("predator")]
            for a in pack:
                gaps = [np.abs(a._agent_location - b._agent_location).sum() for b in pack if b is not a]
                pay[a.agent_name] = self.weight * sum(g <= self.params.get("reach", 3) for g in gaps)
            return pay

    class Corner(api.ObservationBuilder):
        def build(self, env):
            return {
                a.agent_name: {"gap": env.size - 1 - a._agent_location, "team": a.agent_team}
                for a in env.agents
            }

        def encode(self, observation, env):
            gap = self._vector(observation["gap"]) * self.params["scale"]
            return np.array([*gap, *self._team_features(observation["team"])], dtype=np.float32)

    class King(api.ActionSpace):
        n_actions = 9
        gymnasium_space = None

        def to_direction(self, action):
            return np.array([action % 3 - 1, action // 3 - 1])

    api.register_reward("case_pack", Pack)
    api.register_observation("case_corner", Corner)
    api.register_action_space("case_king", King)
    roster = [("p1", "predator"), ("p2", "predator"), ("p3", "predator"), ("q", "prey")]
    pack = api.get_reward_function("case_pack", weight=2, reach=2)
    env = make(
        api,
        roster,
        8,
        [api.BaseReward(), pack],
        api.get_observation_builder("case_corner", scale=0.5),
        api.get_action_space("case_king"),
        max_steps=25,
    )
    result = {"weight": pack.weight, "params": pack.params}

    # compute() is called directly, straight after positions are written; no step in between.
    place(env, [(2, 5), (3, 5), (3, 6), (7, 0)])
    result["close"] = pack.compute(env)
    env.agents[1]._agent_location = np.array([6, 1], dtype=np.int32)
    env.agents[2]._agent_location[0] = 0
    result["apart"] = pack.compute(env)
    result["built_in"] = api.PredatorDistanceReward(weight=1.5).compute(env)

    # An in-place write counts, and a position read before a step keeps its value afterwards.
    before = env.agents[2]._agent_location
    env.step({"p3": 5})
    result["kept_position"] = [before.tolist(), env.agents[2]._agent_location.tolist()]
    result["play"] = rollout(env, seed=5, steps=400, obstacles=5, n_actions=9, watch=7)
    return result
