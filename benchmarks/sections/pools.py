"""Training against fixed policies, beside plain self-play."""

import statistics
import tempfile

from harness.bench import Bench
from harness.page import count, figure, table
from sections.setups import PREDATOR_PREY

_NETWORKS = 8


def measure(bench: Bench) -> list[str]:
    side = PREDATOR_PREY.side("training.beside").but(options={})
    with tempfile.TemporaryDirectory() as folder:
        bench.call(side._replace(workload="training.untrained_runs").but(folder=folder, count=_NETWORKS))
        pools = {
            "its own learner": None,
            "`flee`": "flee",
            "one network": f"{folder}/0",
            f"a pool of {_NETWORKS} networks": f"{folder}/*",
            "`[current, past]`, with 20 snapshots": ["current", "past"],
        }
        plain, *_ = rates = bench.rates([side.but(policies={"prey": pool}) for pool in pools.values()])
        bench.forget()
    shares = ([rate / base for rate, base in zip(turns, plain, strict=True)] for turns in rates)
    rows = (
        [title, count(statistics.median(turns)), figure(statistics.median(share))]
        for title, turns, share in zip(pools, rates, shares, strict=True)
    )
    return [table(("The prey is played by", "Steps per CPU second", "Share of the first"), rows)]
