import numpy as np
import pytest
from scipy import stats

from gridfolk.engine import (
    kernel,
    random_below,
    random_free_cell,
    random_normal,
    random_order,
    random_true,
    random_uniform,
)
from gridfolk.engine.random import derive_seed, first_uniform_below, mix_bits, new_streams

DRAWS = 6000


def draws(draw, *arguments, across_worlds=False):
    rng = new_streams(0, DRAWS)
    return np.array([draw(rng, index * across_worlds, *arguments) for index in range(DRAWS)])


def uniform_over(values, choices):
    found, counts = np.unique(values, axis=0, return_counts=True)
    return found.tolist() == choices and stats.chisquare(counts).pvalue > 1e-3


def test_the_generator_is_splitmix64():
    assert mix_bits(np.uint64(0x9E3779B97F4A7C15)) == 0xE220A8397B1DCDAF


@pytest.mark.parametrize("across_worlds", [False, True])
def test_distributions_hold_along_a_stream_and_across_worlds(across_worlds):
    assert uniform_over(draws(random_below, 7, across_worlds=across_worlds), list(range(7)))
    assert stats.kstest(draws(random_uniform, across_worlds=across_worlds), "uniform").pvalue > 1e-3
    assert stats.kstest(draws(random_normal, across_worlds=across_worlds), "norm").pvalue > 1e-3


def test_the_largest_bound_does_not_overflow():
    assert stats.kstest(draws(random_below, 2**32 - 1) / 2**32, "uniform").pvalue > 1e-3


def test_every_order_is_equally_likely():
    @kernel
    def shuffled(rng, world, order):
        random_order(rng, world, order)
        return 100 * order[0] + 10 * order[1] + order[2]

    assert uniform_over(draws(shuffled, np.zeros(3, np.int64)), [12, 21, 102, 120, 201, 210])


def test_a_true_flag_is_drawn_uniformly_if_there_is_one():
    assert uniform_over(draws(random_true, np.array([0, 1, 1, 0, 1], bool)), [1, 2, 4])
    assert random_true(new_streams(0, 1), 0, np.zeros(3, bool)) == -1


@pytest.mark.parametrize("shape", [(2, 3), (12, 15)], ids=["roomy", "crowded"])
def test_a_free_cell_is_drawn_uniformly_if_there_is_one(shape):
    taken = np.ones(shape, np.uint8)
    assert random_free_cell(new_streams(0, 1), 0, taken) == (-1, -1)
    taken[0, 0] = taken[0, 2] = taken[1, 1] = 0
    assert uniform_over(draws(random_free_cell, taken), [[0, 0], [0, 2], [1, 1]])


def test_a_stream_depends_on_the_seed_the_purpose_and_its_index_alone():
    assert np.array_equal(new_streams(3, 100)[:7], new_streams(3, 7))
    streams = [
        new_streams(3, 100),
        new_streams(4, 100),
        new_streams(3, 100, "actions"),
        new_streams(2**70, 100),
    ]
    assert len(np.unique(streams)) == 400
    assert len({derive_seed(1, 23), derive_seed(12, 3), derive_seed(1, 2, 3)}) == 3


@pytest.mark.parametrize("bound", [0, 0.004, 0.05, 1])
@pytest.mark.parametrize("count", [0, 1, 17, 48, 49, 300])
def test_a_search_for_a_low_draw_uses_the_stream_as_single_draws_would(count, bound):
    searched, drawn = new_streams(0, 20), new_streams(0, 20)
    for world in range(20):
        singles = ((index, random_uniform(drawn, world)) for index in range(count))
        expected = next(((index, draw) for index, draw in singles if draw < bound), (count, 1.0))
        assert first_uniform_below(searched, world, count, bound) == expected
    assert np.array_equal(searched, drawn)
