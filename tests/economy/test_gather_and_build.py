import numpy as np
import pytest
from small_economies import BUILD, DOWN, GATHER, LEFT, RIGHT, UP, drawn, give, held, labor

from gridfolk.worlds import economy

BUILDERS = [("Build", {"payment": 7.5}), *GATHER]


def test_only_a_move_that_happens_costs_labor():
    env = drawn("0@. 12.")
    env.step({0: RIGHT, 1: DOWN, 2: RIGHT})
    assert [agent.loc for agent in env.world.agents] == [[0, 0], [1, 0], [1, 2]]
    assert labor(env) == [0, 0, 1]


def test_the_move_mask_shows_edges_water_and_agents():
    observations = drawn(".@. 10.").step()[0]
    assert observations["0"]["action_mask"].tolist() == [1, 0, 1, 0, 0]


def test_two_agents_who_want_one_cell_get_it_equally_often():
    env, wins = drawn("0.1"), 0
    for _ in range(400):
        env.world.agents[0].state["loc"], env.world.agents[1].state["loc"] = [0, 0], [0, 2]
        env.step({0: RIGHT, 1: LEFT})
        assert sorted(agent.loc[1] for agent in env.world.agents) in ([0, 1], [1, 2])
        wins += env.world.agents[0].loc == [0, 1]
    assert 160 < wins < 240


def test_standing_still_collects_whole_units_only():
    env = drawn("0.")
    env.world.maps.set_point("Coin", 0, 0, 2.5)
    for _ in range(3):
        env.step()
    assert (held(env, "Coin"), labor(env), env.world.maps.get_point("Coin", 0, 0)) == ([2], [2], 0.5)


def test_a_bonus_doubles_the_find_and_coin_is_picked_up_first():
    env = drawn("0W", log=True)
    env.world.agents[0].state["bonus_gather_prob"] = 1
    env.world.maps.set_point("Coin", 0, 1, 1)
    env.step({0: RIGHT})
    found = [(each["resource"], each["n"]) for each in env.get_component("Gather").get_dense_log()[0]]
    assert found == [("Coin", 2), ("Wood", 2)]
    assert type(env.world.agents[0].inventory["Wood"]) is int


def test_a_house_costs_goods_pays_coin_and_admits_only_its_owner():
    env = drawn("0. 1.", BUILDERS)
    give(env, Wood=[1, 0], Stone=[2, 0])
    env.step({0: BUILD})
    assert env.world.agents[0].inventory == {"Coin": 7.5, "Stone": 1, "Wood": 0}
    env.step({0: RIGHT})
    env.step({1: UP})
    assert env.world.agents[1].loc == [1, 0]
    env.step({0: LEFT})
    assert env.world.agents[0].loc == [0, 0]


@pytest.mark.parametrize("layer", ["Coin", "WoodSourceBlock"])
def test_anything_on_the_cell_prevents_building(layer):
    env = drawn("0", BUILDERS)
    give(env, Wood=[1], Stone=[1])
    env.world.maps.set_point(layer, 0, 0, 0.5)
    observations = env.step({0: BUILD})[0]
    assert (env.metrics["Build/total_builds"], observations["0"]["action_mask"][1]) == (0, 0)


def test_a_changed_attribute_takes_effect_at_the_next_step():
    env = drawn("0", BUILDERS)
    env.get_component("Build").resource_cost = {"Wood": 2}
    give(env, Wood=[3])
    env.step({0: BUILD})
    assert held(env, "Wood") == [1]


def test_an_overridden_agent_can_build_rules_both_the_step_and_the_mask():
    @economy.components.add
    class Zoned(economy.Build):
        name = "Zoned"

        def agent_can_build(self, agent):
            return super().agent_can_build(agent) and agent.loc[1] == 1

    env = drawn("01", [("Zoned", {})])
    give(env, Wood=[1, 1], Stone=[1, 1])
    assert [own["action_mask"].tolist() for own in env.step()[0].values()][:2] == [[1, 0], [1, 1]]
    env.step({0: 1, 1: 1})
    assert held(env, "Coin") == [0, 10]


def test_two_kinds_of_building_keep_separate_counts():
    @economy.components.add
    class Shed(economy.Build):
        name = component_type = "Shed"

    env = drawn("01", [("Build", {}), ("Shed", {})])
    give(env, Wood=[1, 1], Stone=[1, 1])
    env.step({0: BUILD, 1: {"Shed": 1}})
    assert [env.metrics[f"{kind}/{idx}/n_builds"] for kind in ("Build", "Shed") for idx in (0, 1)] == [
        1,
        0,
        0,
        1,
    ]


@pytest.mark.parametrize(
    ("name", "draw"),
    [
        ("pareto", lambda stream, count: (stream.pareto(4, count), stream.pareto(3, count))),
        (
            "lognormal",
            lambda stream, count: (stream.lognormal(-1, 0.5, count), stream.lognormal(-2.022, 0.938, count)),
        ),
    ],
)
def test_skills_follow_their_distributions(name, draw):
    skilled = [
        ("Build", {"skill_dist": name, "payment_max_skill_multiplier": 3}),
        ("Gather", {"skill_dist": name}),
    ]
    env = economy.LayoutFromFile(skilled, 300, (25, 25), mobile_agent_observation_range=0, seed=0)
    states = []
    for _ in range(10):
        env.reset()
        states += [dict(agent.state) for agent in env.world.agents]
    build, bonus = draw(np.random.default_rng(0), 100_000)
    expected = {
        "build_payment": 10 * np.minimum(3, 1 + 2 * build),
        "bonus_gather_prob": np.minimum(2, bonus) / 2,
    }
    for field, wanted in expected.items():
        found = np.array([state[field] for state in states])
        assert [(found < level).mean() for level in np.quantile(wanted, [0.1, 0.5, 0.9])] == pytest.approx(
            [0.1, 0.5, 0.9], abs=0.03
        )


def test_a_payment_of_zero_is_observed_as_zero():
    assert drawn("0", [("Build", {"payment": 0})]).step()[0]["0"]["Build-build_payment"] == 0
