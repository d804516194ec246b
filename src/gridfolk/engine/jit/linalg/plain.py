"""What the products mean, as plain loops. Plain mode runs these, and otherwise `intrinsics` stands in."""

import math

import numpy as np

from gridfolk.engine.arrays import Array
from gridfolk.engine.jit.kernels import kernel

LANES = 16


def aligned_zeros(*shape: int) -> Array:
    """float32 that starts on a cache line, so that no vector lies across two."""
    size = math.prod(shape)
    memory = np.zeros(size + LANES, np.float32)
    start = -memory.ctypes.data // 4 % LANES
    return memory[start : start + size].reshape(shape)


@kernel(inline=True)
def _fma(a: np.float32, b: np.float32, c: np.float32) -> np.float32:
    """The product is exact in float64, so this differs from one rounding about once in 500 million."""
    return np.float32(np.float64(a) * np.float64(b) + np.float64(c))


@kernel
def product(
    a: Array, b: Array, c: Array, gate: Array, shape: tuple[int, int, int], outer: bool, floor: np.float32
) -> None:
    """c = a @ b, or with `outer`, c += a.T @ b. `shape` is c's rows and columns, and the terms of a sum.

    Results are raised to `floor`. If `gate` has rows, they are 0 wherever it is not positive.
    """
    for row in range(shape[0]):
        for column in range(shape[1]):
            total = c[row, column] if outer else np.float32(0)
            for term in range(shape[2]):
                total = _fma(a[term, row] if outer else a[row, term], b[term, column], total)
            total = floor if total < floor else total
            c[row, column] = total if len(gate) == 0 or gate[row, column] > 0 else 0


@kernel
def sparse_product(values: Array, index: Array, b: Array, c: Array, columns: int, floor: np.float32) -> None:
    """The vector c = values @ b[index], raised to `floor`."""
    for column in range(columns):
        total = np.float32(0)
        for term in range(len(values)):
            total = _fma(values[term], b[index[term], column], total)
        c[column] = floor if total < floor else total


@kernel
def sparse_outer(values: Array, index: Array, b: Array, c: Array, columns: int) -> None:
    """c[index] += the outer product of `values` and the vector b."""
    for term in range(len(values)):
        for column in range(columns):
            c[index[term], column] = _fma(values[term], b[column], c[index[term], column])


@kernel
def dot(a: Array, b: Array, size: int) -> np.float32:
    """Of the first `size` numbers, a multiple of `LANES`. Each lane has a sum, and these add up by halves."""
    return _halves(a, b, size, 0) + _halves(a, b, size, 1)


@kernel
def _halves(a: Array, b: Array, size: int, lane: int) -> np.float32:
    even = _pair(a, b, size, lane) + _pair(a, b, size, lane + 4)
    return even + (_pair(a, b, size, lane + 2) + _pair(a, b, size, lane + 6))


@kernel
def _pair(a: Array, b: Array, size: int, lane: int) -> np.float32:
    low = high = np.float32(0)
    for at in range(lane, size, LANES):
        low, high = _fma(a[at], b[at], low), _fma(a[at + 8], b[at + 8], high)
    return low + high


@kernel
def lowest_bit(bits: np.uint64) -> int:
    """The position of the lowest bit that is set. There must be one."""
    position = 0
    while not (bits >> np.uint64(position)) & np.uint64(1):
        position += 1
    return position
