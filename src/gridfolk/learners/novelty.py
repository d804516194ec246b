"""The novelty bonus, which needs only an agent's own atoms and so works in any world."""

from typing import Any

import numpy as np

from gridfolk._base.errors import InputError
from gridfolk.assembly import Batch, Step
from gridfolk.engine import Array, Group, kernel
from gridfolk.learners.contract import Task
from gridfolk.learners.ppo.settings import A2cSettings
from gridfolk.learners.settings import LearnerSettings, RolloutSettings
from gridfolk.objectives import UNDECIDED

_HALVING_VISITS = 1000.0
_SAFE_GOAL_NOVELTY, _SAFE_GOAL_EPOCHS = 1.0, 3


class Novelty:
    """Pays `scale / sqrt(1 + N / 1000)` the first time in an episode that an agent meets a key.

    A key is a monitor state and one of the agent's own atoms. N counts the group's first meetings with it
    over all training.
    """

    def __init__(self, batch: Batch, group: Group) -> None:
        if not batch.spec.agent_atoms:
            raise InputError(
                "needs a world with atoms of each agent's own; this has none", ["learner", "novelty"]
            )
        self._group = group
        states = 1 if batch.objective is None else batch.objective.num_states
        self.visits = np.zeros((states, len(batch.spec.agent_atoms)), np.int64)
        self.met = np.zeros((batch.num_envs, len(group.agents), *self.visits.shape), bool)

    def add_bonus(self, step: Step, states: Array, counted: Array, scale: float, reward: Array) -> None:
        """Add the bonus to `reward`. It, `states` (before the step) and `counted` are (B, N)."""
        _add_bonus(
            step.agent_labels, states, counted, self._group.first, scale, self.visits, self.met, reward
        )

    def forget(self, worlds: Array) -> None:
        self.met[worlds] = False


def defaults_for_objective(task: Task, settings: LearnerSettings) -> dict[str, Any]:
    """Where trying is punished, agents idle unless they are paid to try, and successes are rare."""
    # A table's `replay` stays None.
    if not isinstance(settings, RolloutSettings) or getattr(settings, "replay", False) is not False:
        return {}
    epochs = {} if isinstance(settings, A2cSettings) else {"epochs": max(settings.epochs, _SAFE_GOAL_EPOCHS)}
    return {"novelty": _SAFE_GOAL_NOVELTY, **epochs} if _punishes_trying(task) else {}


def _punishes_trying(task: Task) -> bool:
    """Whether a formula that pays has a goal to reach and a way to fail."""
    objective = task.batch.objective
    if objective is None or not task.batch.spec.agent_atoms:
        return False
    for monitor in (objective.monitors[agent] for agent in task.agents if objective.paid[agent]):
        assert monitor is not None
        reached = np.unique(monitor.table)
        unmet = monitor.kind[reached[~monitor.accepting[reached]]]
        if (unmet == UNDECIDED).any() and (unmet != UNDECIDED).any():
            return True
    return False


@kernel
def _add_bonus(
    labels: Array,
    states: Array,
    counted: Array,
    first: int,
    scale: float,
    visits: Array,
    met: Array,
    reward: Array,
) -> None:
    for world in range(met.shape[0]):
        for member in range(met.shape[1]):
            agent = first + member
            state = states[world, agent]
            for atom in range(labels.shape[2] if counted[world, agent] else 0):
                if labels[world, agent, atom] and not met[world, member, state, atom]:
                    met[world, member, state, atom] = True
                    reward[world, agent] += scale / np.sqrt(1 + visits[state, atom] / _HALVING_VISITS)
                    visits[state, atom] += 1
