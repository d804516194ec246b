"""What `gridfolk eval --equilibrium` adds to `gridfolk eval`."""

from collections.abc import Mapping
from typing import Annotated, Any

import typer

from gridfolk.cli._printing import print_scores, print_table

Equilibrium = Annotated[
    bool, typer.Option("--equilibrium", help="Train each agent alone, to see what it gains by deviating.")
]
SearchSteps = Annotated[
    int | None, typer.Option(min=1, help="With --equilibrium: steps for each search. By default, the run's.")
]
Tolerance = Annotated[
    float | None, typer.Option(help="With --equilibrium: the largest gain that does not count. 0.05.")
]


def print_equilibrium(check: Mapping[str, Any]) -> None:
    print_scores(check["evaluation"], all_metrics=False)
    ((unit, budget),) = check["budget"].items()
    print(f"Gains from deviating alone, with {budget:,} {unit} for each search:")
    rows = [
        (
            "agent",
            "payoff",
            "present",
            "deviating",
            "gain",
            f"{check['level'] * 100:.4g}% interval",
            "at most",
            "best reply",
        )
    ]
    for agent, own in check["agents"].items():
        scores = (f"{own['present']:.3f}", f"{own['deviation']:.3f}", f"{own['gain']:+.3f}")
        interval = " to ".join(f"{end:+.3f}" for end in own["gain_interval"])
        bound = "unknown" if own["gain_bound"] is None else f"{own['gain_bound']:.3f}"
        rows.append((agent, own["payoff"], *scores, interval, bound, own["best_reply"]))
    print_table(rows)
    print(f"The largest gain is {check['largest_gain']:+.3f}; a longer search might find more.")
    print(f"Verdict, with a tolerance of {check['tolerance']:g}: {check['verdict']}")
