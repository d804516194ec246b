"""The contract for an action space."""

from abc import ABC, abstractmethod
from typing import Any

from gymnasium import spaces

from gridfolk.plugins import screen_params

__all__ = ["ActionSpace"]


class ActionSpace(ABC):
    """Maps action numbers to moves, for all agents. `n_actions` may also be a plain class attribute."""

    def __init__(self, **params: Any) -> None:
        self.params = params
        screen_params(self)

    @abstractmethod
    def to_direction(self, action: int) -> Any:
        """The move `[dx, dy]`, in whole cells. Only its target is tested, not the cells on the way."""

    @property
    @abstractmethod
    def n_actions(self) -> int: ...

    @property
    def gymnasium_space(self) -> spaces.Discrete:
        return spaces.Discrete(self.n_actions)

    def is_noop(self, action: int) -> bool:
        return not any(self.to_direction(action))
