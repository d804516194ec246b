import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

import gridfolk
from gridfolk.compat.ppage.building import StackedReward
from gridfolk.worlds.predator_prey import (
    ActionSpace,
    GridWorldEnv,
    LocalOnlyObservation,
    ObservationBuilder,
    SpeedWrapper,
    register_action_space,
    register_observation,
)
from gridfolk.worlds.predator_prey.hooks import single_env

ALL_TERMS = {
    "shaping": [{"name": "predator_distance", "weight": 0.5}, {"name": "survival", "applies_to": "prey_1"}]
}


def make(count=1, **options):
    return gridfolk.make_batch("PredatorPrey-v0", count, **options)


def placed(cells, **options):
    batch = make(obstacle_percentage=0, auto_reset=False, with_metrics=True, **options)
    batch.reset()
    batch.arrays.position[0] = cells
    return batch


def true_atoms(batch):
    return {name for name, holds in zip(batch.spec.label_names, batch.latest.labels[0], strict=True) if holds}


def test_the_defaults():
    batch = make()
    assert batch.spec.agents == ("predator_1", "predator_2", "prey_1", "prey_2")
    assert (batch.spec.horizon, batch.spec.substeps) == (500, 1)
    assert batch.reset().obs["prey"].shape == (1, 2, 3 + 5 * 4 + 4 * 10)
    assert batch.groups["prey"].action_names == ("right", "down", "left", "up", "stay")


def test_a_capture_sets_its_atoms_for_one_step_and_takes_the_prey_out_of_play():
    batch = placed([(0, 0), (5, 5), (9, 9), (1, 0)], capture_threshold=2, max_steps=2)
    step = batch.step({"predator": [[0, 4]], "prey": [[4, 4]]})
    assert true_atoms(batch) == {"capture", "player_0_caught_prey", "player_3_was_caught"}
    assert step.active["prey"].tolist() == [[True, False]]
    step = batch.step({"predator": [[4, 4]], "prey": [[4, 4]]})
    assert true_atoms(batch) == {"timeout", "terminal"}
    assert (step.metrics["capture_rate"][0], step.metrics["captures"][0]) == (1, 1)


def test_a_capture_in_an_early_sub_step_keeps_its_atoms_and_its_reward():
    batch = placed([(0, 0), (5, 5), (1, 0), (9, 9)], capture_threshold=2, predator_speed=3)
    step = batch.step({"predator": [[0, 4]], "prey": [[4, 4]]})
    assert "player_0_caught_prey" in true_atoms(batch)
    assert step.reward.all.tolist() == [[85, -15, -100, 0]]


def test_base_amounts_may_stand_under_rewards():
    batch = placed([(0, 0), (5, 5), (1, 0), (9, 9)], rewards={"base": {"capture_reward": 1, "step_cost": 0}})
    assert batch.step({"predator": [[0, 4]], "prey": [[4, 4]]}).reward.all.tolist() == [[1, 0, -1, 0]]


def test_starts_are_uniform():
    batch = make(9000, size=3, predators=1, prey=1, obstacle_percentage=50)
    batch.reset()
    for cells in (batch.arrays.position[:, 1], batch.arrays.obstacles[:, -1]):
        assert abs(np.bincount(cells @ [3, 1]) - 1000).max() < 130


def test_a_pettingzoo_agent_without_an_action_stays():
    env = gridfolk.make("PredatorPrey-v0", observation="local_only", prey_speed=2, prey_stamina=7)
    before, _ = env.reset(seed=0)
    after, *_, infos = env.step({"prey_2": 0})
    assert after["predator_1"].tolist() == before["predator_1"].tolist()
    assert [info.get("stamina") for info in infos.values()] == [None, None, 7, 5]


@settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(
    st.fixed_dictionaries(
        {
            "size": st.integers(3, 6),
            "predators": st.integers(1, 4),
            "prey": st.integers(1, 4),
            "obstacle_percentage": st.floats(0, 100),
            "max_steps": st.integers(1, 30),
            "capture_threshold": st.integers(1, 4),
            "allow_cell_sharing": st.booleans(),
            "block_agents_by_obstacles": st.booleans(),
            "predator_speed": st.integers(0, 2),
            "prey_speed": st.integers(1, 3),
            "prey_stamina": st.none() | st.integers(0, 9),
            "actions": st.sampled_from(["discrete_5", "cross"]),
            "observation": st.sampled_from(["local_radius", "compact", "default", "relative"]),
        }
    )
)
def test_a_single_env_plays_as_the_batch_does(options):
    batch = make(rewards=ALL_TERMS, auto_reset=False, **options)
    step = batch.reset()
    env = SpeedWrapper(single_env(GridWorldEnv, batch.world.options))
    env.reward_fn = StackedReward(ALL_TERMS, batch.world.options)
    env.reset()
    env._obstacle_location = list(batch.arrays.obstacles[0])
    for agent, cell in zip(env.agents, batch.arrays.position[0].copy(), strict=True):
        agent._agent_location = cell
    while not step.done[0]:
        actions = batch.sample_actions()
        result = env.step(dict(zip(batch.spec.agents, np.hstack(list(actions.values()))[0], strict=True)))
        step = batch.step(actions)
        assert list(result["reward"].values()) == step.reward.all[0].tolist()
        assert (result["terminated"], result["terminated"] or result["truncated"]) == (
            step.terminated,
            step.done,
        )
        assert (
            env.observation_encoder(result["obs"]["prey_1"], env).tolist() == step.obs["prey"][0, 0].tolist()
        )


