"""`BaseAlgorithm`: PPAGE's interface, in which an algorithm drives one `GridWorldEnv` by itself."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any

from gridfolk._base.errors import InputError, InputTypeError
from gridfolk._base.settings import whole_in_range
from gridfolk.plugins import Registry


class BaseAlgorithm(ABC):
    """Subclass it, and define `select_actions` and `train`. For run folders, write a `Learner`."""

    def __init__(self, env: Any, config: Mapping[str, Any] | None = None) -> None:
        if not (config is None or isinstance(config, Mapping)):
            raise InputTypeError(f"must be a dict of parameters, not {type(config).__name__}", ["config"])
        self.env = env
        self.config = dict(config or {})

    @abstractmethod
    def select_actions(self, observations: Mapping[str, Any]) -> dict[str, int]:
        """An action for each agent's name in `observations`."""

    @abstractmethod
    def train(self) -> None: ...

    def evaluate(self, episodes: int = 5, max_steps: int = 500) -> dict[str, float]:
        """Play `select_actions`: `episodes`, `mean_episode_length`, `capture_rate`, `mean_return_<name>`."""
        episodes = whole_in_range("episodes", episodes, 1)
        max_steps = whole_in_range("max_steps", max_steps, 1)
        totals = {"mean_episode_length": 0.0, "capture_rate": 0.0}
        for _ in range(episodes):
            observations, _ = self.env.reset()
            for _ in range(max_steps):
                result = self.env.step(self.select_actions(observations))
                observations = result["obs"]
                totals["mean_episode_length"] += 1
                for name, reward in result["reward"].items():
                    totals[f"mean_return_{name}"] = totals.get(f"mean_return_{name}", 0.0) + reward
                if result["terminated"] or result["truncated"]:
                    break
            totals["capture_rate"] += getattr(self.env, "_captures_total", result["terminated"]) > 0
        return {"episodes": episodes, **{name: float(total / episodes) for name, total in totals.items()}}


_BUILT_IN = {
    "iql": "IQL",
    "cql": "CQL",
    "mixed": "MixedTrainer",
    "dqn": "DQN",
    "actor_critic": "ActorCritic",
    "a2c": "A2C",
    "a3c": "A3C",
}
_ALGORITHMS: Registry[BaseAlgorithm] = Registry(
    "algorithm",
    BaseAlgorithm,
    {name: f"{__package__}.trainers:{class_name}" for name, class_name in _BUILT_IN.items()},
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
