"""Centralised Q-learning, the joint-action learner of Claus and Boutilier (1998). It is not conservative Q.

One table covers all its agents' observations and their joint action, and learns from the sum of their
rewards, so opposed rewards cancel. The target takes the best legal joint action. In play, as in PPAGE,
each agent takes the action whose mean value over the others' legal actions is highest.

The metrics are those of every tabular learner.
"""

import math

import numpy as np

from gridfolk._base.errors import InputError
from gridfolk.engine import Array, Group, kernel
from gridfolk.learners.contract import Learner, Task
from gridfolk.learners.inputs import Fields
from gridfolk.learners.q.base import ActorState
from gridfolk.learners.q.counterfactual import Outcomes
from gridfolk.learners.q.joint_actions import JointActions, count_joint, is_legal, joint_actions
from gridfolk.learners.q.settings import MixedSettings, TabularSettings
from gridfolk.learners.q.sizes import MOST_TABULAR_ACTIONS, count_observations
from gridfolk.learners.q.tabular.base import Rates, TabularLearner, step_size
from gridfolk.learners.q.tabular.iql import IqlLearner
from gridfolk.learners.q.tabular.table import UNSEEN
from gridfolk.learners.sampling import probabilities

_REMEDY = "Use vdn or qmix for a team, or iql or dqn for each agent"


class CqlLearner(TabularLearner):
    joint = central = as_team = True
    execution = "centralised"

    def __init__(self, task: Task, settings: TabularSettings) -> None:
        super().__init__(task, settings)
        states = math.prod(count_observations(task, group, together=True) for group in task.groups)
        self.check_batch_memory(states, count_joint(self.heads), _REMEDY)
        self._joint = joint_actions(self.heads, MOST_TABULAR_ACTIONS, _REMEDY)
        self.make_table({"values": np.zeros(len(self._joint.parts), np.float32)})
        names = " and ".join(group.name for group in task.groups)
        self.notes.append(f"optimises the summed reward of {names}, and acts on all their observations")

    def scores(self, frame: Fields, actor_state: ActorState, starts: Array) -> Array:
        totals = np.zeros(frame["mask"].shape, np.float64)
        _sum_over_others(self.values_for(actor_state), self._joint, self.rows(frame), frame["mask"], totals)
        return totals

    def explain_scores(self, group: Group, scores: Array, mask: Array) -> dict[str, Array]:
        """Its scores are sums that only rank a head's actions, so it gives what it would play."""
        ranked, firsts = np.where(mask, scores, -np.inf), np.cumsum([0, *group.heads[:-1]])
        best = ranked == np.maximum.reduceat(ranked, firsts, axis=-1).repeat(group.heads, axis=-1)
        return {"probabilities": probabilities(np.zeros(mask.shape), best, group.heads)}

    def update(self, step: Fields, after: Fields, outcomes: Outcomes, rows: Array, next_rows: Array) -> float:
        taken, team = self._joint.number(step["action"]), outcomes.of_team(1.0)
        return _update(
            self.table["values"], self.rates, self._joint, rows, taken, team, next_rows, after["mask"]
        )


@kernel
def _sum_over_others(values: Array, joint: JointActions, rows: Array, legal: Array, totals: Array) -> None:
    """Every legal action of a head has as many terms, so the sums rank them as the means do."""
    for sample in np.ndindex(rows.shape):
        for number in range(values.shape[1] if rows[sample] != UNSEEN else 0):
            if is_legal(joint, number, legal[sample]):
                for action in joint.parts[number]:
                    totals[sample][action] += values[rows[sample], number]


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
        row, sample = int(rows[at]), at[1:]
        if row == UNSEEN:
            continue
        future = -np.inf
        for number in range(values.shape[1]):
            if values[next_rows[at], number] > future and is_legal(joint, number, next_legal[sample]):
                future = float(values[next_rows[at], number])
        target = float(team.reward[at]) + rates.gamma * float(team.bootstrap[at]) * future
        error = target - float(values[row, taken[sample]])
        values[row, taken[sample]] += step_size(rates, row, int(taken[sample])) * error
        errors += abs(error)
    return errors


class MixedLearner(Learner):
    Settings = MixedSettings

    @classmethod
    def create(cls, task: Task, settings: MixedSettings) -> Learner:
        sides = task.batch.spec.groups
        if len(sides) != 2:
            raise InputError(
                f"mixed needs a world with two groups, and this one has {len(sides)}. Use iql or cql, "
                "which can be named for each group"
            )
        name = settings.predator_algo if task.group.name == sides[0].name else settings.prey_algo
        return (IqlLearner if name == "iql" else CqlLearner)(task, settings)
