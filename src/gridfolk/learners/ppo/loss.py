"""PPO's loss and its gradient, as kernels. Tests hold them equal to `torch_loss`.

    loss = mean of  -min(r * A, clip(r, 1 - e, 1 + e) * A)  +  c1 * (V - target)^2  -  c2 * entropy

r is the ratio of an action's probability now to that when it was taken. Heads multiply.
"""

import numpy as np

from gridfolk.engine import Array, Calls, Rows, kernel, linalg, simd
from gridfolk.learners.inputs import Fields
from gridfolk.learners.models.contract import Loss, Tile
from gridfolk.learners.ppo.base import PpoBase
from gridfolk.learners.sampling import Softmax, head_bounds, log_probabilities, new_softmax, softmax

_ZERO, _ONE, _TWO = np.float32(0), np.float32(1), np.float32(2)
_LOSS, _POLICY_LOSS, _VALUE_LOSS, _ENTROPY, _KL, _CLIPPED = range(6)


def ppo_loss(learner: PpoBase, entropy_coef: Array) -> Loss:
    """`entropy_coef` is an array of one number, which may change."""
    bounds, settings = head_bounds(learner.group), learner.settings

    def calls(tile: Tile, steps: Fields) -> Calls:
        logits, slopes = tile.outputs["actor"], tile.gradients["actor"]
        policy = new_softmax(bounds, logits.shape[1])
        work = linalg.aligned_zeros(6, logits.shape[1])
        choices = steps["actions"], steps["log_prob"], steps["advantage"], steps["counted"]
        for agent in range(len(logits)):
            yield softmax, logits[agent], steps["mask"], agent, policy
            yield (
                _surrogate,
                agent,
                policy,
                work,
                choices,
                settings.clip,
                entropy_coef,
                tile.share,
                slopes[agent],
                tile.sums,
            )
        yield _value_call(learner, tile, steps["target"], steps["weight"])

    return Loss(learner.networks, calls)


def imagined_loss(learner: PpoBase) -> Loss:
    """The critic's weighted squared error in imagined monitor states."""

    def calls(tile: Tile, steps: Fields) -> Calls:
        yield _clear, tile.gradients[learner.networks[-1]]
        yield _value_call(learner, tile, steps["cer_target"], steps["cer_weight"])

    return Loss(learner.networks[-1:], calls, "cer_weight", "cer_")


def importance(learner: PpoBase, logits: Array, step: Fields) -> Array:
    """How much likelier the step's actions are under these logits."""
    ratios = log_probabilities(logits, step["mask"], step["actions"], learner.group) - step["log_prob"]
    _exponentiate(ratios.reshape(-1))
    return ratios


def _value_call(learner: PpoBase, tile: Tile, target: Array, weight: Array) -> tuple[object, ...]:
    name = learner.networks[-1]
    column, values, slopes = (
        len(learner.model.specs[name].gains) - 1,
        tile.outputs[name],
        tile.gradients[name],
    )
    return (
        _value_error,
        values,
        column,
        target,
        weight,
        learner.settings.value_coef,
        tile.share,
        slopes,
        tile.sums,
    )


@kernel(vectorize=False)
def _surrogate(
    rows: Rows,
    agent: int,
    policy: Softmax,
    work: Array,
    choices: tuple[Array, Array, Array, Array],
    clip: float,
    entropy_coef: Array,
    share: Array,
    slopes: Array,
    sums: Array,
) -> None:
    actions, old_log_prob, advantages, counted = choices
    bounds, p, log_p, entropies, _ = policy
    weight, advantage, log_ratio, ratio, surrogate, push = (
        work[0],
        work[1],
        work[2],
        work[3],
        work[4],
        work[5],
    )
    count, limit, bonus = len(rows), np.float32(clip), np.float32(entropy_coef[0])
    for at in range(count):
        sample = rows[at], agent
        weight[at], advantage[at] = share[0] * np.float32(counted[sample]), advantages[sample]
        log_ratio[at] = -old_log_prob[sample]
    for head in range(len(bounds) - 1):
        for at in range(count):
            log_ratio[at] += log_p[np.uint32(bounds[head] + actions[rows[at], agent, head]), at]
    for at in simd(count):
        ratio[at] = r = linalg.exp(log_ratio[at])
        plain, clipped = r * advantage[at], min(max(r, _ONE - limit), _ONE + limit) * advantage[at]
        surrogate[at] = clipped if clipped < plain else plain
        push[at] = _ZERO if clipped < plain else weight[at] * plain
    policy_loss = entropy = kl = clipped_share = _ZERO
    for head in range(len(bounds) - 1):
        # d log p(a) / d logit(b) = [a = b] - p(b), and d entropy / d logit(b) = -p(b) * (log p(b) + entropy).
        for action in range(bounds[head], bounds[head + 1]):
            for at in simd(count):
                p[action, at] *= push[at] + weight[at] * bonus * (log_p[action, at] + entropies[head, at])
            for at in range(count):
                slopes[at, action] = p[action, at]
        for at in range(count):
            slopes[at, np.uint32(bounds[head] + actions[rows[at], agent, head])] -= push[at]
            entropy += weight[at] * entropies[head, at]
    for at in range(count):
        policy_loss -= weight[at] * surrogate[at]
        kl += weight[at] * (ratio[at] - _ONE - log_ratio[at])
        clipped_share += weight[at] if abs(ratio[at] - _ONE) > limit else _ZERO
    sums[_LOSS] += policy_loss - bonus * entropy
    sums[_POLICY_LOSS] += policy_loss
    sums[_ENTROPY] += entropy
    sums[_KL] += kl
    sums[_CLIPPED] += clipped_share


@kernel(vectorize=False)
def _value_error(
    rows: Rows,
    outputs: Array,
    column: int,
    target: Array,
    weight: Array,
    coef: float,
    share: Array,
    slopes: Array,
    sums: Array,
) -> None:
    total = 0.0
    for agent in range(len(outputs)):
        for at in range(len(rows)):
            error = outputs[agent, at, column] - target[rows[at], agent]
            weighted = share[0] * weight[rows[at], agent] * error
            slopes[agent, at, column] = _TWO * np.float32(coef) * weighted
            total += weighted * error
    sums[_LOSS] += coef * total
    sums[_VALUE_LOSS] += total


@kernel
def _clear(rows: Rows, slopes: Array) -> None:
    numbers = slopes.flat
    for at in range(slopes.size):
        numbers[at] = 0


@kernel(vectorize=False)
def _exponentiate(numbers: Array) -> None:
    for at in range(len(numbers)):
        numbers[at] = linalg.exp(numbers[at])
