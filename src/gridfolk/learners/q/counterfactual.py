"""Counterfactual experience replay: one real step, learned from several monitor states.

This is CRM (Toro Icarte et al. 2022). A world's dynamics do not depend on monitors, so it is exact for a
learner that sees the whole state and the joint action. For independent learners it is approximate: the
partners behaved as they do under the real state, not the imagined one.
"""

import itertools
import math
from typing import NamedTuple

import numpy as np

from gridfolk.engine import Array
from gridfolk.learners.contract import Learner
from gridfolk.learners.counterfactual import undecided_states
from gridfolk.learners.inputs import Fields
from gridfolk.learners.transition import Transition

IMAGINED_VERSIONS = 3
"""The most that a network learns of one step."""
_MOST_COMBINATIONS = 64
_NO_STAGE = -1


class Outcomes(NamedTuple):
    """Versions of some steps, as arrays (versions, ..., agents). Version 0 is what really happened."""

    monitor: Array
    next_monitor: Array
    reward: Array
    bootstrap: Array
    counted: Array

    def of_team(self, share: float) -> "Outcomes":
        """The agents as one: `share` of their summed reward, and a return that lasts while any one's does."""
        return self._replace(
            reward=self.reward.sum(axis=-1, keepdims=True) * share,
            bootstrap=self.bootstrap.max(axis=-1, keepdims=True),
            counted=self.counted.max(axis=-1, keepdims=True),
        )


class Counterfactuals:
    """`together` varies the vector of all the learner's monitors; otherwise each agent's varies alone."""

    def __init__(self, learner: Learner, together: bool, as_team: bool, random: np.random.Generator) -> None:
        self._task, self._together, self._random = learner.task, together, random
        stages = [np.flatnonzero(of_agent) for of_agent in undecided_states(learner, as_team)]
        self._counts = np.array([len(of_agent) for of_agent in stages])
        self._stages = np.full((max(self._counts.max(), 1), len(stages)), _NO_STAGE, np.int16)
        for column, of_agent in zip(self._stages.T, stages, strict=True):
            column[: len(of_agent)] = of_agent
        self.versions = len(self._stages)
        """The most imagined versions of one step."""
        self._every: Array | None = self._stages
        if together:
            choices = [of_agent.tolist() or [_NO_STAGE] for of_agent in stages]
            combinations = math.prod(map(len, choices))
            self.versions = min(combinations, _MOST_COMBINATIONS)
            few = combinations == self.versions
            self._every = np.array(list(itertools.product(*choices)), np.int16) if few else None

    def record(self, transition: Transition) -> Fields:
        """What imagining needs to know of a step."""
        agents, step = self._task.agents, transition.step
        return {
            "letter": self._task.batch.arrays.letter[:, agents],
            "other_reward": transition.other_reward[:, agents],
            "terminated": step.terminated[:, None],
            "truncated": step.truncated[:, None],
        }

    def add_to(self, real: Outcomes, steps: Fields, limit: int | None) -> Outcomes:
        """The real outcomes and the imagined ones: all of them, or up to `limit` drawn at random."""
        objective = self._task.batch.objective
        assert objective is not None
        states, fresh = self._imagined_states(real.monitor[0], limit)
        after, reward, bootstrap = objective.imagine(
            self._task.agents, states, steps["letter"], steps["terminated"], steps["truncated"]
        )
        reward = (reward + steps["other_reward"]).astype(np.float32)
        imagined = Outcomes(states, after, reward, bootstrap, fresh & steps["present"])
        return Outcomes(*map(np.concatenate, zip(real, imagined, strict=True)))

    def _imagined_states(self, real: Array, limit: int | None) -> tuple[Array, Array]:
        """States (versions, *real.shape), and whether each is other than the real one."""
        stages = self._sampled_combinations() if self._every is None else self._every
        stages = stages.reshape(len(stages), *[1] * (real.ndim - 1), -1)
        states = np.where(stages == _NO_STAGE, real, stages)
        fresh = states != real
        if self._together:
            fresh = fresh.any(axis=-1, keepdims=True)
        if limit is not None and len(states) > limit:
            drawn = np.argsort(self._random.random(fresh.shape) - fresh, axis=0)[:limit]
            states, fresh = np.take_along_axis(states, drawn, 0), np.take_along_axis(fresh, drawn, 0)
        return states, fresh

    def _sampled_combinations(self) -> Array:
        shape = (_MOST_COMBINATIONS, len(self._counts))
        return np.take_along_axis(self._stages, self._random.integers(self._counts.clip(1), size=shape), 0)
