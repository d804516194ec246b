"""Diagonal moves (sliding along edges), with obstacles that block and obstacles that only hurt."""

from _kit import make, rollout


def run(api):
    result = {}
    for blocking in (True, False):
        env = make(
            api,
            [("owl", "predator"), ("vole", "prey"), ("shrew", "prey")],
            6,
            [api.BaseReward(weight=0.5)],
            actions=api.CrossActionSpace(),
            block_agents_by_obstacles=blocking,
            capture_threshold=2 if blocking else 1,
            max_steps=35,
        )
        result[f"blocking_{blocking}"] = rollout(env, seed=3, steps=350, obstacles=7)
    return result
