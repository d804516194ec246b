"""PR2 with a network and a replay: heads for U, W and p on one trunk.

Q learns with the Huber loss on the (a, b) that were played, and p with the cross-entropy. The online M
picks the next action, and the target network's M values it.

Metric: `surprise` is that cross-entropy, in nats for one factor.
"""

import numpy as np
import torch
from torch import Tensor

from gridfolk.engine import Array
from gridfolk.learners.contract import Task
from gridfolk.learners.inputs import Fields
from gridfolk.learners.models.contract import MASKED
from gridfolk.learners.q.base import ActorState
from gridfolk.learners.q.neural.base import NeuralLearner, Sample, best_legal
from gridfolk.learners.q.pr2.base import ANSWER_GAIN, SURPRISE_WEIGHT, Pr2Base
from gridfolk.learners.q.pr2.reasoning import marginals
from gridfolk.learners.q.settings import Pr2Settings

_SMALLEST_CHANCE = 1e-20


class NeuralPr2(Pr2Base, NeuralLearner):
    """The network gives a part of U that all actions share, and for each: U, every W, and p's logits."""

    def __init__(self, task: Task, settings: Pr2Settings) -> None:
        super().__init__(task, settings)
        partners = self.reasoning.partners
        self._actions, self._answers, self._factors = sum(self.heads), partners.size, partners.shape[0]
        remedy = "Use dqn" if partners.pairwise else "Use pairwise: true"
        self.make_network(1 + self._actions * (1 + 2 * self._answers), remedy)
        self._padding = self.tensor(np.where(partners.prior() > 0, 0, MASKED).astype(np.float32))
        self._floor = partners.prior() * _SMALLEST_CHANCE
        weights = np.array([[1, ANSWER_GAIN, 1], [1 / len(self.heads), 0, 0]], np.float32)
        self._gain, self._shared = self.tensor(weights.repeat([1, self._answers, self._answers], axis=1))

    def scores(self, frame: Fields, actor_state: ActorState, starts: Array) -> Array:
        return self._marginals(self._by_action(self.predict(frame, actor_state, starts))[None])[0]

    def loss(self, sample: Sample) -> Tensor:
        answers = self.tensor(sample.steps["answers"]).long()[..., None, :]
        played = _of_actions(
            self._by_action(sample.outputs), self.tensor(sample.steps["action"]).long()[None]
        )
        values, logits = played.split([1 + self._answers, self._answers], -1)
        terms = values[..., 1:].take_along_dim(answers[None], -1)
        taken = (values[..., 0] + terms.sum(-1)).sum(-1)

        choosing = self.tensor(self._marginals(self._by_action(sample.choosing)))
        best = best_legal(choosing, self.tensor(sample.after["mask"]), self.heads)
        future = self._marginals(self._by_action(sample.valuing), best).sum(-1)

        real = sample.steps["present"] & sample.steps["leads_on"][..., None]
        surprise = self.mean_over(real, -self._log_p(logits[0]).take_along_dim(answers, -1).mean((-2, -1)))
        self.log.add("surprise", surprise.item())
        return self.td_loss(sample.outcomes, taken, self.tensor(future)) + SURPRISE_WEIGHT * surprise

    def _by_action(self, outputs: Tensor) -> Tensor:
        by_action = outputs[..., 1:].unflatten(-1, (self._actions, -1))
        return torch.addcmul(outputs[..., :1, None] * self._shared, by_action, self._gain)

    def _log_p(self, logits: Tensor) -> Tensor:
        return (logits + self._padding).unflatten(-1, (self._factors, -1)).log_softmax(-1).flatten(-2)

    def _marginals(self, outputs: Tensor, actions: Tensor | None = None) -> Array:
        """M for outputs (V, ..., A, size), of all actions or some. Each version takes the real one's p."""
        values, logits = (
            outputs[..., : 1 + self._answers],
            outputs[:1, ..., 1 + self._answers :] + self._padding,
        )
        if actions is not None:
            values, logits = _of_actions(values, actions), _of_actions(logits, actions)
        # M needs p only up to a factor, and this is several times quicker than a softmax over short rows.
        frequencies = (logits - logits.amax(-1, keepdim=True)).exp_()
        frequencies = frequencies.expand(*values.shape[:-1], -1)
        belief = self.reasoning.belief(self._floor, self.reward_scale)
        return marginals(values.cpu().numpy(), frequencies.cpu().numpy(), belief)


def _of_actions(outputs: Tensor, actions: Tensor) -> Tensor:
    """(..., H, size) from (..., A, size)."""
    return torch.take_along_dim(outputs, actions[..., None], -2)
