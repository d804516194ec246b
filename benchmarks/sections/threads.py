"""Two threads against one, by the clock, beside what the machine itself gains from a second thread."""

from harness.bench import Bench, Side, median_turn
from harness.page import count, table, times
from sections.setups import FAMILIES, Setup

_WORLDS = (65_536, 32_768, 2_048, 4_096)
"""For each of `FAMILIES`: enough for a step of some milliseconds, which repays waking a thread."""
_FEW_WORLDS = 64
"""As in training. With thousands, each kernel runs for so long that the cost of calling it is lost."""


def measure(bench: Bench) -> list[str]:
    header = (
        *("World", "Steps a second, 1 thread", "2 threads", "Gain"),
        *("Gain with an eighth of the worlds", "Of plain writes", "Of plain arithmetic"),
        f"Chains' gain, with {_FEW_WORLDS} worlds",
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
    small = setup.side().but(num_envs=min(worlds, _FEW_WORLDS), threads=2)
    rates = bench.rates(sides, by_the_clock=True)
    chained, apart = median_turn(
        *bench.rates([small, small._replace(workload="batch.unchained")], by_the_clock=True)
    )
    bench.forget()
    one, two = zip(*map(median_turn, rates[::2], rates[1::2]), strict=True)
    return [
        *(f"{setup.title}, {worlds:,} worlds", count(one[0]), count(two[0])),
        *(times(fast / slow) for slow, fast in zip(one, two, strict=True)),
        times(chained / apart),
    ]
