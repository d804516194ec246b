import math

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st
from small_economies import GATHER, RIGHT, drawn, give

import gridfolk
from gridfolk.worlds import economy
from gridfolk.worlds.economy import rewards, social_metrics
from gridfolk.worlds.economy.builtin_components.skills import ranked_multipliers
from gridfolk.worlds.economy.builtin_scenarios.layouts import BUNDLED, load_layout

SKILLED = [("Build", {"skill_dist": "pareto", "payment_max_skill_multiplier": 3}), *GATHER]


def started(scenario, components=GATHER, n_agents=2, size=(25, 25), **options):
    env = scenario(components, n_agents, size, seed=0, **options)
    env.reset()
    return env


def sources(env, good):
    return env.world.maps.get(f"{good}SourceBlock") > 0


def test_a_window_has_zeros_beyond_the_edge_and_shows_oneself_as_1():
    seen = drawn("0W 1@", mobile_agent_observation_range=1).step()[0]["0"]
    layers = dict(
        zip(["Stone", "Wood", "House", "Water", "S", "W", "on map"], seen["world-map"].tolist(), strict=True)
    )
    assert layers["Wood"] == layers["W"] == [[0, 0, 0], [0, 0, 1], [0, 0, 0]]
    assert layers["on map"] == [[0, 0, 0], [0, 1, 1], [0, 1, 1]]
    assert seen["world-idx_map"][1].tolist() == [[0, 0, 0], [0, 1, 0], [0, 3, 0]]


def test_full_observability_shows_the_whole_map_and_no_place():
    env = drawn("0W 1@", full_observability=True)
    seen = env.step()[0]
    assert np.array_equal(seen["1"]["world-map"], env.world.maps.state)
    assert (seen["1"]["world-idx_map"][1].tolist(), seen["p"]["world-idx_map"][1, 1, 0]) == (
        [[2, 0], [1, 0]],
        3,
    )
    assert "world-loc-row" not in seen["1"] and "p0" not in seen["p"]


def test_coin_has_a_channel_only_if_the_scenario_asks():
    class Shiny(economy.LayoutFromFile):
        coin_channel = True

    for scenario, coin in ((economy.LayoutFromFile, 0), (Shiny, 1)):
        env = drawn("0.", scenario=scenario, mobile_agent_observation_range=1)
        env.world.maps.set_point("Coin", 0, 1, 3)
        window = env.step()[0]["0"]["world-map"]
        assert window[6:, 1, 2].tolist() == [3] * coin + [1]
        assert len(env.world.maps.keys()) == 6 + coin


def test_sources_regrow_with_their_neighbourhood_and_the_layer_is_capped():
    env = started(
        economy.Uniform, size=(9, 9), wood_regen_halfwidth=1, wood_regen_weight=0.9, wood_max_health=2
    )
    maps, grown = env.world.maps, 0
    env.world.clear_agent_locs()
    maps.clear()
    maps.set_point("WoodSourceBlock", 0, 0, 1)
    for _ in range(500):
        maps.clear("Wood")
        maps.set_point("Wood", 1, 1, 4)
        env.step()
        grown += maps.get_point("Wood", 0, 0)
    assert grown / 500 == pytest.approx(0.9 * 5 / 9, abs=0.07)
    assert maps.get_point("Wood", 1, 1) == 2


def test_rewards_are_changes_in_utility():
    env = drawn("0. 1.", isoelastic_eta=0.5, energy_cost=0.3)
    give(env, Coin=[9, 0])
    assert env.step({0: RIGHT})[1] == pytest.approx({"0": 6 - 0.3, "1": 0, "p": 0}, abs=1e-9)
    assert env.curr_optimization_metric[0] == pytest.approx(4 - 0.3)


def test_labor_warms_up_by_episodes_or_by_rewarding_steps():
    for method, progress in (("decay", 3), ("auto", 1)):
        env = drawn("0", episode_length=1, energy_warmup_constant=2, energy_warmup_method=method)
        for coin in (5, 0, 0):
            env.reset()
            give(env, Coin=[coin])
            env.step()
        assert env.energy_weight == pytest.approx(1 - math.exp(-progress / 2))


@pytest.mark.parametrize(
    ("override", "reward"),
    [
        ({"energy_weight": 2.0}, -0.42),
        ({"get_current_optimization_metrics": lambda self: {"0": 5.0 * self.world.timestep, "p": 0}}, 5),
    ],
)
def test_overridden_utilities_take_effect(override, reward):
    env = drawn("0.", scenario=type("Changed", (economy.LayoutFromFile,), override))
    assert env.step({0: RIGHT})[1]["0"] == pytest.approx(reward)


def test_ranked_skills_match_sampling():
    for n, highest, shape in ((4, 3, 4), (30, 50, 1.5)):
        draws = np.minimum(highest, 1 + (highest - 1) * np.random.default_rng(0).pareto(shape, (100_000, n)))
        assert ranked_multipliers(n, highest, shape) == pytest.approx(np.sort(draws).mean(axis=0), rel=0.01)


def test_fixed_ranks_start_in_their_corners_on_any_shape_of_map():
    env = started(economy.LayoutFromFile, SKILLED, 4, (26, 30), fixed_four_skill_and_loc=True)
    ranked = sorted((agent.state["build_payment"], agent.loc) for agent in env.world.agents)
    assert [place for _, place in ranked] == [[0, 29], [25, 0], [0, 0], [25, 29]]
    assert [payment for payment, _ in ranked] == pytest.approx([11.333, 13.269, 16.470, 22.260], abs=1e-3)


def test_a_blocked_corner_gives_the_nearest_free_cell():
    env = drawn("0@@", SKILLED, fixed_four_skill_and_loc=True)
    env.reset()
    assert env.world.agents[0].loc == [0, 0]


