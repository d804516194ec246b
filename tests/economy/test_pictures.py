from pathlib import Path

import pytest
from small_economies import BUILD, drawn, give

import gridfolk
from gridfolk.engine import AGENT_COLORS
from gridfolk.experiments import Outcome
from gridfolk.worlds import economy

TAX = {"tax_model": "fixed-bracket-rates", "fixed_bracket_rates": [0.2, 0.6], "period": 1}


@pytest.fixture
def env():
    env = drawn(
        "0W. 1@S",
        [("Build", {}), ("PeriodicBracketTax", {**TAX, "bracket_spacing": "linear", "n_brackets": 2})],
    )
    give(env, Wood=[0, 1], Stone=[0, 1])
    env.step({1: BUILD})
    return env


def test_the_map_shows_coin_and_houses_in_their_owners_colours(env):
    env.world.maps.set_point("Coin", 0, 2, 1)
    sprites = {sprite.shape: sprite for sprite in env.scene().sprites}
    assert (sprites["house"].row, sprites["house"].color, sprites["star"].col) == (1, AGENT_COLORS[1], 2)


def test_plots_show_the_schedule_the_incomes_and_the_trade_off(env):
    assert economy.plot_tax_schedule(env).axes[0].patches[0].get_data().values.tolist() == [0.2, 0.6]
    assert [bar.get_height() for bar in economy.plot_incomes({"$ fixed $": env}).axes[0].patches] == [1, 9]
    result = {"evaluation": {"metrics": env.metrics}}
    point = economy.plot_equality_and_productivity({"run": result}).axes[0].collections[0].get_offsets()
    assert point[0].tolist() == pytest.approx([10, 0.2])


def test_a_plot_by_skill_has_a_bar_for_each_rank():
    metrics = {"tax_paid_by_skill/1": 7, "tax_paid_by_skill/0": 2, "income_by_skill/0": 30}
    assert [
        bar.get_height()
        for bar in economy.plot_by_skill({"episodes": 1, "metrics": metrics}, name="tax_paid").axes[0].patches
    ] == [2, 7]


def test_a_plot_names_the_metric_that_it_lacks():
    with pytest.raises(gridfolk.InputError, match="free has no metric avg_bracket_rate"):
        economy.plot_tax_schedule({"free": drawn("0")})


def test_plots_take_seeds_and_draw_intervals(env):
    seeds = [{**env.metrics, "social/equality": equality} for equality in (0.2, 0.4, 0.6, 0.8)]
    runs = [Outcome(Path(), {"variant": "fixed", "seed": at}, seed) for at, seed in enumerate(seeds)]
    for outcomes in ({"fixed": seeds}, runs):
        (axes,) = economy.plot_equality_and_productivity(outcomes).axes
        assert axes.collections[0].get_offsets()[0].tolist() == pytest.approx([10, 0.5])
        assert axes.collections[-1].get_segments()[0][:, 1] == pytest.approx([0.3, 0.7])
        assert axes.get_legend().get_texts()[0].get_text() == "fixed"
    assert len(economy.plot_tax_schedule(seeds).axes[0].patches) == 2
    assert economy.plot_incomes([env, env]).axes[0].containers[-1].errorbar is not None
