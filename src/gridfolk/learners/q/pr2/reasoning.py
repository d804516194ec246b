"""PR2's model of how the others answer an action, which its table and its network both use."""

from typing import NamedTuple

import numpy as np

from gridfolk._base.trees import Tree, from_tree, to_tree
from gridfolk.assembly import Percept
from gridfolk.engine import Array, kernel
from gridfolk.learners.inputs import Fields
from gridfolk.learners.q.base import QLearner
from gridfolk.learners.q.pr2.partners import Partners
from gridfolk.learners.q.settings import Pr2Settings
from gridfolk.learners.transition import Transition

_SHARE_OF_RANGE = 0.05


class Belief(NamedTuple):
    """All that M needs beside one action's values and frequencies."""

    shape: tuple[int, int, int]
    sharpness: Array
    """(F,): 1 / tau towards the agent's own group, and 0 towards the others."""
    prior: Array
    """(F * O * S,): what is added to the frequencies."""


class Reasoning:
    """Watches the partners' answers, and the range of returns that sets the default tau."""

    def __init__(self, learner: QLearner, settings: Pr2Settings) -> None:
        task = learner.task
        self.partners = Partners(task, settings.pairwise)
        self._learner, self._tau = learner, settings.tau
        self._range = learner.statistics["return_range"] = np.array([np.inf, -np.inf])
        self._returns = np.zeros((task.batch.num_envs, len(task.agents)))
        self._discount = np.ones((task.batch.num_envs, 1))
        if self.partners.pairwise:
            learner.notes.append("values are pairwise, so a payoff that needs three agents at once is lost")
        if self._tau != "inf" and len(task.agents) > 1:
            learner.notes.append("expects its own group to help; among rivals, set tau: inf")

    @property
    def tau(self) -> float:
        if self._tau is not None:
            return float(self._tau)
        low, high = self._range
        return _SHARE_OF_RANGE * float(high - low if high > low else 1)

    def belief(self, prior: Array, value_unit: float = 1.0) -> Belief:
        return Belief(self.partners.shape, self.partners.tilted * value_unit / self.tau, prior)

    def look_around(self, percept: Percept) -> None:
        """Choose the partners of the coming step."""
        self._active = percept.active.all.copy()
        self._chosen = self.partners.choose(self._active)

    def record(self, transition: Transition) -> Fields:
        """The partners' `answers` in the step just played."""
        self._returns += self._discount * transition.reward[:, self._learner.task.agents]
        self._discount *= self._learner.settings.gamma
        if (ended := transition.ended).any():
            finished = self._returns[ended]
            self._range[:] = min(self._range[0], finished.min()), max(self._range[1], finished.max())
            self._returns[ended], self._discount[ended] = 0, 1
        if self._tau is None:
            self._learner.log.add("tau", self.tau)
        return {"answers": self.partners.answers(self._chosen, transition.actions, self._active)}

    def state_dict(self) -> Tree:
        return to_tree([self._returns, self._discount])

    def load_state_dict(self, state: Tree) -> None:
        self._returns, self._discount = from_tree(state)


def marginals(values: Array, frequencies: Array, belief: Belief) -> Array:
    """M (...), from values (..., 1 + F * O * S) that start with U, and frequencies (..., F * O * S)."""
    result = np.empty(values.shape[:-1], np.float32)
    values, frequencies = (
        np.ascontiguousarray(part).reshape(result.size, -1) for part in (values, frequencies)
    )
    write_marginals(values, frequencies, belief, result.reshape(-1))
    return result


@kernel
def write_marginals(values: Array, frequencies: Array, belief: Belief, result: Array) -> None:
    factors, strangers, friends = belief.shape
    for action in range(len(result)):
        result[action] = values[action, 0]
        for factor in range(factors):
            expected, mass = 0.0, 0.0
            for start in range(factor * strangers * friends, (factor + 1) * strangers * friends, friends):
                team = slice(start, start + friends)
                share, value = _tilted_mean(
                    values[action, 1:][team],
                    frequencies[action, team],
                    belief.prior[team],
                    belief.sharpness[factor],
                )
                expected, mass = expected + share * value, mass + share
            result[action] += expected / mass


@kernel(inline=True)
def _tilted_mean(values: Array, frequencies: Array, prior: Array, sharpness: float) -> tuple[float, float]:
    """The answers' total frequency, and their mean value when each frequency grows by exp(value / tau)."""
    top, share, weights, total = -np.inf, 0.0, 0.0, 0.0
    for answer in range(len(values)):
        top = max(top, float(values[answer])) if frequencies[answer] + prior[answer] > 0 else top
    for answer in range(len(values)):
        frequency = float(frequencies[answer] + prior[answer])
        if frequency > 0:
            weight = frequency * np.exp(np.float32((values[answer] - top) * sharpness))
            share, weights, total = share + frequency, weights + weight, total + weight * values[answer]
    return share, total / weights if share > 0 else 0.0
