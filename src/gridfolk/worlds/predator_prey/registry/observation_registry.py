"""Observation builders by name."""

from typing import Any

from gridfolk.plugins import Registry
from gridfolk.worlds.predator_prey import observations
from gridfolk.worlds.predator_prey.observations.base import ObservationBuilder

__all__ = ["get_observation_builder", "register_observation"]

OBSERVATIONS: Registry[ObservationBuilder] = Registry(
    "observation",
    ObservationBuilder,
    {
        "default": f"{observations.__name__}:DefaultObservation",
        "local_only": f"{observations.__name__}:LocalOnlyObservation",
        "local_radius": f"{observations.__name__}:LocalRadiusObservation",
        "absolute": f"{observations.__name__}:AbsoluteObservation",
        "relative": f"{observations.__name__}:RelativeObservation",
        "compact": f"{observations.__name__}:CompactObservation",
    },
)


def register_observation(name: str, cls: type[ObservationBuilder]) -> None:
    """Make a class available as an `observation`. Registering a name again replaces it."""
    OBSERVATIONS.add(name, cls)


def get_observation_builder(name: str, **params: Any) -> ObservationBuilder:
    return OBSERVATIONS.get(name)(**params)
