"""Drawing masked actions from scores, with one random stream for each world."""

from typing import NamedTuple

import numpy as np

from gridfolk.engine import (
    Array,
    Group,
    Rows,
    kernel,
    linalg,
    new_streams,
    random_below,
    random_uniform,
    simd,
)
from gridfolk.learners.models.contract import MASKED

_MASKED = np.float32(MASKED)
_TILE = 64


class Sampler:
    """Scores are float32 (B, n, at least actions), and masks bool (B, n, actions), heads end to end."""

    def __init__(self, group: Group, num_envs: int, seed: int, portable: bool = False) -> None:
        """A `portable` one gives the same bits on every machine. PyTorch's runs repeat with the other."""
        self._group, self._bounds = group, head_bounds(group)
        self._softmax = tuple(new_softmax(self._bounds, _TILE)) if portable else None
        self._rows = np.arange(num_envs * len(group.agents), dtype=np.uint32)
        self.rng = new_streams(seed, num_envs, f"actions of {group.name}")

    def sample(self, logits: Array, mask: Array) -> tuple[Array, Array]:
        """Choices int32 (B, n, heads) from the softmax of each head, and their log-probability (B, n)."""
        chosen = self._blank(mask)
        log_prob = np.empty(mask.shape[:2], np.float32)
        if self._softmax is None:
            weights = np.empty(mask.shape[2], np.float32)
            _sample(self.rng, *_contiguous(logits, mask), self._bounds, weights, chosen, log_prob)
        else:
            results = chosen.reshape(log_prob.size, -1), log_prob.reshape(-1)
            _sample_portably(self._rows, self.rng, *_by_row(logits, mask), self._softmax, *results)
        return chosen, log_prob

    def has_choice(self, mask: Array) -> Array:
        """bool (B, n): whether some head has several legal actions."""
        result = np.empty(mask.shape[:2], bool)
        _has_choice(np.ascontiguousarray(mask, bool), self._bounds, result)
        return result

    def best(self, scores: Array, mask: Array, epsilon: float = 0.0) -> Array:
        """Each head's best legal choice, ties broken at random. With chance `epsilon` an agent explores."""
        chosen = self._blank(mask)
        _best(self.rng, *_contiguous(scores, mask), self._bounds, float(epsilon), chosen)
        return chosen

    def as_actions(self, chosen: Array) -> dict[str, Array]:
        """Choices in the form that a batch takes."""
        return {self._group.name: chosen if self._group.multi_head else chosen[..., 0]}

    def _blank(self, mask: Array) -> Array:
        return np.empty((*mask.shape[:2], len(self._group.heads)), np.int32)


class Softmax(NamedTuple):
    """The policies of a tile of samples. These lie along the last axis, so that vectors take many at once."""

    bounds: Array
    """(heads + 1,): where each head's actions start."""
    p: Array
    log_p: Array
    """(actions, tile)"""
    entropy: Array
    """(heads, tile)"""
    totals: Array
    """(2, tile): scratch space."""


def head_bounds(group: Group) -> Array:
    return np.cumsum([0, *group.heads]).astype(np.uint32)


def new_softmax(bounds: Array, tile: int) -> Softmax:
    sizes = (int(bounds[-1]), int(bounds[-1]), len(bounds) - 1, 2)
    return Softmax(bounds, *(linalg.aligned_zeros(size, tile) for size in sizes))


@kernel(vectorize=False)
def softmax(rows: Rows, logits: Array, mask: Array, agent: int, out: Softmax) -> None:
    """Of each head's legal actions. `logits[i]` goes with `mask[rows[i], agent]`."""
    # A kernel that was first compiled for another has no cache entry, so kernels call `_softmax`.
    _softmax(rows, logits, mask, agent, out)


@kernel(vectorize=False)
def _softmax(rows: Rows, logits: Array, mask: Array, agent: int, out: Softmax) -> None:
    bounds, p, log_p, entropies, totals = out
    top, total, count = totals[0], totals[1], len(rows)
    for action in range(len(p)):
        for at in range(count):
            score = logits[at, action]
            log_p[action, at] = score if mask[rows[at], agent, action] else _MASKED
    for head in range(len(bounds) - 1):
        actions, entropy = range(bounds[head], bounds[head + 1]), entropies[head]
        for at in simd(count):
            top[at], total[at], entropy[at] = -np.inf, 0, 0
        for action in actions:
            for at in simd(count):
                score, best = log_p[action, at], top[at]
                top[at] = score if score > best else best
        for action in actions:
            for at in simd(count):
                log_p[action, at] -= top[at]
                p[action, at] = linalg.exp(log_p[action, at])
                total[at] += p[action, at]
        for at in simd(count):
            top[at], total[at] = linalg.log(total[at]), np.float32(1) / total[at]
        for action in actions:
            for at in simd(count):
                log_p[action, at] -= top[at]
                p[action, at] *= total[at]
                entropy[at] -= p[action, at] * log_p[action, at]


