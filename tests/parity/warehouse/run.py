"""Replay recorded multi-robot warehouse cases against gridfolk.

    python run.py [DIR]           check gridfolk (DIR defaults to this folder)
    python run.py --peer [DIR]    check the cases themselves, on rware 2.0.0

DIR holds four gzipped JSON lists, made with rware 2.0.0. Every entry is one case, and has a
name, and the id and options to pass to gridfolk.make_gymnasium. A layout is what
reset(options={"layout": ...}) takes.

traces.json.gz, one entry per episode or part of one:
    layout
    first     each player's observation after reset, as [obs[0], obs[1], the rest as a string];
              "?" in the string is a request bit that a random draw has left open: 0 or 1
    steps     [{"actions", "obs", "rewards", "done"}, ...]; "done" is the terminated flag
    No step holds a tie, or brings a shelf whose request is open to a goal, so every random
    stream gives the same trace. Where all shelves but one are requested, a draw has a single
    candidate and nothing is left open. Numbers must match to within 1e-6.

ties.json.gz, one entry per step that holds a tie:
    layout, actions, and outcomes = every list of the players' [row, col] that the tie rule
    allows afterwards. rware's own result is one of them.

starts.json.gz and draws.json.gz, one entry per distribution, of starts and of new requests:
    samples, and stats = {statistic: [mean, standard error]}. A draw also has a layout and the
    joint actions to play from it. `start_statistics` and `draw_statistics` below define the
    statistics. A fresh sample must lie within five combined standard errors of each mean.
"""

import argparse
import gzip
import json
import re
import sys
import warnings
from collections import Counter
from itertools import combinations
from pathlib import Path

import gymnasium
import numpy as np

TOLERANCE = 1e-6
REPLAYED_STEPS = 12  # of each trace on the same env, to show that nothing outlives an episode
SAMPLES = 1000
STANDARD_ERRORS = 5
PLAIN_ID = "rware-tiny-2ag-v2"
ID = re.compile(
    r"rware(?:-(?P<sensor_range>\d+)s)?-(?:(?P<size>[a-z]+)|(?P<shelf_rows>\d+)x(?P<shelf_columns>\d+))"
    r"(?:-(?P<column_height>\d+)h)?-(?P<n_agents>\d+)ag(?P<level>-easy|-hard)?"
    r"(?:-(?P<request_queue_size>\d+)req-(?P<reward>indiv|global|twostage))?-v2"
)
REWARD_NAMES = {"indiv": "individual", "global": "global", "twostage": "two_stage"}
OWN, PER_CELL = 8, 7  # numbers about oneself, and about each cell in view
ROBOT, SHELF, REQUESTED = 0, 5, 6  # among a cell's numbers


class Mismatch(Exception):
    pass


class Gridfolk:
    def __init__(self, env_id, options):
        import gridfolk

        self.env = gridfolk.make_gymnasium(env_id, **options)

    def fixed_start(self, layout):
        return self.env.reset(options={"layout": layout})[0]


class Peer:
    """rware, with what it needs to take any id and to start from a layout."""

    def __init__(self, env_id, options):
        import rware.warehouse

        self.rules = rware.warehouse
        if env_id not in gymnasium.registry:  # importing it registers only the short ids
            parts = {key: part for key, part in ID.fullmatch(env_id).groupdict().items() if part}
            implied = {key: int(part) for key, part in parts.items() if part.isdigit()}
            implied["reward_type"] = REWARD_NAMES[parts.get("reward", "indiv")]
            env_id = f"rware-{parts.get('size', 'tiny')}-{parts['n_agents']}ag{parts.get('level', '')}-v2"
            options = implied | options
        if "reward_type" in options:
            options = options | {"reward_type": self.rules.RewardType[options["reward_type"].upper()]}
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about the precision of its own bounds
            self.env = gymnasium.make(env_id, disable_env_checker=True, **options).unwrapped

    def fixed_start(self, layout):
        game = self.env
        game.reset()
        for shelf, (row, col) in zip(game.shelfs, layout.get("shelves", ()), strict=False):
            shelf.y, shelf.x = row, col
        shelf_at = {(shelf.y, shelf.x): shelf for shelf in game.shelfs}
        for robot, (row, col, direction, loaded) in zip(game.agents, layout["players"], strict=True):
            robot.y, robot.x, robot.dir = row, col, self.rules.Direction(direction)
            robot.carrying_shelf = shelf_at[row, col] if loaded else None
        game.request_queue = [shelf_at[row, col] for row, col in layout["requests"]]
        game._recalc_grid()
        return tuple(map(game._make_obs, game.agents))


