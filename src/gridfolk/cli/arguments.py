"""Arguments that several commands take."""

from typing import Annotated

import typer

from gridfolk._base.errors import InputError

Target = Annotated[
    str,
    typer.Argument(
        metavar="RUN_OR_ID", help="A run folder; or, for random agents, a world's id or an experiment file."
    ),
]
Overrides = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="[KEY=VALUE]...", help="Keys of the experiment, such as learner.lr=1e-3 or options.size=8."
    ),
]
Trust = Annotated[bool, typer.Option("--trust-plugins", help="Let a run folder run the code that it names.")]
Best = Annotated[bool, typer.Option("--best", help="Use the best checkpoint's policy, not the last.")]
Opponents = Annotated[
    list[str] | None,
    typer.Option("--policy", metavar="GROUP=RUN", help="Let a group play another run's policy, or `random`."),
]
Plugins = Annotated[
    list[str] | None, typer.Option("--plugin", metavar="FILE", help="A file or module to run first.")
]
Seed = Annotated[int | None, typer.Option(min=0, help="Chooses the episodes. By default, the run's seed.")]


def parse_opponents(arguments: list[str] | None) -> dict[str, str]:
    opponents: dict[str, str] = {}
    for argument in arguments or ():
        group, equals, run = argument.partition("=")
        if not (group and equals and run):
            raise InputError(f"--policy {argument}: must be of the form GROUP=RUN or GROUP=random")
        if group in opponents:
            raise InputError(f"--policy: {group} is given twice")
        opponents[group] = run
    return opponents
