"""PR2 with a table."""

import numpy as np

from gridfolk.engine import Array, kernel
from gridfolk.learners.contract import Task
from gridfolk.learners.inputs import Fields
from gridfolk.learners.q.base import ActorState
from gridfolk.learners.q.counterfactual import Outcomes
from gridfolk.learners.q.pr2.base import Pr2Base
from gridfolk.learners.q.pr2.reasoning import Belief, marginals, write_marginals
from gridfolk.learners.q.settings import Pr2Settings
from gridfolk.learners.q.sizes import count_observations
from gridfolk.learners.q.tabular.base import Rates, TabularLearner, best_value, step_size
from gridfolk.learners.q.tabular.table import UNSEEN


class TabularPr2(Pr2Base, TabularLearner):
    """p comes from counts, with one pseudo-count. U stays 0 in the full form."""

    def __init__(self, task: Task, settings: Pr2Settings) -> None:
        super().__init__(task, settings)
        actions, answers = sum(self.heads), self.reasoning.partners.size
        remedy = "Use tabular: false, or pairwise: true"
        self.check_batch_memory(count_observations(task, task.group), actions * (1 + 2 * answers), remedy)
        values, counts = (np.zeros((actions, size), np.float32) for size in (1 + answers, answers))
        self.make_table({"values": values, "counts": counts})
        self._prior = self.reasoning.partners.prior()

    def scores(self, frame: Fields, actor_state: ActorState, starts: Array) -> Array:
        rows, belief = self.rows(frame), self.reasoning.belief(self._prior)
        return marginals(self.values_for(actor_state)[rows], self.table["counts"][rows], belief)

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
        row, sample = int(rows[at]), at[1:]
        if row != UNSEEN and at[0] == 0:
            for action in actions[sample]:
                for answer in answers[sample]:
                    counts[row, action, answer] += 1
        if outcomes.counted[at]:
            target = float(outcomes.reward[at])
            if outcomes.bootstrap[at]:
                write_marginals(values[next_rows[at]], counts[next_rows[0][sample]], belief, scratch)
                target += rates.gamma * best_value(scratch, next_legal[sample], bounds)
            errors += abs(
                _move_towards(target, values, rates, row, actions[sample], answers[sample], pairwise)
            )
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
