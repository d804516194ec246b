"""Free market, US federal rates, Saez's formula and a learned planner, on GatherTradeBuild-v0.

    python examples/economy/compare_taxes.py runs/taxes [key=value ...]

It runs the sweep in taxes.yaml, to which keys such as seed=1 apply, and checks each run for gains from
deviating. Run it again, and it resumes.
"""

import json
import sys
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from gridfolk.experiments import check_equilibrium, sweep
from gridfolk.worlds import economy

COLUMNS = ("productivity", "equality", "product", "utility", "gain from deviating")


def compare(out, keys, search_steps=1_500_000):
    runs = sweep(Path(__file__).with_name("taxes.yaml"), out=out, overrides=keys)
    draw(runs, out / "taxes.png")
    rows = {}
    for run in runs:
        rows.setdefault(run.settings["variant"], []).append(scores(run, search_steps))
    print(f"{'':16}", *(f"{title:>26}" for title in COLUMNS))
    for name, seeds in rows.items():
        cells = (" / ".join(f"{score:.4g}" for score in column) for column in zip(*seeds, strict=True))
        print(f"{name:16}", *(f"{cell:>26}" for cell in cells))
    return runs


def scores(run, search_steps):
    evaluation = run.result["evaluation"]
    productivity, equality = (evaluation["metrics"][f"social/{name}"] for name in COLUMNS[:2])
    utility = np.mean([paid for agent, paid in evaluation["return"].items() if agent != "p"])
    return productivity, equality, productivity * equality, utility, gain_from_deviating(run, search_steps)


def gain_from_deviating(run, steps):
    """Skills are dealt anew in each episode, so one agent stands for all four."""
    kept = run.folder / f"deviation_{run.result['policy_sha256'][:8]}_{steps}.json"
    if not kept.exists():
        kept.write_text(json.dumps(check_equilibrium(run.folder, agents=["0"], steps=steps), indent=2))
    return json.loads(kept.read_text())["largest_gain"]


def draw(runs, picture):
    figure = Figure(figsize=(10, 7.2), layout="constrained")
    top, bottom = figure.subplots(2, 2)
    economy.plot_tax_schedule(runs, top[0])
    economy.plot_equality_and_productivity(runs, top[1])
    economy.plot_by_skill(runs, bottom[0], name="income")
    economy.plot_by_skill(runs, bottom[1], name="tax_paid")
    figure.savefig(picture, dpi=90)


if __name__ == "__main__":
    compare(Path(sys.argv[1]), dict(key.split("=", 1) for key in sys.argv[2:]))
