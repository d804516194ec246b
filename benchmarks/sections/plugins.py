"""Plain-Python plug-ins: compiled, in Python, and beside the nearest thing without them."""

import secrets
import statistics
from typing import Any, NamedTuple

from harness.bench import Bench, Side
from harness.page import ABSENT, count, figure, table, times

_IN_PYTHON = 8
"""Worlds. More are no faster there."""


class _Case(NamedTuple):
    title: str
    worlds: int
    plain: Side
    baseline: Side | None = None
    baseline_title: str = "its batch methods"


def _side(world: str, **options: Any) -> Side:
    return Side("plugins.replay", {"world": world, "options": options})


def _paying(*names: str) -> Side:
    return _side("PredatorPrey-v0", rewards={"shaping": [{"name": name} for name in names]})


def _scenario(name: str) -> Side:
    return _side(name, world_size=[15, 15], episode_length=500)


def _component(name: str) -> Side:
    return _side("GatherTradeBuild-v0", observation="compact", episode_length=500, **{name: {}})


_CASES = (
    _Case("Team proximity", 4096, _paying("plain_team_proximity"), _paying(), "the world without it"),
    _Case("Herding", 4096, _paying("herding"), _paying("fast_herding:FastHerding")),
    _Case("Coin harvest", 256, _scenario("coin-springs")),
    _Case("Springs", 256, _scenario("springs"), _scenario("springs-fast")),
    _Case("Kiln", 256, _component("Kiln"), _component("BatchKiln")),
    _Case("Kiln", 256, _component("Kiln"), _component("FastKiln"), "its hand-written kernels"),
)


def measure(bench: Bench) -> list[str]:
    header = ("Plug-in", "Compiled", "In Python", "Ratio", "Baseline", "Its steps", "Ratio")
    speeds = table(header, [_speed_row(bench, case) for case in _CASES])
    header = ("Compiling", "Agents", "CPU seconds, the first time", "From the cache")
    plugins = {"reward": "Team proximity", "scenario": "Coin harvest, four methods"}
    sizes = (4,) if bench.quick else (4, 40)
    rows = [[plugins[kind], str(n), *_compile_times(bench, kind, n)] for kind in plugins for n in sizes]
    return [speeds, table(header, rows)]


def _speed_row(bench: Bench, case: _Case) -> list[str]:
    def sized(side: Side, worlds: int, compiled: bool) -> Side:
        options = side.arguments["options"] | {"compile_plugins": compiled}
        return side.but(num_envs=2 if bench.quick else worlds, options=options)

    sides = [sized(case.plain, case.worlds, True), sized(case.plain, _IN_PYTHON, False)]
    sides += [sized(case.baseline, case.worlds, True)] if case.baseline else []
    ours, *others = bench.rates(sides, turns=5)
    bench.forget()
    python, *baseline = (
        [
            count(statistics.median(rates)),
            times(statistics.median(a / b for a, b in zip(ours, rates, strict=True))),
        ]
        for rates in others
    )
    beside = [case.baseline_title, *baseline[0]] if baseline else [ABSENT] * 3
    return [f"{case.title}, {case.worlds:,} worlds", count(statistics.median(ours)), *python, *beside]


def _compile_times(bench: Bench, plugin: str, agents: int) -> list[str]:
    """Each in a new process."""
    name, taken = f"Fresh{secrets.token_hex(6)}", []
    for _ in range(2):
        bench.close()
        taken.append(
            bench.call(Side("plugins.seconds_to_compile", {"plugin": plugin, "agents": agents, "name": name}))
        )
    return [figure(seconds) for seconds in taken]
