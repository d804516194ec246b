import numpy as np
import pytest
from scipy import stats

from gridfolk.experiments.evaluation.bootstrap import interquartile_mean, iqm_interval, mean_interval


def scipy_interval(samples, statistic, level=0.95, **more):
    found = stats.bootstrap(
        samples, statistic, n_resamples=50_000, confidence_level=level, method="percentile", rng=1, **more
    )
    return list(found.confidence_interval)


def pooled_iqm(*tasks, axis):
    return stats.trim_mean(np.concatenate(tasks, axis=axis), 0.25, axis=axis)


def test_the_iqm_drops_a_quarter_from_each_end():
    assert interquartile_mean(np.array([128, 0, 64, 0, 1, 2, 4, 8, 16, 32])) == 10.5


@pytest.mark.parametrize("runs", range(1, 14))
def test_the_iqm_is_scipys_trimmed_mean(runs):
    scores = np.random.default_rng(runs).exponential(size=(3, runs))
    assert interquartile_mean(scores) == pytest.approx(stats.trim_mean(scores, 0.25, axis=1))


@pytest.mark.parametrize("sizes", [(10,), (5, 5, 5), (4, 9)])
def test_the_interval_is_scipys_with_runs_resampled_within_each_task(sizes):
    random = np.random.default_rng(0)
    tasks = [random.random(size) + task for task, size in enumerate(sizes)]
    assert iqm_interval(tasks) == pytest.approx(scipy_interval(tasks, pooled_iqm), abs=0.005)


def test_tasks_without_spread_give_an_interval_without_width():
    assert iqm_interval([np.zeros(4), np.ones(4)]).tolist() == [0.5, 0.5]


def test_a_band_is_the_interval_of_each_point_in_any_order_of_runs():
    scores = np.random.default_rng(0).random((3, 6))
    expected = np.transpose([iqm_interval([point[::-1]], 500) for point in scores])
    assert iqm_interval([scores], 500) == pytest.approx(expected)


@pytest.mark.parametrize("level", [0.95, 0.9875])
def test_the_paired_interval_is_scipys(level):
    random = np.random.default_rng(0)
    before = random.integers(0, 20, 200)
    after = before + random.integers(-1, 4, 200)
    expected = scipy_interval((after, before), lambda a, b, axis: np.mean(a - b, axis), level, paired=True)
    assert mean_interval(after - before, level) == pytest.approx(expected, abs=0.011)
