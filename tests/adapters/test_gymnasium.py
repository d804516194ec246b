import copy
import pickle

import gymnasium
import numpy as np
import pytest
from adapters.market import HORIZON, MARKET

import gridfolk
from gridfolk.adapters.gymnasium import register

FORAGING = "Foraging-5x5-2p-2f-v3"
NONE, NORTH, SOUTH, WEST, EAST, LOAD = range(6)
# P . . . .
# 2 P . . .
# . . . . 1
LAYOUT = {"layout": {"players": [[0, 0, 1], [1, 1, 1]], "food": [[1, 0, 2], [2, 4, 1]]}}
LAST_FOOD = {"layout": {"players": [[0, 0, 1], [1, 1, 1]], "food": [[1, 0, 2]]}}


def started(layout=LAYOUT, **options):
    env = gridfolk.make_gymnasium(FORAGING, **options)
    env.reset(options=layout)
    return env


def test_a_step_gives_plain_python_values():
    seen, rewards, terminated, truncated, info = started().step((LOAD, LOAD))
    assert type(seen) is tuple and [type(reward) for reward in rewards] == [float, float]
    assert rewards == pytest.approx([1 / 3, 1 / 3])
    assert terminated is False and truncated is False and info == {}


@pytest.mark.parametrize(
    ("layout", "truncate", "flags"),
    [
        (LAYOUT, False, (True, False)),
        (LAYOUT, True, (False, True)),
        (LAST_FOOD, False, (True, False)),
        (LAST_FOOD, True, (True, False)),
    ],
)
def test_foraging_reports_its_limit_as_termination_unless_asked(layout, truncate, flags):
    env = started(layout, max_steps=1, truncate_at_limit=truncate)
    assert env.step([LOAD, LOAD])[2:] == (*flags, {})
    assert env.game_over


def test_foraging_attributes_follow_the_game():
    env = started()
    player = env.players[1]
    assert (env.n_agents, env.current_step, env.game_over, env._max_episode_steps) == (2, 0, False, 50)
    assert (env.field_size, env.rows, env.cols, env.sight, env.max_num_food) == ((5, 5), 5, 5, 5, 2)
    assert env.field.dtype == np.int32 and np.argwhere(env.field).tolist() == [[1, 0], [2, 4]]
    env.step([LOAD, LOAD])
    assert player.reward == pytest.approx(1 / 3)
    env.step([NONE, EAST])
    assert (player.position, player.level, player.reward, env.current_step) == ((1, 2), 1, 0, 2)
    assert player.score == pytest.approx(1 / 3) and env.field.sum() == 1


def test_valid_actions_leave_out_walls_and_food():
    own = ([NONE, EAST, LOAD], [NONE, NORTH, SOUTH, EAST, LOAD])
    assert started().get_valid_actions() == [(first, second) for first in own[0] for second in own[1]]


def test_too_many_joint_actions_are_refused():
    env = gridfolk.make_gymnasium("Foraging-19x19-30p-1f-v3")
    env.reset()
    with pytest.raises(gridfolk.InputError, match="joint actions"):
        env.get_valid_actions()


def test_seed_changes_later_starts_and_not_this_episode():
    env = started()
    env.seed(7)
    assert env.players[0].position == (0, 0)
    np.testing.assert_array_equal(env.reset()[0], env.reset(seed=7)[0])


@pytest.mark.parametrize("action", [np.array([4, 4]), np.uint8([4, 4]), range(4, 6)])
def test_any_sequence_of_integers_is_an_action(action):
    env = started()
    env.step(action)
    assert env.players[0].position == (0, 1)


@pytest.mark.parametrize(
    "action",
    [
        [4],
        [4, 4, 4],
        [4, 6],
        [4, -1],
        [4, 1.0],
        [4, True],
        [4, None],
        [4, 2**70],
        "44",
        4,
        None,
        {0: 4, 1: 4},
    ],
)
def test_a_bad_action_is_refused_and_changes_nothing(action):
    env = started()
    with pytest.raises(gridfolk.InputError, match="action"):
        env.step(action)
    assert (env.current_step, env.players[0].position) == (0, (0, 0))


def test_stepping_needs_a_running_episode():
    env = gridfolk.make_gymnasium(FORAGING, max_steps=1)
    for _ in range(2):
        with pytest.raises(gridfolk.StateError, match="reset"):
            env.step([0, 0])
        env.reset()
        env.step([0, 0])


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_a_copy_plays_on_by_itself(duplicate):
    env = started(objective="F player_i_loaded")
    env.step([LOAD, LOAD])
    twin = duplicate(env)
    assert twin.step([EAST, NONE])[4]["labels"]["player_0_loaded_ever"]
    assert (twin.players[0].position, env.players[0].position) == ((0, 1), (0, 0))


def test_an_objective_adds_the_monitor_labels_and_verdicts():
    env = started(objective="F player_i_loaded")
    seen, _, _, _, info = env.step([LOAD, LOAD])
    assert list(seen[0]) == ["observation", "monitor", "time_left"] and seen in env.observation_space
    assert seen[0]["monitor"].tolist() == [0, 1] and seen[0]["time_left"] == pytest.approx([49 / 50])
    assert info["satisfied"] == (True, True) and info["labels"]["player_1_loaded"]


def test_masks_fit_the_action_space_and_the_limit_is_flagged_for_epymarl():
    env = gridfolk.make_gymnasium(MARKET)
    env.reset(seed=0)
    infos = [env.step([0, 0, [1, 2]])[4] for _ in range(HORIZON)]
    assert all(env.action_space.sample(infos[0]["action_mask"])[2][1] != 2 for _ in range(20))
    assert ["episode_limit" in info for info in infos] == [False] * (HORIZON - 1) + [True]


def test_presets_take_options_and_have_no_time_limit_wrapper():
    env = gymnasium.make("gridfolk:gridfolk/Foraging-8x8-2p-3f-v3", max_steps=60, render_mode="ansi_list")
    env.reset(seed=0)
    assert [env.step((0, 0))[2] for _ in range(60)] == [False] * 59 + [True]
    assert env.spec.max_episode_steps is None and len(env.render()) == 61


def test_any_id_can_be_made_by_keyword_or_registered():
    assert gymnasium.make("gridfolk/World-v0", world_id="Foraging-6x6-3p-1f-v3").unwrapped.n_agents == 3
    name = register("Foraging-7x7-4p-1f-pen-v3", max_steps=9)
    assert name == "gridfolk/Foraging-7x7-4p-1f-pen-v3"
    assert gymnasium.make(name).unwrapped._max_episode_steps == 9
    with pytest.raises(gridfolk.InputError, match="sight"):
        register(FORAGING, "Short-v0", sigt=1)
    assert "Short-v0" not in gymnasium.registry


def test_the_lbforaging_module_serves_that_packages_ids():
    from gridfolk.adapters import lbforaging

    env = gymnasium.make("Foraging-2s-19x19-9p-4f-coop-v3").unwrapped
    assert (env.sight, env.rows, env.n_agents, env.max_num_food) == (2, 19, 9, 4)
    assert {"Foraging-5x5-2p-1f-v3", "Foraging-15x15-3p-5f-v1"} <= set(lbforaging.IDS)


def test_options_of_the_batch_are_not_taken():
    with pytest.raises(gridfolk.InputError, match="num_envs.*make_batch"):
        gridfolk.make_gymnasium(FORAGING, num_envs=2)
