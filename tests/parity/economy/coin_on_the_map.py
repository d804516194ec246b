"""Spec section 9: Coin on the map, get_random_unoccupied_loc, action_spaces passed as an action.

The peer has none of the three, so this one case was recorded with them patched in (see run.py).
"""

import warnings

import numpy as np
from _stage import holdings, plain

PEER_NEEDS_PATCH = True


def run(api):
    @api.scenario_registry.add
    class LooseChange(api.BaseEnvironment):
        name = "loose-change"
        agent_subclasses = ["BasicMobileAgent", "BasicPlanner"]
        required_entities = ["Coin"]

        def reset_starting_layout(self):
            self.world.maps.set("Coin", np.array([[1, 0, 2], [0, 1, 0]], dtype=np.float32))

        def reset_agent_states(self):
            world = self.world
            world.clear_agent_locs()
            for agent in world.agents:
                world.set_agent_loc(agent, *world.get_random_unoccupied_loc())
            self.cells_drawn = len({tuple(a.loc) for a in world.agents if world.is_valid(*a.loc)})
            world.clear_agent_locs()
            for agent, cell in zip(world.agents, [(0, 0), (0, 1), (1, 0), (1, 2)], strict=False):
                agent.state["inventory"] = dict.fromkeys(agent.state["inventory"], 0)
                world.set_agent_loc(agent, *cell)

        def scenario_step(self):
            if self.world.timestep == 3:
                layer = self.world.maps.get("Coin")
                layer[layer == 0] = 1.0
                self.world.maps.set("Coin", layer)

        def generate_observations(self):
            obs = {str(a.idx): {"purse": a.inventory["Coin"] * self.inv_scale} for a in self.world.agents}
            obs[self.world.planner.idx] = {"lying_about": float(self.world.maps.get("Coin").sum())}
            return obs

        def compute_reward(self):
            return {str(a.idx): float(a.total_endowment("Coin")) for a in self.all_agents}

    env = api.make_env_instance(
        "loose-change",
        components=[("Gather", {"collect_labor": 0.25})],
        n_agents=4,
        world_size=[2, 3],
        episode_length=5,
    )
    trace = [plain(env.reset())]
    sizes = {a.idx: a.action_spaces for a in env.all_agents}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for actions in ({1: 2}, {2: 2}, sizes, sizes, {}):
            trace.append(plain([env.step(actions), holdings(env), env.world.maps.get("Coin")]))
    return {"cells_drawn": env.cells_drawn, "sizes": sizes, "trace": trace}
