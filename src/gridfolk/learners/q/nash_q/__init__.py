"""Nash-Q (Hu and Wellman 2003).

Each agent has a Q of the global state and the joint action. At the next state these form a stage game:

    Q_i(s, a) <- r_i + gamma * c_i * (what i expects in one equilibrium of that game)

All agents use the same equilibrium, in the target and in play, so execution is centralised. Convergence is
proved only under conditions that most games break.

Departures: one copy of the tables serves all agents; `_games.py` says which equilibrium is taken; with three
players or more and no pure one, the joint action of least regret stands in for it.

Metrics: `no_equilibrium` is the share of targets where that happened, and `regret` their mean regret,
beside those of the table or network.
"""

import math
from typing import Any

import numpy as np

from gridfolk._base.errors import InputError
from gridfolk.assembly import Percept
from gridfolk.engine import Array, kernel
from gridfolk.learners.contract import Learner, Task
from gridfolk.learners.inputs import Fields
from gridfolk.learners.q.base import ActorState, QLearner
from gridfolk.learners.q.counterfactual import Outcomes
from gridfolk.learners.q.joint_actions import count_joint, joint_actions
from gridfolk.learners.q.nash_q.base import NashQBase
from gridfolk.learners.q.nash_q.stage_games import (
    FIXED_RULE,
    NO_STREAMS,
    Solver,
    expect,
    new_solver,
    solve,
    solve_games,
)
from gridfolk.learners.q.nash_q.tabular import TabularNashQ
from gridfolk.learners.q.settings import TwoFormSettings
from gridfolk.learners.q.sizes import (
    MOST_TABULAR_ACTIONS,
    PAIRWISE_ABOVE,
    count_states,
    describe_form,
    wants_table,
)
from gridfolk.learners.q.tabular.base import Rates, TabularLearner, step_size
from gridfolk.learners.q.tabular.table import UNSEEN


class NashQLearner(NashQBase):
    """Nash-Q, with a table or a network as the task calls for."""

    @classmethod
    def create(cls, task: Task, settings: TwoFormSettings) -> Learner:
        heads = [group.heads for group in task.groups for _ in group.agents]
        several = any(len(agent_heads) > 1 for agent_heads in heads)
        if several and (settings.tabular or settings.pairwise is False):
            raise InputError("an agent with several action heads needs tabular: false and pairwise: true")
        if settings.tabular and settings.pairwise:
            raise InputError("needs a network; set tabular: false", ["pairwise"])
        many = count_joint(sum(heads, ())) > PAIRWISE_ABOVE
        pairwise = several or (many if settings.pairwise is None else settings.pairwise)
        if wants_table(settings, math.inf if pairwise else count_states(task)):
            return TabularNashQ(task, settings)
        from gridfolk.learners.q.nash_q.neural import FullNashQ, PairwiseNashQ

        return (PairwiseNashQ if pairwise else FullNashQ)(task, settings)
