"""The interquartile mean, and percentile bootstrap intervals (Agarwal et al. 2021).

The resamples come from a fixed seed, so the same scores always give the same interval.
"""

from collections.abc import Callable, Sequence

import numpy as np

from gridfolk.engine import Array

RESAMPLES = 50_000
_NUMBERS_AT_ONCE = 2**22


def interquartile_mean(scores: Array) -> Array:
    """Over the last axis: the mean of what is left without the lowest and the highest quarter."""
    count = scores.shape[-1]
    mean: Array = np.sort(scores)[..., count // 4 : count - count // 4].mean(axis=-1)
    return mean


def iqm_interval(tasks: Sequence[Array], resamples: int = RESAMPLES) -> Array:
    """(2, ...): the 95% interval of the IQM of each task's scores (..., runs), resampled within the task."""
    # Sorted, so that the order of the runs does not matter.
    tasks = [np.sort(scores) for scores in tasks]

    def resample(random: np.random.Generator, count: int) -> Array:
        drawn = [task[..., random.integers(task.shape[-1], size=(count, task.shape[-1]))] for task in tasks]
        return interquartile_mean(np.concatenate(drawn, axis=-1))

    return _percentiles(resample, sum(scores.size for scores in tasks), resamples, 0.95)


def mean_interval(values: Array, level: float, resamples: int = RESAMPLES) -> Array:
    """(2,): the interval of a mean. Given the differences of pairs, it is the paired bootstrap."""
    # Counting how often each distinct value is drawn costs next to nothing where there are few.
    distinct, counts = np.unique(values, return_counts=True)

    def resample(random: np.random.Generator, count: int) -> Array:
        means: Array = random.multinomial(len(values), counts / len(values), count) @ distinct / len(values)
        return means

    return _percentiles(resample, len(distinct), resamples, level)


def _percentiles(
    resample: Callable[[np.random.Generator, int], Array], size: int, resamples: int, level: float
) -> Array:
    random, at_once = np.random.default_rng(0), max(1, _NUMBERS_AT_ONCE // size)
    parts = [resample(random, min(at_once, resamples - first)) for first in range(0, resamples, at_once)]
    return np.quantile(np.concatenate(parts, axis=-1), [(1 - level) / 2, (1 + level) / 2], axis=-1)
