"""Worlds by id. Built-in ones are named by string, so none is imported until it is asked for."""

from collections.abc import Mapping
from typing import Any

from gridfolk._base.names import NameTable
from gridfolk.assembly._plugins import load_entry_points
from gridfolk.engine._world import World

_FORAGING = "gridfolk.worlds.foraging:Foraging"
_CHEMISTRY = "gridfolk.worlds.chemistry:Chemistry"
_ECONOMY = "gridfolk.worlds.economy:Economy"
_SUBSTRATES = (
    "two_metabolic_cycles",
    "two_metabolic_cycles_with_distractors",
    "three_metabolic_cycles",
    "three_metabolic_cycles_with_plentiful_distractors",
)
_WOOD_AND_STONE = ("layout_from_file", "split_layout", "uniform", "multi_zone", "quadrant")
_PUBLISHED_FORAGING = (
    "8x8-2p-3f",
    "8x8-2p-2f-coop",
    "2s-8x8-2p-2f-coop",
    "10x10-3p-3f",
    "2s-10x10-3p-3f",
    "15x15-3p-5f",
    "15x15-4p-3f",
    "15x15-4p-5f",
)

FORAGING_PRESETS = tuple(
    f"Foraging-{task}-v{version}" for version in (3, 2, 1) for task in _PUBLISHED_FORAGING
)
BUILT_IN_WORLDS = {
    **dict.fromkeys(FORAGING_PRESETS, _FORAGING),
    "PredatorPrey-v0": "gridfolk.worlds.predator_prey:PredatorPrey",
    **{f"chemistry__{substrate}": _CHEMISTRY for substrate in _SUBSTRATES},
    "GatherTradeBuild-v0": _ECONOMY,
    "OneStepEconomy-v0": _ECONOMY,
}
# These need their constructor's arguments, so they are not listed as worlds that are ready to make.
_SCENARIOS = (*(f"{kind}/simple_wood_and_stone" for kind in _WOOD_AND_STONE), "one-step-economy")
_WORLDS: NameTable[World] = NameTable("world", World, BUILT_IN_WORLDS | dict.fromkeys(_SCENARIOS, _ECONOMY))


def register_world(world_id: str, world: type[World] | str) -> None:
    """Make a `World` subclass, or the `module:Class` that names one, available under an id."""
    _WORLDS.add(world_id, world)


def list_worlds() -> list[str]:
    """The registered ids. Foraging also takes any other id of its grammar."""
    load_entry_points()
    return [name for name in _WORLDS.names() if name not in _SCENARIOS]


def world_class(world_id: str) -> type[World]:
    load_entry_points()
    if world_id not in _WORLDS and str(world_id).lower().startswith("foraging-") and ":" not in str(world_id):
        return _WORLDS.get(_FORAGING)
    return _WORLDS.get(world_id)


def canonical_id(world_id: str) -> str:
    """The id in the letter case that it was registered in."""
    return _WORLDS.spelling(world_id)


def make_world(world_id: str, options: Mapping[str, Any] | None = None) -> World:
    return world_class(world_id).create(canonical_id(world_id), options or {})
