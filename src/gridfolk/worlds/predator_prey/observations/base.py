"""The contract for an observation builder."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

import numpy as np

from gridfolk.engine import Array, Arrays, Rows
from gridfolk.plugins import screen_params
from gridfolk.worlds.predator_prey.state import BYSTANDER, role_of

__all__ = ["ObservationBuilder"]


class ObservationBuilder(ABC):
    """What agents see. Define `build` and `encode`; add `encode_batch` to run at full speed.

    In a batch, `build` and `encode` get one instance per world and `encode_batch` one for all of them.
    """

    thread_safe: ClassVar[bool] = False
    """Set this if `encode_batch` keeps no shared state and draws no global random numbers."""

    def __init__(self, **params: Any) -> None:
        self.params = params
        screen_params(self)

    @abstractmethod
    def build(self, env: Any) -> dict[str, Any]:
        """One observation, of any form, for every agent's name."""

    @abstractmethod
    def encode(self, observation: Any, env: Any) -> Array:
        """One agent's observation as a 1-D float32 array, always of the same length."""

    def encode_batch(self, state: Arrays, rows: Rows, out: Array) -> None:
        """Write what `encode` gives in the worlds `rows` to `out[rows]`, float32 (B, agents, length)."""
        raise NotImplementedError

    @staticmethod
    def _vector(values: Any) -> Array:
        return np.array(values, np.float32).reshape(-1)

    @staticmethod
    def _agent_type_id(agent_type: Any) -> float:
        """0 for a predator, 1 for a prey and 2 for anything else, ignoring case."""
        return float(role_of(str(agent_type).lower()))

    @staticmethod
    def _team_features(team: Any) -> tuple[float, float]:
        """A team as a type id and a number: `prey_3` is (1, 3), and 7 is (2, 7)."""
        if team is None:
            return float(BYSTANDER), 0.0
        if isinstance(team, int | np.integer) or str(team).isdecimal():
            return float(BYSTANDER), float(team)
        kind, _, number = str(team).partition("_")
        try:
            return ObservationBuilder._agent_type_id(kind), float(int(number))
        except ValueError:
            return ObservationBuilder._agent_type_id(kind), 1.0
