"""Resources, landmarks and endogenous quantities, and the map layers that a set of them needs."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from gridfolk._base.errors import InputError, UnknownNameError, suggest
from gridfolk.worlds.economy.api.registry import Registry

COIN, LABOR, HOUSE = "Coin", "Labor", "House"
PUBLIC = -1
_SOURCE_BLOCK = "SourceBlock"


class Resource:
    """Something held in inventories. A collectible one also lies on the map, and can be traded."""

    name: str
    color: Any = None
    """Red, green and blue, from 0 to 1."""
    collectible: bool = False


class Landmark:
    """Something that stands on the map. A solid one blocks all agents, or all but its owner."""

    name: str
    color: Any = None
    ownable: bool = False
    solid: bool = True


class Endogenous:
    """A quantity that is private to a mobile agent."""

    name: str


resource_registry: Registry[Resource] = Registry(Resource, "resource")
landmark_registry: Registry[Landmark] = Registry(Landmark, "landmark")
endogenous_registry: Registry[Endogenous] = Registry(Endogenous, "endogenous quantity")


@resource_registry.add
class Wood(Resource):
    name, color, collectible = "Wood", np.array([0.25, 0.5, 0.2]), True


@resource_registry.add
class Stone(Resource):
    name, color, collectible = "Stone", np.array([0.55, 0.5, 0.45]), True


@resource_registry.add
class Coin(Resource):
    name, color, collectible = COIN, np.array([0.95, 0.75, 0.1]), False


@landmark_registry.add
class Water(Landmark):
    name, color, ownable, solid = "Water", np.array([0.55, 0.75, 0.92]), False, True


@landmark_registry.add
class House(Landmark):
    name, color, ownable, solid = HOUSE, np.array([0.75, 0.3, 0.25]), True, True


@endogenous_registry.add
class Labor(Endogenous):
    name = LABOR


def source_block(resource: str) -> str:
    """The name of a resource's source block, which is registered here if nobody has done so."""
    name = resource + _SOURCE_BLOCK
    if not landmark_registry.has(name):
        color = resource_registry.get(resource).color
        landmark_registry.add(type(name, (Landmark,), {"name": name, "color": color, "solid": False}))
    return name


source_block("Wood")
source_block("Stone")


def sort_entities(names: Iterable[str]) -> tuple[list[str], list[str], list[str]]:
    """The sorted resources, landmarks and endogenous quantities among `names`, with Coin and Labor."""
    registries: list[Registry[Any]] = [resource_registry, landmark_registry, endogenous_registry]
    found: list[set[str]] = [{COIN}, set(), {LABOR}]
    for name in names:
        kind = next((kind for kind, registry in enumerate(registries) if registry.has(name)), None)
        if kind is None:
            known = [entry for registry in registries for entry in registry.entries]
            raise UnknownNameError(f"unknown entity {name!r}; {suggest(name, known)}", ["required_entities"])
        found[kind].add(registries[kind].get(name).name)
    resources, landmarks, endogenous = found
    landmarks -= {resource + _SOURCE_BLOCK for resource in resources}
    return sorted(resources), sorted(landmarks), sorted(endogenous)


class Layers:
    """Which channel of the `layers` array holds what.

    The listed layers come first, in order. The last channel is never a listed one: it holds Coin, or
    nothing if Coin is listed. A window on the map can thus be one plain copy, with that channel
    overwritten by the flag for "on the map".
    """

    def __init__(self, resources: Sequence[str], landmarks: Sequence[str], coin_channel: bool) -> None:
        self.collectibles = [r for r in resources if r != COIN and resource_registry.get(r).collectible]
        self.landmarks = [*landmarks, *map(source_block, self.collectibles)]
        self.channel = {name: index for index, name in enumerate([*self.collectibles, *self.landmarks, COIN])}
        self.listed = [name for name in self.channel if name != COIN or coin_channel]
        self.depth = len(self.listed) + 1
        self.on_map = [COIN, *self.collectibles]
        """The resources that can lie on a cell, in the order in which they are picked up."""

        kinds = {name: landmark_registry.get(name) for name in self.landmarks}
        for name, kind in kinds.items():
            if kind.ownable and not kind.solid:
                raise InputError(f"landmark {name} is ownable, so it must be solid too")
        self.private = {name: index for index, name in enumerate(n for n in kinds if kinds[n].ownable)}
        """The plane of `owners` for each private landmark."""
        solid = [(self.channel[name], self.private.get(name, PUBLIC)) for name in kinds if kinds[name].solid]
        self.solid = np.array(solid, np.int64).reshape(-1, 2)
        """(channel, plane of owners or `PUBLIC`) for each solid landmark."""
        self.pickups = np.array([(self.channel[r], list(resources).index(r)) for r in self.on_map], np.int64)
        """(channel, inventory column) for each of `on_map`."""

    def channel_of(self, name: str) -> int:
        if name not in self.channel:
            raise UnknownNameError(f"the map has no layer {name!r}; {suggest(name, self.channel)}")
        return self.channel[name]
