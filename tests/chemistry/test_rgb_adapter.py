import copy
import pickle

import numpy as np
import pytest
from chemistry.dishes import TWO
from pettingzoo.test import parallel_api_test

import gridfolk
from gridfolk.adapters.rgb import Palette, RGBObservationWrapper
from gridfolk.worlds.chemistry import ChemistryRGBObservationWrapper, make_chemistry_env

RED, BLUE, CLEAR = (255, 0, 0, 255), (0, 0, 255, 255), (9, 9, 9, 0)
FLOOR = np.array([[[CLEAR] * 2] * 2, [[RED] * 2] * 2], np.uint8)
DOTS = np.array([[[CLEAR] * 2] * 2, [[BLUE, CLEAR], [CLEAR, CLEAR]]], np.uint8)


def test_upper_layers_cover_lower_ones_only_where_they_are_opaque():
    picture = Palette({"floor": FLOOR, "dots": DOTS}).paint({"floor": [[1, 0]], "dots": [[1, 0]]})
    red, blue, black = [255, 0, 0], [0, 0, 255], [0, 0, 0]
    assert picture.tolist() == [[blue, red, black, black], [red, red, black, black]]


@pytest.mark.parametrize(
    ("layers", "cause"),
    [
        ({"floor": [[2]], "dots": [[0]]}, "floor: ids must be from 0 to 1"),
        ({"floor": [[0]], "dots": [[-1]]}, "dots: ids must be from 0 to 1"),
        ({"floor": [[0]]}, "dots: this layer is missing"),
        ({"floor": [[0]], "dots": [[0, 0]]}, "one shape"),
        ({"floor": [[0.5]], "dots": [[0]]}, "must be integers"),
    ],
)
def test_bad_layers_are_refused(layers, cause):
    with pytest.raises(gridfolk.InputError, match=cause):
        Palette({"floor": FLOOR, "dots": DOTS}).paint(layers)


@pytest.mark.parametrize("tiles", [{}, {"a": FLOOR[..., :3]}, {"a": FLOOR, "b": DOTS[:, :1, :1]}, {"a": 1.5}])
def test_bad_tiles_are_refused(tiles):
    with pytest.raises(gridfolk.InputError):
        Palette(tiles)


def test_without_a_palette_any_world_is_seen_as_its_picture():
    env = RGBObservationWrapper(gridfolk.make("Foraging-6x6-2p-2f-v3"), cell=10)
    seen, _ = env.reset(seed=0)
    assert env.observation_space("player_0").contains(seen["player_0"])
    assert seen["player_0"].shape == (60, 60, 3)
    assert not np.shares_memory(seen["player_0"], seen["player_1"])
    assert (env.reset(seed=1)[0]["player_0"] != seen["player_0"]).any()


def test_an_objectives_monitor_and_time_stay_beside_the_picture():
    env = make_chemistry_env(TWO, 2, render_mode="rgb_array", objective="F player_i_food_metabolized")
    seen = env.reset(seed=0)[0]["player_0"]
    assert {key: part.shape for key, part in seen.items()} == {
        "observation": (88, 88, 3),
        "monitor": (2,),
        "time_left": (1,),
    }
    assert env.observation_space("player_0").contains(seen)


def test_a_wrapped_env_keeps_to_the_parallel_api():
    parallel_api_test(
        make_chemistry_env(TWO, 2, max_episode_steps=10, render_mode="rgb_array"), num_cycles=12
    )


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_a_copy_of_a_wrapped_env_plays_on_alike(clone):
    env = make_chemistry_env(TWO, 2, seed=0, render_mode="rgb_array")
    env.reset()
    other = clone(env)
    np.testing.assert_equal(other.step({"player_0": 1}), env.step({"player_0": 1}))


def test_the_chemistry_wrapper_needs_structured_chemistry_observations():
    with pytest.raises(gridfolk.InputError, match="structured observations"):
        ChemistryRGBObservationWrapper(make_chemistry_env(TWO, flatten_observations=True))
    with pytest.raises(TypeError, match="needs a chemistry env"):
        ChemistryRGBObservationWrapper(gridfolk.make("Foraging-6x6-2p-2f-v3"))
