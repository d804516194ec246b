"""How fast an experiment's worlds step, with no learner."""

import time
from collections.abc import Iterator
from typing import NamedTuple

from gridfolk.assembly import Batch
from gridfolk.experiments.config.resolve import Experiment

_SIZES = (1, 16, 256, 4096)
_LARGEST_TRIAL_BYTES = 2**29


class Speed(NamedTuple):
    num_envs: int
    threads: int
    per_second: float
    per_cpu_second: float


def measure_sizes(experiment: Experiment, num_envs: int | None, seconds: float) -> Iterator[Speed]:
    """One size of batch, or else growing ones for as long as they fit in the time and in memory."""
    for size in _SIZES if num_envs is None else [num_envs]:
        with experiment.make_batch(size, experiment.config.seed) as batch:
            speed = _measure(batch, seconds)
        yield speed
        growth = _SIZES[1]
        memory = sum(batch.arrays[name].nbytes for name in batch.arrays)
        if memory * growth > _LARGEST_TRIAL_BYTES or size * growth > speed.per_second * max(seconds, 0.1):
            return


def _measure(batch: Batch, seconds: float) -> Speed:
    batch.reset()
    batch.step(batch.sample_actions())
    steps, wall, cpu = 0, 0.0, 0.0
    while not steps or wall < seconds:
        actions = batch.sample_actions()
        cpu_before, wall_before = time.process_time(), time.perf_counter()
        batch.step(actions)
        wall += time.perf_counter() - wall_before
        cpu += time.process_time() - cpu_before
        steps += batch.num_envs
    return Speed(batch.num_envs, batch.threads, steps / wall, steps / (cpu or wall))
