"""Learners, and the contract for writing one. PyTorch loads only with a neural learner."""

from typing import TYPE_CHECKING, Any

from gridfolk._base.lazy import load_lazily as _load_lazily
from gridfolk._base.settings import Real, Whole
from gridfolk.assembly._step import Percept
from gridfolk.learners._contract import Actor, Learner, Task
from gridfolk.learners._registry import list_learners, register_learner
from gridfolk.learners._settings import LearnerSettings
from gridfolk.learners._transition import Transition
from gridfolk.learners.base import BaseAlgorithm
from gridfolk.learners.registry import get, list_algorithms, register

if TYPE_CHECKING:
    from gridfolk.learners._baselines import A2C, A3C, CQL, DQN, IQL, ActorCritic, MixedTrainer

_HOMES = dict.fromkeys(("A2C", "A3C", "CQL", "DQN", "IQL", "ActorCritic", "MixedTrainer"), "_baselines")

__all__ = [
    "A2C",
    "A3C",
    "CQL",
    "DQN",
    "IQL",
    "Actor",
    "ActorCritic",
    "BaseAlgorithm",
    "Learner",
    "LearnerSettings",
    "MixedTrainer",
    "Percept",
    "Real",
    "Task",
    "Transition",
    "Whole",
    "get",
    "list_algorithms",
    "list_learners",
    "register",
    "register_learner",
]


def __getattr__(name: str) -> Any:
    return _load_lazily(__name__, _HOMES, name)
