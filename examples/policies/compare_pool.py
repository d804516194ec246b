"""Scores the predators of pool.yaml against prey that none of them met in training.

python examples/policies/compare_pool.py runs/pool [key=value ...]
"""

import statistics
import sys
from pathlib import Path

import gridfolk
from gridfolk.experiments import sweep

EXPERIMENT = Path(__file__).with_name("pool.yaml")


def main(out: Path, keys: dict[str, str]) -> None:
    runs = sweep(EXPERIMENT, out / "compared", overrides=keys)
    sweep(EXPERIMENT, out / "strangers", overrides={**keys, "variants": None, "sweep.seed": [5, 6, 7]})
    for title, prey in {
        "its own prey": "current",
        "other seeds' prey": out / "strangers",
        "flee": "flee",
    }.items():
        rates: dict[str, list[float]] = {}
        for run in runs:
            scores = gridfolk.evaluate(run.folder, {"prey": prey}, episodes=1500, seed=0)
            rates.setdefault(run.settings["variant"], []).append(scores["metrics"]["capture_rate"])
        for variant, seeds in rates.items():
            mean, error = statistics.mean(seeds), statistics.stdev(seeds) / len(seeds) ** 0.5
            print(f"{variant} against {title}: capture rate {mean:.3f}, standard error {error:.3f}")


if __name__ == "__main__":
    main(Path(sys.argv[1]), dict(key.split("=", 1) for key in sys.argv[2:]))
