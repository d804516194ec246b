"""The baseline that learns nothing."""

from collections.abc import Mapping

import numpy as np

from gridfolk._base.trees import Tree
from gridfolk.assembly import Percept
from gridfolk.engine import Array
from gridfolk.learners.contract import Actions, Actor, Explanation, Learner, Task, Unused
from gridfolk.learners.sampling import Sampler, probabilities
from gridfolk.learners.settings import LearnerSettings
from gridfolk.learners.transition import Transition


class RandomLearner(Learner):
    """Plays each legal action equally often."""

    def __init__(self, task: Task, settings: LearnerSettings) -> None:
        super().__init__(task, settings)
        self._sampler = Sampler(task.group, task.batch.num_envs, task.seed_for("actions"))

    def act(self, percept: Percept, starts: Array) -> Actions:
        return self._choose(self._sampler, percept)

    def learn(self, transition: Transition) -> None:
        pass

    def unused_settings(self) -> Unused:
        yield "gamma team_reward novelty", True, "random learns nothing"

    def actor(self, num_envs: int, seed: int) -> Actor:
        sampler = Sampler(self.task.group, num_envs, seed)
        return lambda percept, starts: self._choose(sampler, percept)

    def explain(self, percept: Percept, starts: Array, actor: Actor | None = None) -> Explanation:
        group = self.task.group
        mask = percept.action_mask[group.name]
        return {group.name: {"probabilities": probabilities(np.zeros(mask.shape), mask, group.heads)}}

    def weights(self) -> dict[str, Array]:
        return {}

    def load_weights(self, weights: Mapping[str, Array]) -> None:
        pass

    def state_dict(self) -> Tree:
        return self._sampler.rng.copy()

    def load_state_dict(self, state: Tree) -> None:
        self._sampler.rng[:] = state

    def _choose(self, sampler: Sampler, percept: Percept) -> Actions:
        mask = percept.action_mask[self.task.group.name]
        return sampler.as_actions(sampler.sample(np.zeros(mask.shape, np.float32), mask)[0])
