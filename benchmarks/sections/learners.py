"""Training on the native back end, beside JAX, our PyTorch back end, and the machine's own limits."""

import statistics

from harness.bench import Bench, Side, median_turn
from harness.page import table, times
from harness.races import Entry, Race, race_table, run_race
from sections.ippo import SETTINGS
from sections.setups import CHEMISTRY, ECONOMY, FORAGING

_WIDTHS = (128, 64)
_SGEMMS = Side("machine.sgemm", {}), Side("jax_ippo.sgemm", {}, "jumanji")


def measure(bench: Bench) -> list[str]:
    worlds = 2 if bench.quick else 256
    races, shares = [], []
    for width in _WIDTHS:
        settings = SETTINGS | {"hidden_layers": [width, width]}
        task = {"world": FORAGING.world, "options": {}, "num_envs": worlds, "settings": settings}
        peer = Side("jax_ippo.foraging", {"num_envs": worlds, "settings": settings}, "jumanji")
        ours = Side("learning.ippo", task)
        races.append(Race(Entry(f"Foraging, 2x{width}", ours), Entry("IPPO in JAX, on Jumanji", peer)))
        updates, *products = bench.rates([Side("learning.arithmetic", task), *filter(bench.can_run, _SGEMMS)])
        update, best = median_turn(updates, max(products, key=statistics.median))
        two, one = median_turn(*bench.rates([ours.but(threads=2), ours], by_the_clock=True))
        shares.append(
            [
                f"2x{width}",
                f"{update / 1e9:.0f}",
                f"{best / 1e9:.0f}",
                f"{update / best:.0%}",
                times(two / one),
            ]
        )
    for setup in (ECONOMY, CHEMISTRY):
        side = setup.side("learning.ippo").but(num_envs=2 if bench.quick else 64, settings={})
        # Planes of ids one-hot would make PyTorch's inputs eight times as wide, so it reads them as numbers.
        rival = side.but(settings={"backend": "torch", "one_hot_ids": False})
        races.append(Race(Entry(setup.title, side), Entry("`backend: torch`", rival)))
    header = ("Network", "An update's GFLOP/s", "Best SGEMM", "Share", "Two threads against one")
    return [race_table([run_race(bench, race) for race in races]), table(header, shares)]
