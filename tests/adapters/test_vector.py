import gymnasium
import numpy as np
import pytest
from adapters.market import HORIZON, MARKET
from gymnasium.vector import AutoresetMode

import gridfolk
from gridfolk.adapters.gymnasium import GridfolkVectorEnv

WORLDS = 16
BUY = (np.ones(WORLDS, int), np.zeros(WORLDS, int), np.tile([1, 2], (WORLDS, 1)))


def until_some_end(mode, **options):
    envs = GridfolkVectorEnv(MARKET, WORLDS, autoreset_mode=mode, **options)
    envs.reset(seed=0)
    while not (outcome := envs.step(BUY))[2].any():
        pass
    assert not outcome[2].all()
    return envs, outcome


def test_make_vec_gives_the_native_batch():
    envs = gymnasium.make_vec("gridfolk:gridfolk/Foraging-8x8-2p-3f-v3", 5, max_steps=2)
    batch = gridfolk.make_batch("Foraging-8x8-2p-3f-v3", 5, seed=3)
    assert isinstance(envs, GridfolkVectorEnv) and envs.metadata["autoreset_mode"] is AutoresetMode.NEXT_STEP
    np.testing.assert_array_equal(np.stack(envs.reset(seed=3)[0], 1), batch.reset().obs["agents"])
    for _ in range(2):
        actions = envs.action_space.sample()
        seen, rewards, _, truncated, _ = envs.step(actions)
        step = batch.step({"agents": np.stack(actions, 1)})
        np.testing.assert_array_equal(np.stack(seen, 1), step.obs["agents"])
    assert seen in envs.observation_space and rewards.shape == (5, 2) and truncated.all()


def test_next_step_shows_the_end_and_then_resets_in_place_of_a_step():
    envs, (seen, rewards, ended, _, _) = until_some_end(AutoresetMode.NEXT_STEP)
    assert not seen[2]["stock"][ended].any() and (rewards == [1, 0, 12]).all()
    later, rewards, terminated, _, _ = envs.step(BUY)
    assert not (later[2]["clock"][ended].any() or rewards[ended].any() or terminated[ended].any())
    assert (later[2]["clock"][~ended] == seen[2]["clock"][~ended] + 1).all()


def test_same_step_resets_at_once_and_keeps_the_end_in_the_info():
    envs, (seen, rewards, ended, _, info) = until_some_end("SameStep", objective="F player_i_bought")
    assert (seen[2]["observation"]["stock"][ended] >= 2).all() and (rewards[ended, 2] == 12).all()
    np.testing.assert_array_equal(info["_final_obs"], ended)
    assert [final is not None for final in info["final_obs"]] == ended.tolist()
    final = info["final_obs"][ended.argmax()]
    assert final in envs.single_observation_space and final[2]["observation"]["stock"] == [0]
    assert info["final_info"]["satisfied"][ended, 0].all() and not info["satisfied"][ended].any()
    assert info["final_info"]["labels"]["terminal"][ended].all()


def test_disabled_waits_for_a_reset_of_the_finished_worlds():
    envs, (seen, _, ended, _, _) = until_some_end("disabled")
    with pytest.raises(gridfolk.StateError, match="reset_mask"):
        envs.step(BUY)
    later, info = envs.reset(options={"reset_mask": ended})
    np.testing.assert_array_equal(later[2]["clock"][:, 0], np.where(ended, 0, seen[2]["clock"][:, 0]))
    np.testing.assert_array_equal(info["_action_mask"], ended)
    assert envs.step(BUY)[0][2]["clock"].max() <= HORIZON


@pytest.mark.parametrize(
    ("actions", "message"),
    [
        (BUY[:2], "needs 3 entries"),
        ((BUY[0][:3], *BUY[1:]), r"buyer_0 must have shape \(16,\)"),
        (([[0], [0, 1]], *BUY[1:]), r"buyer_0 must have shape \(16,\)"),
        ((BUY[0] * 2, *BUY[1:]), "buyer_0 in world 0 must be from 0 to 1"),
    ],
)
def test_bad_actions_are_named(actions, message):
    envs = GridfolkVectorEnv(MARKET, WORLDS)
    envs.reset()
    with pytest.raises(gridfolk.InputError, match=message):
        envs.step(actions)


def test_an_unknown_mode_gets_the_nearest():
    with pytest.raises(gridfolk.InputError, match="autoreset_mode.*did you mean 'SameStep'"):
        GridfolkVectorEnv(MARKET, autoreset_mode="same_stp")


def test_each_world_is_rendered():
    envs = GridfolkVectorEnv(MARKET, 3, render_mode="ansi")
    stocks = envs.reset()[0][2]["stock"][:, 0]
    assert [text.split().index("s") for text in envs.render()] == stocks.tolist()
