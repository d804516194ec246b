"""Learners, and the contract for writing one. PyTorch loads only with a neural learner."""

import lazy_loader

__getattr__, __dir__, _ = lazy_loader.attach_stub(__name__, __file__)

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
