"""The worlds that are built on the grid toolkit."""

from harness.bench import Bench, Side
from harness.races import Entry, Race, race_table, run_race
from sections.setups import Setup

_WAREHOUSE = Setup("Warehouse", "rware-tiny-4ag-v2", {}, "max_steps", (256, 1024))
_SINGLE = Side("familiar.gymnasium_env", {"world": _WAREHOUSE.world, "package": "gridfolk"})
_RWARE = Entry("rware", _SINGLE.but(package="rware")._replace(peer="rware"))
_DILEMMAS = {"Clean Up": "clean_up", "Commons Harvest": "commons_harvest__open"}
_RACES = (
    Race(_WAREHOUSE.batch(), _RWARE),
    Race(_WAREHOUSE.batch(), Entry("Jumanji", Side("jumanji.warehouse", {}, "jumanji"), (64, 256))),
    Race(Entry("Warehouse, `make_gymnasium`", _SINGLE), _RWARE),
    *(
        Race(Setup(title, world, {"max_steps": 1000}, "max_steps", (64, 128)).batch())
        for title, world in _DILEMMAS.items()
    ),
)


def measure(bench: Bench) -> list[str]:
    return [race_table([run_race(bench, race) for race in _RACES])]
