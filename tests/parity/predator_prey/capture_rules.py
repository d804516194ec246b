"""Hand-made situations: edges, obstacles, swaps, sharing, several captures at once."""

from _kit import make, place, step

ROSTER = [("a", "predator"), ("b", "predator"), ("x", "prey"), ("y", "prey")]
FAR = [(4, 3), (4, 4)]
# name: (cells of a, b, x, y), obstacles, options, actions of a, b, x, y for each step
SCENES = {
    "edges": ([(0, 0), (0, 2), *FAR], [], {}, ["2201", "3210"]),
    "blocked_is_free": ([(0, 0), (0, 2), *FAR], [(1, 0)], {}, ["0444"]),
    "standing_on_obstacle": (
        [(0, 0), (0, 2), *FAR],
        [(1, 0), (3, 3)],
        {"block_agents_by_obstacles": False},
        ["0424", "4444", "0404"],
    ),
    "swap_is_no_capture": ([(1, 1), (0, 4), (2, 1), (4, 4)], [], {}, ["0424", "4404"]),
    "two_share_one_prey": ([(1, 1), (3, 1), (2, 1), (4, 4)], [], {}, ["0244"]),
    "one_takes_two": ([(1, 1), (0, 4), (2, 1), (2, 2)], [], {}, ["0443"]),
    "leader_moves_first": ([(1, 0), (0, 0), *FAR], [], {"allow_cell_sharing": False}, ["0044"]),
    "follower_moves_first": ([(0, 0), (1, 0), *FAR], [], {"allow_cell_sharing": False}, ["0044"]),
    "contested_cell": ([(1, 1), (3, 1), (2, 1), (4, 4)], [], {"allow_cell_sharing": False}, ["0244"]),
    "captured_prey_is_inert": (
        [(0, 0), (0, 4), (1, 0), (2, 0)],
        [],
        {"capture_threshold": 2, "allow_cell_sharing": False},
        ["0444", "2414", "4412", "0444"],
    ),
    "capture_on_last_step": ([(0, 0), (0, 4), (2, 0), (4, 4)], [], {"max_steps": 2}, ["0444", "0444"]),
}


def run(api):
    result = {}
    for name, (cells, obstacles, options, script) in SCENES.items():
        env = make(api, ROSTER, 5, [api.BaseReward()], **options)
        place(env, cells, obstacles)
        result[name] = []
        for digits in script:
            row, _ = step(env, dict(zip("abxy", map(int, digits), strict=False)))
            row["hunters"] = sorted(env._capturing_predators)
            row["caught_now"] = sorted(env._captured_this_step)
            row["counters"] = [env._episode_steps, env._captures_this_step, env._captures_total]
            result[name].append(row)
    return result
