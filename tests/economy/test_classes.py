from pathlib import Path

import numpy as np
import pytest

import gridfolk
from gridfolk.checks import check_world
from gridfolk.worlds import economy

EXAMPLES = Path(__file__).parents[2] / "examples" / "economy"
TOWN = {
    "components": [("Gather", {}), ("Build", {}), ("Shop", {}), ("PeriodicBracketTax", {"period": 3})],
    "n_agents": {"Worker": 2, "Firm": 1},
    "world_size": [5, 6],
    "episode_length": 9,
    "starting_agent_coin": 5,
}


class Worker(economy.BasicMobileAgent):
    name = "Worker"


class Firm(economy.BasicMobileAgent):
    name = "Firm"


class Shop(economy.BaseComponent):
    """A firm's action k earns k Coin. The third is masked."""

    name = "Shop"
    agent_subclasses = ["Firm"]

    def get_n_actions(self, agent_cls_name):
        return {"Firm": 3}.get(agent_cls_name)

    def get_additional_state_fields(self, agent_cls_name):
        return {"sales": 0} if agent_cls_name == "Firm" else {}

    def component_step(self):
        for firm in self.world.agents_of("Firm"):
            firm.state["sales"] += firm.get_component_action(self.name)
            firm.inventory["Coin"] += firm.get_component_action(self.name)

    def generate_observations(self):
        return {firm.idx: {"sales": firm.state["sales"]} for firm in self.world.agents_of("Firm")}

    def generate_masks(self, completions=0):
        return {firm.idx: [1, 1, 0] for firm in self.world.agents_of("Firm")}


@pytest.fixture(autouse=True)
def town(own_registries):
    for cls in (Worker, Firm):
        economy.agents.add(cls)
    economy.components.add(Shop)
    economy.components.add(type("Build", (economy.Build,), {"agent_subclasses": ["Worker"]}))


def test_each_class_has_its_own_actions_fields_observations_masks_and_metrics():
    env = economy.Uniform(**TOWN, flatten_observations=False, flatten_masks=False, seed=0)
    env.reset()
    worker, _, firm = env.world.agents
    assert (type(worker), type(firm), worker.action_spaces, firm.action_spaces) == (Worker, Firm, 6, 8)
    assert worker.state.keys() - firm.state.keys() == {"build_payment", "build_skill"}
    assert firm.state.keys() - worker.state.keys() == {"sales"}
    seen = env.step({2: {"Shop": 2}})[0]
    assert seen["2"].keys() ^ seen["0"].keys() == {"Shop-sales", "Build-build_payment", "Build-build_skill"}
    assert list(seen["0"]["action_mask"]) == ["Gather", "Build"]
    assert (seen["2"]["Shop-sales"], seen["2"]["action_mask"]["Shop"]) == (2, [1, 1, 0])
    assert (env.metrics["Firm/income"], env.metrics["Worker/income"]) == (2, 0)
    with pytest.raises(ValueError, match="unknown subspace 'Shop'"):
        env.step({0: {"Shop": 1}})


@pytest.mark.parametrize("options", [{}, {"flatten_observations": False, "multi_action_mode_agents": True}])
def test_a_batch_has_a_group_for_each_class_and_plays_as_the_object_api_does(options):
    batch = gridfolk.make_batch(economy.Uniform.name, 2, seed=3, with_metrics=True, **TOWN, **options)
    env = economy.Uniform(seed=3, **TOWN, **options)
    batch.reset(), env.reset()
    assert {name: group.agents for name, group in batch.groups.items()} == {
        "Worker": ("0", "1"),
        "Firm": ("2",),
        "planner": ("p",),
    }
    seats = [(name, *seat) for name, group in batch.groups.items() for seat in enumerate(group.agents)]
    for _ in range(8):
        actions = batch.sample_actions()
        step = batch.step(actions)
        seen, paid, _, _ = env.step({agent: actions[group][0, seat] for group, seat, agent in seats})
        assert step.reward.all[0] == pytest.approx(list(paid.values()))
        for group, seat, agent in seats[:3]:
            assert np.array_equal(step.action_mask[group][0, seat], seen[agent].pop("action_mask"))
            assert step.obs[group].keys() == seen[agent].keys()
            for key, value in seen[agent].items():
                assert np.allclose(step.obs[group][key][0, seat], value), key
    metrics = batch.world.metrics(batch.arrays, np.arange(2))
    assert {key: metrics[key][0] for key in env.metrics} == pytest.approx(env.metrics, nan_ok=True)


