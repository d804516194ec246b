"""Skills: random draws, and the expected skill of each rank."""

import functools

import numpy as np

from gridfolk.engine import Array, kernel, random_normal, random_uniform

SKILL_DISTRIBUTIONS = ("none", "pareto", "lognormal")
NO_SKILL, PARETO, LOGNORMAL = range(3)
_QUADRATURE_POINTS = 16_384


@kernel(inline=True)
def draw_skill(rng: Array, world: int, distribution: int, shape: float, mu: float, sigma: float) -> float:
    """A draw from Lomax(`shape`) or lognormal(`mu`, `sigma`)."""
    if distribution == PARETO:
        return float((1 - random_uniform(rng, world)) ** (-1 / shape) - 1)
    return float(np.exp(mu + sigma * random_normal(rng, world)))


@kernel(inline=True)
def pay_multiplier(skill: float, highest: float) -> float:
    return np.minimum(highest, 1 + (highest - 1) * skill)


@functools.lru_cache(maxsize=32)
def ranked_multipliers(n: int, highest: float, shape: float) -> tuple[float, ...]:
    """The expected smallest to largest of n pay multipliers, for skills from Lomax(`shape`).

    The quantile of the k-th smallest of n draws has a Beta(k, n + 1 - k) law. The points crowd towards
    both ends, where those laws are narrow and the multiplier is steep.
    """
    angle = (np.arange(_QUADRATURE_POINTS) + 0.5) * np.pi / 2 / _QUADRATURE_POINTS
    log_below, log_above = 2 * np.log(np.sin(angle)), 2 * np.log(np.cos(angle))
    skill = np.expm1(np.minimum(-log_above / shape, 300))
    multiplier, expected = pay_multiplier.py_func(skill, highest), []  # type: ignore[attr-defined]
    for rank in range(n):
        log_weight = (rank + 0.5) * log_below + (n - rank - 0.5) * log_above
        expected.append(float(np.average(multiplier, weights=np.exp(log_weight - log_weight.max()))))
    return tuple(expected)
