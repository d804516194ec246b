"""Defaults, return shapes, registries and action tables."""

import numpy as np
from _kit import place, raises

INFO = ("name", "type", "team", "speed", "stamina")


def run(api):
    result = {}
    agents = [
        api.Agent("predator", "predator_2", "fox"),
        api.Agent("prey", 3, "hare"),
        api.Agent("prey_slow", None, "toad"),
    ]
    env = api.GridWorldEnv(agents)
    result["defaults"] = {
        k: getattr(env, k)
        for k in (
            "size",
            "perc_num_obstacle",
            "window_size",
            "render_mode",
            "capture_threshold",
            "max_steps",
            "allow_cell_sharing",
            "block_agents_by_obstacles",
            "reward_fn",
            "observation_builder",
            "action_space_plugin",
        )
    }
    obs, info = env.reset(seed=5)
    result["same_agent_objects"] = all(a is b for a, b in zip(agents, env.agents, strict=False))
    result["order"] = [list(obs), list(info)]
    result["info"] = {name: {k: entry[k] for k in INFO} for name, entry in info.items()}
    result["n_actions"] = [env.action_space.n, agents[0].action_space.n]

    def layout():
        return [
            tuple(map(int, c)) for c in [a._agent_location for a in agents] + list(env._obstacle_location)
        ]

    first = layout()
    result["distinct_cells"] = [len(first), len(set(first))]
    result["start_recorded"] = all(np.array_equal(a._start_location, a._agent_location) for a in agents)
    env.reset()
    result["next_reset_differs"] = layout() != first
    env.reset(seed=5)
    result["seed_repeats"] = layout() == first

    place(env, [(0, 0), (3, 4), (2, 2)], [(1, 0), (4, 1)])
    out = env.step({"fox": 1, "hare": np.int64(0)})
    result["step_keys"] = list(out)
    result["bare_step"] = {k: out[k] for k in ("obs", "reward", "terminated", "truncated")}

    for key in ("discrete_5", "cross", "speed_discrete_5"):
        space = api.get_action_space(key)
        result[key] = {
            "class": type(space).__name__,
            "n": [space.n_actions, space.gymnasium_space.n],
            "directions": [space.to_direction(a) for a in range(5)],
            "noop": [bool(space.is_noop(a)) for a in range(5)],
            "rejects_5": raises(ValueError, lambda: space.to_direction(5)),  # noqa: B023
        }
    moves = api.SpeedDiscreteActionSpace().to_moves
    result["to_moves"] = [moves(*args) for args in [(0, 3, 9), (3, 3, 2), (4, 3, 9), (1, 0, 9), (2, 2, -1)]]
    result["rewards"] = [
        type(api.get_reward_function(k)).__name__ for k in ("base", "predator_distance", "survival")
    ]
    result["builders"] = [
        type(api.get_observation_builder(k)).__name__
        for k in ("default", "local_only", "local_radius", "absolute", "relative")
    ]
    result["unknown_name"] = [
        raises(KeyError, lambda: get("no_such_thing"))  # noqa: B023
        for get in (api.get_reward_function, api.get_observation_builder, api.get_action_space)
    ]
    result["wrong_base_class"] = [
        raises(TypeError, lambda: register("misfit", dict))  # noqa: B023
        for register in (api.register_reward, api.register_observation, api.register_action_space)
    ]
    return result
