import numpy as np
import pytest

from gridfolk.learners import A2C, CQL, DQN, IQL
from gridfolk.worlds.predator_prey import Agent, BaseReward, GridWorldEnv, LocalOnlyObservation


@pytest.fixture
def env():
    env = GridWorldEnv([Agent("prey", 2, "mouse"), Agent("predator", 1, "cat")], size=3, max_steps=10, seed=0)
    env.observation_builder, env.reward_fn = LocalOnlyObservation().build, BaseReward().compute
    return env


def test_the_tables_hold_the_values_that_are_played(env, tmp_path):
    trained = IQL(env, {"episodes": 60, "seed": 0, "epsilon": 1.0})
    trained.train()
    trained.save(tmp_path / "iql")
    observations, _ = env.reset(seed=1)
    for algorithm in (trained, IQL.load(env, {}, tmp_path / "iql")):
        table = algorithm.q_tables["cat"]
        assert list(table) == list(trained.q_tables["cat"]) and 1 < len(table) <= 9
        state = (("global", None), ("local", tuple(observations["cat"]["local"].tolist())))
        assert table[state].any() and state == algorithm._encode_state(observations["cat"])
        assert table[state][algorithm.select_actions(observations)["cat"]] == table[state].max()
        assert "elsewhere" not in table and not table["elsewhere"].any()


def test_the_joint_table_lists_agents_in_the_envs_order(env):
    played, step = [], env.step
    env.step = lambda actions: played.append((env._build_observations(), actions)) or step(actions)
    env.reward_fn, env.max_steps = lambda env: {"cat": 1.0, "mouse": 0.0}, 1
    algorithm = CQL(env, {"episodes": 1, "seed": 1})
    algorithm.train()
    [(observations, actions)] = played
    assert actions["cat"] != actions["mouse"]
    assert list(algorithm.q_table) == [state := algorithm._joint_state(observations)]
    taken = 5 * actions["mouse"] + actions["cat"]
    assert (
        np.flatnonzero(algorithm.q_table[state]).tolist()
        == [taken]
        == [algorithm._joint_action_index(actions)]
    )


def test_epsilon_decays_from_where_it_is_set(env):
    algorithm = IQL(env, {"episodes": 2, "seed": 0, "epsilon": 1.0, "epsilon_decay": 0.5})
    algorithm.train()
    assert algorithm.epsilon == 0.25
    algorithm.epsilon = 0.8
    algorithm.train()
    assert algorithm.epsilon == 0.2


def test_settings_are_attributes_under_ppages_names(env):
    dqn, a2c = DQN(env, {"learning_rate": 0.02}), A2C(env, {})
    assert (dqn.agent_ids, dqn.state_dim, dqn.action_dim) == (["mouse", "cat"], 2, 5)
    assert (dqn.learning_rate, dqn.target_update_interval, dqn.hidden_layers) == (0.02, 100, [128, 128])
    assert (a2c.actor_lr, a2c.critic_lr, a2c.value_loss_coef) == (0.0003, 0.001, 0.5)
    with pytest.warns(UserWarning, match="setting gamma does not change"):
        dqn.gamma = 0.5
    with pytest.raises(AttributeError, match="select_actions"):
        dqn.q_networks.items()
