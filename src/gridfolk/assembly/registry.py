"""Worlds by id. None is imported until it is asked for."""

from collections.abc import Mapping
from typing import Any

from gridfolk._base.catalogue import BUILT_IN_WORLDS, ECONOMY, ID_PREFIXES, SCENARIOS
from gridfolk.engine import World
from gridfolk.plugins import Registry, load_entry_points

_WORLDS: Registry[World] = Registry("world", World, BUILT_IN_WORLDS | dict.fromkeys(SCENARIOS, ECONOMY))


def register_world(world_id: str, world: type[World] | str) -> None:
    """Make a `World` subclass, or the `module:Class` that names one, available under an id."""
    _WORLDS.add(world_id, world)


def list_worlds() -> list[str]:
    """The registered ids. Foraging and the warehouse also take any other id of their grammars."""
    load_entry_points()
    return [name for name in _WORLDS.names() if name not in SCENARIOS]


def world_class(world_id: str) -> type[World]:
    load_entry_points()
    for prefix, family in ID_PREFIXES.items():
        if world_id not in _WORLDS and str(world_id).lower().startswith(prefix) and ":" not in str(world_id):
            return _WORLDS.get(family)
    return _WORLDS.get(world_id)


def canonical_id(world_id: str) -> str:
    """The id in the letter case that it was registered in."""
    return _WORLDS.spelling(world_id)


def make_world(world_id: str, options: Mapping[str, Any] | None = None) -> World:
    return world_class(world_id).create(canonical_id(world_id), options or {})
