"""Drawing masked actions from scores, with one random stream for each world."""

import numpy as np

from gridfolk.engine import Array, Group, kernel, new_streams, random_below, random_uniform


class Sampler:
    """Scores are float32 (B, n, at least actions), and masks bool (B, n, actions), heads end to end."""

    def __init__(self, group: Group, num_envs: int, seed: int) -> None:
        self._group = group
        self._bounds = np.cumsum([0, *group.heads]).astype(np.uint32)
        self.rng = new_streams(seed, num_envs, f"actions of {group.name}")

    def sample(self, logits: Array, mask: Array) -> tuple[Array, Array]:
        """Choices int32 (B, n, heads) from the softmax of each head, and their log-probability (B, n)."""
        chosen = self._blank(mask)
        log_prob = np.empty(mask.shape[:2], np.float32)
        weights = np.empty(mask.shape[2], np.float32)
        _sample(self.rng, *_contiguous(logits, mask), self._bounds, weights, chosen, log_prob)
        return chosen, log_prob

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


def probabilities(logits: Array, mask: Array, heads: tuple[int, ...]) -> Array:
    """The softmax of each head, over its legal actions."""
    scores = np.split(np.where(mask, logits, -1e30), np.cumsum(heads)[:-1], axis=-1)
    weights = [np.exp(head - head.max(axis=-1, keepdims=True)) for head in scores]
    return np.concatenate([head / head.sum(axis=-1, keepdims=True) for head in weights], axis=-1)


def _contiguous(scores: Array, mask: Array) -> tuple[Array, Array]:
    return np.ascontiguousarray(scores, np.float32), np.ascontiguousarray(mask, bool)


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
