import copy
import importlib
import json
import operator
import pickle
import random

import numpy as np
import pytest
from small_economies import BUILD, GATHER, RIGHT, Drizzle, drawn, give, held, legal_actions

import gridfolk
from gridfolk.worlds import economy
from gridfolk.worlds.economy.peer_paths import PATHS

EVERYTHING = [(name, {}) for name in ("Build", "ContinuousDoubleAuction", "Gather", "PeriodicBracketTax")]


def test_registries_ignore_case_replace_by_name_and_refuse_bad_classes():
    later = economy.resources.add(type("Timber", (economy.Resource,), {"name": "WOOD"}))
    assert economy.resources.get("wood") is later and economy.resources.entries == ["Coin", "Stone", "WOOD"]
    with pytest.raises(KeyError, match="did you mean 'Gather'"):
        economy.components.get("Gahter")
    with pytest.raises(ValueError, match="must subclass Landmark"):
        economy.landmarks.add(later)
    with pytest.raises(ValueError, match="without '.'"):
        economy.resources.add(type("Dotted", (economy.Resource,), {"name": "a.b"}))


@pytest.mark.parametrize("path", PATHS)
def test_the_peers_submodule_paths_import(path):
    module = importlib.import_module(f"gridfolk.worlds.economy.{path}")
    assert all(getattr(module, name) is getattr(economy, name) for name in PATHS[path].split())
    assert economy.components is economy.component_registry
    assert module.BaseComponent is economy.BaseComponent
    assert "." not in path or operator.attrgetter(path)(economy) is module


def test_users_taxes_can_anneal_as_the_built_in_one_does():
    assert [economy.annealed_tax_limit(done, 2, 0.25, 0.8) for done in (0, 4, 9)] == [0, 0.4, 0.8]
    assert economy.annealed_tax_mask(4, 2, 0.25, [-0.5, 0, 0.4, 0.8]).tolist() == [0, 1, 1, 0]


def test_a_new_collectible_gets_layers_a_market_and_a_source_block():
    economy.resources.add(type("Clay", (economy.Resource,), {"name": "Clay", "collectible": True}))
    scenario = type(
        "Pottery", (economy.LayoutFromFile,), {"required_entities": ["Wood", "Stone", "Water", "Clay"]}
    )
    env = drawn("0.", [("ContinuousDoubleAuction", {})], scenario)
    goods = ["Clay", "Stone", "Wood"]
    assert env.world.maps.keys() == [*goods, "Water", *(f"{good}SourceBlock" for good in goods)]
    assert env.step()[0]["0"]["world-idx_map"].shape == (1, 11, 11)
    assert env.get_component("Trade").commodities == goods


def test_passability_follows_the_layers_and_locations_however_they_are_written():
    env = drawn("0@1")
    world, agent = env.world, env.world.agents[0]
    world.maps.clear("Wood")
    assert not world.can_agent_occupy(0, 1, agent)
    world.maps.get("Water")[0, 1] = 0
    assert world.get_random_unoccupied_loc() == (0, 1)
    world.agents[1].state["loc"] = (0, 1)
    assert (world.set_agent_loc(agent, 0, 1), world.set_agent_loc(agent, 0, 2)) == ([0, 0], [0, 2])
    assert world.loc_map.tolist() == [[-1, 1, 0]]
    world.create_landmark("House", 0, 0, agent_idx=1)
    assert world.maps.accessibility[:, 0, 0].tolist() == [False, True]
    with pytest.raises(RuntimeError, match="no free cell"):
        world.get_random_unoccupied_loc()


def test_private_landmarks_need_their_owner():
    maps = drawn("01").world.maps
    maps.set("House", {"owner": np.array([[1, 0]]), "health": np.array([[2, -1]])})
    assert (maps.get("House").tolist(), maps.get("House", owner=True).tolist()) == ([[2, 0]], [[1, -1]])
    for owner in (None, 0):
        with pytest.raises(ValueError, match="owner|belongs to agent 1"):
            maps.set_point("House", 0, 0, 1, owner)
    maps.set_point_add("House", 0, 0, -5, owner=1)
    assert maps.empty.all() and (maps.owner_state == -1).all()


