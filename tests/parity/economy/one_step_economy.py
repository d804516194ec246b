"""The two-step labor economy: the planner sets rates, then the agents choose hours."""

from _stage import masks, plain


def run(api):
    env = api.make_env_instance(
        "one-step-economy",
        components=[("SimpleLabor", {}), ("PeriodicBracketTax", {"period": 2})],
        n_agents=4,
        world_size=[1, 1],
        episode_length=2,
        flatten_observations=False,
        labor_cost=0.01,
    )
    first = masks(env.reset())
    ranked = [a.state["skill"] for a in env.world.agents]
    for agent, skill in zip(env.world.agents, [1.0, 1.25, 1.9, 2.8], strict=False):
        agent.state["skill"] = skill
    return {
        "reset_masks": first,
        "skills_ascend": ranked == sorted(ranked) and 1 < ranked[0] < ranked[-1] < 3,
        "steps": [
            plain(env.step({"p": [3, 5, 7, 9, 11, 13, 21]})),
            plain(env.step({0: 0, 1: 30, 2: 55, 3: 100})),
        ],
        "states": [a.state for a in env.world.agents],
        "metrics": env.metrics,
    }