def test_split_layout_puts_the_listed_ranks_above_the_water():
    env = started(economy.SplitLayout, SKILLED, 4, water_row=3, skill_rank_of_top_agents=[0, 3])
    best_first = sorted(env.world.agents, key=lambda agent: -agent.state["build_payment"])
    assert [agent.loc[0] < 3 for agent in best_first] == [True, False, False, True]
    assert env.world.maps.get("Water")[3].all() and not sources(env, "Wood")[3].any()


@pytest.mark.parametrize("name", BUNDLED)
def test_bundled_layouts_have_their_counts_in_each_quarter(name):
    recipe = BUNDLED[name]
    cells, half = load_layout(f"{name.upper()}.txt", recipe.side, recipe.side), recipe.side // 2
    quarters = [cells[:half, :half], cells[:half, half:], cells[half:, :half], cells[half:, half:]]
    assert [tuple((quarter == kind).sum() for quarter in quarters) for kind in "WS"] == [
        recipe.wood,
        recipe.stone,
    ]
    dry = range(recipe.side) if recipe.row_gaps is None else recipe.row_gaps
    assert np.flatnonzero(cells[half] != "@").tolist() == list(dry)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("text", ["W @;  S", "W @;\r\n  S;\r\n", "W @\r\n  S\r\n"])
def test_layouts_load_however_they_were_saved(tmp_path, text, encoding):
    path = tmp_path / "île verte.txt"
    path.write_bytes(text.encode(encoding))
    assert ["".join(row) for row in load_layout(path, 3, 3)] == ["W @", "  S", "   "]


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.text("WS@ ;\n\r\0é", max_size=30))
@pytest.mark.filterwarnings("ignore:.*any.txt")
def test_any_layout_text_gives_a_map_or_our_error(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "any.txt"
    path.write_text(text, "utf-8")
    try:
        assert (load_layout(path, 4, 4) == "W").sum() == text.count("W")
    except gridfolk.InputError as error:
        assert "does not fit" in str(error) or "NUL" in str(error)


def test_uniform_puts_wood_at_the_bottom_and_stone_at_the_top():
    env, found = started(economy.Uniform), {"Wood": [], "Stone": []}
    for _ in range(20):
        env.reset()
        for good, rows in found.items():
            rows += np.nonzero(sources(env, good))[0].tolist()
    assert [len(rows) / 20 for rows in found.values()] == pytest.approx([18, 18], abs=1.5)
    assert [np.mean(rows) for rows in found.values()] == pytest.approx([22.5, 1.5], abs=0.6)


def test_checkered_sources_lie_on_odd_cells():
    env = started(economy.Uniform, checker_source_blocks=True, starting_wood_coverage=30)
    assert (np.argwhere(sources(env, "Wood")).sum(axis=1) % 2).all()
    assert 22 <= sources(env, "Wood").sum() <= 48


def test_zones_fill_whole_blocks():
    zones = {"num_wood_zones": 2, "num_stone_zones": 1, "num_wood_and_stone_zones": 1}
    env = started(economy.MultiZone, size=(8, 12), num_partitions_row=2, num_partitions_col=3, **zones)
    blocks = [
        weights.reshape(2, 4, 3, 4).mean(axis=(1, 3)).ravel()
        for weights in env.make_source_prob_maps().values()
    ]
    assert sorted(zip(*blocks, strict=True)) == [(0, 0), (0, 0), (0, 1), (1, 0), (1, 0), (1, 1)]


def test_quadrant_floods_the_middle_lines_but_for_their_gaps():
    water = started(economy.Quadrant, size=(10, 20)).world.maps.get("Water")
    assert np.flatnonzero(water[5] == 0).tolist() == [4, 5, 6, 13, 14, 15]
    assert np.flatnonzero(water[:, 10] == 0).tolist() == [2, 3, 6, 7]


def test_overridden_source_weights_take_effect():
    class Sideways(economy.Uniform):
        def make_source_prob_maps(self):
            return {good: weights.T for good, weights in super().make_source_prob_maps().items()}

    assert np.nonzero(sources(started(Sideways), "Wood"))[1].mean() > 19


def test_the_one_step_economy_pays_coin_minus_the_cost_of_hours():
    components = [("SimpleLabor", {}), ("PeriodicBracketTax", {"period": 2})]
    env = economy.OneStepEconomy(components, 2, (1, 1), 2, labor_cost=0.01)
    assert env.reset()["0"]["action_mask"].sum() == 1
    assert env.step({"p": [11] * 7})[0]["0"]["action_mask"].all()
    earned = 40 * env.world.agents[1].state["skill"]
    paid = env.step({1: 40})[1]
    assert [paid["0"], paid["1"]] == pytest.approx([earned / 4, earned * 3 / 4 - 16])
    assert paid["p"] == pytest.approx(np.average([paid["0"], paid["1"]], weights=[1, 1 / earned]))


def test_welfare_functions():
    assert [social_metrics.get_gini(x) for x in ([3, 3], [0, 0], [5], [0] * 39 + [7])] == pytest.approx(
        [0, 0, 0, 1]
    )
    assert rewards.isoelastic_coin_minus_labor(np.array([0.5, math.e]), 2, 1, 0.25) == pytest.approx(
        [-0.5, 0.5]
    )
    assert rewards.coin_minus_labor_cost(10, 3, 2, 0.5) == 5.5
    assert rewards.coin_eq_times_productivity([1, 3], 0.5) == pytest.approx(1.5)
    assert rewards.inv_income_weighted_coin_endowments([0, 4]) == pytest.approx(0.8)
