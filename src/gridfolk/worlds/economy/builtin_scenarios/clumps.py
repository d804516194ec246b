"""Drawing clumps of sources from maps of weights."""

import numpy as np

from gridfolk.engine import Array, Rows, kernel, random_below, random_normal, random_order, random_uniform

WOOD_ZONE, STONE_ZONE = 1, 2
_ATTEMPTS = 100
_TOLERATED_FACTOR = 1.4
_REACH = 3
_CELL_VISITS = 5_000_000
"""Growth can stall, so a reset visits about this many cells and then tops up by scattering."""
_FEWEST_ROUNDS = 20


@kernel(allocates=True, vectorize=False)
def draw_sources(
    rows: Rows, rng: Array, weights: Array, targets: Array, clumpiness: Array, chosen: Array
) -> None:
    """Fill bool `chosen` (len(rows), goods, H, W) with about `targets` cells of each good."""
    height, width = weights.shape[2:]
    keys, noisy, sums = np.empty((height, width)), np.empty((height, width)), np.empty((height, width))
    free = np.empty((height, width), np.bool_)
    for line in range(len(rows)):
        world, rounds = rows[line], _CELL_VISITS // free.size
        for _ in range(_ATTEMPTS):
            close = True
            for cell in range(free.size):
                free.flat[cell] = True
            for good in range(len(targets)):
                own, wanted = chosen[line, good], int(np.ceil(targets[good] - 1e-9))
                _draw_keys(rng, world, weights[world, good], keys, own)
                count = _scatter(
                    keys, free, own, int(np.ceil(targets[good] * (1 - min(clumpiness[good], 0.99)) - 1e-9))
                )
                rounds = max(rounds, _FEWEST_ROUNDS)
                while 0 < count < wanted and rounds:
                    count += _grow(rng, world, free, own, noisy, sums)
                    rounds -= 1
                count += _scatter(keys, free, own, wanted - count)
                close &= (
                    targets[good] / _TOLERATED_FACTOR
                    <= count
                    <= max(wanted, targets[good] * _TOLERATED_FACTOR)
                )
            if close:
                break


@kernel(vectorize=False)
def _draw_keys(rng: Array, world: int, weights: Array, keys: Array, chosen: Array) -> None:
    for cell in range(keys.size):
        weight = weights.flat[cell]
        keys.flat[cell] = np.log(1 - random_uniform(rng, world)) - np.log(weight) if weight > 0 else np.inf
        chosen.flat[cell] = False


@kernel(vectorize=False)
def _scatter(keys: Array, free: Array, chosen: Array, count: int) -> int:
    """Take up to `count` free cells with the smallest finite keys, found by bisection."""
    if count <= 0:
        return 0
    low, high = -2000.0, 2000.0
    for _ in range(64):
        middle, below = (low + high) / 2, 0
        for cell in range(keys.size):
            below += free.flat[cell] & (keys.flat[cell] <= middle)
        low, high = (middle, high) if below < count else (low, middle)
    taken = 0
    for cell in range(keys.size):
        if free.flat[cell] and keys.flat[cell] <= high:
            chosen.flat[cell], free.flat[cell] = True, False
            taken += 1
    return taken


@kernel(vectorize=False)
def _grow(rng: Array, world: int, free: Array, chosen: Array, noisy: Array, sums: Array) -> int:
    """Add the free cells where a random 7 x 7 filter of the noisy map is positive. Returns their number."""
    height, width = free.shape
    for cell in range(free.size):
        noisy.flat[cell], sums.flat[cell] = chosen.flat[cell] - 0.25 + 0.2 * random_normal(rng, world), 0
    for down in range(-_REACH, _REACH + 1):
        for across in range(-_REACH, _REACH + 1):
            if random_below(rng, world, 2):
                for row in range(max(0, -down), min(height, height - down)):
                    for col in range(max(0, -across), min(width, width - across)):
                        sums[row, col] += noisy[row + down, col + across]
    added = 0
    for cell in range(free.size):
        if free.flat[cell] and sums.flat[cell] > 0:
            chosen.flat[cell], free.flat[cell] = True, False
            added += 1
    return added


@kernel(allocates=True, vectorize=False)
def deal_zones(
    rows: Rows, rng: Array, zones: Array, block_rows: int, block_cols: int, weights: Array
) -> None:
    """Shuffle `zones`, a set of bits for each block, over the map."""
    height, width = weights.shape[2:]
    tall, wide, order = -(-height // block_rows), -(-width // block_cols), np.empty(len(zones), np.int32)
    for world in rows:
        random_order(rng, world, order)
        for row in range(height):
            for col in range(width):
                zone = zones[order[row // tall * block_cols + col // wide]]
                weights[world, 0, row, col], weights[world, 1, row, col] = (
                    zone & WOOD_ZONE > 0,
                    zone & STONE_ZONE > 0,
                )
