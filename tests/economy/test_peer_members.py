import inspect

import numpy as np
import pytest
from small_economies import BUILD, ask, bid, drawn, give, held

import gridfolk
from gridfolk.worlds import economy
from gridfolk.worlds.economy.peer_members import ABSENT, MEMBERS, UNCALLED

TRADE = [("ContinuousDoubleAuction", {})]
FLAT_TAX = {"period": 2, "tax_model": "fixed-bracket-rates", "fixed_bracket_rates": [0.25] * 7}


def subclass(base, **members):
    return economy.components.add(type("Variant", (base,), members))


def instances():
    components = [("Build", {"skill_dist": "pareto"}), *TRADE, "Gather", "PeriodicBracketTax"]
    envs = [kind(components, 2, [12, 12]) for kind in (economy.MultiZone, economy.Quadrant)]
    envs += [economy.SplitLayout(components, 2, [25, 25]), economy.OneStepEconomy(["SimpleLabor"], 2, [1, 1])]
    for env in envs:
        env.reset()
        yield from (env, *env.components, env.world, env.world.maps, env.world.agents[0], economy.House())


def test_every_member_can_be_read_and_every_absent_one_says_what_to_use():
    owners = list(instances())
    for cls in {*MEMBERS, *ABSENT}:
        owner = next(owner for owner in owners if isinstance(owner, cls))
        assert [name for name in MEMBERS.get(cls, ()) if not hasattr(owner, name)] == []
        for names, advice in ABSENT.get(cls, {}).items():
            for name in names.split():
                with pytest.raises(AttributeError) as raised:
                    getattr(owner, name)
                assert name in str(raised.value) and advice in str(raised.value)


@pytest.mark.parametrize(
    ("cls", "name"), [(cls, name) for cls in UNCALLED for names in UNCALLED[cls] for name in names.split()]
)
def test_an_override_that_would_be_ignored_is_refused_as_the_class_is_defined(cls, name):
    with pytest.raises(gridfolk.GridfolkError, match=f"overrides {name}, which gridfolk never calls"):
        type("Variant", (cls,), {name: lambda self: None})


def test_methods_made_from_kernels_have_the_peers_parameters():
    assert list(inspect.signature(economy.Gather.generate_masks).parameters) == ["self", "completions"]


def test_the_auction_shows_its_books_and_trades_and_follows_edits():
    env = drawn("01WS", TRADE)
    auction = env._components[0]
    give(env, Coin=[9, 0], Wood=[0, 2])
    env.step({0: bid(3), 1: ask(5)})
    assert auction.bids["Wood"] == [{"buyer": 0, "bid": 3, "bid_lifetime": 1}]
    assert auction.n_orders["Wood"] == {0: 1, 1: 1} and auction.ask_hists["Wood"][1][5] == 1
    auction.asks["Wood"][0]["ask"] = 2
    env.step({0: bid(4)})
    ((trade,),) = auction.executed_trades[1:]
    assert (trade["buyer"], trade["seller"], trade["price"]) == (0, 1, 2)
    assert auction.price_history["Wood"][1][2] == 1 and held(env, "Wood") == [1, 1]


def test_an_overridden_can_bid_rules_the_step_and_the_mask():
    subclass(economy.ContinuousDoubleAuction, can_bid=lambda self, resource, agent: agent.idx == 1)
    env = drawn("01WS", TRADE, flatten_masks=False)
    give(env, Coin=[9, 9])
    seen = env.step({0: bid(3), 1: bid(3)})[0]
    assert held(env, "Coin", "escrow") == [0, 3]
    assert [any(seen[idx]["action_mask"]["ContinuousDoubleAuction.Buy_Wood"]) for idx in "01"] == [
        False,
        True,
    ]


def test_an_overridden_match_orders_takes_effect_in_a_batch():
    def trades():
        options = {"episode_length": 300, "starting_agent_coin": 50, "observation": "compact"}
        batch = gridfolk.make_batch("GatherTradeBuild-v0", 2, **options)
        batch.reset()
        batch.arrays.inventory[:] += 20
        for _ in range(30):
            batch.step(batch.sample_actions())
        return batch.world.metrics(batch.arrays, np.arange(2))["Trade/n_trades"].sum()

    assert trades() > 0
    subclass(economy.ContinuousDoubleAuction, match_orders=lambda self: None)
    assert trades() == 0


