"""Two threads against one, by the clock, beside what the machine itself gains from a second thread."""

from harness.bench import Bench, Side
from harness.page import count, table, times, verdict
from sections.setups import FAMILIES, Setup

_TARGET = 1.7


def measure(bench: Bench) -> list[str]:
    header = (
        *("World", "Steps a second, 1 thread", "2 threads", "Gain", "Target", "Result"),
        *("Gain of plain writes", "Gain of plain arithmetic"),
    )
    return [table(header, [_row(bench, setup.shortened()) for setup in FAMILIES])]


def _row(bench: Bench, setup: Setup) -> list[str]:
    # A second thread needs a batch large enough to repay its waking up.
    sizes = [setup.sizes[-1], 4 * setup.sizes[-1]]
    world = bench.best_size(setup.side().but(threads=2), sizes, by_the_clock=True)
    worlds = world.arguments["num_envs"]
    size = bench.call(setup.side("batch.footprint").but(num_envs=1))["outputs"]
    work = (
        world,
        Side("machine.write", {"bytes_each": size, "num_envs": worlds}),
        Side("machine.compute", {}),
    )
    speeds = bench.compare([side.but(threads=threads) for side in work for threads in (1, 2)])
    bench.forget()
    one, two = ([speed.per_second for speed in speeds[first::2]] for first in (0, 1))
    gain, *plain_gains = (fast / slow for slow, fast in zip(one, two, strict=True))
    return [
        *(f"{setup.title}, {worlds:,} worlds", count(one[0]), count(two[0])),
        *(times(gain), f"{_TARGET}x", verdict(gain >= _TARGET), *map(times, plain_gains)),
    ]