def require(condition, message):
    if not condition:
        raise Mismatch(message)


def describe(index):
    if index < OWN:
        return f"obs[{index}]"
    cell, offset = divmod(index - OWN, PER_CELL)
    return f"obs[{index}] (window cell {cell}, offset {offset})"


def check_observations(where, got, want, space):
    require(isinstance(got, tuple), f"{where}: observations are not a tuple")
    require(len(got) == len(want), f"{where}: {len(got)} observations, expected {len(want)}")
    for player, (obs, (col, row, bits)) in enumerate(zip(got, want, strict=False)):
        who = f"{where}, player {player}"
        expected = np.array([col, row, *(bit == "1" for bit in bits)], float)
        require(obs.dtype == np.float32, f"{who}: dtype {obs.dtype}")
        require(obs.shape == expected.shape, f"{who}: shape {obs.shape}, expected {expected.shape}")
        left_open = [index for index, bit in enumerate(bits, 2) if bit == "?"]
        expected[left_open] = obs[left_open] > 0.5
        for index in np.flatnonzero(~(np.abs(obs - expected) <= TOLERANCE)):
            raise Mismatch(f"{who}: {describe(index)} is {obs[index]:g}, expected {expected[index]:g}")
        require(space[player].contains(obs), f"{who}: the observation is outside its space")


def check_trace(game, trace):
    env, players = game.env, len(trace["layout"]["players"])
    actions = gymnasium.spaces.Tuple([gymnasium.spaces.Discrete(5)] * players)
    require(env.action_space == actions, f"action space is {env.action_space}")
    space = env.observation_space
    one_each = isinstance(space, gymnasium.spaces.Tuple) and len(space) == players
    require(one_each, f"observation space is not a Tuple of {players}")
    for when, steps in (("", trace["steps"]), ("second episode, ", trace["steps"][:REPLAYED_STEPS])):
        returned = [(f"{when}reset", game.fixed_start(trace["layout"]), trace["first"])]
        check_observations(*returned[0], space)
        for number, step in enumerate(steps, 1):
            where = f"{when}step {number} (actions {step['actions']})"
            obs, rewards, terminated, truncated, _ = env.step(tuple(step["actions"]))
            check_observations(where, obs, step["obs"], space)
            returned.append((f"{when}step {number}, overwritten by a later step", obs, step["obs"]))
            require(
                isinstance(rewards, list)
                and len(rewards) == players
                and np.allclose(rewards, step["rewards"], rtol=0, atol=TOLERANCE),
                f"{where}: rewards {rewards!r}, expected {step['rewards']}",
            )
            require(
                bool(terminated) == step["done"] and not truncated,
                f"{where}: terminated={terminated}, truncated={truncated}, expected {step['done']}, False",
            )
        for entry in returned[:4]:
            check_observations(*entry, space)


def positions(obs):
    return [(int(own[1]), int(own[0])) for own in obs]


def check_tie(game, case):
    game.fixed_start(case["layout"])
    got = list(map(list, positions(game.env.step(tuple(case["actions"]))[0])))
    require(got in case["outcomes"], f"the players end at {got}, which is none of the allowed outcomes")


