"""Centralised Q-learning, the joint-action learner of Claus and Boutilier (1998). It is not conservative Q.

One table covers all its agents' observations and their joint action, and learns from the sum of their
rewards, so opposed rewards cancel. The target takes the best legal joint action. In play, as in PPAGE,
each agent takes the action whose mean value over the others' legal actions is highest.

The metrics are those of every tabular learner.
"""

import math

import numpy as np

from gridfolk.engine._arrays import Array
from gridfolk.engine._kernels import kernel
from gridfolk.learners._contract import Task
from gridfolk.learners._inputs import Fields
from gridfolk.learners._q._base import Seat
from gridfolk.learners._q._counterfactual import Outcomes
from gridfolk.learners._q._joint import JointActions, count_joint, is_legal, joint_actions
from gridfolk.learners._q._settings import TabularSettings
from gridfolk.learners._q._sizes import MOST_TABULAR_ACTIONS, count_observations
from gridfolk.learners._q._table import UNSEEN
from gridfolk.learners._q._tabular import Rates, TabularLearner, step_size

_REMEDY = "Use vdn or qmix for a team, or iql or dqn for each agent"


class CqlLearner(TabularLearner):
    joint = central = as_team = True
    execution = "centralised"

    def __init__(self, task: Task, settings: TabularSettings) -> None:
        super().__init__(task, settings)
        states = math.prod(count_observations(task, group, together=True) for group in task.groups)
        self.require_room(states, count_joint(self.heads), _REMEDY)
        self._joint = joint_actions(self.heads, MOST_TABULAR_ACTIONS, _REMEDY)
        self.make_table({"values": np.zeros(len(self._joint.parts), np.float32)})
        names = " and ".join(group.name for group in task.groups)
        self.notes.append(f"optimises the summed reward of {names}, and acts on all their observations")

    def scores(self, frame: Fields, seat: Seat, starts: Array) -> Array:
        totals = np.zeros(frame["mask"].shape, np.float64)
        _sum_over_others(self.values_for(seat), self._joint, self.rows(frame), frame["mask"], totals)
        return totals

    def update(self, step: Fields, after: Fields, outcomes: Outcomes, rows: Array, next_rows: Array) -> float:
        taken, team = self._joint.number(step["action"]), outcomes.of_team(1.0)
        return _update(
            self.table["values"], self.rates, self._joint, rows, taken, team, next_rows, after["mask"]
        )


@kernel
def _sum_over_others(values: Array, joint: JointActions, rows: Array, legal: Array, totals: Array) -> None:
    """Every legal action of a head has as many terms, so the sums rank them as the means do."""
    for seat in np.ndindex(rows.shape):
        for number in range(values.shape[1] if rows[seat] != UNSEEN else 0):
            if is_legal(joint, number, legal[seat]):
                for action in joint.parts[number]:
                    totals[seat][action] += values[rows[seat], number]


@kernel
def _update(
    values: Array,
    rates: Rates,
    joint: JointActions,
    rows: Array,
    taken: Array,
    team: Outcomes,
    next_rows: Array,
    next_legal: Array,
) -> float:
    errors = 0.0
    for at in np.ndindex(rows.shape):
        row, seat = int(rows[at]), at[1:]
        if row == UNSEEN:
            continue
        future = -np.inf
        for number in range(values.shape[1]):
            if values[next_rows[at], number] > future and is_legal(joint, number, next_legal[seat]):
                future = float(values[next_rows[at], number])
        target = float(team.reward[at]) + rates.gamma * float(team.bootstrap[at]) * future
        error = target - float(values[row, taken[seat]])
        values[row, taken[seat]] += step_size(rates, row, int(taken[seat])) * error
        errors += abs(error)
    return errors
