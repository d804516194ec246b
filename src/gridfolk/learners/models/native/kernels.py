"""A network's arithmetic on one tile of samples, and Adam's step.

`rows` number the tile's samples, and row i of every scratch array belongs to `rows[i]`.
"""

from typing import NamedTuple

import numpy as np

from gridfolk._base.errors import StateError
from gridfolk.engine import Array, Rows, kernel, linalg, simd
from gridfolk.learners.inputs import BAD_ID
from gridfolk.learners.models.contract import NORM_EPSILON

_ZERO, _ONE = np.float32(0), np.float32(1)
_NORM_EPSILON = np.float32(NORM_EPSILON)
FIRST_DECAY, SECOND_DECAY = 0.9, 0.999
# Moments that decay into denormal numbers would make every later step slow.
_TINY = np.float32(1e-30)
_CACHED_NUMBERS = 2048


class Source(NamedTuple):
    """Sample r is in `raw[(r * width + agent) // sharers]`, and its numbers go from `start` in the vector."""

    raw: Array
    width: int
    agent: int
    sharers: int
    start: int


class Sparse(NamedTuple):
    """Each sample's inputs that are not zero: (tile, inputs + 1) twice, and how many there are (tile,)."""

    values: Array
    index: Array  # type: ignore[assignment]
    counts: Array


