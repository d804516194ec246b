"""The reward that agents are paid: the world's own or an objective's, plus the shaping terms."""

import numpy as np

from gridfolk._base.settings import section
from gridfolk.engine import Array, Compiled, Pass, Rows, World, kernel
from gridfolk.rewards.settings import RewardSettings
from gridfolk.rewards.terms import RewardPass


class RewardStack:
    """Fills `term_reward` (B, terms, N) with each term's share, and `paid_reward` (B, N) with their sum.

    `terms` run after every sub-step and `total` once a step. `objective_paid` marks the agents whose
    `objective_reward` takes the place of the world's.
    """

    def __init__(self, settings: RewardSettings, world: World, objective_paid: Array | None = None) -> None:
        self._agents = len(world.spec.agents)
        replaced = np.zeros(self._agents, bool) if objective_paid is None else objective_paid
        self.names: list[str] = []
        self.total: list[Pass] = []
        for name, source, paid in (
            ("base", "reward", ~replaced & settings.base.enabled),
            ("objective", "objective_reward", replaced),
        ):
            if paid.any():
                self.total.append(Compiled(_take_share, source=source, paid=paid, column=len(self.names)))
                self.names.append(name)
        self.total.append(Compiled(_sum_terms))
        self.terms: list[RewardPass] = []
        for index, term in enumerate(settings.shaping):
            with section("shaping", index):
                self.terms.append(RewardPass(term, world, len(self.names)))
            self.names.append(f"{term.name}_{index}" if term.name in self.names else term.name)
        self.shaped = np.any([np.zeros(self._agents, bool), *(term.rewarded for term in self.terms)], axis=0)
        """bool (N,): who gets a shaping term."""
        self.is_plain = settings.base.enabled and not replaced.any() and not self.terms

    def allocate(self, count: int) -> dict[str, Array]:
        return {
            "term_reward": np.zeros((count, len(self.names), self._agents)),
            "paid_reward": np.zeros((count, self._agents)),
        }


@kernel
def _take_share(rows: Rows, source: Array, paid: Array, column: int, term_reward: Array) -> None:
    for world in rows:
        for agent in range(len(paid)):
            term_reward[world, column, agent] = source[world, agent] if paid[agent] else 0.0


@kernel
def _sum_terms(rows: Rows, term_reward: Array, paid_reward: Array) -> None:
    for world in rows:
        for agent in range(paid_reward.shape[1]):
            total = 0.0
            for column in range(term_reward.shape[1]):
                total += term_reward[world, column, agent]
            paid_reward[world, agent] = total
