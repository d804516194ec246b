"""The contract for a reward term, and the table of terms by name."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar

from gridfolk._base.settings import as_real, section
from gridfolk.engine import Array, Arrays, Rows
from gridfolk.plugins import Registry, screen_params


class RewardFunction(ABC):
    """One term of a reward. Define `compute`; add `compute_batch` if that does not compile.

    In a batch, `compute` gets one instance per world and `compute_batch` one for all of them.
    """

    family: ClassVar[str | None] = None
    """The only family of worlds that the term understands, if it is not meant for all."""
    thread_safe: ClassVar[bool] = False
    """Set this if `compute_batch` keeps no shared state and draws no global random numbers."""

    def __init__(self, weight: float = 1.0, **params: Any) -> None:
        with section("weight"):
            self.weight = as_real(weight)
        self.params = params
        screen_params(self)

    @abstractmethod
    def compute(self, env: Any) -> Mapping[str, float]:
        """One number for every agent's name, scaled by `self.weight`, from the state after the step."""

    def compute_batch(self, state: Arrays, rows: Rows) -> Array:
        """What `compute` gives in each of the worlds `rows`, as an array (len(rows), agents)."""
        raise NotImplementedError

    def reset(self) -> None:  # noqa: B027
        """Called when an episode of this instance's world begins."""

    def reset_batch(self, state: Arrays, rows: Rows) -> None:  # noqa: B027
        """Beside `compute_batch`: called when the episodes of the worlds `rows` begin."""


REWARDS: Registry[RewardFunction] = Registry(
    "reward",
    RewardFunction,
    {
        "base": "gridfolk.worlds.predator_prey:BaseReward",
        "predator_distance": "gridfolk.worlds.predator_prey:PredatorDistanceReward",
        "survival": "gridfolk.worlds.predator_prey:SurvivalReward",
    },
)


def register_reward(name: str, cls: type[RewardFunction]) -> None:
    """Make a class available under `rewards.shaping`. Registering a name again replaces it."""
    REWARDS.add(name, cls)


def get_reward_function(name: str, weight: float = 1.0, **params: Any) -> RewardFunction:
    """Build the term registered under `name`, or written as `module:Class`."""
    return REWARDS.get(name)(weight=weight, **params)
