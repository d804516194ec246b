"""Two threads against one, by the clock, beside what the machine itself gains from a second thread."""

from harness.bench import Bench, Side, median_turn
from harness.page import count, table, times
from sections.setups import FAMILIES, Setup

_WORLDS = (65_536, 32_768, 2_048, 4_096)
"""For each of `FAMILIES`: enough for a step of some milliseconds, which repays waking a thread."""


def measure(bench: Bench) -> list[str]:
    header = (
        *("World", "Steps a second, 1 thread", "2 threads", "Gain"),
        *("Gain with an eighth of the worlds", "Of plain writes", "Of plain arithmetic"),
        "Chains' gain, with an eighth",
    )
    rows = [
        _row(bench, setup.shortened(), 16 if bench.quick else worlds)
        for setup, worlds in zip(FAMILIES, _WORLDS, strict=True)
    ]
    return [table(header, rows)]


def _row(bench: Bench, setup: Setup, worlds: int) -> list[str]:
    size = bench.call(setup.side("batch.footprint").but(num_envs=1))["outputs"]
    work = (
        setup.side().but(num_envs=worlds),
        setup.side().but(num_envs=worlds // 8),
        Side("machine.write", {"bytes_each": size, "num_envs": worlds}),
        Side("machine.compute", {}),
    )
    sides = [side.but(threads=threads) for side in work for threads in (1, 2)]
    unchained = work[1].but(threads=2)._replace(workload="batch.unchained")
    *rates, without_chains = bench.rates([*sides, unchained], by_the_clock=True)
    bench.forget()
    chained, apart = median_turn(rates[3], without_chains)
    one, two = zip(*map(median_turn, rates[::2], rates[1::2]), strict=True)
    return [
        *(f"{setup.title}, {worlds:,} worlds", count(one[0]), count(two[0])),
        *(times(fast / slow) for slow, fast in zip(one, two, strict=True)),
        times(chained / apart),
    ]