def test_state_is_ordinary_python_and_references_to_it_stay_good():
    env = drawn("0W")
    agent, note = env.world.agents[0], object()
    agent.state["inventory"] = inventory = {"Coin": 1, "Wood": 0, "Stone": 0, "Luck": "some"}
    agent.state["note"] = note
    env.step({0: RIGHT})
    assert agent.inventory is inventory and agent.state["note"] is note
    assert json.dumps(inventory) == '{"Coin": 1, "Wood": 1, "Stone": 0, "Luck": "some"}'
    assert (agent.inventory_to_escrow("Coin", 5), agent.total_endowment("Coin")) == (1, 1)


@pytest.mark.parametrize("flat", [True, False])
def test_what_step_returns_never_changes(flat):
    env = drawn("0W 1S", EVERYTHING, flatten_observations=flat)
    seen = env.step()[0]
    kept = copy.deepcopy(seen)
    env.step({0: RIGHT, 1: 3, "p": [2] * 7})
    np.testing.assert_equal(seen, kept)


def test_flat_observations_are_the_named_ones_in_sorted_order():
    named, flat = (
        drawn("0W 1S", EVERYTHING, flatten_observations=flag, starting_agent_coin=9) for flag in (False, True)
    )
    named, flat = (env.step({0: 5, 1: RIGHT, "p": [3] * 7})[0] for env in (named, flat))
    for own, vector in ((named["0"], flat["0"]["flat"]), (named["p"]["p1"], flat["p"]["p1"])):
        short = [np.ravel(own[key]) for key in sorted(own) if key != "action_mask" and np.ndim(own[key]) < 2]
        assert np.concatenate(short) == pytest.approx(vector)


def test_multi_action_mode_has_a_no_op_for_each_subspace():
    env = drawn("0.", [("Build", {}), *GATHER], multi_action_mode_agents=True)
    give(env, Wood=[1], Stone=[1])
    assert env.world.agents[0].action_spaces.tolist() == [2, 5]
    assert env.step({0: [1, 2]})[0]["0"]["action_mask"].tolist() == [1, 0, 1, 1, 0, 0, 0]
    assert (held(env, "Coin"), env.world.planner.action_dim) == ([10], {"PassiveAgentPlaceholder": 1})


def test_collated_results_stack_the_mobile_agents_last():
    seen, paid, _, infos = drawn("012", collate_agent_step_and_reset_data=True).step()
    assert (list(seen), seen["a"]["world-map"].shape, seen["a"]["action_mask"].shape) == (
        ["a", "p"],
        (7, 11, 11, 3),
        (5, 3),
    )
    assert (paid["a"], infos["a"]) == ([0, 0, 0], {"0": {}, "1": {}, "2": {}})


def test_action_spaces_as_an_action_is_a_no_op_with_one_warning():
    env = drawn("0.", EVERYTHING)
    with pytest.warns(UserWarning, match="number of actions") as caught:
        for _ in range(2):
            env.step({agent.idx: agent.action_spaces for agent in env.all_agents})
    assert [warning.filename for warning in caught] == [__file__]


@pytest.mark.parametrize(
    "actions",
    [
        {1: 7},
        {1: -1},
        {1: 1.5},
        {1: {"Gather": 5}},
        {1: {"Gather": 1, **BUILD}},
        {1: [1, 2]},
        {2: 0},
        {"p": 3},
    ],
)
def test_a_bad_action_raises_before_anything_changes(actions):
    env = drawn("0. 1.", [("Build", {}), *GATHER])
    with pytest.raises(ValueError, match="agent"):
        env.step({0: RIGHT, **actions})
    env.step()
    assert (env.world.timestep, env.world.agents[0].loc) == (1, [0, 0])


