import numpy as np
import pytest

import gridfolk
from gridfolk.experiments.config.raw import read_raw_config, with_arrays

SHORT = {"learner": "random", "steps": 40, "num_envs": 2, "evaluation": {"episodes": 2, "checkpoints": 0}}


def test_an_array_among_the_options_comes_back_with_its_type():
    split = np.ones((2, 2), np.float32)
    raw = read_raw_config({"options": {"Shares": {"split": split}}, "sweep": {"options.size": np.arange(2)}})
    raw = raw.with_overrides({"options.more": np.arange(3)})
    options = with_arrays(raw.get("options"))
    np.testing.assert_array_equal(options["Shares"]["split"], split, strict=True)
    np.testing.assert_array_equal(options["more"], np.arange(3), strict=True)
    assert raw.get("sweep") == {"options.size": [0, 1]}


def test_an_array_and_its_list_are_the_same_run(tmp_path):
    experiment = {"world": "Foraging-8x8-2p-3f-v3", **SHORT}
    first = gridfolk.train({**experiment, "options": {"field_size": np.array([6, 7])}}, tmp_path, quiet=True)
    assert gridfolk.load_env(tmp_path).batch.world.options.field_size == (6, 7)
    assert gridfolk.train({**experiment, "options": {"field_size": [6, 7]}}, tmp_path, quiet=True) == first


def test_a_stored_array_that_is_none_is_refused():
    with pytest.raises(gridfolk.InputError, match="^options: .* is not an array"):
        with_arrays({"split": {"ndarray": ["a"], "dtype": "float64"}})
