"""Each world's batch beside its peer, and beside the time that its outputs take to write."""

from harness.bench import Bench, Side
from harness.page import figure, table, times
from harness.races import Entry, Race, Result, race_table, run_race
from sections.setups import (
    CHEMISTRY,
    ECONOMIST,
    ECONOMY,
    FORAGING,
    MONITORED_CHEMISTRY,
    PPAGE,
    PREDATOR_PREY,
    Setup,
)

_JUMANJI = Entry("Jumanji", Side("jumanji.foraging", {}, "jumanji"), (4096, 16384))
_COMMONS = Setup("Commons harvest (the example)", "CommonsHarvest-v0", {}, "max_steps", (64, 256, 1024))
_PLUGGED = PREDATOR_PREY.but(
    "Predator-prey with a plain `compute(env)` plug-in",
    rewards={"shaping": [{"name": "predator_distance"}, {"name": "plain_team_proximity"}]},
    compile_plugins=True,
)

_FAMILY_RACES = (
    Race(FORAGING.batch(), _JUMANJI),
    Race(PREDATOR_PREY.batch(), PPAGE),
    Race(ECONOMY.batch(), ECONOMIST),
    Race(CHEMISTRY.batch()),
)


def _altered_economy(title: str, change: str) -> Entry:
    # Any cost in Python shows most in a small batch.
    return Entry(title, Side("batch.altered_economy", {"change": change}), (16,))


_AS_SHIPPED = _altered_economy("as shipped", "")
_OTHER_RACES = (
    Race(_altered_economy("Economy with an empty subclass of `Gather`", "subclass"), _AS_SHIPPED),
    Race(_altered_economy("Economy after one `view`", "view"), _AS_SHIPPED),
    Race(MONITORED_CHEMISTRY.batch()),
    Race(_COMMONS.batch()),
    Race(_PLUGGED.batch(), PPAGE),
)


def measure(bench: Bench) -> list[str]:
    results, limits = [], []
    for race in _FAMILY_RACES:
        results.append(run_race(bench, race))
        limits.append(_distance_from_limit(bench, results[-1]))
    results += [run_race(bench, race) for race in _OTHER_RACES]
    header = ("World", "Output bytes a step", "Nanoseconds to write them", "A step takes")
    return [race_table(results), table(header, limits)]


def _distance_from_limit(bench: Bench, result: Result) -> list[str]:
    ours = result.sides[0]
    size = bench.call(ours._replace(workload="batch.footprint"))["outputs"]
    writing = Side("machine.write", {"bytes_each": size, "num_envs": ours.arguments["num_envs"]})
    limit = bench.rate(writing, turns=3)
    return [
        result.race.ours.title,
        f"{size:,}",
        figure(1e9 / limit),
        times(limit / result.rates[0]) + " that",
    ]