def test_the_tax_shows_its_brackets_clock_incomes_and_bills():
    env = drawn("01WS", [("PeriodicBracketTax", FLAT_TAX)])
    tax = env.get_component("PeriodicTax")
    give(env, Coin=[8, 0])
    env.step({})
    assert (tax.tax_cycle_pos, tax.bracket_sizes[-1], tax.bracket_edges[1]) == (2, np.inf, 9.7)
    env.step({})
    assert (tax.last_income, tax.last_coin, tax.total_collected_taxes) == ([8, 0], [7, 1], 2)
    assert tax.taxes[0] == [] and tax.taxes[1]["schedule"].mean() == 0.25
    assert tax.get_dense_log()[1]["schedule"] == [0.25] * 7


def test_an_overridden_set_new_period_rates_model_sets_the_rates():
    def halve(self):
        self.curr_rate_indices = [10] * self.n_brackets

    subclass(economy.PeriodicBracketTax, set_new_period_rates_model=halve)
    env = drawn("01WS", [("PeriodicBracketTax", {"period": 1})])
    give(env, Coin=[8, 0])
    env.step({})
    assert held(env, "Coin") == [6, 2]


@pytest.mark.parametrize("hook", ["enact_taxes", "component_step"])
def test_bills_that_a_subclass_logs_reach_the_metrics(hook):
    def poll_tax(self):
        for agent in self.world.agents:
            agent.inventory["Coin"] -= 2
        self.taxes.append({str(idx): {"income": 0, "tax_paid": 2} for idx in range(self.n_agents)})

    subclass(economy.PeriodicBracketTax, **{hook: poll_tax})
    batch = gridfolk.make_batch("OneStepEconomy-v0", 2, auto_reset=False, PeriodicBracketTax={"period": 1})
    batch.reset(), batch.step(batch.sample_actions()), batch.step(batch.sample_actions())
    metrics = batch.world.metrics(batch.arrays, np.arange(2))
    assert metrics["PeriodicTax/total_collected_taxes"].tolist() == [16, 16]
    assert metrics["tax_paid_by_skill/0"].tolist() == [4, 4]


def test_a_value_that_the_rules_cannot_follow_draws_a_warning():
    auction = drawn("01WS", TRADE).components[0]
    auction.price_floor = 0
    with pytest.warns(UserWarning, match="do not follow this value of ContinuousDoubleAuction.price_floor"):
        auction.price_floor = 2


def test_the_saez_methods_give_the_rates_of_the_kernel():
    def rates():
        env = drawn("01WS", [("PeriodicBracketTax", {"tax_model": "saez"})])
        tax = env.components[0]
        tax.set_global_saez_buffer([[1 + k * 7 % 600, k % 7 / 10] for k in range(500)])
        env.step({})
        return tax.curr_marginal_rates

    usual, formula = rates(), economy.PeriodicBracketTax.get_saez_marginal_rates
    subclass(economy.PeriodicBracketTax, get_saez_marginal_rates=lambda self, *given: formula(*given) / 2)
    assert usual.all() and rates() == pytest.approx(usual / 2)


def test_a_step_of_ones_own_that_fills_builds_reaches_the_metrics_and_the_log():
    def give_a_house(self):
        self.world.create_landmark("House", 0, 0, 0)
        self.builds.append([{"builder": 0, "loc": np.zeros(2, int), "income": 0.0}])

    usual = drawn("01WS", ["Build"])
    give(usual, Wood=[1, 0], Stone=[1, 0])
    usual.step({0: BUILD})
    assert usual.components[0].builds[0][0]["loc"].tolist() == [0, 0]

    subclass(economy.Build, component_step=give_a_house)
    env = drawn("01WS", ["Build"], log=True, episode_length=1)
    env.step({})
    assert env.metrics["Build/0/n_builds"] == 1
    assert env.previous_episode_dense_log["Build"] == [[{"builder": 0, "loc": [0, 0], "income": 0.0}]]
    batch = gridfolk.make_batch("GatherTradeBuild-v0", 2, observation="compact")
    batch.reset(), batch.step(batch.sample_actions())
    metrics = batch.world.metrics(batch.arrays, np.arange(2))
    assert metrics["Build/0/n_builds"].tolist() == [1, 1]
    assert sum(metrics[f"houses_by_skill/{rank}"] for rank in range(4)).tolist() == [1, 1]


