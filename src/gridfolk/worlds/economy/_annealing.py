"""The built-in tax's annealing, for users' own taxes."""

import numpy as np
from numpy.typing import ArrayLike

from gridfolk.engine import Array
from gridfolk.worlds.economy._components._tax_rules import TOLERANCE, annealed


def annealed_tax_limit(
    completions: int, warmup_period: float, slope: float, final_max_tax_value: float = 1.0
) -> float:
    """The highest rate allowed after this many episodes."""
    return annealed(completions, float(warmup_period), float(slope)) * final_max_tax_value


def annealed_tax_mask(completions: int, warmup_period: float, slope: float, tax_values: ArrayLike) -> Array:
    """float32: 1 for each rate whose size is within that limit. The largest size is the final limit."""
    sizes = np.abs(tax_values)
    limit = annealed_tax_limit(completions, warmup_period, slope, sizes.max())
    return np.asarray(sizes <= limit + TOLERANCE, np.float32)
