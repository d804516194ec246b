"""The formulas of utility and welfare, as kernels."""

from typing import Any

import numpy as np

from gridfolk.engine import Array, kernel


@kernel(inline=True)
def isoelastic_utility(coin: Any, labor: Any, eta: float, labor_cost: float) -> Any:
    if eta == 1:
        return np.log(np.maximum(1.0, coin)) - labor_cost * labor
    return (np.maximum(0.0, coin) ** (1 - eta) - 1) / (1 - eta) - labor_cost * labor


@kernel(inline=True)
def quasilinear_utility(coin: Any, labor: Any, exponent: float, labor_cost: float) -> Any:
    return coin - labor_cost * labor**exponent


@kernel(vectorize=False)
def gini(coin: Array) -> float:
    n, total, gaps = len(coin), 0.0, 0.0
    for agent in range(n):
        total += coin[agent]
        for other in range(agent):
            gaps += abs(coin[agent] - coin[other])
    return 2 * gaps / (2 * n * total + 1e-10) * n / max(1, n - 1)


@kernel(vectorize=False)
def equality_times_productivity(coin: Array, weight: float) -> float:
    total = 0.0
    for amount in coin:
        total += amount
    return (1 - weight * gini(coin)) * total / len(coin)


@kernel(vectorize=False)
def inverse_income_mean(income: Array, values: Array) -> float:
    weights, total = 0.0, 0.0
    for agent in range(len(income)):
        weight = 1 / max(income[agent], 1.0)
        weights += weight
        total += weight * values[agent]
    return total / weights
