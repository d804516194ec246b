"""Probabilistic recursive reasoning (Wen et al. 2019), for discrete actions.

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

from gridfolk.learners.contract import Learner, Task
from gridfolk.learners.q.pr2.base import Pr2Base
from gridfolk.learners.q.pr2.pqn import RolloutPr2
from gridfolk.learners.q.pr2.tabular import TabularPr2
from gridfolk.learners.q.settings import Pr2Settings
from gridfolk.learners.q.sizes import count_observations, settle_replay, wants_table


class Pr2Learner(Pr2Base):
    """PR2, with a table or a network as the task calls for."""

    @classmethod
    def settled(cls, task: Task, settings: Pr2Settings) -> Pr2Settings:
        return settings.with_precision() if _wants_table(task, settings) else settle_replay(task, settings)

    @classmethod
    def create(cls, task: Task, settings: Pr2Settings) -> Learner:
        if _wants_table(task, settings):
            return TabularPr2(task, settings)
        if not (settings := cls.settled(task, settings)).replay:
            return RolloutPr2(task, settings)
        from gridfolk.learners.q.pr2.neural import NeuralPr2

        return NeuralPr2(task, settings)


def _wants_table(task: Task, settings: Pr2Settings) -> bool:
    return wants_table(settings, count_observations(task, task.group))
