"""The three built-in action spaces."""

import numpy as np

from gridfolk._base.settings import Settings
from gridfolk.engine import Array
from gridfolk.worlds.predator_prey.actions.base import ActionSpace
from gridfolk.worlds.predator_prey.actions.moves import checked_action
from gridfolk.worlds.predator_prey.rules import move_budget
from gridfolk.worlds.predator_prey.state import as_moves

_STRAIGHT = np.array([(1, 0), (0, 1), (-1, 0), (0, -1), (0, 0)], np.int32)
_DIAGONAL = np.array([(1, 1), (-1, 1), (-1, -1), (1, -1), (0, 0)], np.int32)


class DiscreteActionSpace(ActionSpace):
    """Right, down, left, up, stay."""

    _Params = Settings
    n_actions = len(_STRAIGHT)

    def to_direction(self, action: int) -> Array:
        return _STRAIGHT[checked_action(action, len(_STRAIGHT))].copy()


class CrossActionSpace(ActionSpace):
    """Down-right, down-left, up-left, up-right, stay."""

    _Params = Settings
    n_actions = len(_DIAGONAL)

    def to_direction(self, action: int) -> Array:
        return _DIAGONAL[checked_action(action, len(_DIAGONAL))].copy()


class SpeedDiscreteActionSpace(DiscreteActionSpace):
    """Plays as `DiscreteActionSpace`, and can list the moves that one action stands for."""

    _Params = Settings

    def to_moves(self, action: int, speed: int, stamina: int) -> list[Array]:
        if self.is_noop(action):
            return []
        return [self.to_direction(action) for _ in range(move_budget(as_moves(speed), as_moves(stamina)))]


DEFAULT_ACTIONS = DiscreteActionSpace()
"""What an env without an action plug-in plays by."""
