"""Action spaces: what each action number means as a move."""

from gridfolk.worlds.predator_prey.actions._built_in import (
    CrossActionSpace,
    DiscreteActionSpace,
    SpeedDiscreteActionSpace,
)
from gridfolk.worlds.predator_prey.actions.base import ActionSpace

__all__ = ["ActionSpace", "CrossActionSpace", "DiscreteActionSpace", "SpeedDiscreteActionSpace"]
