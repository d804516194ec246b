"""Free market, US federal rates, Saez's formula and a learned planner, on GatherTradeBuild-v0.

    python examples/economy/compare_taxes.py runs/taxes [key=value ...]

Keys, such as seed=1 or steps=5_000_000, apply to every run. Run it again, and it resumes.
"""

import sys
from pathlib import Path

from matplotlib.figure import Figure

import gridfolk
from gridfolk.worlds import economy

HERE = Path(__file__).parent
TAXES = {
    "free market": {"options.PeriodicBracketTax.disable_taxes": True},
    "US federal": {"options.PeriodicBracketTax.tax_model": "us-federal-single-filer-2018-scaled"},
    "Saez": {"options.PeriodicBracketTax.tax_model": "saez", "options.pool_saez_samples": True},
    "learned planner": {},
}
COLUMNS = {
    "productivity": "social/productivity",
    "equality": "social/equality",
    "product / n": "social_welfare/coin_eq_times_productivity",
    "houses": "Build/total_builds",
    "trades": "Trade/n_trades",
}


def compare(out, keys):
    first = out / "phase_1"
    gridfolk.train(HERE / "free_market.yaml", first, overrides=keys)
    second = {**keys, "learner.init_from": str(first.resolve())}
    return {
        name: gridfolk.train(HERE / "taxes.yaml", out / name.replace(" ", "_"), overrides={**second, **tax})
        for name, tax in TAXES.items()
    }


def report(results, picture):
    print(f"{'':16}", *(f"{title:>13}" for title in (*COLUMNS, "utility")))
    for name, result in results.items():
        scores = result["evaluation"]
        row = [*(scores["metrics"][key] for key in COLUMNS.values()), scores["group_return"]["agents"]]
        print(f"{name:16}", *(f"{value:13.2f}" for value in row))
    figure = Figure(figsize=(13, 3.8), layout="constrained")
    plots = (economy.plot_tax_schedule, economy.plot_incomes, economy.plot_equality_and_productivity)
    for plot, axes in zip(plots, figure.subplots(1, 3), strict=True):
        plot(results, axes)
    figure.savefig(picture, dpi=100)


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    report(compare(folder, dict(key.split("=", 1) for key in sys.argv[2:])), folder / "taxes.png")
