"""`gridfolk list`, `bench` and `check`."""

import json
from typing import Annotated, Any

import typer

from gridfolk.cli._arguments import Overrides, Plugins
from gridfolk.cli._printing import print_table


def list_names(
    name: Annotated[
        str | None, typer.Argument(metavar="[ID]", help="A world or a learner to describe.")
    ] = None,
    plugin: Plugins = None,
) -> None:
    """Show what exists, or one world's options and atoms."""
    from gridfolk.assembly._plugins import load_plugin
    from gridfolk.experiments._inventory import describe, everything

    for each in plugin or ():
        load_plugin(each)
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
    from gridfolk.experiments._match import open_match
    from gridfolk.experiments._overrides import parse_overrides
    from gridfolk.experiments._speed import measure_sizes

    keys = parse_overrides(overrides or ()) | {"threads": threads, "num_envs": num_envs}
    plan, _ = open_match(world, keys, {}, plugins=plugin or ())
    options = f", options {json.dumps(plan.config.options)}" if plan.config.options else ""
    print(f"{plan.config.world}: {len(plan.spec.agents)} agents{options}")
    print("Random legal actions, not timed. Observations, masks and resets are included.")
    for speed in measure_sizes(plan, num_envs, seconds):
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
) -> None:
    """Test a world, or a file's plug-ins, against the contract."""
    from gridfolk.checks import check_target
    from gridfolk.experiments._overrides import apply_override, parse_overrides

    given: dict[str, Any] = {"options": {}, "params": {}}
    for key, value in parse_overrides(keys or ()).items():
        apply_override(given, key if key.startswith(("options.", "params.")) else f"options.{key}", value)
    breaches = check_target(target, world, **given)
    for breach in breaches:
        print(f"FAILED: {breach}")
    print(
        f"{target}: {len(breaches)} breach{'es' * (len(breaches) > 1)}" if breaches else f"{target}: passed"
    )
    if breaches:
        raise typer.Exit(1)
