"""What the forms of Nash-Q do alike."""

from typing import Any

import numpy as np

from gridfolk.engine import Array, Group
from gridfolk.learners.contract import Task
from gridfolk.learners.q.base import QLearner
from gridfolk.learners.q.settings import TwoFormSettings
from gridfolk.learners.q.sizes import (
    describe_form,
)
from gridfolk.learners.q.tabular.base import TabularLearner

MOST_JOINT_ACTIONS = 4096
"""Of a network that holds the full game."""
FULL_NOTE = "approximate: a network stands in for the stage games"
PAIRWISE_NOTE = "approximate: values are pairwise, and games are solved by sweeps of best responses"


class NashQBase(QLearner):
    Settings = TwoFormSettings
    joint = central = True
    execution = "centralised"

    def __init__(self, task: Task, settings: TwoFormSettings) -> None:
        super().__init__(task, settings)
        self.notes.append(describe_form(isinstance(self, TabularLearner)))
        self.notes.append("execution is centralised: all agents play one solution for the global state")

    @classmethod
    def needs_state(cls, settings: Any) -> bool:
        return True

    @classmethod
    def preferred_envs(cls, settings: Any) -> int:
        return 256 if settings.replay is False else 64

    def explain_scores(self, group: Group, scores: Array, mask: Array) -> dict[str, Array]:
        """Its scores mark the solution that it has drawn."""
        return {"probabilities": scores}

    def log_regrets(self, regrets: Array, unit: float = 1.0) -> None:
        missed = int(np.count_nonzero(regrets))
        self.log.add("no_equilibrium", missed, len(regrets))
        self.log.add("regret", regrets.sum() * unit, missed)