def test_random_actions_cover_every_subspace():
    env = drawn("0.", [("Build", {}), *GATHER])
    drawn_actions = {tuple(env.world.agents[0].get_random_action().items()) for _ in range(200)}
    assert drawn_actions == {((name, k),) for name, k in env.world.agents[0].single_action_map.values()}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_agents": 0}, "n_agents"),
        ({"n_agents": 600}, "n_agents: the map has no free cell"),
        ({"world_size": [9, 9]}, "25 x 25, which does not fit a world_size of 9 x 9"),
        ({"world_size": [10**6, 5]}, "world_size"),
        ({"isoelastic_eta": 2}, "isoelastic_eta"),
        ({"energy_cots": 1}, "did you mean 'energy_cost'"),
        ({"env_layout_file": "quadrant_40x40.txt"}, "quadrant_40x40_50each.txt"),
        ({"fixed_four_skill_and_loc": True}, "needs Build"),
        ({"components": [("Gather", {"move_labour": 1})]}, "Gather.move_labour.*'move_labor'"),
        ({"components": GATHER * 2}, "listed twice"),
        ({"components": [("PeriodicBracketTax", {"tax_model": "fixed-bracket-rates"})]}, "7 brackets"),
        ({"components": [("ContinuousDoubleAuction", {"order_duration": 10**9})]}, "GiB"),
    ],
)
def test_bad_arguments_are_named(options, message):
    with pytest.raises(gridfolk.InputError, match=message):
        economy.LayoutFromFile(**{"components": GATHER, "n_agents": 2, "world_size": (25, 25), **options})


def test_the_one_step_economy_needs_production():
    with pytest.raises(ValueError, match="production"):
        economy.OneStepEconomy([], 2, (1, 1))


def play(env, stream, **reset):
    seen, trace = env.reset(**reset), []
    for _ in range(env.episode_length):
        np.random.random(), random.random()
        seen, *rest = env.step(legal_actions(env, seen, stream))
        trace.append((seen, rest))
    return trace


@pytest.mark.parametrize("scenario", [Drizzle, economy.Uniform])
def test_a_replay_log_repeats_its_episode(scenario):
    env = scenario(GATHER, 3, (8, 8), 20)
    trace = play(env, np.random.default_rng(0))
    log = env.previous_episode_replay_log
    env.reset(**log["reset"])
    replayed = [env.step(**entry) for entry in log["step"]]
    np.testing.assert_equal([(seen, rest) for seen, *rest in replayed], trace)


def test_seeds_copies_and_pickles_repeat_an_episode():
    env = economy.Uniform(EVERYTHING, 2, (9, 9), 10, seed=0)
    env.reset()
    twins = [
        copy.deepcopy(env),
        pickle.loads(pickle.dumps(env)),
        economy.Uniform(EVERYTHING, 2, (9, 9), 10, seed=0),
    ]
    twins[2].reset()
    trace = play(env, np.random.default_rng(1))
    for twin in twins:
        np.testing.assert_equal(play(twin, np.random.default_rng(1)), trace)


def test_dense_logs_are_plain_json_and_survive_a_file(tmp_path):
    env = Drizzle(GATHER, 2, (3, 3), 4, dense_log_frequency=2, world_dense_log_frequency=3, chance=1)
    play(env, np.random.default_rng(0))
    log = env.previous_episode_dense_log
    play(env, np.random.default_rng(1))
    assert env.previous_episode_dense_log is log
    assert {key: len(entries) for key, entries in log.items()} == {
        "world": 5,
        "states": 5,
        "actions": 4,
        "rewards": 4,
        "Gather": 4,
    }
    assert ["Coin" in layers for layers in log["world"]] == [True, False, False, True, True]
    path = tmp_path / "episode.lz4"
    economy.save_episode_log(env, path)
    assert economy.load_episode_log(path) == log
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(gridfolk.StorageError, match="episode.lz4"):
        economy.load_episode_log(path)
