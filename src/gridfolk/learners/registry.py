"""PPAGE's algorithms and their registry, at its path. The names that `learner:` takes are in `assignment`."""

from gridfolk.compat import (
    A2C as A2C,
    A3C as A3C,
    CQL as CQL,
    DQN as DQN,
    IQL as IQL,
    ActorCritic as ActorCritic,
    MixedTrainer as MixedTrainer,
    get,
    list_algorithms,
    register,
)

__all__ = ["get", "list_algorithms", "register"]
