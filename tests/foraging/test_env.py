import copy

import gymnasium
import numpy as np
import pytest

import gridfolk
from gridfolk.adapters.lbforaging import Action, ForagingEnv
from gridfolk.worlds.predator_prey import GridWorldEnv

ARGUMENTS = {
    "players": 2,
    "min_player_level": 1,
    "max_player_level": 3,
    "min_food_level": 1,
    "max_food_level": None,
    "field_size": (7, 8),
    "max_num_food": 2,
    "sight": 8,
    "max_episode_steps": 30,
    "force_coop": False,
}


@pytest.fixture
def env():
    env = ForagingEnv(**ARGUMENTS)
    env.reset(seed=0)
    env.field[:] = 0
    env.field[3, 3], env.field[3, 5] = 2, 1
    env._food_spawned = env.field.sum()
    for player, cell in zip(env.players, [(3, 2), (2, 3)], strict=True):
        player.position, player.level = cell, 1
    return env


def test_lbforagings_arguments_work_by_position_and_in_a_registration():
    gymnasium.register("Mine-v0", "gridfolk.adapters.lbforaging:ForagingEnv", kwargs=ARGUMENTS)
    by_position = ForagingEnv(*ARGUMENTS.values())
    registered = gymnasium.make("Mine-v0", disable_env_checker=True)
    np.testing.assert_array_equal(by_position.reset(seed=1)[0], registered.reset(seed=1)[0])
    assert (by_position.rows, by_position.cols, by_position.max_player_level.tolist()) == (7, 8, [3, 3])
    with pytest.raises(gridfolk.InputError, match="^field_size: is required"):
        ForagingEnv(players=2)


def test_what_is_written_is_observed_and_played(env):
    field = env.field
    assert env.test_make_gym_obs()[0].tolist() == [3, 3, 2, 3, 5, 1, 3, 2, 1, 2, 3, 1]
    assert (Action.LOAD, Action.LOAD) in env.get_valid_actions()
    assert env.step([Action.LOAD, Action.LOAD])[1] == pytest.approx([1 / 3, 1 / 3])
    assert np.argwhere(field).tolist() == [[3, 5]]


def test_a_copy_keeps_what_was_written_and_a_reset_drops_it(env):
    assert copy.deepcopy(env).step([0, 0])[0][0][:3].tolist() == [3, 3, 2]
    fresh = ForagingEnv(**ARGUMENTS)
    np.testing.assert_array_equal(env.reset(seed=5)[0], fresh.reset(seed=5)[0])
    np.testing.assert_array_equal(env.field, fresh.field)


def test_what_lies_beside_a_cell(env):
    assert (env.adjacent_food(3, 4), env.adjacent_food_location(3, 4)) == (3, (3, 3))
    assert env.adjacent_players(3, 3) == env.players
    assert env.neighborhood(3, 4).tolist() == [[0, 0, 0], [2, 0, 1], [0, 0, 0]]
    assert env.neighborhood(3, 3, ignore_diag=True) == 4


def test_what_cannot_take_effect_says_so(env):
    with pytest.raises(gridfolk.InputError, match="^position"):
        env.players[0].position = (7, 0)
    with pytest.warns(UserWarning, match="setting sight does not change"):
        env.sight = 1
    with pytest.raises(AttributeError, match="layout"):
        env.spawn_food(1, [1], [1])
    env.field[0, 0] = 1
    with pytest.raises(gridfolk.InputError, match="has 3 foods, but max_num_food is 2"):
        env.step([0, 0])


@pytest.mark.parametrize(
    ("base", "hook"),
    [(ForagingEnv, "adjacent_players"), (ForagingEnv, "spawn_food"), (GridWorldEnv, "_initialize_obstacles")],
)
def test_an_override_that_would_be_ignored_is_refused(base, hook):
    with pytest.raises(gridfolk.PluginError, match=f"overrides {hook}, which gridfolk never calls"):
        type("Variant", (base,), {hook: lambda self: None})
