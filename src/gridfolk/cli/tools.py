"""`gridfolk list`, `bench`, `check` and `init`."""

import json
import shlex
from pathlib import Path
from string import Template
from typing import Annotated, Any

import typer

from gridfolk._base.errors import InputError, suggest
from gridfolk._base.files import atomic_write
from gridfolk.cli.arguments import Overrides, Plugins
from gridfolk.cli.printing import print_table


def list_names(
    name: Annotated[
        str | None, typer.Argument(metavar="[ID]", help="A world or a learner to describe.")
    ] = None,
    plugin: Plugins = None,
) -> None:
    """Show what exists, or one world's options and atoms."""
    from gridfolk.experiments import describe, everything
    from gridfolk.plugins import load_plugin

    for path in plugin or ():
        load_plugin(path)
    for index, (title, rows) in enumerate((everything() if name is None else describe(name)).items()):
        print(f"\n{title}" if index else title)
        print_table(rows)


def bench(
    world: Annotated[
        str, typer.Argument(metavar="[ID]", help="A world's id, or an experiment file.")
    ] = "Foraging-8x8-2p-3f-v3",
    overrides: Overrides = None,
    num_envs: Annotated[int | None, typer.Option(help="By default, the best of several sizes.")] = None,
    threads: Annotated[int, typer.Option(help="Threads that share the worlds.")] = 1,
    seconds: Annotated[float, typer.Option(min=0, max=3600, help="How long to time each size.")] = 0.5,
    plugin: Plugins = None,
) -> None:
    """Measure a world's steps per second."""
    from gridfolk.experiments import load_policies, measure_sizes, parse_overrides

    keys = parse_overrides(overrides or ()) | {"threads": threads, "num_envs": num_envs}
    experiment, _ = load_policies(world, keys, {}, plugins=plugin or ())
    options = f", options {json.dumps(experiment.config.options)}" if experiment.config.options else ""
    print(f"{experiment.config.world}: {len(experiment.spec.agents)} agents{options}")
    print("Random legal actions, not timed. Observations, masks and resets are included.")
    for speed in measure_sizes(experiment, num_envs, seconds):
        print(
            f"  {speed.num_envs:>6,} worlds, {speed.threads} thread{'s' * (speed.threads > 1)}: "
            f"{speed.per_second:>12,.0f} environment steps/s ({speed.per_cpu_second:,.0f} per CPU second)"
        )


def check(
    target: Annotated[str, typer.Argument(metavar="FILE_OR_ID", help="A world's id, or a file of plug-ins.")],
    keys: Annotated[
        list[str] | None,
        typer.Argument(metavar="[KEY=VALUE]...", help="options.KEY for the world, params.KEY for a plug-in."),
    ] = None,
    world: Annotated[str | None, typer.Option(metavar="ID", help="Where to try a file's plug-ins.")] = None,
    show_kernel: Annotated[
        bool, typer.Option("--show-kernel", help="Print what each plain method is compiled to.")
    ] = False,
) -> None:
    """Test a world, or a file's plug-ins, against the contract."""
    from gridfolk.checks import examine
    from gridfolk.experiments import apply_override, parse_overrides

    sections: dict[str, Any] = {"options": {}, "params": {}}
    for key, value in parse_overrides(keys or ()).items():
        apply_override(sections, key if key.startswith(("options.", "params.")) else f"options.{key}", value)
    findings = examine(target, world, **sections)
    for name, source in findings.kernels.items():
        print(f"Compiled: {name}" + (f"\n\n{source}" if show_kernel else ""))
    for name, reason in findings.reasons.items():
        print(f"In Python: {name}: {reason}")
    for note in dict.fromkeys(findings.notes):
        print(f"Note: {note}")
    problems = findings.problems
    if show_kernel and not (problems or findings.kernels or findings.reasons):
        print("Note: there is no plain method to compile; one with a batch method is not used in a batch")
    for contract_error in problems:
        print(f"FAILED: {contract_error}")
    print(
        f"{target}: {len(problems)} breach{'es' * (len(problems) > 1)}" if problems else f"{target}: passed"
    )
    if problems:
        raise typer.Exit(1)


_STARTERS = Path(__file__).with_name("starters")
_USUAL_NAMES = {
    "experiment": "experiment",
    "reward": "my_reward",
    "scenario": "my_scenario",
    "world": "my_world",
}


def init(
    name: Annotated[
        str,
        typer.Argument(
            metavar="NAME", help="experiment, reward, scenario or world; or what to call the files."
        ),
    ] = "experiment",
    kind: Annotated[str | None, typer.Option(help="Which starter to write under a NAME of your own.")] = None,
) -> None:
    """Write a starter experiment, reward, scenario or world."""
    path = Path(name)
    if kind is None and name.lower() in _USUAL_NAMES:
        kind, path = name, Path(_USUAL_NAMES[name.lower()])
    elif name == "experiment" and str(kind).lower() == "world":
        path = Path(_USUAL_NAMES["world"])  # the name is also the world's id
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
        atomic_write(file, Template(starter.read_text("utf-8")).substitute(name=stem))
        print(f"Wrote {file}")
    for file in files:
        print(f"Next: gridfolk {'check' if file.suffix == '.py' else 'train'} {shlex.quote(str(file))}")
