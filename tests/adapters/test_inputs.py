"""What every family and interface must take: layouts, step limits, copies and numeric infos."""

import copy
import pickle
import warnings

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import data_equivalence
from gymnasium.wrappers.vector import DictInfoToList

import gridfolk
from gridfolk.worlds import economy
from gridfolk.worlds.chemistry import make_chemistry_env
from gridfolk.worlds.predator_prey.core import Agent, GridWorldEnv

FORAGING, CHASE = "Foraging-8x8-2p-3f-v3", "PredatorPrey-v0"
CHEMISTRY, ECONOMY = "chemistry__two_metabolic_cycles", "GatherTradeBuild-v0"
FAMILIES = (FORAGING, CHASE, CHEMISTRY, ECONOMY)


def chase_env(seed=None):
    agents = [Agent("predator", "a", "predator_1"), Agent("prey", "b", "prey_1")]
    return GridWorldEnv(agents, size=20, seed=seed)


def economy_env(seed=None):
    arguments = {"components": ["Gather"], "n_agents": 4, "world_size": [15, 15], "seed": seed}
    return economy.make_env_instance("uniform/simple_wood_and_stone", **arguments)


@pytest.mark.parametrize("world", FAMILIES)
def test_max_steps_is_the_step_limit(world):
    assert gymnasium.make(f"gridfolk/{world}", max_steps=2000).unwrapped.batch.spec.horizon == 2000


@pytest.mark.parametrize(
    ("world", "name"),
    [(FORAGING, "max_episode_steps"), (CHEMISTRY, "max_episode_steps"), (ECONOMY, "episode_length")],
)
def test_two_step_limits_must_agree(world, name):
    assert gridfolk.make_batch(world, max_steps=7, **{name: "7"}).spec.horizon == 7
    with pytest.raises(gridfolk.InputError, match=f"differs from {name}"):
        gridfolk.make_batch(world, max_steps=7, **{name: 8})


def test_the_chemistry_factory_takes_max_steps():
    assert make_chemistry_env(CHEMISTRY, max_steps=7).max_episode_steps == 7


@pytest.mark.parametrize("world", FAMILIES)
def test_unknown_reset_options_draw_a_warning(world):
    env = gridfolk.make(world)
    with pytest.warns(UserWarning, match="ignores the option 'layuot'; did you mean 'layout'"):
        env.reset(options={"layuot": {}})
    with warnings.catch_warnings(action="error"):
        env.reset(options={"options": 1})


def test_a_predator_prey_layout_fixes_what_it_lists():
    batch = gridfolk.make_batch(CHASE, 20, size=3, obstacle_percentage=25)
    batch.reset(options={"layout": {"prey": [[0, 1], [2, 2]], "obstacles": [[1, 1], [1, 0]]}})
    arrays = batch.arrays
    assert (arrays.position[:, 2:] == [[0, 1], [2, 2]]).all() and (arrays.start == arrays.position).all()
    for row in range(20):
        assert np.argwhere(arrays.board[row]).tolist() == [[1, 0], [1, 1]]
        assert len({*map(tuple, [*arrays.position[row], *arrays.obstacles[row]])}) == 6
    env = chase_env()
    env.reset(options={"layout": {"predators": [[0, 0]], "prey": [[1, 2]], "obstacles": []}})
    assert [agent._agent_location.tolist() for agent in env.agents] == [[0, 0], [1, 2]]
    assert env._obstacle_location == []


def test_an_economy_layout_is_observed():
    cells = [[1, 2], [3, 4], [20, 5], [24, 24]]
    batch = gridfolk.make_batch(ECONOMY, 2, flatten_observations=False)
    step = batch.reset(options={"layout": {"players": cells}})
    assert (batch.arrays.loc == cells).all()
    assert np.allclose(step.obs["agents"]["world-loc-row"][1, :, 0], np.array(cells)[:, 0] / 25)