def test_an_economy_of_classes_passes_the_contract_checks():
    assert check_world(economy.Uniform.name, {**TOWN, "observation": "compact"}) == []


@pytest.mark.parametrize(
    ("names", "asked"),
    [
        (["BasicMobileAgent"], {"BasicMobileAgent"}),
        (["BasicMobileAgent", "Firm"], {"BasicMobileAgent", "Firm"}),
    ],
)
def test_a_component_is_asked_with_the_most_specific_name_that_it_lists(names, asked):
    heard = set()
    members = {"agent_subclasses": names, "get_n_actions": lambda self, name: heard.add(name)}
    economy.components.add(type("Listener", (Shop,), members))
    economy.Uniform(**TOWN)
    assert heard == asked | {"BasicPlanner"}


def test_built_in_components_leave_the_classes_that_they_do_not_name_alone():
    for base in (economy.PeriodicBracketTax, economy.WealthRedistribution):
        economy.components.add(type(base.name, (base,), {"agent_subclasses": ["Worker"]}))
    tax = {"period": 1, "tax_model": "fixed-bracket-rates", "fixed_bracket_rates": [0.5] * 7}
    components = ["Shop", ("PeriodicBracketTax", tax), "WealthRedistribution"]
    env = economy.Uniform(**{**TOWN, "components": components})
    env.reset()
    env.world.agents[0].inventory["Coin"] += 4
    env.step({2: 2})
    assert [agent.inventory["Coin"] for agent in env.world.agents] == [7, 7, 7]
    assert (env.metrics["Worker/tax_paid"], env.metrics["Firm/tax_paid"]) == (1, 0)


def test_a_class_that_no_agent_has_draws_a_warning_unless_its_count_is_0():
    economy.Uniform(**{**TOWN, "n_agents": {"Worker": 2, "Firm": 0}}).reset()
    with pytest.warns(UserWarning, match="Shop names the class Firm"):
        economy.Uniform(**{**TOWN, "n_agents": {"Worker": 2}})


@pytest.mark.parametrize(
    ("n_agents", "message"),
    [
        ({"Wroker": 2}, "Worker"),
        ({"Worker": 2, "worker": 1}, "listed twice"),
        ({"BasicPlanner": 1}, "is a planner"),
        ({"Worker": -1}, "n_agents.Worker"),
        ({"Worker": 0}, "n_agents"),
        ({}, "n_agents"),
    ],
)
def test_bad_counts_are_named(n_agents, message):
    with pytest.raises(gridfolk.GridfolkError, match=message):
        economy.Uniform(**{**TOWN, "n_agents": n_agents})


def test_an_agents_helper_cannot_be_overridden_where_kernels_would_ignore_it():
    class Bank(Firm):
        def total_endowment(self, resource):
            return 0

    economy.agents.add(Bank)
    with pytest.raises(
        gridfolk.GridfolkError, match="total_endowment, which the built-in Uniform never calls"
    ):
        economy.Uniform(**TOWN)


def test_each_class_can_have_its_own_learner(tmp_path):
    experiment = {
        "world": economy.Uniform.name,
        "options": {**TOWN, "observation": "compact"},
        "learner": {"name": "ippo", "n_steps": 9, "Firm": {"name": "random"}},
        "steps": 72,
        "num_envs": 4,
        "evaluation": {"episodes": 4, "checkpoints": 0},
        "pictures": False,
    }
    scores = gridfolk.train(experiment, tmp_path, quiet=True)["evaluation"]
    assert list(scores["group_return"]) == ["Worker", "Firm", "planner"]
    assert scores["metrics"]["Firm/income"] > 0 == scores["metrics"]["Firm/houses"]


@pytest.mark.slow
def test_a_learned_minimum_wage_raises_wages_and_employment(tmp_path):
    script = gridfolk.load_plugin(EXAMPLES / "labor_market.py")
    free, regulated = (script.outcome(tmp_path / str(planner), 0, planner) for planner in (False, True))
    assert all(regulated[key] > 1.1 * free[key] for key in ("Jobs/wage", "Jobs/employment"))
