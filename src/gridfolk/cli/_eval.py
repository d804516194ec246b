"""`gridfolk eval`."""

import json
from typing import Annotated

import typer

from gridfolk._base.errors import InputError
from gridfolk.cli._arguments import Best, Guests, Overrides, Plugins, Seed, Target, Trust, parse_guests
from gridfolk.cli._equilibrium import Equilibrium, SearchSteps, Tolerance, print_equilibrium
from gridfolk.cli._printing import print_scores


def evaluate(
    target: Target,
    overrides: Overrides = None,
    episodes: Annotated[
        int | None, typer.Option(help="By default, as many as the run's own evaluation.")
    ] = None,
    seed: Seed = None,
    policy: Guests = None,
    best: Best = False,
    as_json: Annotated[
        bool, typer.Option("--json", help="Print the scores as result.json has them.")
    ] = False,
    equilibrium: Equilibrium = False,
    steps: SearchSteps = None,
    tolerance: Tolerance = None,
    plugin: Plugins = None,
    trust_plugins: Trust = False,
) -> None:
    """Score a run's policy, or a mix of several runs' policies."""
    if not equilibrium and (steps, tolerance) != (None, None):
        raise InputError("--steps and --tolerance belong to --equilibrium")
    from gridfolk.experiments._equilibrium._check import check_lineup
    from gridfolk.experiments._evaluation import evaluate_finally, notes_on_gaps
    from gridfolk.experiments._match import open_match
    from gridfolk.experiments._overrides import parse_overrides

    keys = parse_overrides(overrides or ()) | ({} if episodes is None else {"evaluation.episodes": episodes})
    plan, lineup = open_match(target, keys, parse_guests(policy), best, plugin or (), trust_plugins)
    if equilibrium:
        summary = check_lineup(plan, lineup, steps, tolerance, seed, quiet=False)
    else:
        summary = evaluate_finally(plan, lineup, seed).summary()
    if as_json:
        print(json.dumps(summary, indent=2))
        return
    print(f"{plan.config.world}, with {lineup}:")
    (print_equilibrium if equilibrium else print_scores)(summary)
    for note in notes_on_gaps(summary.get("evaluation", summary)):
        print(f"Note: {note}")
