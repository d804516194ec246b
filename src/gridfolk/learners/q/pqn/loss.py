"""The steps from a network's outputs to the squared error of Q and back, as kernels on a tile of samples.

Values and their slopes are (values of a sample, tile). Tests hold the gradients equal to PyTorch's.
"""

import numpy as np

from gridfolk.engine import Array, Rows, kernel, linalg, simd

LOSS, VALUE, SURPRISE = range(3)
_ZERO, _ONE, _TWO = np.float32(0), np.float32(1), np.float32(2)


@kernel(vectorize=False)
def taken_values(rows: Rows, outputs: Array, cells: Array, terms: Array, taken: Array) -> None:
    for decider in range(len(outputs)):
        for value in range(len(terms)):
            for at in range(len(rows)):
                total = _ZERO
                for term in range(terms.shape[1]):
                    total += terms[value, term] * outputs[decider, at, cells[rows[at], decider, term]]
                taken[decider * len(terms) + value, at] = total


@kernel(vectorize=False)
def taken_gradient(rows: Rows, slopes: Array, cells: Array, terms: Array, gradients: Array) -> None:
    for decider in range(len(gradients)):
        for at in range(len(rows)):
            gradient = gradients[decider, at]
            for column in simd(len(gradient)):
                gradient[column] = 0
        for value in range(len(terms)):
            for at in range(len(rows)):
                slope = slopes[decider * len(terms) + value, at]
                for term in range(terms.shape[1]):
                    gradients[decider, at, cells[rows[at], decider, term]] += terms[value, term] * slope


@kernel(vectorize=False)
def squared_error(
    rows: Rows, taken: Array, target: Array, counted: Array, share: Array, slopes: Array, sums: Array
) -> None:
    total = mean = 0.0
    for value in range(len(taken)):
        for at in range(len(rows)):
            weight, error = (
                share[0] * np.float32(counted[rows[at], value]),
                taken[value, at] - target[rows[at], value],
            )
            slopes[value, at] = _TWO * weight * error
            total, mean = total + weight * error * error, mean + weight * taken[value, at]
    sums[LOSS] += total
    sums[VALUE] += mean


@kernel(vectorize=False)
def add_members(rows: Rows, taken: Array, active: Array, team: Array) -> None:
    for at in range(len(rows)):
        team[0, at] = 0
        for agent in range(len(taken)):
            team[0, at] += taken[agent, at] * np.float32(active[rows[at], agent])


@kernel(vectorize=False)
def add_members_gradient(rows: Rows, team_slopes: Array, active: Array, slopes: Array) -> None:
    for at in range(len(rows)):
        for agent in range(len(slopes)):
            slopes[agent, at] = team_slopes[0, at] * np.float32(active[rows[at], agent])


@kernel(vectorize=False)
def mix(rows: Rows, taken: Array, active: Array, mixer: Array, hidden: Array, team: Array) -> None:
    """QMIX's |w2| . elu(|W1| q + b1) + v. A row of `mixer` is w2, b1, each agent's row of W1, and v."""
    width = hidden.shape[1]
    for at in range(len(rows)):
        weights, units = mixer[at], hidden[at]
        for unit in simd(width):
            units[unit] = weights[width + unit]
        for agent in range(len(taken)):
            value, first = (
                taken[agent, at] * np.float32(active[rows[at], agent]),
                weights[(2 + agent) * width :],
            )
            for unit in simd(width):
                units[unit] += value * abs(first[unit])
        for unit in simd(width):
            below = linalg.exp(units[unit]) - _ONE
            units[unit] = units[unit] if units[unit] > 0 else below
        total = weights[(2 + len(taken)) * width]
        for unit in range(width):
            total += units[unit] * abs(weights[unit])
        team[0, at] = total


@kernel(vectorize=False)
def mix_gradient(
    rows: Rows,
    taken: Array,
    active: Array,
    mixer: Array,
    hidden: Array,
    team_slopes: Array,
    slopes: Array,
    gradients: Array,
) -> None:
    width = hidden.shape[1]
    for at in range(len(rows)):
        weights, units, gradient, slope = mixer[at], hidden[at], gradients[at], team_slopes[0, at]
        gradient[(2 + len(taken)) * width], of_sums = slope, gradient[width:]
        for unit in simd(width):
            gradient[unit] = slope * units[unit] * np.sign(weights[unit])
            of_sums[unit] = slope * abs(weights[unit]) * min(units[unit] + _ONE, _ONE)
        for agent in range(len(taken)):
            present, total = np.float32(active[rows[at], agent]), _ZERO
            first, of_first = weights[(2 + agent) * width :], gradient[(2 + agent) * width :]
            for unit in simd(width):
                of_first[unit] = of_sums[unit] * taken[agent, at] * present * np.sign(first[unit])
            for unit in range(width):
                total += of_sums[unit] * abs(first[unit])
            slopes[agent, at] = total * present
