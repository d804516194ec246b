import numpy as np
import pytest
from small_economies import bid, drawn, give, held

import gridfolk
from gridfolk.worlds import economy

FEDERAL = "us-federal-single-filer-2018-scaled"
TWO_BRACKETS = {"bracket_spacing": "linear", "n_brackets": 2, "top_bracket_cutoff": 10, "period": 2}
FIXED = {**TWO_BRACKETS, "tax_model": "fixed-bracket-rates", "fixed_bracket_rates": [0.1, 0.5]}
RATES = "PeriodicBracketTax-curr_rates"


def taxed(options, before=(), name="PeriodicBracketTax", **more):
    env = drawn("01", [*((other, {}) for other in before), (name, options)], **more)
    return env, env.get_component("PeriodicTax")


def one_period(env, incomes):
    give(env, Coin=incomes)
    env.step()
    return env.step()[0]


def test_each_bracket_taxes_its_own_part_and_the_revenue_comes_back_in_equal_sums():
    env, tax = taxed(FIXED)
    one_period(env, [30, 0])
    assert held(env, "Coin") == [30 - 11 + 5.5, 5.5]
    assert [tax.marginal_rate(income) for income in (-1, 0, 9.99, 10)] == [0, 0.1, 0.1, 0.5]


def test_lump_sums_are_not_income_of_the_next_period():
    env, _ = taxed(FIXED)
    one_period(env, [30, 0])
    one_period(env, [0, 0])
    assert env.metrics["PeriodicTax/total_collected_taxes"] == 11


def test_the_planner_can_keep_the_revenue():
    env, _ = taxed({**FIXED, "keep_revenue": True})
    one_period(env, [30, 0])
    assert (held(env, "Coin"), env.world.planner.inventory["Coin"]) == ([19, 0], 11)


def test_escrow_counts_as_income_but_cannot_be_taken():
    env, _ = taxed(FIXED, before=["ContinuousDoubleAuction"])
    give(env, Coin=[10.5, 0])
    env.step({0: bid(10)})
    env.step()
    assert held(env, "Coin") == [0.25, 0.25]


def test_a_negative_inventory_pays_nothing():
    env, _ = taxed(FIXED, before=["ContinuousDoubleAuction", "WealthRedistribution"])
    give(env, Coin=[10, 0])
    env.step({0: bid(10)})
    env.step()
    assert held(env, "Coin") == [-5 + 0.25, 5 - 0.25]


def test_the_planner_sets_rates_only_on_the_first_day_and_zero_keeps_a_rate():
    env, tax = taxed({**TWO_BRACKETS, "rate_disc": 0.25})
    for action in ([2, 5], [3, 3], [0, 1]):
        env.step({"p": action})
    assert tax.curr_marginal_rates.tolist() == [0.25, 0]


def test_the_top_rate_and_log_cutoffs_survive_rounding():
    env, tax = taxed({"rate_max": 0.7, "bracket_spacing": "log", "n_brackets": 4})
    assert tax.bracket_cutoffs.tolist() == [0, 25, 50, 100]
    assert list(env.world.planner.action_dim.items())[1] == ("PeriodicBracketTax.TaxIndexBracket_025", 16)


def test_brackets_with_equal_labels_get_subspaces_of_their_own():
    env, _ = taxed({"usd_scaling": 100_000})
    labels = [name.partition("Bracket_")[2] for name in env.world.planner.action_dim]
    assert labels == ["000", "000_1", "000_2", "000_3", "001", "002", "005"]


def test_annealing_masks_the_planner_and_caps_other_models_from_the_first_observation():
    schedule = {"tax_annealing_schedule": [1, 0.15]}
    planned, _ = taxed({**TWO_BRACKETS, **schedule})
    federal, _ = taxed({"tax_model": FEDERAL, **schedule})
    planned._completions = federal._completions = 2
    assert planned.reset()["p"]["action_mask"][:7].tolist() == [1, 1, 1, 1, 1, 0, 0]
    assert federal.reset()["p"][RATES] == pytest.approx([0.1, 0.12, *[0.15] * 5])


