"""Saez's (2001) optimal tax formula, estimated from recent pairs of income and marginal rate."""

import numpy as np

from gridfolk.engine import Array, Rows, kernel, random_uniform

BUFFER_SIZE = 500
INCOME, RATE = 0, 1
ADDED, UNPOOLED = 0, 1
"""Columns of `saez_counts`: pairs ever added, and added since the global buffer was set."""
LATEST, PREVIOUS = 0, 1
"""Columns of `elasticity`."""
_BINS = 100
_EPSILON = 1e-9


@kernel(inline=True)
def remember(buffer: Array, counts: Array, income: float, rate: float) -> None:
    at = counts[ADDED] % BUFFER_SIZE
    buffer[at, INCOME], buffer[at, RATE] = income, rate
    counts[ADDED] += 1
    counts[UNPOOLED] += 1


@kernel(allocates=True, vectorize=False)
def set_saez_rates(
    rows: Rows,
    rng: Array,
    tax_clock: Array,
    rates: Array,
    cutoffs: Array,
    rate_min: float,
    cap: Array,
    buffer: Array,
    counts: Array,
    pooled: Array,
    elasticity: Array,
    average: Array,
    fixed_elasticity: float,
    uniform_weights: bool,
) -> None:
    """Set the rates of the worlds whose period starts. A negative `fixed_elasticity` means the estimate."""
    for world in rows:
        if tax_clock[world] != 1:
            continue
        own, local = rates[world], min(counts[world, UNPOOLED], BUFFER_SIZE)
        if len(pooled) + local < BUFFER_SIZE:
            for bracket in range(len(own)):
                own[bracket] = min(
                    cap[world], rate_min + (cap[world] - rate_min) * random_uniform(rng, world)
                )
            continue
        samples = np.empty((len(pooled) + local, 2))
        for at in range(len(samples)):
            newest = (counts[world, ADDED] - len(samples) + at) % BUFFER_SIZE
            pair = pooled[at] if at < len(pooled) else buffer[world, newest]
            samples[at, INCOME], samples[at, RATE] = pair[INCOME], pair[RATE]
        _update_elasticity(samples, elasticity[world])
        used = elasticity[world, LATEST] if fixed_elasticity < 0 else fixed_elasticity
        binned = np.zeros((3, _BINS + 2))
        _binned_rates(samples, cutoffs[-1], used, uniform_weights, binned[0], binned[1], binned[2])
        for bracket in range(len(own)):
            own[bracket] = min(cap[world], max(rate_min, _bracket_rate(binned[2], cutoffs, bracket)))
            average[world, bracket] = 0.99 * average[world, bracket] + 0.01 * own[bracket]


@kernel(vectorize=False)
def _update_elasticity(samples: Array, elasticity: Array) -> None:
    """Regress ln(income) on ln(1 - rate). Sums are taken about the first sample, for precision."""
    elasticity[PREVIOUS] = elasticity[LATEST]
    count, first_rate, first_x = 0, 0.0, 0.0
    rates = squared_rates = xs = ys = squared_xs = products = 0.0
    for at in range(len(samples)):
        income, rate = samples[at, INCOME], samples[at, RATE]
        if income > 0 and rate < 1:
            if count == 0:
                first_rate, first_x = rate, np.log(1 - rate)
            count += 1
            x, y = np.log(1 - rate) - first_x, np.log(income)
            rates += rate - first_rate
            squared_rates += (rate - first_rate) ** 2
            xs, ys, squared_xs, products = xs + x, ys + y, squared_xs + x * x, products + x * y
    if count >= 10 and squared_rates / count - (rates / count) ** 2 >= 1e-12:
        slope = (products - xs * ys / count) / (squared_xs - xs * xs / count)
        elasticity[LATEST] = 0.98 * elasticity[LATEST] + 0.02 * max(slope, 0.0)


@kernel(inline=True)
def _bin_of(income: float, width: float) -> int:
    index = min(int(income / width), _BINS - 1)
    if income < index * width:
        return index - 1
    return index + 1 if index < _BINS - 1 and income >= (index + 1) * width else index


@kernel(vectorize=False)
def _binned_rates(
    samples: Array,
    top: float,
    elasticity: float,
    uniform: bool,
    above: Array,
    weight_above: Array,
    rates: Array,
) -> None:
    """The rate in each of 100 bins below `top`, and in one beyond it. The three arrays start as zeros."""
    width, negatives, top_income = top / _BINS, 0, 0.0
    for at in range(len(samples)):
        income = samples[at, INCOME]
        if income > top:
            above[_BINS] += 1
            weight_above[_BINS] += 1.0 if uniform else 1 / max(1.0, income)
            top_income += income
        elif income >= 0:
            index = _bin_of(income, width)
            above[index] += 1
            weight_above[index] += 1.0 if uniform else 1 / max(1.0, (index + 0.5) * width)
        else:
            negatives += 1
    top_mean = top_income / above[_BINS] if above[_BINS] else 0.0
    for index in range(_BINS - 1, -1, -1):
        above[index] += above[index + 1]
        weight_above[index] += weight_above[index + 1]
    all_weight, count = weight_above[0] + negatives + _EPSILON, len(samples)

    known, known_rate = -1, 0.0
    for index in range(_BINS + 1):
        share, tail = (above[index] - above[index + 1]) / count, above[index] / count
        welfare = weight_above[index] / all_weight / (tail + _EPSILON)
        if index == _BINS:
            pareto = top_mean / (top_mean - top + _EPSILON) if share else 0.0
        elif share:
            welfare = (
                welfare + weight_above[index + 1] / all_weight / (above[index + 1] / count + _EPSILON)
            ) / 2
            pareto = (index + 0.5) * share / (tail - share / 2 + _EPSILON)
        else:
            continue
        rate = (1 - welfare) / (1 - welfare + pareto * elasticity + _EPSILON)
        for between in range(known + 1, index + 1):
            rates[between] = known_rate + (rate - known_rate) * (between - known) / (index - known)
        known, known_rate = index, rate


@kernel(vectorize=False)
def _bracket_rate(binned: Array, cutoffs: Array, bracket: int) -> float:
    if bracket == len(cutoffs) - 1:
        return float(binned[_BINS])
    width, lower, upper = cutoffs[-1] / _BINS, cutoffs[bracket], cutoffs[bracket + 1]
    due_lower = due_upper = 0.0
    for index in range(_BINS):
        due_lower += binned[index] * min(width, max(0.0, lower - index * width))
        due_upper += binned[index] * min(width, max(0.0, upper - index * width))
    return float((max(0.0, due_upper) - max(0.0, due_lower)) / (upper - lower))
