"""Observation builders: what each agent sees, as a dict and as a vector."""

from gridfolk.worlds.predator_prey.observations.base import ObservationBuilder
from gridfolk.worlds.predator_prey.observations.compact import CompactObservation
from gridfolk.worlds.predator_prey.observations.distances import DefaultObservation, LocalOnlyObservation
from gridfolk.worlds.predator_prey.observations.entities import AbsoluteObservation, RelativeObservation
from gridfolk.worlds.predator_prey.observations.radius import LocalRadiusObservation

__all__ = [
    "AbsoluteObservation",
    "CompactObservation",
    "DefaultObservation",
    "LocalOnlyObservation",
    "LocalRadiusObservation",
    "ObservationBuilder",
    "RelativeObservation",
]
