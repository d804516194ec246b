"""`gridfolk train`, `sweep` and `report`."""

import math
import shlex
import warnings
from pathlib import Path
from typing import Annotated

import typer

from gridfolk._base.errors import StateError
from gridfolk.cli.arguments import Overrides, Trust
from gridfolk.cli.printing import print_scores, print_table


def train(
    experiment: Annotated[
        Path,
        typer.Argument(metavar="FILE_OR_FOLDER", help="An experiment file, a config folder or a run folder."),
    ],
    overrides: Overrides = None,
    out: Annotated[
        Path | None, typer.Option(metavar="RUN", help="The run folder. By default, runs/NAME.")
    ] = None,
    trust_plugins: Trust = False,
    quiet: Annotated[bool, typer.Option("--quiet", help="Show no progress.")] = False,
) -> None:
    """Train, evaluate, and draw the result. Run again, it resumes."""
    from gridfolk.experiments import parse_overrides, read_raw_config

    raw = read_raw_config(experiment).with_overrides(parse_overrides(overrides or ()))
    # Only now, so that a file that cannot be read is refused at once.
    from gridfolk.experiments import RunFolder, default_folder, resolve_for_folder, train_experiment

    folder = RunFolder(out or default_folder(raw))
    result = train_experiment(resolve_for_folder(raw, folder, trust_plugins), folder, quiet=quiet)
    print(f"{result['world']} after {result['steps']:,} steps and {result['wall_seconds']:.1f} s:")
    print_scores(result["evaluation"], all_metrics=False)
    pictures = " and ".join(path.name for path in (folder.curve, folder.episode) if path.exists())
    print(f"The run is in {folder.path}: see {pictures or folder.result.name}.")


def sweep(
    experiment: Annotated[
        Path, typer.Argument(metavar="FILE_OR_FOLDER", help="An experiment file or a config folder.")
    ],
    overrides: Overrides = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Where the runs go. By default, runs/NAME.")
    ] = None,
    workers: Annotated[
        int | None, typer.Option(min=1, help="The most runs at once. By default, as many as the cores allow.")
    ] = None,
    ray: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Train on the Ray cluster at this address.")
    ] = None,
    trust_plugins: Trust = False,
    quiet: Annotated[bool, typer.Option("--quiet", help="Show no progress.")] = False,
) -> None:
    """Train every run of a sweep and its variants. Run again, it resumes."""
    from gridfolk.experiments import expand, parse_overrides, read_raw_config

    raw = read_raw_config(experiment).with_overrides(parse_overrides(overrides or ()))
    jobs = expand(raw)
    # Only now, so that a sweep that is too large is refused at once.
    from gridfolk.experiments import default_folder, run_jobs

    out = out or default_folder(raw)
    outcomes = run_jobs(jobs, out, workers, ray, trust_plugins, quiet)
    failed = [outcome for outcome in outcomes if outcome.error]
    print(f"{len(outcomes) - len(failed):,} of {len(outcomes):,} runs are finished in {out}.")
    print(f"Compare them with: gridfolk report {shlex.quote(str(out))}", flush=True)
    if failed:
        causes = "".join(f"\n  {outcome.folder}: {outcome.error}" for outcome in failed)
        raise StateError(f"{len(failed):,} failed; sweep again to retry:{causes}")


_MOST_WARNINGS = 10


def report(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A sweep, or any folder that holds runs.")],
    metric: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="The score, such as capture_rate. By default satisfaction, or the learning group's return.",
        ),
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Where the files go. By default, DIR/report.")
    ] = None,
) -> None:
    """Compare runs on one page, with figures, CSV tables and marl-eval JSON."""
    from gridfolk.experiments import number, write_report

    made = write_report(folder, out, metric)
    for comparison in made.comparisons:
        print(f"{comparison.task.name}: {comparison.metric}")
        rows = [("", "runs", "IQM", "95% interval")]
        for name, estimate in comparison.last.items():
            interval = (
                "" if math.isnan(estimate.low) else f"{number(estimate.low)} to {number(estimate.high)}"
            )
            rows.append((name, str(len(estimate.scores)), number(estimate.iqm), interval))
        print_table(rows)
    for run in made.left_out[:_MOST_WARNINGS]:
        warnings.warn(f"{run.name} is left out as {run.status}: {run.cause}", stacklevel=1)
    if len(made.left_out) > _MOST_WARNINGS:
        warnings.warn(f"{len(made.left_out):,} runs are left out in all; the page lists them", stacklevel=1)
    for notice in made.notices:
        warnings.warn(notice, stacklevel=1)
    if made.refusal:
        warnings.warn(f"there is no marl-eval JSON: {made.refusal}", stacklevel=1)
    print(f"The report is {made.page}, with figures and tables beside it.")
