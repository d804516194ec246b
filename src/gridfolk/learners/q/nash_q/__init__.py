"""Nash-Q (Hu and Wellman 2003).

Each agent has a Q of the global state and the joint action. At the next state these form a stage game:

    Q_i(s, a) <- r_i + gamma * c_i * (what i expects in one equilibrium of that game)

All agents use the same equilibrium, in the target and in play, so execution is centralised. Convergence is
proved only under conditions that most games break.

Departures: one copy of the tables serves all agents; `stage_games.py` says which equilibrium is taken; with
three players or more and no pure one, the joint action of least regret stands in for it.

Metrics: `no_equilibrium` is the share of targets where that happened, and `regret` their mean regret,
beside those of the table or network.
"""

import math

from gridfolk._base.errors import InputError
from gridfolk.learners.contract import Learner, Task
from gridfolk.learners.q.joint_actions import count_joint
from gridfolk.learners.q.nash_q.base import NashQBase
from gridfolk.learners.q.nash_q.pqn import FullRolloutNashQ, PairwiseRolloutNashQ, SharedRolloutNashQ
from gridfolk.learners.q.nash_q.tabular import TabularNashQ
from gridfolk.learners.q.settings import TwoFormSettings
from gridfolk.learners.q.sizes import PAIRWISE_ABOVE, count_states, settle_replay, wants_table


class NashQLearner(NashQBase):
    """Nash-Q, with a table or a network as the task calls for."""

    @classmethod
    def settled(cls, task: Task, settings: TwoFormSettings) -> TwoFormSettings:
        return settings.with_precision() if _wants_table(task, settings) else settle_replay(task, settings)

    @classmethod
    def create(cls, task: Task, settings: TwoFormSettings) -> Learner:
        if _wants_table(task, settings):
            return TabularNashQ(task, settings)
        if not (settings := cls.settled(task, settings)).replay:
            pairwise = SharedRolloutNashQ if len(task.groups) == 1 else PairwiseRolloutNashQ
            return (pairwise if _is_pairwise(task, settings) else FullRolloutNashQ)(task, settings)
        from gridfolk.learners.q.nash_q.neural import FullNashQ, PairwiseNashQ

        return (PairwiseNashQ if _is_pairwise(task, settings) else FullNashQ)(task, settings)


def _wants_table(task: Task, settings: TwoFormSettings) -> bool:
    return wants_table(settings, math.inf if _is_pairwise(task, settings) else count_states(task))


def _is_pairwise(task: Task, settings: TwoFormSettings) -> bool:
    heads = [group.heads for group in task.groups for _ in group.agents]
    several = any(len(agent_heads) > 1 for agent_heads in heads)
    if several and (settings.tabular or settings.pairwise is False):
        raise InputError("an agent with several action heads needs tabular: false and pairwise: true")
    if settings.tabular and settings.pairwise:
        raise InputError("needs a network; set tabular: false", ["pairwise"])
    many = count_joint(sum(heads, ())) > PAIRWISE_ABOVE
    return several or (many if settings.pairwise is None else settings.pairwise)
