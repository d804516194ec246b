"""A user scenario with its own entities: registries, call order, prefixes, flattening."""

import numpy as np
from _stage import DOWN, LEFT, RIGHT, holdings, plain


def run(api):
    calls = []

    @api.resource_registry.add
    class Berry(api.Resource):
        name, color, collectible = "Berry", [0.6, 0, 0.3], True

    @api.landmark_registry.add
    class Bush(api.Landmark):
        name, color, ownable, solid = "BerrySourceBlock", [0, 0.4, 0], False, False

    @api.landmark_registry.add
    class Boulder(api.Landmark):
        name, color, ownable, solid = "Boulder", [0.5, 0.5, 0.5], False, True

    @api.endogenous_registry.add
    class Hunger(api.Endogenous):
        name = "Hunger"

    @api.scenario_registry.add
    class BerryPatch(api.BaseEnvironment):
        name = "Berry-Patch"
        agent_subclasses = ["BasicMobileAgent", "BasicPlanner"]
        required_entities = ["Hunger", "Boulder", "Berry"]

        def __init__(self, *args, appetite=1.0, **kwargs):
            super().__init__(*args, **kwargs)
            self.appetite = appetite

        def reset_starting_layout(self):
            calls.append("layout")
            self.world.maps.clear()
            self.world.maps.set("Berry", np.array([[0, 2.5, 0], [-3, 0, 1]]))
            self.world.maps.set("Boulder", np.array([[0, 0, 0], [0, 1, 0]]))

        def reset_agent_states(self):
            calls.append("agents")
            self.world.clear_agent_locs()
            for agent, col in zip(self.world.agents, (0, 2), strict=False):
                for group in ("inventory", "escrow", "endogenous"):
                    agent.state[group] = dict.fromkeys(agent.state[group], 0)
                agent.state["meals"] = []
                self.world.set_agent_loc(agent, 0, col)

        def additional_reset_steps(self):
            calls.append("extra")

        def scenario_step(self):
            calls.append(f"step {self.world.timestep}")
            for agent in self.world.agents:
                agent.endogenous["Hunger"] += self.appetite
                if agent.endogenous["Hunger"] >= 1 and agent.inventory["Berry"]:
                    agent.inventory["Berry"] -= 1
                    agent.endogenous["Hunger"] = 0
                    agent.state["meals"].append(self.world.timestep)
            self.world.maps.get("Berry")[1, 2] += 0.5  # edits in place are live

        def generate_observations(self):
            calls.append("observe")
            obs = {"p": {"berries": self.world.maps.get("Berry").copy()}}
            for agent in self.world.agents:
                obs[agent.idx] = {
                    "where": np.array(agent.loc),
                    "basket": agent.inventory["Berry"] * self.inv_scale,
                }
                obs[f"p{agent.idx}"] = {"hunger": agent.endogenous["Hunger"]}
            return obs

        def compute_reward(self):
            calls.append("reward")
            return {"p": 0.0, **{a.idx: -a.endogenous["Hunger"] for a in self.world.agents}}

        def scenario_metrics(self):
            return {"meals": sum(len(a.state["meals"]) for a in self.world.agents)}

    env = api.scenarios.get("BERRY-patch")(
        components=[("gather", {})], n_agents=2, world_size=[2, 3], episode_length=4, appetite=0.5
    )
    episodes = []
    for _ in range(2):
        trace = [plain(env.reset())]
        for actions in ({0: RIGHT, 1: DOWN}, {0: DOWN, 1: LEFT}, {}, {}):
            trace.append(plain([env.step(actions), holdings(env)]))
        episodes.append(trace)
    try:
        api.scenarios.get("no such scenario")
        unknown = "no error"
    except KeyError:
        unknown = "KeyError"
    return {
        "episodes": episodes,
        "calls": calls,
        "entities": [env.resources, env.landmarks, env.endogenous, list(env.world.maps.keys())],
        "metrics": env.previous_episode_metrics,
        "registry": [api.scenarios.has("berry-patch"), "Berry-Patch" in api.scenarios.entries, unknown],
    }
