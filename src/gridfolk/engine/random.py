"""Random streams, one per world, so that results depend on neither batch size nor threads.

A stream is one uint64 of SplitMix64 state (Steele, Lea and Flood 2014). Every draw takes the array of
streams and the world's index.
"""

import hashlib

import numpy as np

from gridfolk.engine.arrays import Array
from gridfolk.engine.jit.kernels import kernel, simd

_GAMMA = np.uint64(0x9E3779B97F4A7C15)
_FIRST_MULTIPLIER = np.uint64(0xBF58476D1CE4E5B9)
_SECOND_MULTIPLIER = np.uint64(0x94D049BB133111EB)
_DRAWS_AT_ONCE = 48


def derive_seed(seed: int, *purpose: str | int) -> int:
    """An unrelated 63-bit seed for each purpose."""
    digest = hashlib.sha256("/".join(map(str, (int(seed), *purpose))).encode()).digest()
    return int.from_bytes(digest[:8], "little") >> 1


def new_streams(seed: int, count: int, purpose: str = "worlds") -> Array:
    """`count` streams. Stream i is the same whatever the count."""
    key = f"{int(seed)}/{purpose}".encode()
    return np.frombuffer(hashlib.shake_128(key).digest(8 * count), "<u8").astype(np.uint64)


@kernel(inline=True)
def mix_bits(bits: np.uint64) -> np.uint64:
    """Scramble 64 bits, one to one."""
    bits = (bits ^ (bits >> np.uint64(30))) * _FIRST_MULTIPLIER
    bits = (bits ^ (bits >> np.uint64(27))) * _SECOND_MULTIPLIER
    return bits ^ (bits >> np.uint64(31))


@kernel(inline=True)
def _random_bits(rng: Array, world: int) -> np.uint64:
    rng[world] += _GAMMA
    return mix_bits(rng[world])


@kernel(inline=True)
def random_below(rng: Array, world: int, bound: int) -> int:
    """A uniform integer in 0..bound-1, for a bound below 2**32."""
    scaled = (_random_bits(rng, world) >> np.uint64(32)) * np.uint64(bound)
    return int(np.int64(scaled >> np.uint64(32)))


@kernel(inline=True)
def _as_uniform(bits: np.uint64) -> float:
    return float(np.int64(bits >> np.uint64(11))) * 2.0**-53


@kernel(inline=True)
def random_uniform(rng: Array, world: int) -> float:
    """A uniform float in [0, 1)."""
    return _as_uniform(_random_bits(rng, world))


@kernel(inline=True)
def first_uniform_below(rng: Array, world: int, draws: int, bound: float) -> tuple[int, float]:
    """Call `random_uniform` up to `draws` times. Returns the index and value of the first below `bound`.

    The index is `draws` if there is none. A stream only counts, so draws can be tried side by side.
    """
    for start in range(0, draws, _DRAWS_AT_ONCE):
        count, stream = min(_DRAWS_AT_ONCE, draws - start), rng[world]
        first = np.int32(count)
        for index in simd(count):
            low = _as_uniform(mix_bits(stream + np.uint64(index + 1) * _GAMMA)) < bound
            first = min(first, np.int32(index if low else count))
        rng[world] += np.uint64(first) * _GAMMA
        if first < count:
            return start + int(first), random_uniform(rng, world)
    return draws, 1.0


@kernel
def random_normal(rng: Array, world: int) -> float:
    radius = np.sqrt(-2.0 * np.log(1.0 - random_uniform(rng, world)))
    return float(radius * np.cos(2.0 * np.pi * random_uniform(rng, world)))


@kernel
def random_order(rng: Array, world: int, order: Array) -> None:
    """Fill `order` with a uniform permutation of its indices."""
    for index in range(len(order)):
        other = random_below(rng, world, index + 1)
        order[index] = order[other]
        order[other] = index


@kernel
def random_true(rng: Array, world: int, flags: Array) -> int:
    """The index of a uniformly drawn true flag, or -1 if there is none."""
    count = 0
    for flag in flags:
        count += 1 if flag else 0
    skipped = random_below(rng, world, count)
    for index in range(len(flags)):
        if flags[index]:
            if skipped == 0:
                return index
            skipped -= 1
    return -1
