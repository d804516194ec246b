"""The monitor states that counterfactual replay may imagine."""

from gridfolk._base.errors import InputError
from gridfolk.engine import Array
from gridfolk.learners.contract import Learner
from gridfolk.objectives import UNDECIDED

NO_OBJECTIVE = "no objective pays the agents"


def has_monitor_states(learner: Learner) -> bool:
    objective = learner.task.batch.objective
    return objective is not None and bool(objective.paid.any())


def undecided_states(learner: Learner, as_team: bool = False) -> Array:
    """bool (the learner's agents, monitor states). Refuses, or notes, where there is little to imagine.

    Only a learner that imagines all its agents' monitors together, `as_team`, can also share rewards.
    """
    task = learner.task
    objective = task.batch.objective
    assert objective is not None
    if not as_team and any(learner.shares_reward(group) for group in task.groups):
        raise InputError("recomputes each agent's own reward, so it needs team_reward: false", ["cer"])
    undecided: Array = ((objective.kinds == UNDECIDED) & objective.paid[:, None])[task.agents]
    if not undecided.any():
        learner.notes.append(f"cer does nothing for {task.groups[0].name}: no open objective pays it")
    elif undecided.sum(axis=1).max() == 1:
        learner.notes.append("cer has no other stage to imagine: it only adds the steps after a verdict")
    return undecided
