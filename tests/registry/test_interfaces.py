"""Every world, held to the tests that other libraries publish."""

import pickle

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env, data_equivalence
from pettingzoo.test import parallel_api_test, parallel_seed_test
from registry.every_world import DISTINCT_IDS, EVERY_ID, short_episodes
from torchrl.envs import check_env_specs

import gridfolk
from gridfolk.adapters.sb3 import GridfolkVecEnv
from gridfolk.adapters.torchrl import GridfolkEnv

pytestmark = pytest.mark.filterwarnings("ignore:.*WARN:UserWarning", "ignore:the formula")
OBJECTIVES = pytest.mark.parametrize("objective", [None, "F timeout"])
EVERY_WORLD = pytest.mark.parametrize("world_id", EVERY_ID)
DISTINCT_WORLDS = pytest.mark.parametrize("world_id", DISTINCT_IDS)


@EVERY_WORLD
@OBJECTIVES
def test_pettingzoo_accepts_it(world_id, objective):
    def make():
        return gridfolk.make(world_id, objective=objective, **short_episodes(world_id))

    parallel_api_test(make(), num_cycles=20)
    parallel_seed_test(make, num_cycles=20)


@EVERY_WORLD
def test_torchrl_accepts_it(world_id):
    check_env_specs(GridfolkEnv(world_id, 3, **short_episodes(world_id, 2)), break_when_any_done="both")


@DISTINCT_WORLDS
def test_torchrl_accepts_it_with_one_hot_actions_a_state_and_an_objective(world_id):
    check_env_specs(GridfolkEnv(world_id, 2, False, return_state=True, objective="F timeout"))


@DISTINCT_WORLDS
def test_gymnasium_accepts_it(world_id):
    check_env(gridfolk.make_gymnasium(world_id), skip_render_check=True)
    envs = gymnasium.make_vec("gridfolk/World-v0", 2, world_id=world_id, **short_episodes(world_id, 2))
    assert envs.reset(seed=0)[0] in envs.observation_space
    for _ in range(3):
        assert envs.step(envs.action_space.sample())[0] in envs.observation_space


@DISTINCT_WORLDS
def test_each_group_fits_stable_baselines(world_id):
    for group in gridfolk.make_batch(world_id).groups:
        env = GridfolkVecEnv(world_id, 2, group=group, seed=0, **short_episodes(world_id, 2))
        env.reset()
        done = np.zeros(1, bool)
        while not done.any():
            _, _, done, infos = env.step(np.array([env.action_space.sample() for _ in range(env.num_envs)]))
        assert infos[done.argmax()]["terminal_observation"] in env.observation_space


@DISTINCT_WORLDS
@OBJECTIVES
def test_a_single_env_is_the_first_world_of_a_batch(world_id, objective):
    env, batch = gridfolk.make(world_id, objective=objective), gridfolk.make_batch(world_id, 2, 7)
    seen, step = env.reset(seed=7)[0], batch.reset()
    while env.agents and batch.arrays.step_count[0] < 10:
        drawn, actions = batch.sample_actions(), {}
        for name, group in batch.groups.items():
            for index, agent in enumerate(group.agents):
                own, row = seen[agent]["observation"] if objective else seen[agent], step.obs[name]
                expected = (
                    {key: part[0, index] for key, part in row.items()}
                    if isinstance(row, dict)
                    else row[0, index]
                )
                np.testing.assert_equal(own, expected)
                assert seen[agent] in env.observation_space(agent)
                actions[agent] = drawn[name][0, index]
        (seen, rewards, *_), step = env.step(actions), batch.step(drawn)
        assert objective or list(rewards.values()) == step.reward.all[0].tolist()
    assert env.state() in env.state_space


@DISTINCT_WORLDS
def test_a_pickled_env_plays_on_alike(world_id):
    env = gridfolk.make(world_id, render_mode="ansi")
    env.reset(seed=0)
    twin = pickle.loads(pickle.dumps(env))
    actions = {agent: env.action_space(agent).sample() for agent in env.agents}
    assert data_equivalence(env.step(actions), twin.step(actions), exact=True)
    assert isinstance(env.render(), str) and env.render() == twin.render()
    assert env.render("rgb_array").dtype == np.uint8
