"""`gridfolk report`."""

import math
import warnings
from pathlib import Path
from typing import Annotated

import typer

from gridfolk.cli._printing import print_table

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
    from gridfolk.experiments._report._page import number
    from gridfolk.experiments._report._report import write_report

    made = write_report(folder, out, metric)
    for comparison in made.comparisons:
        print(f"{comparison.task.name}: {comparison.metric}")
        rows = [("", "runs", "IQM", "95% interval")]
        for name, own in comparison.last.items():
            interval = "" if math.isnan(own.low) else f"{number(own.low)} to {number(own.high)}"
            rows.append((name, str(len(own.scores)), number(own.iqm), interval))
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
