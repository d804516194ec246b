"""One world at a time, through the interface that its peer's users know."""

from harness.bench import Bench, Side
from harness.races import Entry, Race, race_table, run_race
from sections.setups import ECONOMIST, FORAGING, MONITORED_CHEMISTRY, PPAGE

_GYMNASIUM = Side("familiar.gymnasium_env", {"world": FORAGING.world})
_RACES = (
    Race(
        Entry("Foraging, `make_gymnasium`", _GYMNASIUM.but(package="gridfolk")),
        Entry("lbforaging", _GYMNASIUM.but(package="lbforaging")._replace(peer="lbforaging")),
    ),
    Race(
        Entry(
            "Predator-prey, `GridWorldEnv`",
            Side(PPAGE.side.workload, {"package": "gridfolk.worlds.predator_prey"}),
        ),
        PPAGE,
    ),
    Race(
        Entry(
            "Economy, `make_env_instance`",
            Side(ECONOMIST.side.workload, {"package": "gridfolk.worlds.economy"}),
        ),
        ECONOMIST,
    ),
    Race(
        Entry(f"{MONITORED_CHEMISTRY.title}, `make`", MONITORED_CHEMISTRY.side("familiar.parallel_env")),
    ),
)


def measure(bench: Bench) -> list[str]:
    return [race_table([run_race(bench, race) for race in _RACES])]
