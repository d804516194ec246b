"""Scores a warehouse run's policy on rware itself, which must be installed.

python examples/warehouse_on_rware.py RUN [EPISODES]
"""

import json
import statistics
import sys
from pathlib import Path

import gymnasium

import gridfolk


def main(run: str, episodes: int = 100) -> None:
    world = json.loads(Path(run, "result.json").read_text("utf-8"))["world"]
    env = gymnasium.make(f"rware:{world}", disable_env_checker=True)
    policy, returns = gridfolk.load_policy(run), []
    for seed in range(episodes):
        (observations, _), done, total = env.reset(seed=seed), False, 0.0
        while not done:
            observations, rewards, done, _, _ = env.step(policy(observations))
            total += sum(rewards)
        returns.append(total)
    error = statistics.stdev(returns) / episodes**0.5
    print(f"{statistics.mean(returns):.1f} deliveries, standard error {error:.1f}")


if __name__ == "__main__":
    main(sys.argv[1], *map(int, sys.argv[2:]))
