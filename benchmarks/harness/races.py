"""A piece of our work beside a baseline, such as a peer's version of it."""

from collections.abc import Sequence
from operator import truediv
from typing import NamedTuple

from harness.bench import Bench, Side, median_turn
from harness.page import ABSENT, count, figure, table, times


class Entry(NamedTuple):
    title: str
    side: Side
    sizes: Sequence[int] = ()
    """The batch sizes to try, if it has any."""


class Race(NamedTuple):
    ours: Entry
    rival: Entry | None = None


class Result(NamedTuple):
    race: Race
    sides: list[Side]
    rates: list[float]
    """Ours, and then the rival's if it ran."""
    ratios: Sequence[float] = ()
    """That of each round."""


def run_race(bench: Bench, race: Race) -> Result:
    entries = [entry for entry in (race.ours, race.rival) if entry and bench.can_run(entry.side)]
    sides = [bench.best_size(entry.side, entry.sizes) if entry.sizes else entry.side for entry in entries]
    if len(sides) == 2:
        ours, rival = bench.rates(sides)
        result = Result(race, sides, list(median_turn(ours, rival)), list(map(truediv, ours, rival)))
    else:
        result = Result(race, sides, [bench.rate(sides[0])])
    bench.forget()
    return result


def race_table(results: Sequence[Result]) -> str:
    header = ("Work", "Steps per CPU second", "Baseline", "Its steps", "Ratio")
    return table(header, map(_row, results))


def _row(result: Result) -> list[str]:
    race, sides, rates, ratios = result
    ours = [_title(race.ours, sides[0]), count(rates[0])]
    if race.rival is None:
        return [*ours, ABSENT, ABSENT, ABSENT]
    if len(rates) == 1:
        return [*ours, race.rival.title, ABSENT, ABSENT]
    rival, ratio = [_title(race.rival, sides[1]), count(rates[1])], rates[0] / rates[1]
    spread = f" ({figure(min(ratios))} to {figure(max(ratios))})" if len(ratios) > 1 else ""
    return [*ours, *rival, times(ratio) + spread]


def _title(entry: Entry, side: Side) -> str:
    return f"{entry.title}, {side.arguments['num_envs']:,} worlds" if entry.sizes else entry.title
