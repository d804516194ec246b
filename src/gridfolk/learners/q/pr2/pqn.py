"""PR2 with a network and no replay. V is the best legal M, and p learns with the cross-entropy.

Metric: `surprise` is that cross-entropy, in nats for one factor.
"""

import numpy as np

from gridfolk.engine import Array, Calls, Rows, kernel, linalg, simd
from gridfolk.learners.contract import Task
from gridfolk.learners.inputs import Fields
from gridfolk.learners.models.contract import Tile
from gridfolk.learners.q.base import ActorState
from gridfolk.learners.q.pqn.base import Appraisal, RolloutLearner
from gridfolk.learners.q.pqn.loss import LOSS, SURPRISE
from gridfolk.learners.q.pr2.base import ANSWER_GAIN, SURPRISE_WEIGHT, Pr2Base
from gridfolk.learners.q.settings import Pr2Settings

_ZERO, _LOWEST = np.float32(0), np.float32(-np.inf)
_SMALLEST_LOG_CHANCE = np.float32(-25)


class RolloutPr2(Pr2Base, RolloutLearner):
    """The outputs are a part of U that all actions share, U, and (A, answers) of W and of p's logits."""

    def __init__(self, task: Task, settings: Pr2Settings) -> None:
        super().__init__(task, settings)
        partners, heads = self.reasoning.partners, len(self.heads)
        self._actions, self._exists = sum(self.heads), partners.prior() > 0
        terms = np.array([[1] * (1 + heads) + [ANSWER_GAIN] * heads * partners.shape[0]])
        remedy = "Use pqn" if partners.pairwise else "Use pairwise: true"
        self.make_network(1 + self._actions * (1 + 2 * partners.size), terms, remedy)

    def appraise(self, outputs: Array, mask: Array, actor_state: ActorState | None, real: Array) -> Appraisal:
        marginals, partners = np.empty(mask.shape, np.float32), self.reasoning.partners
        sharpness = self.reasoning.belief(self._exists, self.reward_scale).sharpness.astype(np.float32)
        outputs_rows, real_rows, result = (
            np.ascontiguousarray(part).reshape(-1, part.shape[-1]) for part in (outputs, real, marginals)
        )
        scratch = np.empty((2, self._actions * partners.size), np.float32)
        _marginals(outputs_rows, real_rows, result, partners.shape, self._exists, sharpness, scratch)
        marginals += outputs[..., :1] / len(self.heads)
        best = np.maximum.reduceat(np.where(mask, marginals, -np.inf), self.bounds[:-1], axis=-1)
        return Appraisal(marginals, np.where(best > -np.inf, best, 0).sum(axis=-1))

    def cells(self, steps: Fields) -> Array:
        actions, size = steps["action"], self.reasoning.partners.size
        answered = 1 + self._actions + actions[..., None] * size + steps["answers"][..., None, :]
        return np.concatenate(
            [actions[..., :1] * 0, 1 + actions, answered.reshape(*actions.shape[:3], -1)], axis=-1
        )

    def loss_calls(self, tile: Tile, steps: Fields, version: str) -> Calls:
        yield from super().loss_calls(tile, steps, version)
        if not version:
            played = (
                steps["action"],
                steps["answers"],
                steps["present" if self._counterfactuals else "counted"],
            )
            first = 1 + self._actions * (1 + len(self._exists))
            yield (
                _cross_entropy,
                tile.outputs["network"],
                first,
                played,
                self._exists,
                tile.share,
                tile.gradients["network"],
                tile.sums,
            )

    def log_sums(self, means: Array) -> None:
        super().log_sums(means)
        self.log.add("surprise", means[SURPRISE])


@kernel(vectorize=False)
def _marginals(
    outputs: Array,
    real: Array,
    result: Array,
    shape: tuple[int, int, int],
    exists: Array,
    sharpness: Array,
    scratch: Array,
) -> None:
    """M of every action. p comes from the `real` outputs. Each is given without the part that all share."""
    (factors, strangers, friends), actions, size = shape, result.shape[1], len(exists)
    chances, tilts, gain = scratch[0], scratch[1], np.float32(ANSWER_GAIN)
    for row in range(len(result)):
        values, logits = outputs[row, 1 + actions :], real[row, 1 + actions * (1 + size) :]
        for action in range(actions):
            for factor in range(factors):
                first, top = factor * strangers * friends, _LOWEST
                for answer in range(first, first + strangers * friends):
                    top = max(
                        top,
                        logits[np.uint32(action * size + answer)] if exists[np.uint32(answer)] else _LOWEST,
                    )
                for start in range(first, first + strangers * friends, friends):
                    team, best = range(np.uint32(start), np.uint32(start + friends)), _LOWEST
                    for answer in team:
                        best = max(
                            best, values[np.uint32(action * size + answer)] if exists[answer] else _LOWEST
                        )
                    for answer in team:
                        cell = np.uint32(action * size + answer)
                        chances[cell] = (
                            max(logits[cell] - top, _SMALLEST_LOG_CHANCE) if exists[answer] else _LOWEST
                        )
                        tilts[cell] = (values[cell] - best) * gain * sharpness[factor]
        for at in simd(len(chances)):
            chances[at] = linalg.exp(chances[at])
            tilts[at] = chances[at] * linalg.exp(tilts[at])
        for action in range(actions):
            total = _ZERO
            for factor in range(factors):
                expected, mass, first = _ZERO, _ZERO, action * size + factor * strangers * friends
                for start in range(first, first + strangers * friends, friends):
                    chance = weight = weighted = _ZERO
                    for at in range(np.uint32(start), np.uint32(start + friends)):
                        chance, weight, weighted = (
                            chance + chances[at],
                            weight + tilts[at],
                            weighted + tilts[at] * values[at],
                        )
                    expected, mass = expected + chance * weighted / weight, mass + chance
                total += expected / mass
            result[row, action] = outputs[row, 1 + action] + gain * total


@kernel(vectorize=False)
def _cross_entropy(
    rows: Rows,
    outputs: Array,
    first: int,
    played: tuple[Array, Array, Array],
    exists: Array,
    share: Array,
    gradients: Array,
    sums: Array,
) -> None:
    """Of p and the partners' answers to the actions taken, as a mean over heads and factors."""
    actions, answers, counted = played
    heads, factors = actions.shape[2], answers.shape[2]
    width, surprise = len(exists) // factors, 0.0
    for agent in range(len(outputs)):
        for at in range(len(rows)):
            sample = rows[at], agent
            weight = share[0] * np.float32(counted[sample]) / np.float32(heads * factors)
            for head in range(heads):
                for factor in range(factors):
                    start = first + actions[sample][head] * len(exists) + factor * width
                    logits, gradient, known = (
                        outputs[agent, at, start:],
                        gradients[agent, at, start:],
                        exists[factor * width :],
                    )
                    top, total, answer = _LOWEST, _ZERO, answers[sample][factor] - factor * width
                    for other in range(width):
                        top = max(top, logits[other] if known[other] else _LOWEST)
                    for other in simd(width):
                        gradient[other] = linalg.exp(logits[other] - top) * np.float32(known[other])
                    for other in range(width):
                        total += gradient[other]
                    for other in simd(width):
                        gradient[other] *= np.float32(SURPRISE_WEIGHT) * weight / total
                    gradient[answer] -= np.float32(SURPRISE_WEIGHT) * weight
                    surprise += weight * (linalg.log(total) + top - logits[answer])
    sums[LOSS] += SURPRISE_WEIGHT * surprise
    sums[SURPRISE] += surprise