def test_disabled_taxes_keep_their_observations_and_take_the_planner_out_of_the_batch():
    env, _ = taxed({"tax_model": FEDERAL, "disable_taxes": True, "period": 2})
    assert not one_period(env, [30, 0])["0"][RATES].any()
    assert held(env, "Coin") == [30, 0]
    batch = gridfolk.make_batch("GatherTradeBuild-v0", PeriodicTax={"disable_taxes": True})
    assert (list(batch.groups), batch.spec.agents) == (["agents"], ("0", "1", "2", "3"))


@pytest.mark.parametrize(
    ("override", "coin"),
    [
        ({"taxes_due": lambda self, income: 4.0 * (income > 0)}, [28, 2]),
        ({"curr_marginal_rates": property(lambda self: np.array([0, 1]))}, [20, 10]),
        ({"enact_taxes": lambda self: None}, [30, 0]),
    ],
)
def test_overridden_methods_take_effect(override, coin):
    economy.components.add(type("Reform", (economy.PeriodicBracketTax,), {"name": "Reform", **override}))
    env, _ = taxed(FIXED, name="Reform")
    one_period(env, [30, 0])
    assert held(env, "Coin") == coin


def saez_by_the_formula(samples, cutoffs, elasticity):
    incomes, top = samples[:, 0], cutoffs[-1]
    counts, edges = np.histogram(incomes, np.linspace(0, top, 101))
    middles, width, rich = (edges[1:] + edges[:-1]) / 2, top / 100, incomes[incomes > top]
    share = np.append(counts, len(rich)) / len(incomes)
    weight = np.append(counts / np.maximum(1, middles), (1 / rich).sum())
    tail, weight_tail = share[::-1].cumsum()[::-1], weight[::-1].cumsum()[::-1]
    welfare = weight_tail / (weight.sum() + (incomes < 0).sum()) / tail
    welfare[:-1] = (welfare[:-1] + welfare[1:]) / 2
    pareto = np.append(
        middles * share[:-1] / width / (tail - share / 2)[:-1], rich.mean() / (rich.mean() - top)
    )
    known = np.flatnonzero(share)
    rates = ((1 - welfare) / (1 - welfare + pareto * elasticity))[known]
    rates = np.interp(range(101), [-1, *known], [0, *rates])
    due = [np.clip(cutoff - edges[:-1], 0, width) @ rates[:-1] for cutoff in cutoffs]
    return np.clip([*(np.diff(due) / np.diff(cutoffs)), rates[-1]], 0, 1)


def test_saez_rates_follow_the_formula_and_their_average_shows_at_reset():
    stream = np.random.default_rng(0)
    rates = stream.uniform(0, 0.9, 600)
    samples = np.column_stack([stream.lognormal(4.5, 1.5, 600) * (1 - rates) - 3, rates])
    usable = samples[samples[:, 0] > 0]
    elasticity = 0.98 * 0.5 + 0.02 * np.polyfit(np.log(1 - usable[:, 1]), np.log(usable[:, 0]), 1)[0]
    env, tax = taxed({"tax_model": "saez"})
    tax.set_global_saez_buffer(samples.tolist())
    expected = saez_by_the_formula(samples, tax.bracket_cutoffs, elasticity)
    assert env.step()[0]["p"][RATES] == pytest.approx(expected, abs=1e-5)
    assert env.reset()["p"][RATES] == pytest.approx(expected / 100, abs=1e-7)


def test_the_saez_buffer_keeps_the_newest_500_across_resets_and_rates_are_random_until_it_is_full():
    env, tax = taxed({"tax_model": "saez", "period": 1, "rate_min": 0.2, "rate_max": 0.6})
    schedules = []
    for step in range(260):
        give(env, Coin=[step, 0])
        schedules.append(env.step()[0]["p"][RATES])
    env.reset()
    assert [income for income, _ in tax.get_local_saez_buffer()[::2]] == pytest.approx(range(10, 260))
    assert np.quantile(schedules[:250], [0, 0.5, 1]) == pytest.approx([0.2, 0.4, 0.6], abs=0.02)
    assert schedules[-1][-1] == 0.6
    tax.reset_saez_buffers()
    assert tax.get_local_saez_buffer() == []