def log_probabilities(logits: Array, mask: Array, chosen: Array, group: Group) -> Array:
    """float32 (B, n), of choices (B, n, heads). They are those of a `portable` sampler."""
    (logits, mask), bounds = _by_row(logits, mask), head_bounds(group)
    policy, rows = new_softmax(bounds, len(logits)), np.arange(len(logits), dtype=np.uint32)
    softmax(rows, logits, mask, 0, policy)
    taken: Array = policy.log_p[chosen.reshape(len(rows), -1) + bounds[:-1], rows[:, None]]
    return taken.sum(axis=1).reshape(chosen.shape[:2])


def probabilities(logits: Array, mask: Array, heads: tuple[int, ...]) -> Array:
    """The softmax of each head, over its legal actions."""
    scores = np.split(np.where(mask, logits, -1e30), np.cumsum(heads)[:-1], axis=-1)
    weights = [np.exp(head - head.max(axis=-1, keepdims=True)) for head in scores]
    return np.concatenate([head / head.sum(axis=-1, keepdims=True) for head in weights], axis=-1)


def _contiguous(scores: Array, mask: Array) -> tuple[Array, Array]:
    return np.ascontiguousarray(scores, np.float32), np.ascontiguousarray(mask, bool)


def _by_row(logits: Array, mask: Array) -> tuple[Array, Array]:
    logits, mask = _contiguous(logits, mask)
    return logits.reshape(-1, logits.shape[-1]), mask.reshape(-1, 1, mask.shape[-1])


@kernel
def _has_choice(mask: Array, bounds: Array, result: Array) -> None:
    for world in range(mask.shape[0]):
        for agent in range(mask.shape[1]):
            several = False
            for head in range(len(bounds) - 1):
                legal, count = mask[world, agent, bounds[head] : bounds[head + 1]], np.int32(0)
                for action in simd(len(legal)):
                    count = np.int32(count + legal[action])
                several |= bool(count > 1)
            result[world, agent] = several


@kernel(vectorize=False)
def _sample_portably(
    rows: Rows,
    rng: Array,
    logits: Array,
    mask: Array,
    arrays: tuple[Array, ...],
    chosen: Array,
    log_prob: Array,
) -> None:
    """`chosen` is (samples, heads), and `log_prob` (samples,)."""
    policy, world, agent, agents = Softmax(*arrays), 0, 0, len(logits) // len(rng)
    bounds, p, log_p, draws, scratch = policy
    for first in range(0, len(logits), _TILE):
        tile, choice = rows[first : min(first + _TILE, len(logits))], scratch[0]
        _softmax(tile, logits[first:], mask, 0, policy)
        for at in range(len(tile)):
            for head in range(len(draws)):
                draws[head, at] = random_uniform(rng, world)
            log_prob[tile[at]] = 0
            world, agent = (world + 1, 0) if agent + 1 == agents else (world, agent + 1)
        for head in range(len(draws)):
            left = draws[head]
            for at in simd(len(tile)):
                choice[at] = bounds[head]
            for action in range(bounds[head], bounds[head + 1]):
                for at in simd(len(tile)):
                    share, before = p[action, at], choice[at]
                    choice[at] = np.float32(action) if (left[at] >= 0) & (share > 0) else before
                    left[at] -= share
            for at in range(len(tile)):
                chosen[tile[at], head] = np.uint32(choice[at]) - bounds[head]
                log_prob[tile[at]] += log_p[np.uint32(choice[at]), at]


@kernel
def _sample(
    rng: Array, logits: Array, mask: Array, bounds: Array, weights: Array, chosen: Array, log_prob: Array
) -> None:
    for world in range(mask.shape[0]):
        for agent in range(mask.shape[1]):
            scores, legal = logits[world, agent], mask[world, agent]
            log_prob[world, agent] = 0
            for head in range(len(bounds) - 1):
                start, stop = bounds[head], bounds[head + 1]
                top, total = np.float32(-np.inf), np.float32(0)
                for action in range(start, stop):
                    top = max(top, scores[action]) if legal[action] else top
                for action in range(start, stop):
                    weights[action] = np.exp(scores[action] - top) if legal[action] else 0
                    total += weights[action]
                left, choice = random_uniform(rng, world) * total, start
                for action in range(start, stop):
                    choice = action if (left >= 0) & (weights[action] > 0) else choice
                    left -= weights[action]
                chosen[world, agent, head] = choice - start
                log_prob[world, agent] += scores[choice] - top - np.log(total)


@kernel
def _best(rng: Array, scores: Array, mask: Array, bounds: Array, epsilon: float, chosen: Array) -> None:
    for world in range(mask.shape[0]):
        for agent in range(mask.shape[1]):
            exploring = random_uniform(rng, world) < epsilon
            for head in range(len(bounds) - 1):
                top, ties, choice = -np.inf, 0, bounds[head]
                for action in range(bounds[head], bounds[head + 1]):
                    score = 0.0 if exploring else scores[world, agent, action]
                    if mask[world, agent, action] and score >= top:
                        top, ties = score, (ties + 1 if score == top else 1)
                        if ties == 1 or random_below(rng, world, ties) == 0:
                            choice = action
                chosen[world, agent, head] = choice - bounds[head]
