"""Replay recorded Level-Based Foraging cases against gridfolk.

    python run.py [DIR]           check gridfolk (DIR defaults to this folder)
    python run.py --peer [DIR]    check the cases themselves, on lbforaging 2.0.0

DIR holds two gzipped JSON lists, both recorded from lbforaging 2.0.0.

traces.json.gz, one entry per episode:
    name, id, options   what to pass to gridfolk.make_gymnasium
    layout              {"players": [[row, col, level], ...], "food": [...]}
    space               one player's observation space: shape, flat low, flat high
    first               flattened observation of each player after reset
    steps               [{"actions", "obs", "rewards", "done", "cleared"}, ...];
                        "done" is terminated or truncated, "cleared" is no food left
    Observations must match exactly and rewards to within 1e-6.

starts.json.gz, one entry per start-state distribution:
    name, id, options, resets, and stats = {statistic: [mean, standard error]}.
    `start_statistics` below defines the statistics. A fresh sample must lie within
    five combined standard errors of each mean. Each entry counts as one trace.
"""

import argparse
import gzip
import json
import re
import sys
from pathlib import Path
from unittest import mock

import gymnasium
import numpy as np

REWARD_TOLERANCE = 1e-6
SAMPLE_RESETS = 1500
STANDARD_ERRORS = 5
ID = re.compile(r"Foraging(-grid)?(-2s)?-(\d+)x\d+-(\d+)p-(\d+)f(-coop)?-v3")


class Mismatch(Exception):
    pass


class Gridfolk:
    def __init__(self, env_id, options):
        import gridfolk

        self.env = gridfolk.make_gymnasium(env_id, **options)

    def fixed_start(self, layout):
        return self.env.reset(options={"layout": layout})[0]

    def random_start(self, seed=None):
        return self.env.reset(seed=seed)[0]


class Peer:
    """lbforaging, with what it needs to start from a layout and to build grid spaces."""

    def __init__(self, env_id, options):
        import lbforaging  # noqa: F401

        if env_id not in gymnasium.registry:  # it ships no grid ids and none above 4 foods
            grid, near, size, players, foods, coop = ID.fullmatch(env_id).groups()
            env_id = f"Foraging{near or ''}-{size}x{size}-{players}p-1f{coop or ''}-v3"
            options = {"max_num_food": int(foods), "grid_observation": bool(grid), **options}

        box = gymnasium.spaces.Box

        def box_shaped_by_bounds(low, high, shape, dtype):  # its grid `shape` is wrong
            return box(low.astype(dtype), high.astype(dtype), dtype=dtype)

        with mock.patch("gymnasium.spaces.Box", box_shaped_by_bounds):
            self.env = gymnasium.make(env_id, disable_env_checker=True, **options)

    def fixed_start(self, layout):
        self.env.reset()
        game = self.env.unwrapped
        game.field[:] = 0
        for row, col, level in layout["food"]:
            game.field[row, col] = level
        game._food_spawned = game.field.sum()
        for player, (row, col, level) in zip(game.players, layout["players"], strict=False):
            player.position, player.level = (row, col), level
        game.test_gen_valid_moves()
        return game.test_make_gym_obs()

    def random_start(self, seed=None):
        for player in self.env.unwrapped.players:
            player.position = None  # or the previous episode's cells stay blocked
        return self.env.reset(seed=seed)[0]


def require(condition, message):
    if not condition:
        raise Mismatch(message)


def check_spaces(env, trace):
    players, want = len(trace["layout"]["players"]), trace["space"]
    actions = gymnasium.spaces.Tuple([gymnasium.spaces.Discrete(6)] * players)
    require(env.action_space == actions, f"action space is {env.action_space}")
    low, high = (np.float32(want[k]).reshape(want["shape"]) for k in ("low", "high"))
    boxes = gymnasium.spaces.Tuple([gymnasium.spaces.Box(low, high)] * players)
    require(env.observation_space == boxes, f"observation space is {env.observation_space}")


def check_observations(where, got, want, shape):
    require(isinstance(got, tuple), f"{where}: observations are not a tuple")
    require(len(got) == len(want), f"{where}: {len(got)} observations, expected {len(want)}")
    for player, (obs, flat) in enumerate(zip(got, want, strict=False)):
        who = f"{where}, player {player}"
        require(obs.dtype == np.float32, f"{who}: dtype {obs.dtype}")
        require(list(obs.shape) == shape, f"{who}: shape {obs.shape}, expected {shape}")
        expected = np.reshape(flat, shape)
        for index in map(tuple, np.argwhere(obs != expected).tolist()):
            raise Mismatch(f"{who}: obs{list(index)} is {obs[index]}, expected {expected[index]}")