@pytest.mark.parametrize("pooled", [False, True])
def test_pooled_samples_end_the_random_phase_for_all_worlds_at_once(pooled):
    tax = {"tax_model": "saez"}
    batch = gridfolk.make_batch("OneStepEconomy-v0", 128, PeriodicTax=tax, pool_saez_samples=pooled)
    batch.reset()
    for _ in range(3):
        batch.step(batch.sample_actions())
    assert len(np.unique(batch.arrays.tax_rates, axis=0)) == (1 if pooled else 128)


@pytest.mark.parametrize("episode_length", [60, 70])
def test_anticipated_taxes_come_earlier_and_leave_each_episodes_sum_alone(episode_length):
    tax = {"tax_model": "fixed-bracket-rates", "fixed_bracket_rates": [0.5] * 7, "period": 20}
    options = {"PeriodicBracketTax": tax, "episode_length": episode_length, "observation": "compact"}
    paid = []
    for anticipate in (False, True):
        batch = gridfolk.make_batch("GatherTradeBuild-v0", 4, anticipate_taxes=anticipate, **options)
        batch.reset()
        batch.arrays.inventory[:, :4, 1:] = 30  # enough to build at random
        paid.append([batch.step(batch.sample_actions()).reward.all.copy() for _ in range(episode_length)])
    on_tax_days, anticipated = np.cumsum(paid, axis=1)
    same = np.isclose(on_tax_days, anticipated).all(axis=(1, 2))
    assert same[[19, 39]].all() and same[59:].all() and not same[[18, 38, 58]].any()


def test_an_anticipated_tax_is_what_a_collection_would_take_and_give_back():
    components = [("Gather", {}), ("PeriodicBracketTax", FIXED)]
    options = {"n_agents": 2, "world_size": [9, 9], "anticipate_taxes": True}
    options |= {"isoelastic_eta": 0, "energy_cost": 0}
    env = economy.Uniform(components, **options)
    env.reset()
    give(env, Coin=[30, 0])
    first, tax_day = env.step()[1], env.step()[1]
    assert [first["0"], first["1"], tax_day["0"], tax_day["1"]] == [30 - 11 + 5.5, 5.5, 0, 0]
    with pytest.raises(ValueError, match="anticipate_taxes.*needs one PeriodicBracketTax"):
        economy.Uniform(components[:1], **options)


def test_anticipation_is_refused_or_noted_where_it_would_be_wrong_or_idle():
    @economy.components.add
    class Tithe(economy.PeriodicBracketTax):
        name = "Tithe"

        def taxes_due(self, income):
            return income / 10

    options = {"n_agents": 2, "world_size": [9, 9], "anticipate_taxes": True}
    with pytest.raises(ValueError, match="with its own rules"):
        economy.Uniform([("Tithe", FIXED)], **options)
    with pytest.raises(ValueError, match="energy_warmup_method"):
        economy.Uniform(
            [("PeriodicBracketTax", FIXED)], energy_warmup_constant=9, energy_warmup_method="auto", **options
        )
    with pytest.warns(UserWarning, match="no tax is collected"):
        economy.Uniform([("PeriodicBracketTax", {"disable_taxes": True})], **options)


def test_coin_from_a_reset_is_anticipated_from_the_first_step_on():
    class Endowed(economy.Uniform):
        def additional_reset_steps(self):
            self.world.agents[0].inventory["Coin"] = 30
            super().additional_reset_steps()

    env = Endowed(
        [("PeriodicBracketTax", FIXED)],
        n_agents=2,
        world_size=[9, 9],
        isoelastic_eta=0,
        anticipate_taxes=True,
    )
    env.reset()
    assert [env.step()[1]["0"] for _ in range(2)] == [-11 + 5.5, 0]