@pytest.mark.parametrize(
    ("world", "layout", "message"),
    [
        (CHASE, {"prey": [[0, 0], [0, 10]]}, "off the 10 x 10 map"),
        (CHASE, {"prey": [[0, 0], [0, 1]], "predators": [[0, 0], [3, 3]]}, "used twice"),
        (CHASE, {"obstacles": []}, "need 10"),
        (CHASE, {"players": []}, "unknown key"),
        (ECONOMY, {"players": [[0, 0], [0, 1], [0, 2], [12, 12]]}, "water"),
        (ECONOMY, {"players": [[0, 0], [0, 1], [0, 2], [1]]}, "row, col"),
    ],
)
def test_bad_layouts_are_refused(world, layout, message):
    with pytest.raises(gridfolk.InputError, match=message):
        gridfolk.make(world).reset(options={"layout": layout})


@pytest.mark.parametrize(
    "make",
    [
        lambda seed=None: gridfolk.make(FORAGING, seed=seed),
        lambda seed=None: gridfolk.make_gymnasium(CHASE, seed=seed, observation="absolute"),
        lambda seed=None: gymnasium.make_vec(f"gridfolk/{FORAGING}", 2, seed=seed),
        chase_env,
        economy_env,
    ],
)
def test_only_copies_of_unseeded_new_envs_differ(make):
    def copies_agree(env):
        return data_equivalence(copy.deepcopy(env).reset(), pickle.loads(pickle.dumps(env)).reset())

    env = make()
    assert not copies_agree(env) and not copies_agree(copy.deepcopy(env))
    env.reset()
    assert copies_agree(env) and copies_agree(make(seed=3))


@pytest.mark.parametrize("world", FAMILIES)
def test_numeric_infos_hold_only_numbers(world):
    options = {"numeric_infos": True, "objective": "F timeout"}
    with warnings.catch_warnings(action="ignore"):
        infos = [*gridfolk.make(world, **options).reset()[1].values()]
        infos.append(gridfolk.make_gymnasium(world, **options).reset()[1])
    for info in infos:
        assert info["labels/timeout"] is False and "events" not in info
        assert all(np.asarray(value).dtype.kind in "biuf" for value in info.values())


def test_vector_masks_split_by_world():
    envs = gymnasium.make_vec(f"gridfolk/{ECONOMY}", 3)
    masks = envs.reset(seed=0)[1]["action_mask"]
    infos = DictInfoToList(envs).reset(seed=0)[1]
    assert np.array_equal(infos[2]["action_mask"]["1"], masks[1][2])
    assert np.array_equal(infos[2]["action_mask"]["p"], np.concatenate(masks[4], axis=1)[2])


@pytest.mark.parametrize(
    ("world", "options", "name"),
    [
        (FORAGING, {"observation": "compact", "grid_observation": True}, "grid_observation"),
        (FORAGING, {"objective": {"formula": "F player_i_loaded", "shaping_scale": 2}}, "shaping_scale"),
        (CHASE, {"prey_stamina": 3}, "prey_stamina"),
        (CHASE, {"observation": "absolute", "local_radius": 7}, "local_radius"),
        (ECONOMY, {"PeriodicBracketTax": {"n_brackets": 3}}, "n_brackets"),
        (ECONOMY, {"PeriodicBracketTax": {"saez_fixed_elas": 1}}, "saez_fixed_elas"),
        (ECONOMY, {"energy_warmup_method": "auto"}, "energy_warmup_method"),
        (ECONOMY, {"dense_log_frequency": 1, "num_envs": 2}, "dense_log_frequency"),
        ("OneStepEconomy-v0", {"isoelastic_eta": 0.5}, "isoelastic_eta"),
    ],
)
def test_an_option_without_effect_draws_a_warning(world, options, name):
    with warnings.catch_warnings(action="error"):
        gridfolk.make_batch(world)
    with pytest.warns(UserWarning, match=f"{name} has no effect"):
        gridfolk.make_batch(world, **options)
