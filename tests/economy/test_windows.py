import numpy as np
import pytest

from gridfolk.engine.arrays import as_rows
from gridfolk.worlds.economy.builtin_scenarios import views

HEIGHT, WIDTH, DEPTH = 6, 9, 7


def cut(padded, row, col, side):
    return padded[row + 1 : row + 1 + side, col + 1 : col + 1 + side]


@pytest.mark.parametrize("radius", [0, 1, 2, 5, 12])
@pytest.mark.parametrize("dtype", [np.uint8, np.float64])
def test_a_window_is_a_cut_of_the_padded_map_from_every_cell(radius, dtype):
    rng, side = np.random.default_rng(radius), 2 * radius + 1
    loc = np.array([[*np.ndindex(HEIGHT, WIDTH), (-1, -1)]], np.int32)
    n = loc.shape[1]
    layers, owners = (
        rng.integers(3, size=(HEIGHT, WIDTH, DEPTH)),
        rng.integers(-n, n, (HEIGHT, WIDTH)).clip(-1),
    )
    windows, indices = (
        np.full((1, n, side * side * DEPTH), 9, np.float32),
        np.full((1, n, 2, side, side), 9, np.int16),
    )
    flags, size = views.on_map_flags(side, DEPTH), (HEIGHT, WIDTH, DEPTH)
    views.observe_layers(as_rows(0), layers.astype(dtype).reshape(1, -1), loc, windows, flags, size)
    views.observe_indices(as_rows(0), owners.astype(np.int16)[None, None], loc, indices, True, True)

    layers[..., -1] = 1
    margins = ((radius + 1,) * 2,) * 2
    people = np.stack([owners, np.arange(n - 1).reshape(HEIGHT, WIDTH)], axis=-1)
    for agent, (row, col) in enumerate(loc[0]):
        expected = cut(np.pad(layers, (*margins, (0, 0))), row, col, side)
        assert np.array_equal(windows[0, agent].reshape(side, side, DEPTH), expected)
        codes = np.select([people < 0, people == agent], [0, 1], people + 2)
        expected = cut(np.pad(codes, (*margins, (0, 0))), row, col, side)
        assert np.array_equal(indices[0, agent].transpose(1, 2, 0), expected)