def test_the_one_step_economy_passes_the_peers_arguments_to_its_utilities():
    class Weary(economy.OneStepEconomy):
        def get_current_optimization_metrics(self, agents, isoelastic_eta, labor_exponent, labor_coefficient):
            return super().get_current_optimization_metrics(agents, labor_coefficient=3 * labor_coefficient)

    class Content(economy.OneStepEconomy):
        def get_current_optimization_metrics(self):
            return {"p": 0, 0: self.world.timestep}

    paid = []
    for kind in (economy.OneStepEconomy, Weary, Content):
        env = kind(["SimpleLabor"], 1, [1, 1], labor_cost=0.5)
        env.reset()
        paid.append(env.step({0: 2})[1]["0"])
        assert env.labor_cost == 0.5
    assert (paid[0] - paid[1], paid[2]) == pytest.approx((4, 1))


def test_colours_are_arrays_and_an_empty_flat_is_left_out():
    assert economy.resources.get("Wood").color[:, None, None].shape == (3, 1, 1)

    class Blind(economy.OneStepEconomy):
        def generate_observations(self):
            return {}

    assert "flat" not in Blind(["SimpleLabor"], 2, [1, 1]).reset()["p"]


def test_arrays_work_as_options_of_train_and_in_an_agents_state(tmp_path):
    @economy.endogenous.add
    class Past(economy.Endogenous):
        name = "Past"

    @economy.components.add
    class Memory(economy.WealthRedistribution):
        name = "Memory"
        required_entities = ["Past"]

        def __init__(self, *args, weights, **kwargs):
            super().__init__(*args, **kwargs)
            self.weights = weights

        def additional_reset_steps(self):
            for agent in self.world.agents:
                agent.endogenous["Past"] = self.weights * 2

        def get_metrics(self):
            return {"sum": self.world.agents[0].endogenous["Past"].sum()}

    experiment = {
        "world": "OneStepEconomy-v0",
        "options": {"Memory": {"weights": np.arange(3)}},
        "learner": "random",
        "steps": 8,
        "num_envs": 2,
        "pictures": False,
        "evaluation": {"episodes": 2, "checkpoints": 0},
    }
    assert gridfolk.train(experiment, tmp_path, quiet=True)["evaluation"]["metrics"]["Memory/sum"] == 6
    assert gridfolk.evaluate(tmp_path)["metrics"]["Memory/sum"] == 6


def test_a_call_market_matches_all_the_orders_that_have_waited():
    def match_orders(self):
        if self.world.timestep == 12:
            economy.ContinuousDoubleAuction.match_orders(self)

    subclass(economy.ContinuousDoubleAuction, name="Call", match_orders=match_orders)
    env = economy.Uniform([("Call", {})], 2, [12, 12])
    env.reset()
    market, (buyer, seller) = env.get_component("Call"), env.world.agents
    buyer.inventory["Coin"], seller.inventory["Wood"] = 100, 10
    for _ in range(10):
        market.create_bid("Wood", buyer, 4)
        market.create_ask("Wood", seller, 1)
        env.step()
    for _ in range(3):
        env.step()
    assert [len(trades) for trades in market.executed_trades] == [0] * 11 + [10, 0]
    assert buyer.inventory["Wood"] == 10


def test_the_fixed_rates_change_under_the_name_that_the_peers_users_set():
    env = economy.Uniform([("PeriodicBracketTax", FLAT_TAX)], 2, [12, 12])
    env.reset()
    (tax,) = env.components
    tax._fixed_bracket_rates = np.full(7, 0.5)
    for _ in range(4):
        env.step()
    assert tax.taxes[-1]["schedule"].tolist() == [0.5] * 7
