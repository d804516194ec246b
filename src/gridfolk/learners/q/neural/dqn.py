"""Independent DQN, double (van Hasselt et al. 2016) and dueling (Wang et al. 2016).

    y = r + gamma * c * Q_target(x', the legal a' with the highest Q_online(x', a'))
    Q = V + Adv - the mean of Adv over legal actions

c is 0 where the agent's return ends. The loss is Huber's, on one-step targets.

Departures: a group shares one network, which is told each agent's index; the replay is short, since old
steps show partners that no longer exist; an agent with several action heads adds up one Q for each.
The metrics are those of every neural Q-learner.
"""

from typing import Any, ClassVar

import numpy as np
from torch import Tensor, nn

from gridfolk.engine import Array
from gridfolk.learners.contract import Task
from gridfolk.learners.inputs import Fields
from gridfolk.learners.q.base import ActorState
from gridfolk.learners.q.neural.base import NeuralLearner, Sample, best_legal
from gridfolk.learners.q.settings import DqnSettings


class DqnLearner(NeuralLearner):
    Settings: ClassVar[type[DqnSettings]] = DqnSettings
    settings: DqnSettings

    def __init__(self, task: Task, settings: DqnSettings) -> None:
        super().__init__(task, settings)
        self.make_network(sum(self.heads) + settings.dueling, "Use ippo", **self.other_modules())
        head_of_action = np.repeat(np.arange(len(self.heads)), self.heads)
        self._in_head = self.tensor(np.eye(len(self.heads), dtype=np.float32)[head_of_action])

    @classmethod
    def preferred_envs(cls, settings: Any) -> int:
        return 64

    def other_modules(self) -> dict[str, nn.Module]:
        """What else there is to train."""
        return {}

    def scores(self, frame: Fields, actor_state: ActorState, starts: Array) -> Array:
        return self.action_values(self.predict(frame, actor_state, starts), frame["mask"]).cpu().numpy()

    def action_values(self, outputs: Tensor, mask: Array) -> Tensor:
        if not self.settings.dueling:
            return outputs
        value, advantages, legal = outputs[..., :1], outputs[..., 1:], self.tensor(mask).float()
        means = (advantages * legal) @ self._in_head / (legal @ self._in_head).clamp(min=1)
        return advantages + (value / len(self.heads) - means) @ self._in_head.T

    def step_values(self, sample: Sample) -> tuple[Tensor, Tensor]:
        """(V, T, M, n): the Q of each agent's action, and the target's Q of its best next one."""
        legal = sample.after["mask"]
        best = best_legal(self.action_values(sample.choosing, legal), self.tensor(legal), self.heads)
        future = self.action_values(sample.valuing, legal).gather(-1, best).sum(-1)
        taken = self.tensor(sample.steps["action"]).long().expand(best.shape)
        return self.action_values(sample.outputs, sample.steps["mask"]).gather(-1, taken).sum(-1), future

    def loss(self, sample: Sample) -> Tensor:
        return self.td_loss(sample.outcomes, *self.step_values(sample))
