"""`gridfolk train`, `sweep`, `report` and `crossplay`."""

import math
import shlex
import warnings
from pathlib import Path
from typing import Annotated

import typer

from gridfolk._base.errors import StateError
from gridfolk.cli.arguments import Best, Overrides, Trust
from gridfolk.cli.printing import print_notes, print_scores, print_table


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
    from gridfolk.experiments import RunFolder, Watchers, default_folder, resolve_for_folder, train_experiment

    folder = RunFolder(out or default_folder(raw))
    result = train_experiment(resolve_for_folder(raw, folder, trust_plugins), folder, Watchers(quiet))
    assert result is not None
    for name, stage in list(result.get("stages", {}).items())[:-1]:
        returns = (f"{group} {value:.4g}" for group, value in stage["evaluation"]["group_return"].items())
        print(f"Stage {name}, {stage['steps']:,} steps: return of {', '.join(returns)}")
    print(f"{result['world']} after {result['steps']:,} steps and {result['wall_seconds']:.1f} s:")
    print_scores(result["evaluation"], all_metrics=False)
    pictures = " and ".join(path.name for path in (folder.curve, folder.replay) if path.exists())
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
    index: Annotated[
        int | None, typer.Option(metavar="K", help="Train only the K-th run, from 0, as in a Slurm array.")
    ] = None,
    list_runs: Annotated[bool, typer.Option("--list", help="Print the runs, and train nothing.")] = False,
    trust_plugins: Trust = False,
    quiet: Annotated[bool, typer.Option("--quiet", help="Show no progress.")] = False,
) -> None:
    """Train every run of a sweep and its variants. Run again, it resumes."""
    from gridfolk._base.settings import whole_in_range
    from gridfolk.experiments import expand, parse_overrides, read_raw_config

    raw = read_raw_config(experiment).with_overrides(parse_overrides(overrides or ()))
    jobs = expand(raw)
    if list_runs:
        if index is not None:
            whole_in_range("index", index, 0, len(jobs) - 1)
        print("\n".join(f"{at} {job.name}" for at, job in enumerate(jobs) if index in (None, at)))
        return
    # Only now, so that a sweep that is too large is refused at once.
    from gridfolk.experiments import default_folder, run_jobs

    out = out or default_folder(raw)
    outcomes = run_jobs(jobs, out, workers, ray, trust_plugins, quiet, index)
    print_notes(outcome.result for outcome in outcomes)
    failed = [outcome for outcome in outcomes if outcome.error]
    if index is None:
        print(f"{len(outcomes) - len(failed):,} of {len(outcomes):,} runs are finished in {out}.")
    elif not failed:
        print(f"Run {index} is finished in {outcomes[0].folder}.")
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
    curve: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Also draw this column of metrics.csv.")
    ] = None,
    task: Annotated[
        list[str] | None,
        typer.Option(metavar="KEY", help="Runs that differ in this key, or in `variant`, are not compared."),
    ] = None,
    method: Annotated[
        list[str] | None, typer.Option(metavar="KEY", help="Compare runs that differ in this option.")
    ] = None,
) -> None:
    """Compare runs on one page, with figures, CSV tables and marl-eval JSON."""
    from gridfolk.experiments import number, write_report

    made = write_report(folder, out, metric, curve or (), task or (), method or ())
    for comparison in made.comparisons:
        print(f"{comparison.task.name}: {comparison.metric}")
        rows = [("", "runs", "IQM", "95% interval")]
        for name, estimate in comparison.last.items():
            interval = (
                "" if math.isnan(estimate.low) else f"{number(estimate.low)} to {number(estimate.high)}"
            )
            rows.append((name, str(len(estimate.scores)), number(estimate.iqm), interval))
        print_table(rows)
    methods = [method for comparison in made.comparisons for method in comparison.task.methods]
    print_notes(run.result for method in methods for run in method.finished)
    for run in made.left_out[:_MOST_WARNINGS]:
        warnings.warn(f"{run.name} is left out as {run.status}: {run.cause}", stacklevel=1)
    if len(made.left_out) > _MOST_WARNINGS:
        warnings.warn(f"{len(made.left_out):,} runs are left out in all; the page lists them", stacklevel=1)
    for notice in made.notices:
        warnings.warn(notice, stacklevel=1)
    if made.refusal:
        warnings.warn(f"there is no marl-eval JSON: {made.refusal}", stacklevel=1)
    print(f"The report is {made.page}, with figures and tables beside it.")


def crossplay(
    runs: Annotated[list[Path], typer.Argument(metavar="RUN...", help="Run folders, or sweeps of them.")],
    seat: Annotated[str, typer.Option(metavar="NAME", help="The agent or group that the rows play.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where the files go.")] = Path("crossplay"),
    episodes: Annotated[int, typer.Option(min=1, help="In each cell.")] = 200,
    seed: Annotated[
        int | None, typer.Option(min=0, help="Chooses the episodes. By default, the first run's seed.")
    ] = None,
    metric: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="By default satisfaction, or the return of the seat's group."),
    ] = None,
    best: Best = False,
    trust_plugins: Trust = False,
    quiet: Annotated[bool, typer.Option("--quiet", help="Show no progress.")] = False,
) -> None:
    """Score each run in one seat beside each run in the others."""
    from gridfolk.experiments import crossplay, number

    matrix = crossplay(runs, seat, out, episodes, seed, metric, best, trust_plugins, quiet)
    print(f"{matrix.metric} over {episodes:,} episodes. Rows play {matrix.seat}, and columns the rest:")
    rows = [(f"{at} {name}", *map(number, matrix.scores[at])) for at, name in enumerate(matrix.names)]
    print_table([("", *map(str, range(len(rows)))), *rows])
    summary = matrix.summary()
    for name in ("self_play", "cross_play", "gap"):
        score, error = summary[name]["score"], summary[name]["standard_error"]
        spread = "" if error is None else f" (standard error over runs {number(error)})"
        print(f"{name.replace('_', '-')}: {number(score)}{spread}")
    print(f"The table and the heat map are in {out}.")
