"""Utility functions for agents, and welfare functions for the planner."""

from typing import Any

import numpy as np

from gridfolk._base.errors import InputError
from gridfolk.worlds.economy import welfare
from gridfolk.worlds.economy.social_metrics import _vector

__all__ = [
    "coin_eq_times_productivity",
    "coin_minus_labor_cost",
    "inv_income_weighted_coin_endowments",
    "inv_income_weighted_utility",
    "isoelastic_coin_minus_labor",
]


def isoelastic_coin_minus_labor(
    coin_endowment: Any, total_labor: Any, isoelastic_eta: float, labor_coefficient: float
) -> Any:
    """(coin^(1 - eta) - 1) / (1 - eta) - coefficient * labor. For eta 1 the first term is ln max(1, coin)."""
    _require_share("isoelastic_eta", isoelastic_eta)
    if np.any(np.less(coin_endowment, 0)):
        raise InputError("must not be negative", ["coin_endowment"])
    return _elementwise(
        welfare.isoelastic_utility, coin_endowment, total_labor, isoelastic_eta, labor_coefficient
    )


def coin_minus_labor_cost(
    coin_endowment: Any, total_labor: Any, labor_exponent: float, labor_coefficient: float
) -> Any:
    """coin - coefficient * labor^exponent."""
    if not labor_exponent > 1:
        raise InputError(f"must be above 1, not {labor_exponent}", ["labor_exponent"])
    return _elementwise(
        welfare.quasilinear_utility, coin_endowment, total_labor, labor_exponent, labor_coefficient
    )


def coin_eq_times_productivity(coin_endowments: Any, equality_weight: float) -> float:
    """(weight * equality + 1 - weight) * mean coin."""
    _require_share("equality_weight", equality_weight)
    coin = _vector("coin_endowments", coin_endowments)
    return float(welfare.equality_times_productivity(coin, float(equality_weight)))


def inv_income_weighted_coin_endowments(coin_endowments: Any) -> float:
    """The mean of coin, weighted by 1 / max(coin, 1)."""
    return inv_income_weighted_utility(coin_endowments, coin_endowments)


def inv_income_weighted_utility(coin_endowments: Any, utilities: Any) -> float:
    """The mean of the utilities, weighted by 1 / max(coin, 1)."""
    coin, values = _vector("coin_endowments", coin_endowments), _vector("utilities", utilities)
    if len(coin) != len(values):
        raise InputError(f"needs {len(coin)} numbers, like coin_endowments, not {len(values)}", ["utilities"])
    return float(welfare.inverse_income_mean(coin, values))


def _elementwise(utility: Any, coin: Any, labor: Any, *parameters: float) -> Any:
    # The kernel's own Python source works on arrays as well as on numbers.
    return utility.py_func(np.asarray(coin, np.float64), np.asarray(labor, np.float64), *parameters)


def _require_share(name: str, value: float) -> None:
    if not 0 <= value <= 1:
        raise InputError(f"must be from 0 to 1, not {value}", [name])
