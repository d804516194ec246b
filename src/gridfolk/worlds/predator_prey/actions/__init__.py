"""Action spaces: what each action number means as a move."""

from gridfolk.worlds.predator_prey.actions.base import ActionSpace
from gridfolk.worlds.predator_prey.actions.built_in import (
    CrossActionSpace,
    DiscreteActionSpace,
    SpeedDiscreteActionSpace,
)

__all__ = ["ActionSpace", "CrossActionSpace", "DiscreteActionSpace", "SpeedDiscreteActionSpace"]
