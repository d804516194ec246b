"""Learners, and the contract for writing one. PyTorch loads only with a neural learner."""

from gridfolk._base.settings import Real, Whole
from gridfolk.assembly._step import Percept
from gridfolk.learners._contract import Actor, Learner, Task
from gridfolk.learners._registry import list_learners, register_learner
from gridfolk.learners._settings import LearnerSettings
from gridfolk.learners._transition import Transition

__all__ = [
    "Actor",
    "Learner",
    "LearnerSettings",
    "Percept",
    "Real",
    "Task",
    "Transition",
    "Whole",
    "list_learners",
    "register_learner",
]
