import numpy as np
import pytest

from gridfolk.engine import COL_STEP, EAST, NORTH, ROW_STEP, SOUTH, WEST, copy_window, on_grid


def test_north_is_up_and_east_is_right():
    steps = [(ROW_STEP[way], COL_STEP[way]) for way in (NORTH, EAST, SOUTH, WEST)]
    assert steps == [(-1, 0), (0, 1), (1, 0), (0, -1)]


def test_on_grid_keeps_rows_and_columns_apart():
    inside = [(row, col) for row in range(-1, 4) for col in range(-1, 4) if on_grid(row, col, 1, 2)]
    assert inside == [(0, 0), (0, 1)]


@pytest.mark.parametrize(("lines", "span"), [(1, 1), (3, 3), (3, 5), (4, 2), (11, 13)])
def test_a_window_is_a_slice_of_the_map_padded_with_zeros(lines, span):
    layers = np.arange(1, 41, dtype=np.uint8).reshape(4, 5, 2)
    padded = np.pad(layers, ((20, 20), (20, 20), (0, 0)))
    for row in range(-8, 12):
        for col in range(-8, 13):
            window = np.full((lines, span, 2), 99, np.uint8)
            copy_window(layers, row, col, window)
            top, left = 20 + row - lines // 2, 20 + col - span // 2
            assert np.array_equal(window, padded[top : top + lines, left : left + span])