def test_each_side_can_have_params_of_its_own():
    step = make(local_radius=5, per_agent={"prey": {"Radius": 1}}).reset()
    assert (step.obs["predator"][0, 0, 2], step.obs["prey"][0, 0, 2]) == (5, 1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"size": 2, "predators": 3}, "size: too many agents: 5 do not fit"),
        ({"prey": 0}, "prey: must be greater than or equal to 1"),
        ({"predators": 1000, "prey": 1000, "size": 100}, "the limit is 1024"),
        ({"obstacle_percentage": 101}, "obstacle_percentage"),
        ({"observation": "compcat"}, "observation: .*did you mean 'compact'"),
        ({"observation_params": {"radios": 2}}, "observation_params.radios: .*did you mean 'radius'"),
        ({"per_agent": {"prey": {"radius": -1}}}, "per_agent.prey.radius: "),
        ({"actions": "king"}, "actions: unknown action space"),
        ({"prey_prefix": "predator"}, "prey_prefix: must differ"),
        ({"size": 1024, "predators": 1000, "obstacle_percentage": 90}, "observations would take"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(gridfolk.InputError, match=message):
        make(**options)


class Trail(ObservationBuilder):
    """One's cell, and the number of times that this builder has been asked."""

    calls = 0

    def build(self, env):
        self.calls += 1
        return {agent.agent_name: [*agent._agent_location, self.calls] for agent in env.agents}

    def encode(self, observation, env):
        return self._vector(observation) * self.params.get("scale", 1)


def test_a_python_observation_gets_an_instance_for_each_world_and_survives_a_snapshot():
    register_observation("trail", Trail)
    batch = make(3, observation="trail", observation_params={"scale": 2}, auto_reset=False)
    batch.reset()
    saved = batch.snapshot()
    batch.reset(where=np.array([False, True, False]))
    batch.restore(saved)
    step = batch.reset(where=np.array([False, False, True]))
    assert step.obs["prey"][:, 0, 2].tolist() == [2, 2, 4]
    assert (step.obs["prey"][..., :2] == 2 * batch.arrays.position[:, 2:]).all()
    assert list(batch.python_passes) == ["Trail.build"]


def test_an_override_of_a_built_in_is_not_bypassed_by_its_batch_method():
    class Doubled(LocalOnlyObservation):
        def encode(self, observation, env):
            return np.tile(super().encode(observation, env), 2)

    class Quick(Doubled):
        def encode_batch(self, state, rows, out):
            out[rows] = np.tile(state.position[rows], 2)

    for builder, method in ((Doubled, "build"), (Quick, "encode_batch")):
        register_observation("doubled", builder)
        batch = make(2, observation="doubled")
        assert (batch.reset().obs["predator"] == np.tile(batch.arrays.position[:, :2], 2)).all()
        assert list(batch.python_passes) == [f"{builder.__name__}.{method}"]


@pytest.mark.parametrize(
    ("encode", "message"),
    [
        (lambda seen, env: np.zeros(1 + env._episode_steps), r"gave predator_1 float64 of shape \(2,\), not"),
        (lambda seen, env: [np.nan if env._episode_steps else 0], "gave predator_1 nan"),
        (lambda seen, env: [1 / (1 - env._episode_steps)], "raised ZeroDivisionError"),
    ],
)
def test_a_faulty_observation_is_named_with_its_file(encode, message):
    register_observation("faulty", type("Faulty", (Trail,), {"encode": staticmethod(encode)}))
    batch = make(observation="faulty")
    batch.reset()
    with pytest.raises(gridfolk.PluginError, match=rf"test_world.py, line \d+: .*{message}"):
        batch.step(batch.sample_actions())


class Knight(ActionSpace):
    n_actions = 2

    def to_direction(self, action):
        return [(1, 2), (-2, -1)][action]


def test_an_action_space_of_ones_own_runs_in_a_batch():
    register_action_space("knight", Knight)
    batch = placed([(0, 0), (5, 5), (9, 9), (9, 0)], actions="knight")
    batch.step({"predator": [[0, 1]], "prey": [[1, 0]]})
    assert batch.arrays.position[0].tolist() == [[1, 2], [3, 4], [7, 8], [9, 2]]
    assert batch.groups["prey"].action_names == ("down_2_right", "up_left_2")
    assert not batch.python_passes


def test_a_random_action_space_is_refused_rather_than_frozen():
    class Slippery(Knight):
        def to_direction(self, action):
            return super().to_direction(np.random.randint(2))

    register_action_space("slippery", Slippery)
    with pytest.raises(gridfolk.PluginError, match="gave one action different moves"):
        make(actions="slippery")


def test_a_large_board_is_consistent():
    batch = make(2, size=100, predators=13, prey=12)
    batch.reset()
    for _ in range(5):
        step = batch.step(batch.sample_actions())
    assert step.obs["prey"].shape == (2, 12, 3 + 5 * 25 + 4 * 1000)
    assert np.argwhere(batch.arrays.board[1]).tolist() == sorted(batch.arrays.obstacles[1].tolist())


def test_a_world_plays_the_same_in_a_large_batch_on_two_threads():
    small, large = make(3, rewards=ALL_TERMS, size=4), make(300, rewards=ALL_TERMS, size=4, threads=2)
    small.reset(), large.reset()
    for _ in range(20):
        few, many = small.step(small.sample_actions()), large.step(large.sample_actions())
        assert (few.reward.all == many.reward.all[:3]).all()
        assert (few.obs["prey"] == many.obs["prey"][:3]).all()
    assert large.threads == 2