@kernel(inline=True)
def _row(source: Source, sample: int) -> np.uint32:
    row = np.uint32(sample * source.width + source.agent)
    return row if source.sharers == 1 else np.uint32(row // np.uint32(source.sharers))


@kernel(inline=True)
def _squashed(number: np.float32, wide: bool) -> np.float32:
    size = linalg.log(_ONE + abs(number))
    return (-size if number < 0 else size) if wide else number


@kernel(vectorize=False)
def dense_numbers(rows: Rows, source: Source, scaling: tuple[Array, ...], wide: Array, inputs: Array) -> None:
    """`wide` is empty if no number is."""
    shift, scale = scaling
    for at in range(len(rows)):
        raw, out = source.raw[_row(source, rows[at])], inputs[at, source.start :]
        for column in simd(len(shift)):
            out[column] = (np.float32(raw[column]) - shift[column]) * scale[column]
        for column in simd(len(wide)):
            out[column] = _squashed(out[column], wide[column])


@kernel(vectorize=False)
def dense_ids(rows: Rows, source: Source, classes: int, inputs: Array) -> None:
    for at in range(len(rows)):
        raw = source.raw[_row(source, rows[at])]
        for item in range(len(raw)):
            out, found = inputs[at, source.start + item * classes :], np.int32(raw[item])
            for column in simd(classes):
                out[column] = _ONE if np.int32(column) == found else _ZERO


@kernel(inline=True)
def _differing(raw: Array, usual: Array, start: int) -> np.uint64:
    """A bit for each of the 64 numbers from `start` that is not the usual one. Vectors skip the others."""
    bits, raw, usual = np.uint64(0), raw[start:], usual[start:]
    for bit in simd(min(64, len(raw))):
        bits |= np.uint64(np.float32(raw[bit]) != usual[bit]) << np.uint64(bit)
    return bits


@kernel(vectorize=False)
def sparse_numbers(rows: Rows, source: Source, scaling: tuple[Array, ...], wide: Array, out: Sparse) -> None:
    shift, scale = scaling
    for at in range(len(rows)):
        raw, values, index = source.raw[_row(source, rows[at])], out.values[at], out.index[at]
        first = count = np.uint64(out.counts[at] if source.start else 0)
        for block in range(0, len(raw), 64):
            bits = _differing(raw, shift, block)
            while bits:
                column = np.uint64(block + linalg.lowest_bit(bits))
                values[count] = (np.float32(raw[column]) - shift[column]) * scale[column]
                index[count] = column + np.uint64(source.start)
                bits, count = bits & (bits - np.uint64(1)), count + np.uint64(1)
        out.counts[at], values, index = count, values[first:count], index[first:count]
        for term in simd(len(values) if len(wide) else 0):
            values[term] = _squashed(values[term], wide[np.uint32(index[term] - source.start)] != 0)


@kernel(vectorize=False)
def sparse_ids(rows: Rows, source: Source, classes: int, planes: bool, absent: Array, out: Sparse) -> None:
    for at in range(len(rows)):
        raw, count = source.raw[_row(source, rows[at])], np.uint64(out.counts[at] if source.start else 0)
        for block in range(0, len(raw), 64):
            bits = _differing(raw, absent, block)
            while bits:
                item = block + linalg.lowest_bit(bits)
                found = np.int64(raw[np.uint64(item)]) - planes
                if not 0 <= found < classes:
                    raise StateError(BAD_ID)
                out.index[at, count] = source.start + (
                    found * len(raw) + item if planes else item * classes + found
                )
                out.values[at, count] = 1
                bits, count = bits & (bits - np.uint64(1)), count + np.uint64(1)
        out.counts[at] = count


@kernel
def multiply(
    rows: Rows, a: Array, b: Array, c: Array, gate: Array, size: int, columns: int, outer: bool, floor: float
) -> None:
    """All three products of a layer. `size` columns of a take part, and the samples are its rows."""
    shape = (size, columns, len(rows)) if outer else (len(rows), columns, size)
    linalg.product(a, b, c, gate, shape, outer, np.float32(floor))


@kernel(vectorize=False)
def sparse_forward(rows: Rows, inputs: Sparse, weight: Array, out: Array, columns: int, floor: float) -> None:
    for at in range(len(rows)):
        count = inputs.counts[at]
        inputs.values[at, count], inputs.index[at, count] = 1, len(weight) - 1  # the bias
        values, index = inputs.values[at, : count + 1], inputs.index[at]
        linalg.sparse_product(values, index, weight, out[at], columns, np.float32(floor))


@kernel(vectorize=False)
def sparse_backward(rows: Rows, inputs: Sparse, slope: Array, gradient: Array, columns: int) -> None:
    for at in range(len(rows)):
        values = inputs.values[at, : inputs.counts[at] + 1]
        linalg.sparse_outer(values, inputs.index[at], slope[at], gradient, columns)


@kernel(vectorize=False)
def norm_forward(rows: Rows, sums: Array, affine: Array, ones: Array, width: int, out: Array) -> None:
    """LayerNorm (Ba et al. 2016) and ReLU. `sums` are standardised in place, and end in 1 / spread."""
    gain, bias, share = affine[0], affine[1], _ONE / np.float32(width)
    for at in range(len(rows)):
        row = sums[at]
        mean = linalg.dot(row, ones, len(ones)) * share
        for unit in simd(width):
            row[unit] -= mean
    # Three short loops, so that the processor overlaps one sample's sums with the next one's.
    for at in range(len(rows)):
        sums[at, len(ones)] = _ONE / np.sqrt(
            linalg.dot(sums[at], sums[at], len(ones)) * share + _NORM_EPSILON
        )
    for at in range(len(rows)):
        row, result, inverse = sums[at], out[at], sums[at, len(ones)]
        for unit in simd(width):
            row[unit] *= inverse
            value = row[unit] * gain[unit] + bias[unit]
            result[unit] = _ZERO if value < 0 else value


@kernel(vectorize=False)
def norm_backward(
    rows: Rows, sums: Array, affine: Array, ones: Array, width: int, slope: Array, gradient: Array
) -> None:
    """`slope` comes as the gradient after LayerNorm, and leaves as the one before."""
    gain, of_gain, of_bias, share = affine[0], gradient[0], gradient[1], _ONE / np.float32(width)
    for at in range(len(rows)):
        row, result = sums[at], slope[at]
        for unit in simd(width):
            of_gain[unit] += result[unit] * row[unit]
            of_bias[unit] += result[unit]
            result[unit] *= gain[unit]
    for at in range(len(rows)):
        row, result, inverse = sums[at], slope[at], sums[at, len(ones)]
        mean, along = linalg.dot(result, ones, len(ones)) * share, linalg.dot(result, row, len(ones)) * share
        for unit in simd(width):
            result[unit] = (result[unit] - mean - row[unit] * along) * inverse


@kernel(vectorize=False)
def keep_outputs(rows: Rows, outputs: Array, first: Array, kept: Array) -> None:
    """`outputs` is (width, tile, columns), and `kept` (samples, width, columns) from sample `first[0]`."""
    for agent in range(len(outputs)):
        for at in range(len(rows)):
            row, result = outputs[agent, at], kept[rows[at] - first[0], agent]
            for column in simd(len(result)):
                result[column] = row[column]


@kernel(vectorize=False)
def transpose(matrix: Array, out: Array, rows: int) -> None:
    for block in range(0, rows, linalg.LANES):
        for column in range(len(out)):
            for row in range(linalg.LANES):
                out[column, np.uint64(block + row)] = matrix[np.uint64(block + row), column]


@kernel(vectorize=False)
def add_shards(gradients: Array, shards: int) -> float:
    """Move all to the first, in order, and give its squared norm."""
    for start in range(0, gradients.shape[1], _CACHED_NUMBERS):
        total = gradients[0, start : start + _CACHED_NUMBERS]
        for shard in range(1, shards):
            other = gradients[shard, start:]
            for at in simd(len(total)):
                total[at] += other[at]
                other[at] = 0
    return float(linalg.dot(gradients[0], gradients[0], gradients.shape[1]))


@kernel(vectorize=False)
def adam(
    weights: Array,
    gradient: Array,
    first: Array,
    second: Array,
    factors: tuple[float, float, float, float, float],
) -> None:
    """AdamW (Kingma and Ba 2015; Loshchilov and Hutter 2019). It leaves the gradient at zero."""
    clip, rate, correction = np.float32(factors[0]), np.float32(factors[1]), np.float32(factors[2])
    epsilon, kept = np.float32(factors[3]), np.float32(factors[4])
    for at in simd(len(weights)):
        slope = gradient[at] * clip
        mean = np.float32(FIRST_DECAY) * first[at] + np.float32(1 - FIRST_DECAY) * slope
        square = np.float32(SECOND_DECAY) * second[at] + np.float32(1 - SECOND_DECAY) * slope * slope
        weights[at] = weights[at] * kept - rate * mean / (np.sqrt(square) * correction + epsilon)
        first[at] = _ZERO if abs(mean) < _TINY else mean
        second[at] = _ZERO if square < _TINY else square
        gradient[at] = 0


@kernel(vectorize=False)
def orthonormalise(vectors: Array) -> None:
    """Gram and Schmidt's method, as LAPACK's results depend on the processor."""
    size = vectors.shape[1]
    for at in range(len(vectors)):
        vector = vectors[at]
        for earlier in range(at):
            other = vectors[earlier]
            along = linalg.dot(vector, other, size)
            for column in simd(size):
                vector[column] -= along * other[column]
        inverse = _ONE / np.sqrt(linalg.dot(vector, vector, size) + _TINY)
        for column in simd(size):
            vector[column] *= inverse
