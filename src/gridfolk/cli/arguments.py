"""Arguments that several commands take."""

from typing import Annotated, Any

import typer

from gridfolk._base.errors import InputError
from gridfolk._base.yaml import parse_yaml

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
    typer.Option(
        "--policy",
        metavar="SEAT=POLICY",
        help="For a group or agent: a run, a policy's name, or [A, B, ...].",
    ),
]
Plugins = Annotated[
    list[str] | None, typer.Option("--plugin", metavar="FILE", help="A file or module to run first.")
]
Seed = Annotated[int | None, typer.Option(min=0, help="Chooses the episodes. By default, the run's seed.")]


def parse_opponents(arguments: list[str] | None) -> dict[str, Any]:
    opponents: dict[str, Any] = {}
    for argument in arguments or ():
        seat, equals, policy = argument.partition("=")
        if not (seat and equals and policy):
            raise InputError(f"--policy {argument}: must be of the form GROUP=RUN, AGENT=RUN or GROUP=random")
        if seat in opponents:
            raise InputError(f"--policy: {seat} is given twice")
        is_list = policy.startswith("[") and policy.endswith("]")
        opponents[seat] = parse_yaml(policy, f"--policy {seat}").data if is_list else policy
    return opponents
