"""Independent Q-learning (Tan 1993): each agent runs Watkins's one-step Q-learning on keys of its own.

    Q[x, a] += alpha * (r + gamma * c * max over legal a' of Q[x', a'] - Q[x, a])

x is the agent's index, observation and monitor state, and c is 0 where its return ends.

Departures: a 64-bit hash stands for x; ties are broken at random; an agent with several action heads has
one Q for each, which add up and share the step. The metrics are those of every tabular learner.
"""

import numpy as np

from gridfolk.engine import Array, kernel
from gridfolk.learners.contract import Task
from gridfolk.learners.inputs import Fields
from gridfolk.learners.q.base import ActorState
from gridfolk.learners.q.counterfactual import Outcomes
from gridfolk.learners.q.settings import TabularSettings
from gridfolk.learners.q.sizes import count_observations
from gridfolk.learners.q.tabular.base import Rates, TabularLearner, best_value, step_size
from gridfolk.learners.q.tabular.table import UNSEEN


class IqlLearner(TabularLearner):
    def __init__(self, task: Task, settings: TabularSettings) -> None:
        super().__init__(task, settings)
        self.check_batch_memory(count_observations(task, task.group), sum(self.heads), "Use dqn")
        self.make_table({"values": np.zeros(sum(self.heads), np.float32)})

    def scores(self, frame: Fields, actor_state: ActorState, starts: Array) -> Array:
        return self.values_for(actor_state).take(self.rows(frame), axis=0)

    def update(self, step: Fields, after: Fields, outcomes: Outcomes, rows: Array, next_rows: Array) -> float:
        values = self.table["values"]
        return _update(
            values, self.rates, self.bounds, rows, step["action"], outcomes, next_rows, after["mask"]
        )


@kernel
def _update(
    values: Array,
    rates: Rates,
    bounds: Array,
    rows: Array,
    actions: Array,
    outcomes: Outcomes,
    next_rows: Array,
    next_legal: Array,
) -> float:
    errors = 0.0
    for at in np.ndindex(rows.shape):
        row, sample = int(rows[at]), at[1:]
        if row == UNSEEN:
            continue
        future = best_value(values[next_rows[at]], next_legal[sample], bounds)
        error = float(outcomes.reward[at]) + rates.gamma * float(outcomes.bootstrap[at]) * future
        for action in actions[sample]:
            error -= float(values[row, action])
        for action in actions[sample]:
            values[row, action] += step_size(rates, row, action) * error / actions.shape[2]
        errors += abs(error)
    return errors
