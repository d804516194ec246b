"""`gridfolk init`."""

import shlex
from pathlib import Path
from string import Template
from typing import Annotated

import typer

from gridfolk._base.errors import InputError, suggest
from gridfolk._base.files import write_whole

_STARTERS = Path(__file__).with_name("starters")
_USUAL_NAMES = {"experiment": "experiment", "reward": "my_reward", "scenario": "my_scenario"}


def init(
    name: Annotated[
        str, typer.Argument(metavar="NAME", help="experiment, reward or scenario; or what to call the files.")
    ] = "experiment",
    kind: Annotated[str | None, typer.Option(help="Which starter to write under a NAME of your own.")] = None,
) -> None:
    """Write a starter experiment, reward or scenario."""
    path = Path(name)
    if kind is None and name.lower() in _USUAL_NAMES:
        kind, path = name, Path(_USUAL_NAMES[name.lower()])
    kind = (kind or ("reward" if path.suffix == ".py" else "experiment")).lower()
    if kind not in _USUAL_NAMES:
        raise InputError(f"--kind: there is no starter {kind!r}; {suggest(kind, _USUAL_NAMES)}")
    stem = path.stem if path.suffix in (".py", ".yaml", ".yml") else path.name
    if not stem or (kind != "experiment" and not stem.isidentifier()):
        raise InputError(f"{name!r} cannot name a {kind}; use letters, digits and _")
    starters = sorted(_STARTERS.glob(f"{kind}.*.txt"))
    files = {path.with_name(stem + starter.suffixes[0]): starter for starter in starters}
    for file in files:
        if file.exists():
            raise InputError(f"{file} exists already; choose another name")
    for file, starter in files.items():
        write_whole(file, Template(starter.read_text("utf-8")).substitute(name=stem))
        print(f"Wrote {file}")
    for file in files:
        print(f"Next: gridfolk {'check' if file.suffix == '.py' else 'train'} {shlex.quote(str(file))}")
