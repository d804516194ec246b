"""PPAGE's registry of algorithms. The names that `learner:` takes are `register_learner`'s."""

from gridfolk._base.errors import InputError
from gridfolk._base.names import NameTable
from gridfolk.learners.base import BaseAlgorithm

__all__ = ["get", "list_algorithms", "register"]

_BUILT_IN = {
    "iql": "IQL",
    "cql": "CQL",
    "mixed": "MixedTrainer",
    "dqn": "DQN",
    "actor_critic": "ActorCritic",
    "a2c": "A2C",
    "a3c": "A3C",
}
_ALGORITHMS: NameTable[BaseAlgorithm] = NameTable(
    "algorithm", BaseAlgorithm, {name: f"{__package__}._baselines:{own}" for name, own in _BUILT_IN.items()}
)


def register(name: str, cls: type[BaseAlgorithm]) -> None:
    """Add a subclass of `BaseAlgorithm` under a name that is still free."""
    if name in _ALGORITHMS:
        raise InputError(f"an algorithm called {name!r} is already registered")
    _ALGORITHMS.add(name, cls)


def get(name: str) -> type[BaseAlgorithm]:
    return _ALGORITHMS.get(name)


def list_algorithms() -> list[str]:
    return _ALGORITHMS.names()
