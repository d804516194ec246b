"""What `gridfolk check` is pointed at: a world's id, or a file of plug-ins."""

import inspect
import os
from collections.abc import Mapping
from pathlib import Path
from types import ModuleType
from typing import Any

from gridfolk._base.catalogue import BUILT_IN_WORLDS
from gridfolk._base.errors import InputError
from gridfolk._base.settings import section
from gridfolk.assembly._plugins import load_plugin
from gridfolk.assembly._registry import list_worlds, world_class
from gridfolk.checks._bounds import check_bounds
from gridfolk.checks._rewards import check_reward
from gridfolk.checks._worlds import check_world
from gridfolk.engine._world import World
from gridfolk.rewards._function import RewardFunction

_USUAL_FAMILY = "predator_prey"


def check_target(
    target: str | os.PathLike[str],
    world: str | None = None,
    options: Mapping[str, Any] | None = None,
    params: Mapping[str, Any] | None = None,
) -> list[str]:
    """The breaches of a world, or of the worlds, scenarios and rewards that a `.py` file defines.

    Rewards are tried in `world`: by default the file's own, or else one of the reward's family.
    `options` go to every world that is played, and `params` to every reward's constructor.
    A target that cannot be checked raises `InputError`.
    """
    name, options = os.fspath(target), dict(options or {})
    if not name.lower().endswith(".py"):
        if os.path.isfile(name):
            raise InputError(f"{name} is neither a .py file nor a world's id")
        if world is not None:
            raise InputError("applies only to a file of plug-ins", ["world"])
        return check_world(name, options)

    module = load_plugin(name)
    if world is not None:
        with section("world"):
            world_class(world)
    classes = _users_classes(module)
    worlds = [world_id for cls in classes if issubclass(cls, World) for world_id in _ids_of(cls)]
    scenarios = [cls.name for cls in classes if _is_scenario(cls)]
    rewards = [cls for cls in classes if issubclass(cls, RewardFunction)]
    if not (worlds or scenarios or rewards):
        raise InputError(f"{name} defines no world, scenario or reward to check")

    breaches = []
    for world_id in worlds:
        # Unchecked kernels run only once they are known to stay within their arrays.
        breaches += check_bounds(Path(name), world_id, options) or check_world(world_id, options)
    for scenario in scenarios:
        breaches += check_world(scenario, options)
    if breaches and world is None:
        return breaches
    for reward in rewards:
        breaches += check_reward(reward, world or _home_of(reward, worlds + scenarios), options, params or {})
    return breaches


def _users_classes(module: ModuleType) -> list[Any]:
    """The classes that a file defines or imports from other users' files, less their abstract bases."""
    classes = [
        value
        for value in dict.fromkeys(filter(inspect.isclass, vars(module).values()))
        if value.__module__.partition(".")[0] != "gridfolk"
    ]
    bases = {base for cls in classes for base in cls.__mro__[1:]}
    return [cls for cls in classes if not (inspect.isabstract(cls) and cls in bases)]


def _ids_of(cls: type[World]) -> list[str]:
    ids = [name for name in list_worlds() if name not in BUILT_IN_WORLDS and world_class(name) is cls]
    return ids or [f"{cls.__module__}:{cls.__name__}"]


def _is_scenario(cls: type) -> bool:
    return hasattr(cls, "scenario_step")


def _home_of(reward: type[RewardFunction], own_worlds: list[str]) -> str:
    if own_worlds and reward.family is None:
        return own_worlds[0]
    package = f"gridfolk.worlds.{reward.family or _USUAL_FAMILY}:"
    homes = [name for name, target in BUILT_IN_WORLDS.items() if target.startswith(package)] + own_worlds
    if not homes:
        raise InputError(f"is needed: {reward.__name__} works only in {reward.family} worlds", ["world"])
    return homes[0]
