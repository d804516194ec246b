"""Saez's (2001) optimal tax formula, estimated from recent pairs of income and marginal rate."""

import numpy as np

from gridfolk.engine import Array, Rows, kernel, random_uniform

BUFFER_SIZE = 500
INCOME, RATE = 0, 1
ADDED, UNPOOLED = 0, 1
"""Columns of `saez_counts`: pairs ever added, and added since the global buffer was set."""
LATEST, PREVIOUS = 0, 1
"""Columns of `elasticity`."""
BINS = 100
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
    tax_rates: Array,
    cutoffs: Array,
    rate_min: float,
    tax_cap: Array,
    saez_buffer: Array,
    saez_counts: Array,
    pooled: Array,
    elasticity: Array,
    saez_average: Array,
    fixed_elasticity: float,
    uniform_weights: bool,
) -> None:
    """Set the rates of the worlds whose period starts. A negative `fixed_elasticity` means the estimate."""
    for world in rows:
        if tax_clock[world] != 1:
            continue
        rates, cap, local = tax_rates[world], tax_cap[world], min(saez_counts[world, UNPOOLED], BUFFER_SIZE)
        if len(pooled) + local < BUFFER_SIZE:
            for bracket in range(len(rates)):
                rates[bracket] = min(cap, rate_min + (cap - rate_min) * random_uniform(rng, world))
            continue
        samples = np.empty((len(pooled) + local, 2))
        for at in range(len(samples)):
            newest = (saez_counts[world, ADDED] - len(samples) + at) % BUFFER_SIZE
            pair = pooled[at] if at < len(pooled) else saez_buffer[world, newest]
            samples[at, INCOME], samples[at, RATE] = pair[INCOME], pair[RATE]
        previous = elasticity[world, PREVIOUS] = elasticity[world, LATEST]
        elasticity[world, LATEST] = estimate_elasticity(samples, 0.98, 0.02, previous, 0.0)[0]
        work = np.zeros((7, BINS + 2))
        welfare, pareto, binned, edges, sizes = work[0], work[1], work[2], work[3], work[4]
        for index in range(BINS):
            edges[index], sizes[index] = index * (cutoffs[-1] / BINS), cutoffs[-1] / BINS
        bin_incomes(samples, cutoffs[-1], uniform_weights, work[5], work[6], welfare, pareto)
        used = elasticity[world, LATEST] if fixed_elasticity < 0 else fixed_elasticity
        binned_rates(welfare, pareto, used, True, binned[: BINS + 1])
        for bracket in range(len(rates)):
            rates[bracket] = bracket_rate(binned[: BINS + 1], edges, sizes, cutoffs, bracket)
        adopt_rates(rates, rate_min, cap, saez_average[world])


@kernel(vectorize=False)
def adopt_rates(rates: Array, lowest: float, highest: float, average: Array) -> None:
    for bracket in range(len(rates)):
        rates[bracket] = min(highest, max(lowest, rates[bracket]))
        average[bracket] = 0.99 * average[bracket] + 0.01 * rates[bracket]


@kernel(vectorize=False)
def estimate_elasticity(
    samples: Array, keep: float, take: float, elasticity: float, intercept: float
) -> tuple[float, float]:
    """Regress ln(income) on ln(1 - rate). Sums are taken about the first sample, for precision."""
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
        return keep * elasticity + take * max(slope, 0.0), (ys - slope * xs) / count - slope * first_x
    return elasticity, intercept


@kernel(inline=True)
def _bin_of(income: float, width: float) -> int:
    index = min(int(income / width), BINS - 1)
    if income < index * width:
        return index - 1
    return index + 1 if index < BINS - 1 and income >= (index + 1) * width else index


@kernel(vectorize=False)
def bin_incomes(
    samples: Array,
    top: float,
    uniform: bool,
    above: Array,
    weight_above: Array,
    welfare: Array,
    pareto: Array,
) -> None:
    """Welfare weights and Pareto parameters, in 100 bins below `top` and one above. Arrays start at 0."""
    width, negatives, top_income = top / BINS, 0, 0.0
    for at in range(len(samples)):
        income = samples[at, INCOME]
        if income > top:
            above[BINS] += 1
            weight_above[BINS] += 1.0 if uniform else 1 / max(1.0, income)
            top_income += income
        elif income >= 0:
            index = _bin_of(income, width)
            above[index] += 1
            weight_above[index] += 1.0 if uniform else 1 / max(1.0, (index + 0.5) * width)
        else:
            negatives += 1
    top_mean = top_income / above[BINS] if above[BINS] else 0.0
    for index in range(BINS - 1, -1, -1):
        above[index] += above[index + 1]
        weight_above[index] += weight_above[index + 1]
    all_weight, count = weight_above[0] + negatives + _EPSILON, len(samples)

    for index in range(BINS + 1):
        share, tail = (above[index] - above[index + 1]) / count, above[index] / count
        welfare[index] = weight_above[index] / all_weight / (tail + _EPSILON)
        if index == BINS:
            pareto[index] = top_mean / (top_mean - top + _EPSILON) if share else 0.0
        else:
            higher = weight_above[index + 1] / all_weight / (above[index + 1] / count + _EPSILON)
            welfare[index] = (welfare[index] + higher) / 2
            pareto[index] = (index + 0.5) * share / (tail - share / 2 + _EPSILON) if share else np.nan


@kernel(vectorize=False)
def binned_rates(welfare: Array, pareto: Array, elasticity: float, interpolate: bool, rates: Array) -> None:
    """An empty bin has NaN for its Pareto parameter, and a rate between those of its neighbours."""
    known, known_rate = -1, 0.0
    for index in range(len(rates)):
        rate = rates[index] = (1 - welfare[index]) / (
            1 - welfare[index] + pareto[index] * elasticity + _EPSILON
        )
        if interpolate and not np.isnan(rate):
            for between in range(known + 1, index + 1):
                rates[between] = known_rate + (rate - known_rate) * (between - known) / (index - known)
            known, known_rate = index, rate


@kernel(vectorize=False)
def bracket_rate(binned: Array, edges: Array, sizes: Array, cutoffs: Array, bracket: int) -> float:
    if bracket == len(cutoffs) - 1:
        return float(binned[len(binned) - 1])
    lower, upper = cutoffs[bracket], cutoffs[bracket + 1]
    due_lower = due_upper = 0.0
    for index in range(len(binned)):
        due_lower += binned[index] * min(sizes[index], max(0.0, lower - edges[index]))
        due_upper += binned[index] * min(sizes[index], max(0.0, upper - edges[index]))
    return float((max(0.0, due_upper) - max(0.0, due_lower)) / (upper - lower))
