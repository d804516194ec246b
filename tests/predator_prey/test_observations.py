import numpy as np
import pytest
from predator_prey.maps import act, start

import gridfolk
from gridfolk.worlds.predator_prey import ObservationBuilder, get_observation_builder

FIELD = """
    . . . . .
    . A . # .
    . . . . .
    . . . . .
    B . . . x
"""


def seen_by_a(name, drawing=FIELD, **params):
    env, builder = start(drawing), get_observation_builder(name, **params)
    env.agents[0].agent_team = "predator_7"
    observation = builder.build(env)["A"]
    vector = builder.encode(observation, env)
    assert vector.dtype == np.float32
    return observation, vector.tolist()


def test_default_gives_distances_rounded_down():
    observation, vector = seen_by_a("default")
    assert observation["global"] == {"dist_agents": {"B": 3, "x": 4}, "dist_obstacles": {"obstacle_0": 2}}
    assert vector == [1, 1, 3, 4, 2]


def test_local_only_gives_the_cell():
    observation, vector = seen_by_a("local_only")
    assert (observation["global"], vector) == (None, [1, 1])


def test_local_radius_hides_what_lies_beyond_it():
    observation, vector = seen_by_a("local_radius", radius=4)
    assert observation["visible_agents"] == {"B": {"rel_pos": (-1, 3), "dist": 4, "type": "predator"}}
    assert vector == [1, 1, 4, *[0] * 5, 1, -1, 3, 4, 0, *[0] * 5, 1, 2, 0, 2]


def test_absolute_gives_cells_types_and_teams():
    _, vector = seen_by_a("absolute", distance_type="manhattan")
    assert vector == [1, 1, 0, 0, 7, 1, 0, 4, 4, 0, 2, 0, 4, 4, 6, 1, 2, 0, 3, 1, 2]


def test_relative_gives_offsets_and_walls_and_zeros_for_what_is_left_out():
    observation, vector = seen_by_a("relative", include_agents=False, include_walls=True)
    assert list(observation) == ["local", "obstacles", "walls"]
    assert vector == [0, 0, 0, 0, 7, 1, *[0] * 12, 2, 0, 2, 1, 3, 1, 3]


def test_compact_lists_closed_cells_then_the_nearest_rivals_then_teammates():
    _, vector = seen_by_a("compact", "A # . . x\n. . . . .\ny . . . .")
    assert vector[:10] == [-1, -1, 1, 0, 1, 1, 0, 1, 1, 1]
    assert vector[10:] == pytest.approx([1, 0, 2 / 3, 0, 0.5, 1, 0.8, 0, 1, 0, 0, 0, 0, 0, 0])


@pytest.mark.parametrize("prey", [3, 4, 7, 28])
def test_compact_keeps_only_the_nearest_of_a_crowd(prey):
    batch = gridfolk.make_batch("PredatorPrey-v0", 20, observation="compact", predators=5, prey=prey)
    seen = np.concatenate(list(batch.reset().obs.values()), axis=1)
    position, is_prey = batch.arrays.position, np.arange(5 + prey) >= 5
    for agent, own_side in enumerate(is_prey):
        slots = seen[:, agent, 10:].reshape(20, 5, 5)
        gaps = abs(position - position[:, [agent]]).sum(axis=2)
        rivals, mates = np.sort(gaps[:, is_prey != own_side]), np.sort(gaps[:, is_prey == own_side])
        nearest = np.hstack([rivals[:, :3], mates[:, 1:3]])
        assert abs(slots[..., 3:]).sum(axis=2) * 9 == pytest.approx(nearest)


def test_compact_forgets_a_captured_prey():
    env = start("A x y", capture_threshold=2)
    env.observation_builder = get_observation_builder("compact").build
    assert act(env, ">..")["obs"]["A"][10:20].tolist() == [1, 0.5, 0, 0.5, 0, 0, 0, 0, 0, 0]


def test_params_can_change_after_construction():
    env, builder = start(FIELD), get_observation_builder("local_radius")
    builder.params["radius"] = 6
    assert list(builder.build(env)["A"]["visible_agents"]) == ["B", "x"]


@pytest.mark.parametrize(
    ("team", "features"),
    [
        (None, (2, 0)),
        (4, (2, 4)),
        ("12", (2, 12)),
        ("Prey_3", (1, 3)),
        ("predator_a_2", (0, 1)),
        ("prey", (1, 1)),
    ],
)
def test_team_features(team, features):
    assert ObservationBuilder._team_features(team) == features


@pytest.mark.parametrize(
    ("name", "params"),
    [
        ("default", {}),
        ("local_only", {}),
        ("compact", {}),
        ("local_radius", {}),
        ("local_radius", {"radius": 0}),
        ("local_radius", {"radius": 40, "include_obstacles": False}),
        ("local_radius", {"radius": 7, "include_agents": False}),
        ("absolute", {}),
        ("absolute", {"distance_type": "manhattan", "include_agents": False}),
        ("relative", {"include_obstacles": False}),
        ("relative", {"distance_type": "euclidean", "include_walls": True}),
    ],
)
def test_a_batch_encodes_exactly_as_the_dicts_do(name, params):
    # With eleven predators the order of names is not that of the list.
    options = {"size": 6, "predators": 11, "prey_prefix": "deer", "prey_speed": 2, "capture_threshold": 2}
    batch = gridfolk.make_batch("PredatorPrey-v0", 2, observation=name, observation_params=params, **options)
    builder, step = get_observation_builder(name, **params), batch.reset()
    for _ in range(8):
        env = batch.world.view(batch.arrays, 1)
        seen = builder.build(env)
        for group in batch.groups.values():
            vectors = np.array([builder.encode(seen[agent], env) for agent in group.agents])
            assert step.obs[group.name][1].tobytes() == vectors.tobytes()
            assert all(vector in group.observation_space for vector in vectors)
        step = batch.step(batch.sample_actions())
