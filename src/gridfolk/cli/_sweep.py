"""`gridfolk sweep`."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from gridfolk._base.errors import StateError
from gridfolk.cli._arguments import Overrides, Trust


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
    from gridfolk.experiments._overrides import parse_overrides
    from gridfolk.experiments._source import read_source
    from gridfolk.experiments._sweep._grid import expand

    source = read_source(experiment).with_overrides(parse_overrides(overrides or ()))
    jobs = expand(source)
    # Only now, so that a sweep that is too large is refused at once.
    from gridfolk.experiments._sweep._sweep import run_jobs
    from gridfolk.experiments._training import default_folder

    out = out or default_folder(source)
    outcomes = run_jobs(jobs, out, workers, ray, trust_plugins, quiet)
    failed = [outcome for outcome in outcomes if outcome.error]
    print(f"{len(outcomes) - len(failed):,} of {len(outcomes):,} runs are finished in {out}.")
    print(f"Compare them with: gridfolk report {shlex.quote(str(out))}", flush=True)
    if failed:
        causes = "".join(f"\n  {outcome.folder}: {outcome.error}" for outcome in failed)
        raise StateError(f"{len(failed):,} failed; sweep again to retry:{causes}")