def cells_seen(obs, offset):
    """The cells where any player sees a robot, a shelf or a request."""
    side = round(((len(obs[0]) - OWN) / PER_CELL) ** 0.5)
    return {
        (row + cell // side - side // 2, col + cell % side - side // 2)
        for own, (row, col) in zip(obs, positions(obs), strict=False)
        for cell in np.flatnonzero(own[OWN + offset :: PER_CELL]).tolist()
    }


def neighbours(cells):
    return sum(abs(a[0] - b[0]) + abs(a[1] - b[1]) == 1 for a, b in combinations(cells, 2))


def start_statistics(game, case):
    """Describe one random start. A statistic that is absent counts as 0."""
    obs = game.env.reset()[0]
    cells, requests = positions(obs), cells_seen(obs, REQUESTED)
    facing = [int(own[3:7].argmax()) for own in obs]
    return {
        "distinct_player_cells": len(set(cells)),
        "adjacent_player_pairs": neighbours(cells),
        "player_0_row": cells[0][0],
        "player_0_col": cells[0][1],
        "player_0_direction": facing[0],
        "distinct_directions": len(set(facing)),
        "players_loaded": sum(own[2] for own in obs),
        "players_on_corridor": sum(own[7] for own in obs),
        "players_under_requests": len(requests.intersection(cells)),
        "shelves_seen": len(cells_seen(obs, SHELF)),
        "requests_seen": len(requests),
        "adjacent_request_pairs_seen": neighbours(requests),
        **Counter(f"players_facing_{direction}" for direction in facing),
        **Counter(f"players_in_row_{row}" for row, _ in cells),
        **Counter(f"players_in_col_{col}" for _, col in cells),
        **Counter(f"requests_seen_in_row_{row}" for row, _ in requests),
        **Counter(f"requests_seen_in_col_{col}" for _, col in requests),
    }


def draw_statistics(game, case):
    """Play the case's actions from its layout, and describe the rewards and the requests that result."""
    game.fixed_start(case["layout"])
    stats = {}
    for number, actions in enumerate(case["actions"], 1):
        obs, rewards, *_ = game.env.step(tuple(actions))
        stats |= {f"step_{number}_reward_{player}": reward for player, reward in enumerate(rewards)}
    requests = cells_seen(obs, REQUESTED)
    return stats | {"requests_seen": len(requests)} | {f"request_at_{row}_{col}": 1 for row, col in requests}


def sample(statistics, game, case, count, seed):
    game.env.reset(seed=seed)  # later resets continue this stream
    rows = [statistics(game, case) for _ in range(count)]
    return {name: np.array([row.get(name, 0) for row in rows], float) for name in sorted(set().union(*rows))}


def check_distribution(statistics, game, case):
    fresh = sample(statistics, game, case, SAMPLES, seed=0)
    for name in sorted(fresh.keys() | case["stats"].keys()):
        mean, error = case["stats"].get(name, (0, 0))
        combined = error * np.sqrt(1 + case["samples"] / SAMPLES)
        allowed = STANDARD_ERRORS * combined + 3 / SAMPLES  # slack for rare events
        got = fresh[name].mean() if name in fresh else 0
        message = f"{name} averages {got:.4f}, expected {mean:.4f} +- {allowed:.4f}"
        require(abs(got - mean) <= allowed, message)


CHECKS = {
    "traces.json.gz": check_trace,
    "ties.json.gz": check_tie,
    "starts.json.gz": lambda game, case: check_distribution(start_statistics, game, case),
    "draws.json.gz": lambda game, case: check_distribution(draw_statistics, game, case),
}


def one_line(error):
    return f"{type(error).__name__}: {' '.join(str(error).split())}"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("dir", nargs="?", type=Path, default=Path(__file__).parent)
    parser.add_argument("--peer", action="store_true", help="replay on rware")
    args = parser.parse_args()
    backend = Peer if args.peer else Gridfolk
    cases = [
        (check, case)
        for filename, check in CHECKS.items()
        for case in json.loads(gzip.decompress((args.dir / filename).read_bytes()))
    ]

    matched = 0
    try:
        backend(PLAIN_ID, {}).env.close()
    except Exception as error:
        print(f"FAIL {'rware' if args.peer else 'gridfolk'} cannot make {PLAIN_ID}: {one_line(error)}")
    else:
        for check, case in cases:
            try:
                game = backend(case["id"], case["options"])
                check(game, case)
                game.env.close()
                matched += 1
            except Exception as error:
                print(f"FAIL {case['name']} {case['id']} {case['options']}: {one_line(error)}")
    print(f"{matched}/{len(cases)} warehouse cases match")
    return 0 if cases and matched == len(cases) else 1


if __name__ == "__main__":
    sys.exit(main())
