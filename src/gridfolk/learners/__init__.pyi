from . import base as base, registry as registry
from .assignment import (
    DEFAULT_LEARNER as DEFAULT_LEARNER,
    LEARNERS as LEARNERS,
    Assignment as Assignment,
    assign_learners as assign_learners,
    list_learners as list_learners,
    register_learner as register_learner,
    resolved_section as resolved_section,
)
from .base import BaseAlgorithm as BaseAlgorithm
from .collector import Collector as Collector
from .contract import Actions as Actions, Actor as Actor, Learner as Learner, Percept as Percept, Task as Task
from .novelty import defaults_for_objective as defaults_for_objective
from .random import RandomLearner as RandomLearner
from .registry import (
    A2C as A2C,
    A3C as A3C,
    CQL as CQL,
    DQN as DQN,
    IQL as IQL,
    ActorCritic as ActorCritic,
    MixedTrainer as MixedTrainer,
    get as get,
    list_algorithms as list_algorithms,
    register as register,
)
from .settings import (
    LearnerSettings as LearnerSettings,
    NeuralSettings as NeuralSettings,
    Real as Real,
    Whole as Whole,
)
from .state import pack as pack, unpack as unpack
from .transition import Transition as Transition
