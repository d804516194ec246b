"""`gridfolk train`."""

from pathlib import Path
from typing import Annotated

import typer

from gridfolk.cli._arguments import Overrides, Trust
from gridfolk.cli._printing import print_scores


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
    from gridfolk.experiments._overrides import parse_overrides
    from gridfolk.experiments._source import read_source

    source = read_source(experiment).with_overrides(parse_overrides(overrides or ()))
    # Only now, so that a file that cannot be read is refused at once.
    from gridfolk.experiments._folder import RunFolder
    from gridfolk.experiments._training import default_folder, plan_for, train_plan

    folder = RunFolder(out or default_folder(source))
    result = train_plan(plan_for(source, folder, trust_plugins), folder, quiet=quiet)
    print(f"{result['world']} after {result['steps']:,} steps and {result['wall_seconds']:.1f} s:")
    print_scores(result["evaluation"], all_metrics=False)
    pictures = " and ".join(path.name for path in (folder.curve, folder.episode) if path.exists())
    print(f"The run is in {folder.path}: see {pictures or folder.result.name}.")
