"""`exp` and `log` of a float32. Those of NumPy and the C library differ from machine to machine."""

import math

import numpy as np

from gridfolk.engine.jit.kernels import kernel

_ZERO, _ONE, _TWO = np.float32(0), np.float32(1), np.float32(2)
_LARGEST_POWER = np.float32(60)
_LOG2_E = np.float32(1 / math.log(2))
# The first has few bits, so its products with small integers are exact.
_LN2_HIGH, _LN2_LOW = np.float32(355 / 512), np.float32(math.log(2) - 355 / 512)
# Adding it leaves the nearest integer in a float's lowest bits.
_ROUNDER = np.float32(1.5 * 2**23)
_EXP_SERIES = tuple(np.float32(1 / math.factorial(power)) for power in range(7, -1, -1))
_ATANH_SERIES = tuple(np.float32(1 / power) for power in range(9, 0, -2))
_ROOT_HALF_BITS = np.float32(math.sqrt(0.5)).view(np.int32)


@kernel(inline=True)
def exp(x: np.float32) -> np.float32:
    """0 below -60, since tiny numbers make later arithmetic slow, and level above 60."""
    x = _LARGEST_POWER if x > _LARGEST_POWER else x
    shifted = np.float32(x * _LOG2_E + _ROUNDER)
    twos = shifted - _ROUNDER
    rest = x - twos * _LN2_HIGH - twos * _LN2_LOW
    power = np.int32((shifted.view(np.int32) + 127) << 23).view(np.float32)
    a, b, c, d, e, f, g, h = _EXP_SERIES
    series = ((((((a * rest + b) * rest + c) * rest + d) * rest + e) * rest + f) * rest + g) * rest + h
    return _ZERO if x < -_LARGEST_POWER else series * power


@kernel(inline=True)
def log(x: np.float32) -> np.float32:
    """For positive numbers. Infinity and NaN give NaN."""
    bits = np.float32(x).view(np.int32)
    twos = np.int32(np.int32(bits - _ROOT_HALF_BITS) >> 23)
    rest = np.int32(bits - (twos << 23)).view(np.float32)
    ratio = (rest - _ONE) / (rest + _ONE)
    square, power = ratio * ratio, np.float32(twos)
    a, b, c, d, e = _ATANH_SERIES
    series = (((a * square + b) * square + c) * square + d) * square + e
    return power * _LN2_HIGH + (_TWO * ratio * series + power * _LN2_LOW) + (x - x)
