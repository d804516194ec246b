"""Observation builders: what each agent sees, as a dict and as a vector."""

from gridfolk.worlds.predator_prey.observations._compact import CompactObservation
from gridfolk.worlds.predator_prey.observations._distances import DefaultObservation, LocalOnlyObservation
from gridfolk.worlds.predator_prey.observations._entities import AbsoluteObservation, RelativeObservation
from gridfolk.worlds.predator_prey.observations._radius import LocalRadiusObservation
from gridfolk.worlds.predator_prey.observations.base import ObservationBuilder

__all__ = [
    "AbsoluteObservation",
    "CompactObservation",
    "DefaultObservation",
    "LocalOnlyObservation",
    "LocalRadiusObservation",
    "ObservationBuilder",
    "RelativeObservation",
]
