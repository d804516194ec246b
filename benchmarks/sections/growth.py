"""What ten times the worlds, the cells or the agents cost, in time and in memory."""

from functools import partial
from typing import Any, NamedTuple

from gridfolk.worlds.chemistry import SUBSTRATES
from harness.bench import Bench, Side, median_turn
from harness.page import count, figure, table, times
from sections.setups import CHEMISTRY, ECONOMY, FAMILIES, FORAGING, PREDATOR_PREY, Setup

_WORLDS, _LARGE_WORLDS = 100, 16


class Case(NamedTuple):
    setup: Setup
    change: str
    options: dict[str, Any]


_WIDE_DISH = {**SUBSTRATES[CHEMISTRY.world].model_dump(mode="json"), "size": [44, 80]}
_CASES = (
    Case(FORAGING, "cells: 8x8 to 20x32", {"field_size": [20, 32], "sight": 32}),
    Case(
        FORAGING.but("Foraging", field_size=[16, 16], sight=16),
        "agents: 2 to 20",
        {"players": 20},
    ),
    Case(PREDATOR_PREY, "cells and obstacles: 10x10 to 32x32", {"size": 32}),
    Case(PREDATOR_PREY, "agents: 4 to 40", {"predators": 20, "prey": 20}),
    Case(
        PREDATOR_PREY.but("Predator-prey", observation="compact"),
        "agents, `compact`",
        {"predators": 20, "prey": 20},
    ),
    Case(ECONOMY, "cells: 25x25 to 79x79", {"world_size": [79, 79]}),
    Case(ECONOMY, "agents: 4 to 40", {"n_agents": 40}),
    Case(CHEMISTRY, "cells: 14x25 to 44x80", {"substrate": _WIDE_DISH}),
    Case(CHEMISTRY, "agents: 4 to 40", {"num_players": 40}),
    Case(CHEMISTRY.but("Chemistry", observation="compact"), "agents, `compact`", {"num_players": 40}),
)
_LARGE = (
    PREDATOR_PREY.but("Predator-prey, 100x100, 25 agents, 1,000 obstacles", size=100, predators=15, prey=10),
    ECONOMY.but(
        "Economy, 40x40, 40 agents",
        world_size=[40, 40],
        n_agents=40,
        env_layout_file="quadrant_40x40_50each.txt",
    ),
)


def measure(bench: Bench) -> list[str]:
    worlds, few = (1, 1) if bench.quick else (_WORLDS, _LARGE_WORLDS)
    rows = []
    for setup in FAMILIES:
        sides = [_side(setup, worlds), _side(setup, 10 * worlds)]
        rows.append([setup.title, f"worlds: {worlds:,} to {10 * worlds:,}", *_growth(bench, sides)])
        for case in (case for case in _CASES if case.setup.world == setup.world):
            sides = [
                _side(sized, worlds) for sized in (case.setup, case.setup.but(case.change, **case.options))
            ]
            rows.append([setup.title, case.change, *_growth(bench, sides)])
    growth = ("World", "Ten times the", "Time", "Memory", "Observations", "Time, cache shared")
    large = ("World", "Steps per CPU second", "Kilobytes a world", "Of which observations")
    return [table(growth, rows), table(large, [_large_row(bench, setup, few) for setup in _LARGE])]


def _side(setup: Setup, worlds: int) -> Side:
    return setup.shortened().side().but(num_envs=worlds)


def _seconds(side: Side, steps_per_second: float) -> float:
    return side.arguments["num_envs"] / steps_per_second


def _costs(bench: Bench, side: Side, steps_per_second: float) -> tuple[float, float, float]:
    """The seconds for a step of the whole batch, its bytes, and the bytes of its observations."""
    worlds, sizes = side.arguments["num_envs"], bench.call(side._replace(workload="batch.footprint"))
    return _seconds(side, steps_per_second), worlds * sizes["memory"], worlds * sizes["observations"]


def _growth(bench: Bench, sides: list[Side]) -> list[str]:
    smaller, larger, crowded = bench.rates([*sides, sides[0].but(copies=10)], turns=7)
    bench.forget()
    small, large = map(partial(_costs, bench), sides, median_turn(smaller, larger))
    time, memory, observations = (after / before for before, after in zip(small, large, strict=True))
    before, after = map(_seconds, sides, median_turn(crowded, larger))
    return [*map(times, (time, memory, observations, after / before))]


def _large_row(bench: Bench, setup: Setup, worlds: int) -> list[str]:
    side = _side(setup, worlds)
    rate = bench.rate(side, turns=3)
    _, memory, observations = _costs(bench, side, rate)
    kilobytes = (figure(size / worlds / 1000) for size in (memory, observations))
    return [f"{setup.title}, {worlds} worlds", count(rate), *kilobytes]
