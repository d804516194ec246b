"""Chemistry: players carry molecules around a dish, and feed the reaction cycles that feed them."""

from gridfolk.worlds.chemistry.built_in_substrates import SUBSTRATES
from gridfolk.worlds.chemistry.env import ChemistryEnv, ChemistryRGBObservationWrapper, make_chemistry_env
from gridfolk.worlds.chemistry.events import decode_event, decode_events
from gridfolk.worlds.chemistry.labels import ChemistryLabelMixin
from gridfolk.worlds.chemistry.objectives import (
    ChemFoodRewardConstraint,
    ChemFoodThenSharedXYConstraint,
    ChemFoodThenXYConstraint,
    ChemXYOnlyConstraint,
)
from gridfolk.worlds.chemistry.substrate import Compound, Reaction, Substrate
from gridfolk.worlds.chemistry.world import Chemistry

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
