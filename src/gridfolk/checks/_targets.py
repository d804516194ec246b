"""What `gridfolk check` is pointed at: a world's id, or a file of plug-ins."""

import inspect
import os
from collections.abc import Mapping, Sequence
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
from gridfolk.checks._worlds import check_world, plain_world
from gridfolk.engine._world import World
from gridfolk.rewards._breaches import breach
from gridfolk.rewards._function import RewardFunction
from gridfolk.worlds.economy import (
    BaseComponent,
    BaseEnvironment,
    Registry,
    component_registry,
    scenario_registry,
)
from gridfolk.worlds.predator_prey.actions import ActionSpace
from gridfolk.worlds.predator_prey.observations import ObservationBuilder

Options = dict[str, Any]
_PREDATOR_PREY = "PredatorPrey-v0"


def check_target(
    target: str | os.PathLike[str],
    world: str | None = None,
    options: Mapping[str, Any] | None = None,
    params: Mapping[str, Any] | None = None,
) -> list[str]:
    """The breaches of a world, or of the worlds and plug-ins that a `.py` file defines.

    A reward, component, observation or action space is tried in `world`: by default the file's own, or else
    one of its family. `options` go to every world that is played, and `params` to every such plug-in.
    A target that cannot be checked raises `InputError`.
    """
    name, options = os.fspath(target), dict(options or {})
    if not name.lower().endswith(".py"):
        if os.path.isfile(name):
            raise InputError(f"{name} is neither a .py file nor a world's id")
        if world is not None:
            raise InputError("applies only to a file of plug-ins", ["world"])
        return check_world(name, options)

    return _check_file(Path(name), world, options, dict(params or {}))


def _check_file(path: Path, world: str | None, options: Options, params: Options) -> list[str]:
    classes = _users_classes(load_plugin(path))
    worlds = [world_id for cls in classes if issubclass(cls, World) for world_id in _ids_of(cls)]
    scenarios = _registered(classes, BaseEnvironment, scenario_registry)
    components = _registered(classes, BaseComponent, component_registry)
    parts = [cls for cls in classes if issubclass(cls, RewardFunction | ObservationBuilder | ActionSpace)]
    if not (worlds or scenarios or components or parts):
        if strays := [cls.compute for cls in classes if inspect.isfunction(getattr(cls, "compute", None))]:
            return [
                str(breach(method, "is in a class that does not subclass RewardFunction"))
                for method in strays
            ]
        raise InputError(f"{path} defines no world, scenario, component, reward, observation or action space")
    if world is not None:
        with section("world"):
            world_class(world)

    breaches = []
    for world_id in worlds:
        # Unchecked kernels run only once they are known to stay within their arrays.
        breaches += check_bounds(path, world_id, options) or check_world(world_id, options)
    for scenario in scenarios:
        breaches += check_world(scenario, options)
    if breaches:
        return breaches
    for name in components:
        home = world or _home("economy", scenarios, options)
        breaches += _check_part(name, home, options, {name: params})
    for cls in parts:
        target = f"{cls.__module__}:{cls.__name__}"
        if issubclass(cls, RewardFunction):
            home = world or _home(cls.family, worlds + scenarios, options)
            breaches += check_reward(cls, home, options, params)
        elif issubclass(cls, ObservationBuilder):
            part = {"observation": target, "observation_params": params}
            breaches += _check_part(cls.__name__, world or _PREDATOR_PREY, options, part)
        else:
            part = {"actions": target, "action_params": params}
            breaches += _check_part(cls.__name__, world or _PREDATOR_PREY, options, part)
    return breaches


def _check_part(name: str, world_id: str, options: Options, part: Options) -> list[str]:
    """Check a world with one of its parts supplied by the user."""
    plain_world(world_id, options)  # a mistake in the options is an error, not the part's breach
    try:
        return [f"{name} in {found}" for found in check_world(world_id, options | part)]
    except InputError as error:
        return [f"{name} in {world_id}: {error}"]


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


def _registered(classes: list[Any], base: type, registry: Registry[Any]) -> list[str]:
    """The names of an economy's parts. Another file may have taken them since this one was loaded."""
    known = [registry.get(name) for name in registry.entries]
    named = [cls for cls in classes if issubclass(cls, base) and ("name" in vars(cls) or cls in known)]
    return [registry.add(cls).name for cls in named]


def _home(family: str | None, own_worlds: Sequence[str], options: Options) -> str:
    """Where to try a plug-in: in the file's own world if that fits, or else in its family's first."""
    package = f"gridfolk.worlds.{family or 'predator_prey'}:"
    built_in = [name for name, target in BUILT_IN_WORLDS.items() if target.startswith(package)]
    fitting = [name for name in own_worlds if family in (None, plain_world(name, options).spec.family)]
    if not fitting + built_in:
        raise InputError(f"is needed for a plug-in that works only in {family} worlds", ["world"])
    return (fitting + built_in)[0]
