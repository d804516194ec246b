import numpy as np
import pettingzoo
import pytest
from adapters.market import HORIZON, MARKET
from pettingzoo.test import api_test, max_cycles_test, render_test, state_test

import gridfolk

FORAGING = "Foraging-5x5-2p-1f-v3"


def started(world_id, **options):
    env = gridfolk.make(world_id, **options)
    env.reset(seed=0)
    return env


def test_the_last_step_reports_everyone_and_then_nobody_is_left():
    env = started(MARKET)
    for _ in range(HORIZON):
        assert env.agents == env.possible_agents
        _, rewards, terminated, truncated, _ = env.step({"seller_0": [1, 2]})
    assert rewards == {"buyer_0": 0, "buyer_1": 0, "seller_0": 12}
    assert set(truncated.values()) == {True} and set(terminated.values()) == {False} and env.agents == []
    with pytest.raises(gridfolk.StateError, match="reset"):
        env.step({})


def test_actions_go_by_name_and_not_by_order():
    assert started(MARKET).step({"buyer_1": 1, "buyer_0": 0})[1] == {
        "buyer_0": 0,
        "buyer_1": 1,
        "seller_0": 0,
    }


@pytest.mark.parametrize(
    ("world_id", "actions", "message"),
    [
        (FORAGING, {"player_0": 1}, "no action for player_1"),
        (FORAGING, {"player_0": 1, "playr_1": 1}, "did you mean 'player_1'"),
        (FORAGING, {"player_0": 1, "player_1": 6}, "player_1 must be from 0 to 5, not 6"),
        (FORAGING, [1, 1], "dict"),
        (MARKET, {"seller_0": 1}, "seller_0 must be 2 integers"),
        (MARKET, {"seller_0": [1, 1, 1]}, "seller_0 must be 2 integers"),
        (MARKET, {"seller_0": [0, 3]}, "head 1, must be from 0 to 2"),
    ],
)
def test_a_bad_action_is_named_and_changes_nothing(world_id, actions, message):
    env = started(world_id)
    with pytest.raises(gridfolk.InputError, match=message):
        env.step(actions)
    assert env.batch.arrays.step_count[0] == 0


def test_later_steps_leave_returned_values_alone():
    env = started(MARKET)
    seen, _, _, _, infos = env.step({})
    env.step({"buyer_0": 1})
    assert seen["seller_0"]["clock"] == [1]
    assert [mask.tolist() for mask in infos["seller_0"]["action_mask"]] == [[1, 1], [1, 1, 0]]


def test_paid_milestones_follow_the_monitors_state():
    milestones = [
        {"atom": "player_i_failed_load", "amount": 0.1},
        {"atom": "player_i_loaded", "amount": 1, "target": True},
    ]
    objective = {"formula": "F player_i_loaded", "reward_mode": "handcrafted", "milestones": milestones}
    env = gridfolk.make(FORAGING, objective=objective)
    env.reset(options={"layout": {"players": [[0, 0, 1], [4, 4, 1]], "food": [[0, 1, 2]]}})
    seen = env.step({"player_0": 5, "player_1": 0})[0]
    assert [seen[agent]["monitor"].tolist() for agent in env.agents] == [[1, 0, 1], [1, 0, 0]]
    assert env.state() in env.state_space


def test_an_env_without_a_seed_is_not_repeated():
    first, second = (gridfolk.make("Foraging-19x19-9p-4f-v3").reset()[0]["player_0"] for _ in range(2))
    assert not np.array_equal(first, second)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_the_aec_env_passes_pettingzoos_own_tests(monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    monkeypatch.setattr("gridfolk.adapters.single_env._RENDER_FPS", 1000)

    too_heavy = {"min_food_level": 9, "max_food_level": 9}  # so that only the limit ends an episode

    class Module:
        env = staticmethod(lambda **options: gridfolk.make_aec(FORAGING, **too_heavy, **options))
        parallel_env = staticmethod(lambda **options: gridfolk.make(FORAGING, **too_heavy, **options))

    api_test(Module.env(), num_cycles=60)
    state_test(Module.env(), Module.parallel_env(), num_cycles=10)
    max_cycles_test(Module)
    render_test(Module.env)


@pytest.mark.skipif(not hasattr(pettingzoo, "make"), reason="this PettingZoo has no registry")
def test_pettingzoos_registry_has_the_presets():
    assert pettingzoo.make("parallel", "gridfolk/Foraging-8x8-2p-3f-v3", max_cycles=7).max_cycles == 7
    assert isinstance(pettingzoo.make("aec", "gridfolk/Foraging-8x8-2p-3f-v3"), pettingzoo.AECEnv)


def test_a_trainer_may_pass_its_own_render_mode():
    env = started(FORAGING)
    assert env.render("rgb_array").ndim == 3
    with pytest.warns(UserWarning, match="render_mode"):
        assert env.render() is None
