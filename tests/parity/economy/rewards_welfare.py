"""Utility and welfare functions, the three planner rewards, and WealthRedistribution."""

import numpy as np
from _stage import DOWN, RIGHT, bid, from_rows, give, holdings, metrics, plain, start


def run(api):
    coin, util = np.array([0.0, 0.5, 7.0, 40.0]), np.array([-1.0, 2.0, 3.5, 9.0])
    r, s = api.rewards, api.social_metrics
    out = {
        "functions": [
            s.get_gini(coin),
            s.get_equality(coin),
            s.get_productivity(coin),
            s.get_equality(np.zeros(3)),
            r.isoelastic_coin_minus_labor(coin, 4.0, 0.3, 0.2),
            r.coin_minus_labor_cost(coin, 3.0, 2.5, 0.1),
            r.coin_eq_times_productivity(coin, 0.6),
            r.inv_income_weighted_coin_endowments(coin),
            r.inv_income_weighted_utility(coin, util),
        ]
    }
    for kind, extra in [
        ("coin_eq_times_productivity", []),
        ("inv_income_weighted_coin_endowments", []),
        ("inv_income_weighted_utility", [("WealthRedistribution", {})]),
    ]:
        env = from_rows(
            api,
            [".W..", "....", "...S"],
            [("Gather", {}), ("ContinuousDoubleAuction", {}), *extra],
            3,
            planner_reward_type=kind,
            mixing_weight_gini_vs_coin=0.25,
            isoelastic_eta=0.4,
            energy_cost=0.3,
            starting_agent_coin=4,
        )
        start(env, [(0, 0), (2, 0), (1, 3)])
        rewards = []
        for coins, actions in [
            ([0, 0, 0], {0: RIGHT}),
            ([20, 1, 0], {2: DOWN, 1: bid("Wood", 3)}),
            ([0, 0, 6], {}),
        ]:
            give(env, "Coin", coins)
            rewards.append(plain(env.step(actions)[1]))
        out[kind] = {"rewards": rewards, "agents": holdings(env), "metrics": metrics(env)}
    return out
