import numpy as np
import pytest
from adapters.market import HORIZON, MARKET
from stable_baselines3 import PPO

import gridfolk
from gridfolk.adapters.sb3 import GridfolkVecEnv

FORAGING = "Foraging-8x8-2p-3f-v3"


def test_slots_list_the_agents_world_by_world():
    env, batch = GridfolkVecEnv(FORAGING, 3), gridfolk.make_batch(FORAGING, 3, seed=5)
    env.seed(5)
    np.testing.assert_array_equal(env.reset(), batch.reset().obs["agents"].reshape(6, 15))
    actions = batch.sample_actions()
    seen = env.step(actions["agents"].ravel())[0]
    np.testing.assert_array_equal(seen, batch.step(actions).obs["agents"].reshape(6, 15))
    assert env.num_envs == 6 and not np.array_equal(env.reset(), batch.reset(seed=5).obs["agents"])


@pytest.mark.parametrize("buying", [0, 1])
def test_an_end_keeps_its_observation_and_says_whether_time_ran_out(buying):
    env = GridfolkVecEnv(MARKET, 4, group="buyers", seed=0)
    env.reset()
    while not (outcome := env.step(np.full(8, buying)))[2].any():
        pass
    seen, _, done, infos = outcome
    for slot, info in enumerate(infos):
        assert bool(info) == done[slot] and seen[slot, 0] > 0
        if done[slot]:
            assert info["TimeLimit.truncated"] is (not buying)
            assert (info["terminal_observation"][0] == 0) == buying and info["terminal_observation"][
                1
            ] == slot % 2


def test_other_groups_follow_the_given_policy():
    env = GridfolkVecEnv(MARKET, 2, group="seller", others=lambda step: {"buyers": [[1, 0], [0, 0]]})
    before = env.reset()["stock"]
    seen, rewards, _, _ = env.step(np.array([[1, 0], [0, 2]]))
    assert (before - seen["stock"]).tolist() == [[1], [0]] and rewards.tolist() == [10, 2]
    assert np.stack(env.env_method("action_masks")).tolist() == [[True] * 4 + [False]] * 2


def test_groups_with_different_spaces_need_a_choice():
    with pytest.raises(gridfolk.InputError, match="group: .*buyers, seller"):
        GridfolkVecEnv(MARKET)


def test_bad_arguments_are_named():
    with pytest.raises(gridfolk.InputError, match="num_worlds"):
        GridfolkVecEnv(FORAGING, 0)
    env = GridfolkVecEnv(FORAGING, 3)
    env.reset()
    with pytest.raises(gridfolk.InputError, match=r"shape \(6,\), not \(3,\)"):
        env.step(np.zeros(3, int))


def test_ppo_trains_on_dict_observations_with_an_objective():
    env = GridfolkVecEnv(MARKET, 4, group="seller", objective="F player_i_bought", render_mode="rgb_array")
    assert set(env.observation_space) == {"observation/stock", "observation/clock", "monitor", "time_left"}
    model = PPO("MultiInputPolicy", env, n_steps=HORIZON, batch_size=4 * HORIZON, n_epochs=1).learn(1)
    assert model.rollout_buffer.rewards.max() >= 10 and env.render().ndim == 3