def check_trace(game, trace):
    check_spaces(game.env, trace)
    shape = trace["space"]["shape"]
    returned = [("reset", game.fixed_start(trace["layout"]), trace["first"])]
    check_observations(*returned[0], shape)
    for number, step in enumerate(trace["steps"], 1):
        where = f"step {number} (actions {step['actions']})"
        obs, rewards, terminated, truncated, _ = game.env.step(tuple(step["actions"]))
        check_observations(where, obs, step["obs"], shape)
        returned.append((f"step {number}, overwritten by a later step", obs, step["obs"]))
        require(
            isinstance(rewards, list)
            and len(rewards) == len(step["rewards"])
            and np.allclose(rewards, step["rewards"], rtol=0, atol=REWARD_TOLERANCE),
            f"{where}: rewards {rewards!r}, expected {step['rewards']}",
        )
        flags = f"{where}: terminated={terminated}, truncated={truncated}"
        require(bool(terminated or truncated) == step["done"], f"{flags}, expected done={step['done']}")
        if step["cleared"]:
            require(terminated and not truncated, f"{flags}, but the last food was collected")
    for entry in returned:
        check_observations(*entry, shape)


def start_statistics(obs, size):
    """Describe one start, from full-sight vector observations on a size x size board."""
    entries = obs[0].reshape(-1, 3).astype(int)
    food, players = entries[: -len(obs)], entries[-len(obs) :]
    food = food[food[:, 2] > 0]
    cap = np.sort(players[:, 2])[:3].sum()
    gaps = np.abs(food[:, None, :2] - food[None, :, :2]).sum(2)[np.triu_indices(len(food), 1)]
    reach = np.abs(food[:, None, :2] - players[None, :, :2]).sum(2)
    stats = {
        "foods": len(food),
        "food_level_total": food[:, 2].sum(),
        "foods_at_level_1": (food[:, 2] == 1).sum(),
        "foods_at_level_2": (food[:, 2] == 2).sum(),
        "foods_at_three_lowest_players_total": (food[:, 2] == cap).sum(),
        "first_food_level": food[:1, 2].sum(),
        "food_row_total": food[:, 0].sum(),
        "food_col_total": food[:, 1].sum(),
        "foods_on_border": np.isin(food[:, :2], (0, size - 1)).any(1).sum(),
        "foods_next_to_border": np.isin(food[:, :2], (1, size - 2)).any(1).sum(),
        "food_pairs_within_2_moves": (gaps <= 2).sum(),
        "food_pairs_3_moves_apart": (gaps == 3).sum(),
        "players_on_food": (reach == 0).sum(),
        "player_food_pairs_adjacent": (reach == 1).sum(),
        "distinct_player_cells": len({(row, col) for row, col, _ in players}),
        "player_row_mean": players[:, 0].mean(),
        "player_col_mean": players[:, 1].mean(),
        "players_on_border": np.isin(players[:, :2], (0, size - 1)).any(1).sum(),
        "players_in_last_row": (players[:, 0] == size - 1).sum(),
        "player_level_mean": players[:, 2].mean(),
        "player_level_max": players[:, 2].max(),
        "player_0_level": players[0, 2],
    }
    return {name: float(value) for name, value in stats.items()}


def sample_starts(game, env_id, resets, seed):
    size = int(ID.fullmatch(env_id).group(3))
    game.random_start(seed)
    rows = [start_statistics(game.random_start(), size) for _ in range(resets)]
    return {name: np.array([row[name] for row in rows]) for name in rows[0]}


def check_starts(game, case):
    sample = sample_starts(game, case["id"], SAMPLE_RESETS, seed=0)
    for name, (mean, error) in case["stats"].items():
        combined = error * np.sqrt(1 + case["resets"] / SAMPLE_RESETS)
        allowed = STANDARD_ERRORS * combined + 3 / SAMPLE_RESETS  # slack for rare events
        got = sample[name].mean()
        require(
            abs(got - mean) <= allowed, f"{name} averages {got:.4f}, expected {mean:.4f} +- {allowed:.4f}"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("dir", nargs="?", type=Path, default=Path(__file__).parent)
    parser.add_argument("--peer", action="store_true", help="replay on lbforaging")
    args = parser.parse_args()
    backend = Peer if args.peer else Gridfolk

    matched = total = 0
    for filename, check in (("traces.json.gz", check_trace), ("starts.json.gz", check_starts)):
        for case in json.loads(gzip.decompress((args.dir / filename).read_bytes())):
            total += 1
            try:
                game = backend(case["id"], case["options"])
                check(game, case)
                game.env.close()
                matched += 1
            except Exception as error:
                print(f"FAIL {case['name']} {case['id']} {case['options']}: {type(error).__name__}: {error}")
    print(f"{matched}/{total} foraging traces match")
    return 0 if total and matched == total else 1


if __name__ == "__main__":
    sys.exit(main())
