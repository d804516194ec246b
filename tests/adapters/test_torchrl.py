import gymnasium
import numpy as np
import pytest
import torch
from adapters.market import MARKET
from torchrl.envs import ActionMask, check_env_specs

import gridfolk
from gridfolk.adapters.torchrl import GridfolkEnv, LBForagingEnv, LBForagingWrapper

FORAGING = "Foraging-8x8-2p-3f-v3"
LOAD = 5


def layout_of(tensordict):
    return {key: (tuple(value.shape), value.dtype) for key, value in tensordict.items(True, True)}


@pytest.mark.parametrize(("categorical", "action_shape"), [(True, (3, 2)), (False, (3, 2, 6))])
def test_the_wrappers_rollout_has_exactly_these_entries(categorical, action_shape):
    env = LBForagingWrapper(env=gymnasium.make(f"gridfolk/{FORAGING}"), categorical_actions=categorical)
    check_env_specs(env)
    rollout = env.rollout(3)
    flags = dict.fromkeys(("done", "terminated", "truncated"), ((3, 1), torch.bool))
    common = {("agents", "observation"): ((3, 2, 15), torch.float32), **flags}
    assert layout_of(rollout.exclude("next")) == {**common, ("agents", "action"): (action_shape, torch.int64)}
    assert layout_of(rollout["next"]) == {**common, ("agents", "reward"): ((3, 2, 1), torch.float32)}
    assert (rollout["agents"].batch_size, rollout.device, env.batch_size) == ((3, 2), None, ())
    assert (env.n_agents, env.group_map) == (2, {"agents": ["0", "1"]}) and FORAGING in env.available_envs


@pytest.mark.parametrize("limit", [{"max_steps": 1}, {"max_episode_steps": 1}], ids=["own", "TimeLimit"])
@pytest.mark.parametrize(("level", "terminated"), [(1, True), (2, False)], ids=["cleared", "food left"])
def test_the_limit_truncates_unless_the_last_food_goes(limit, level, terminated):
    env = LBForagingWrapper(gymnasium.make(f"gridfolk/{FORAGING}", **limit))
    start = env.reset(options={"layout": {"players": [[0, 0, 1], [7, 7, 1]], "food": [[0, 1, level]]}})
    after = env.step(start.set(("agents", "action"), torch.tensor([LOAD, 0])))["next"]
    assert (after["done"], after["terminated"], after["truncated"]) == (True, terminated, not terminated)


def test_frame_skip_repeats_an_action_until_the_episode_ends():
    env = LBForagingEnv(FORAGING, frame_skip=3, max_steps=7, allow_done_after_reset=False, seed=0)
    assert (len(env.rollout(10)), env.unwrapped.current_step) == (3, 7)


def test_the_seed_goes_to_the_next_reset_only():
    env, plain = LBForagingEnv(FORAGING, seed=4), gridfolk.make_gymnasium(FORAGING)
    expected = [plain.reset(seed=4)[0], plain.reset()[0], plain.reset(seed=9)[0]]
    starts = [env.reset(), env.reset()]
    env.set_seed(9)
    np.testing.assert_array_equal(
        [start["agents", "observation"] for start in (*starts, env.reset())], expected
    )


@pytest.mark.parametrize("options", [{"grid_observation": True}, {"objective": "F player_i_loaded"}])
def test_the_wrapper_takes_other_observations(options):
    check_env_specs(LBForagingEnv(FORAGING, **options))


def test_the_wrapper_refuses_other_envs_and_batches():
    for other in (None, gymnasium.make("CartPole-v1"), gridfolk.make_gymnasium(MARKET)):
        with pytest.raises(TypeError, match="Level-Based Foraging"):
            LBForagingWrapper(other)
    with pytest.raises(RuntimeError, match="GridfolkEnv"):
        LBForagingEnv(FORAGING, batch_size=[2])


def test_closing_the_wrapper_closes_the_env():
    closed, inner = [], gridfolk.make_gymnasium(FORAGING)
    inner.close = lambda: closed.append(True)
    LBForagingWrapper(inner).close()
    assert closed == [True]


@pytest.mark.parametrize("categorical", [True, False])
def test_a_long_rollout_is_the_batchs_own_trajectory(categorical):
    env = GridfolkEnv(MARKET, 5, categorical, 2, return_state=True)
    rollout = env.rollout(20, break_when_any_done=False)
    ends = rollout["next", "done"][..., 0]
    assert (ends.any(0) & ~ends.all(0)).any(), "worlds should end at different times"
    batch = gridfolk.make_batch(MARKET, 5, seed=2)
    step = batch.reset()
    for now in rollout.unbind(1):
        np.testing.assert_array_equal(now["buyers", "observation"], step.obs["buyers"])
        np.testing.assert_array_equal(now["seller", "action_mask"], step.action_mask["seller"])
        actions = {group: now[group, "action"] for group in env.group_map}
        if not categorical:
            actions = {
                name: env.full_action_spec[name, "action"].to_categorical(a) for name, a in actions.items()
            }
        step = batch.step(actions)
        led_to = np.where(step.done[:, None, None], step.final_obs["buyers"], step.obs["buyers"])
        np.testing.assert_array_equal(now["next", "buyers", "observation"], led_to)
        np.testing.assert_array_equal(now["next", "seller", "reward"][..., 0], step.reward["seller"])
        np.testing.assert_array_equal(now["next", "truncated"][:, 0], step.truncated)
    check_env_specs(env, break_when_any_done="both")


def test_a_rollout_can_wait_for_every_world_to_finish():
    rollout = GridfolkEnv(MARKET, 16, seed=0).rollout(50, break_when_any_done=False, break_when_all_done=True)
    assert rollout["next", "done"][:, -1].all() and not rollout["next", "done"][:, -2].all()


def test_masks_steer_random_actions():
    env = GridfolkEnv(MARKET, 64, seed=0)
    env = env.append_transform(ActionMask(("seller", "action"), ("seller", "action_mask")))
    seller = env.rollout(2, break_when_any_done=False)["seller"]
    chosen, allowed = seller["action"][..., 1] == 2, seller["action_mask"][..., 4]
    assert chosen.any() and not allowed.all() and allowed[chosen].all()


@pytest.mark.parametrize(
    ("action", "message"),
    [(torch.zeros(3, 2, 6, dtype=int), "exactly one"), (torch.ones(3, 2, dtype=int), "last axis of 6")],
)
def test_bad_one_hot_actions_are_refused(action, message):
    env = GridfolkEnv(FORAGING, 3, categorical_actions=False)
    with pytest.raises(gridfolk.InputError, match=message):
        env.step(env.reset().set(("agents", "action"), action))
