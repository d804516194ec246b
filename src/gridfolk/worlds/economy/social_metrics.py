"""Measures of how much an economy produces, and how evenly it is shared."""

from typing import Any

import numpy as np

from gridfolk._base.errors import InputError
from gridfolk.engine import Array
from gridfolk.worlds.economy.welfare import gini

__all__ = ["get_equality", "get_gini", "get_productivity"]


def get_gini(endowments: Any) -> float:
    """0 when all hold the same, or nothing; 1 when one holds everything."""
    return float(gini(_vector("endowments", endowments)))


def get_equality(endowments: Any) -> float:
    return 1 - get_gini(endowments)


def get_productivity(coin_endowments: Any) -> float:
    return float(np.sum(coin_endowments))


def _vector(name: str, values: Any) -> Array:
    try:
        vector = np.array(values, np.float64).reshape(-1)
    except (TypeError, ValueError):
        vector = np.empty(0)
    if not vector.size:
        raise InputError("must hold one number for each agent", [name])
    return vector
