"""The baseline that learns nothing."""

from collections.abc import Mapping

import numpy as np

from gridfolk._base.trees import Tree
from gridfolk.assembly import Percept
from gridfolk.engine import Array, Group
from gridfolk.learners.contract import Actions, Actor, Explanation, Learner, Task, Unused
from gridfolk.learners.sampling import Sampler, probabilities
from gridfolk.learners.settings import LearnerSettings
from gridfolk.learners.transition import Transition


class RandomLearner(Learner):
    """Plays each legal action equally often."""

    def __init__(self, task: Task, settings: LearnerSettings) -> None:
        super().__init__(task, settings)
        self._actor = _RandomActor(task.group, task.batch.num_envs, task.seed_for("actions"))

    def act(self, percept: Percept, starts: Array) -> Actions:
        return self._actor(percept, starts)

    def learn(self, transition: Transition) -> None:
        pass

    def unused_settings(self) -> Unused:
        yield "gamma team_reward novelty", True, "random learns nothing"

    def actor(self, num_envs: int, seed: int) -> Actor:
        return _RandomActor(self.task.group, num_envs, seed)

    def explain(self, percept: Percept, starts: Array, actor: Actor | None = None) -> Explanation:
        group = self.task.group
        mask = percept.action_mask[group.name]
        return {group.name: {"probabilities": probabilities(np.zeros(mask.shape), mask, group.heads)}}

    def weights(self) -> dict[str, Array]:
        return {}

    def load_weights(self, weights: Mapping[str, Array]) -> None:
        pass

    def state_dict(self) -> Tree:
        return self._actor.state_dict()

    def load_state_dict(self, state: Tree) -> None:
        self._actor.load_state_dict(state)


class _RandomActor:
    def __init__(self, group: Group, num_envs: int, seed: int) -> None:
        self._group, self._sampler = group, Sampler(group, num_envs, seed)

    def __call__(self, percept: Percept, starts: Array) -> Actions:
        mask = percept.action_mask[self._group.name]
        return self._sampler.as_actions(self._sampler.sample(np.zeros(mask.shape, np.float32), mask)[0])

    def state_dict(self) -> Tree:
        return self._sampler.rng.copy()

    def load_state_dict(self, state: Tree) -> None:
        self._sampler.rng[:] = state
