"""How wood and stone grow back on their sources.

Scanning the map would cost more than the rest of a step. So the sources are listed, with a bound on
health, whenever `map_edited` is set, and a source is only looked at if its draw is below that bound.
"""

from gridfolk.engine import Array, Rows, first_uniform_below, kernel


@kernel(vectorize=False)
def regrow(
    rows: Rows,
    rng: Array,
    layers: Array,
    map_edited: Array,
    sources: Array,
    source_count: Array,
    highest_health: Array,
    channels: Array,
    rules: Array,
) -> None:
    """For each good: its own and its source block's `channels`; and `rules`, (weight, halfwidth, most)."""
    width = layers.shape[2]
    for world in rows:
        health = layers[world]
        for good in range(len(channels)):
            channel, block, listed = channels[good, 0], channels[good, 1], sources[world, good]
            weight, halfwidth, most = rules[good, 0], int(rules[good, 1]), rules[good, 2]
            if map_edited[world]:
                source_count[world, good], highest_health[world, good] = _list(health, channel, block, listed)
            # All chances come from the map as it was, so cells are marked first and grow afterwards.
            bound, count = weight * max(most, highest_health[world, good]), source_count[world, good]
            at, first, last = -1, int(count), -1
            while True:
                skipped, draw = first_uniform_below(rng, world, count - at - 1, bound)
                at += 1 + skipped
                if at == count:
                    break
                row, col = divmod(listed[at], width)
                if draw < weight * _mean_health(health, channel, block, row, col, halfwidth):
                    listed[at], first, last = ~listed[at], min(first, at), at
            for at in range(first, last + 1):
                if listed[at] < 0:
                    listed[at] = ~listed[at]
                    row, col = divmod(listed[at], width)
                    health[row, col, channel] = min(most, health[row, col, channel] + 1)
            for row in range(len(health) if map_edited[world] else 0):
                for col in range(width):
                    health[row, col, channel] = min(most, health[row, col, channel])
        map_edited[world] = False


@kernel(vectorize=False)
def _list(health: Array, channel: int, block: int, listed: Array) -> tuple[int, float]:
    count, highest = 0, 0.0
    for row in range(health.shape[0]):
        for col in range(health.shape[1]):
            highest = max(highest, health[row, col, channel], health[row, col, block])
            if health[row, col, block] > 0:
                listed[count] = row * health.shape[1] + col
                count += 1
    return count, highest


@kernel(inline=True, vectorize=False)
def _mean_health(health: Array, channel: int, block: int, row: int, col: int, halfwidth: int) -> float:
    total = 0.0
    for near_row in range(max(0, row - halfwidth), min(health.shape[0], row + halfwidth + 1)):
        for near_col in range(max(0, col - halfwidth), min(health.shape[1], col + halfwidth + 1)):
            total += max(health[near_row, near_col, channel], health[near_row, near_col, block])
    return total / (2 * halfwidth + 1) ** 2
