"""Chemistry: players carry molecules around a dish, and feed the reaction cycles that feed them."""

from gridfolk.worlds.chemistry._built_in import SUBSTRATES
from gridfolk.worlds.chemistry._env import ChemistryEnv, ChemistryRGBObservationWrapper, make_chemistry_env
from gridfolk.worlds.chemistry._events import decode_event, decode_events
from gridfolk.worlds.chemistry._labels import ChemistryLabelMixin
from gridfolk.worlds.chemistry._objectives import (
    ChemFoodRewardConstraint,
    ChemFoodThenSharedXYConstraint,
    ChemFoodThenXYConstraint,
    ChemXYOnlyConstraint,
)
from gridfolk.worlds.chemistry._substrate import Compound, Reaction, Substrate
from gridfolk.worlds.chemistry._world import Chemistry

__all__ = [
    "SUBSTRATES",
    "ChemFoodRewardConstraint",
    "ChemFoodThenSharedXYConstraint",
    "ChemFoodThenXYConstraint",
    "ChemXYOnlyConstraint",
    "Chemistry",
    "ChemistryEnv",
    "ChemistryLabelMixin",
    "ChemistryRGBObservationWrapper",
    "Compound",
    "Reaction",
    "Substrate",
    "decode_event",
    "decode_events",
    "make_chemistry_env",
]
