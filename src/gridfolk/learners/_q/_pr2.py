"""Probabilistic recursive reasoning (Wen et al. 2019), for discrete actions, and its tabular form.

Each agent learns Q(x, a, b) for its own action a and the others' b, and how often they answer a with b:

    rho(b | x, a) = p(b | x, a) * exp(Q(x, a, b) / tau) / Z
    M(x, a)       = the sum over b of rho(b | x, a) * Q(x, a, b)
    Q(x, a, b)   <- r + gamma * c * max over legal a' of M(x', a')

It acts on M, so only training needs the others' actions. A finite tau is optimistic: it helps partners to
meet, and is wrong against a rival.

Departures: p and the exponential, the paper's two models, are multiplied; tau is infinite towards other
groups; the target is M, as a log-sum-exp would add a bonus at every step; beyond 512 joint actions,
Q = U(x, a) + the sum of W_j(x, a, b_j) over the 4 nearest agents j of each group. With `cer`, p learns
from real steps alone, and an imagined state uses the real one's.

Metrics: `tau` is the default temperature as it stands, beside those of the table or network.
"""

import numpy as np

from gridfolk._base.trees import Tree
from gridfolk.assembly._step import Percept
from gridfolk.engine._arrays import Array
from gridfolk.engine._kernels import kernel
from gridfolk.learners._contract import Actions, Learner, Task, Unused
from gridfolk.learners._inputs import Fields
from gridfolk.learners._q._base import QLearner, Seat
from gridfolk.learners._q._counterfactual import Outcomes
from gridfolk.learners._q._reasoning import Belief, Reasoning, marginals, write_marginals
from gridfolk.learners._q._settings import Pr2Settings
from gridfolk.learners._q._sizes import count_observations, describe_form, wants_table
from gridfolk.learners._q._table import UNSEEN
from gridfolk.learners._q._tabular import Rates, TabularLearner, best_value, step_size
from gridfolk.learners._transition import Transition


class Pr2Learner(QLearner):
    """What both forms do alike."""

    Settings = Pr2Settings

    def __init__(self, task: Task, settings: Pr2Settings) -> None:
        super().__init__(task, settings)
        self.notes.append(describe_form(isinstance(self, TabularLearner)))
        self.reasoning = Reasoning(self, settings)

    @classmethod
    def create(cls, task: Task, settings: Pr2Settings) -> Learner:
        if wants_table(settings, count_observations(task, task.group)):
            return TabularPr2(task, settings)
        from gridfolk.learners._q._pr2_neural import NeuralPr2

        return NeuralPr2(task, settings)

    @classmethod
    def preferred_envs(cls, settings: Pr2Settings) -> int:
        return 64

    def unused_settings(self) -> Unused:
        yield from super().unused_settings()
        yield "tau", len(self.task.agents) == 1, "the group has one agent"
        yield "pairwise", len(self.task.batch.spec.agents) == 1, "the world has one agent"

    def act(self, percept: Percept, starts: Array) -> Actions:
        self.reasoning.look_around(percept)
        return super().act(percept, starts)

    def record(self, transition: Transition) -> Fields:
        return super().record(transition) | self.reasoning.record(transition)

    def state_dict(self) -> Tree:
        return {**super().state_dict(), "reasoning": self.reasoning.state_dict()}

    def load_state_dict(self, state: Tree) -> None:
        super().load_state_dict(state)
        self.reasoning.load_state_dict(state["reasoning"])


class TabularPr2(Pr2Learner, TabularLearner):
    """p comes from counts, with one pseudo-count. U stays 0 in the full form."""

    def __init__(self, task: Task, settings: Pr2Settings) -> None:
        super().__init__(task, settings)
        actions, answers = sum(self.heads), self.reasoning.partners.size
        remedy = "Use tabular: false, or pairwise: true"
        self.require_room(count_observations(task, task.group), actions * (1 + 2 * answers), remedy)
        values, counts = (np.zeros((actions, size), np.float32) for size in (1 + answers, answers))
        self.make_table({"values": values, "counts": counts})
        self._prior = self.reasoning.partners.prior()

    def scores(self, frame: Fields, seat: Seat, starts: Array) -> Array:
        rows, belief = self.rows(frame), self.reasoning.belief(self._prior)
        return marginals(self.values_for(seat)[rows], self.table["counts"][rows], belief)

    def wanted_rows(self, step: Fields, outcomes: Outcomes) -> Array:
        # After a verdict the real state still supplies p to the imagined ones.
        real = step["present"] if self._counterfactuals else step["counted"]
        return np.concatenate([real[None], outcomes.counted[1:]])

    def update(self, step: Fields, after: Fields, outcomes: Outcomes, rows: Array, next_rows: Array) -> float:
        return _update(
            (self.table["values"], self.table["counts"], np.empty(sum(self.heads), np.float32)),
            self.rates,
            self.reasoning.belief(self._prior),
            self.reasoning.partners.pairwise,
            self.bounds,
            (rows, step["action"], step["answers"]),
            outcomes,
            next_rows,
            after["mask"],
        )


@kernel
def _update(
    table: tuple[Array, Array, Array],
    rates: Rates,
    belief: Belief,
    pairwise: bool,
    bounds: Array,
    played: tuple[Array, Array, Array],
    outcomes: Outcomes,
    next_rows: Array,
    next_legal: Array,
) -> float:
    (values, counts, scratch), (rows, actions, answers) = table, played
    errors = 0.0
    for at in np.ndindex(rows.shape):
        row, seat = int(rows[at]), at[1:]
        if row != UNSEEN and at[0] == 0:
            for action in actions[seat]:
                for answer in answers[seat]:
                    counts[row, action, answer] += 1
        if outcomes.counted[at]:
            target = float(outcomes.reward[at])
            if outcomes.bootstrap[at]:
                write_marginals(values[next_rows[at]], counts[next_rows[0][seat]], belief, scratch)
                target += rates.gamma * best_value(scratch, next_legal[seat], bounds)
            errors += abs(_move_towards(target, values, rates, row, actions[seat], answers[seat], pairwise))
    return errors


@kernel
def _move_towards(
    target: float, values: Array, rates: Rates, row: int, actions: Array, answers: Array, pairwise: bool
) -> float:
    """Split one step evenly over the terms of Q. Returns the error."""
    error, terms = target, len(answers) + int(pairwise)
    for action in actions:
        for term in range(terms):
            error -= float(values[row, action, _column(answers, term)])
    for action in actions:
        for term in range(terms):
            column = _column(answers, term)
            rate = step_size(rates, row, action * values.shape[2] + column)
            values[row, action, column] += rate * error / (terms * len(actions))
    return error


@kernel(inline=True)
def _column(answers: Array, term: int) -> int:
    """Each factor's W has a term, and U the one after them."""
    return 1 + int(answers[term]) if term < len(answers) else 0
