"""What `gridfolk check` is pointed at: a world's id, or a file of plug-ins."""

import inspect
import itertools
import json
import os
import sys
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from gridfolk._base.catalogue import BUILT_IN_WORLDS
from gridfolk._base.errors import GridfolkError, InputError
from gridfolk._base.settings import section
from gridfolk.assembly import Batch, list_worlds, world_class
from gridfolk.checks.bounds import check_bounds, may_have_kernels, play_anyhow, report_stray_index
from gridfolk.checks.compiled import Findings, try_compiled, try_policy
from gridfolk.checks.learners import check_learner
from gridfolk.checks.rewards import check_reward
from gridfolk.checks.twins import compare_twins
from gridfolk.checks.worlds import check_world, plain_world
from gridfolk.checks.writes import contents_of, first_change
from gridfolk.engine import World
from gridfolk.learners import Learner
from gridfolk.objectives import PLUGIN_ATOMS, Objective, PluginAtom
from gridfolk.plugins import contract_error, load_entry_points, load_plugin
from gridfolk.policies import POLICIES, ScriptedPolicy
from gridfolk.rewards import RewardFunction
from gridfolk.worlds.economy import (
    BaseComponent,
    BaseEnvironment,
    Registry,
    component_registry,
    scenario_registry,
)
from gridfolk.worlds.predator_prey import ActionSpace, ObservationBuilder

Options = dict[str, Any]
_PREDATOR_PREY, _FORAGING = "PredatorPrey-v0", "Foraging-5x5-2p-1f-v3"
_ATOM_STEPS = 60


def check_target(
    target: str | os.PathLike[str],
    world: str | None = None,
    options: Mapping[str, Any] | None = None,
    params: Mapping[str, Any] | None = None,
) -> list[str]:
    """The violations of a world, or of the worlds and plug-ins that a `.py` file defines.

    Any plug-in that is no world is tried in `world`: by default the file's own, or else one that fits it.
    `options` go to every world that is played, and `params` to every plug-in that takes settings.
    A target that cannot be checked raises `InputError`.
    """
    return examine(target, world, options, params).problems


def examine(
    target: str | os.PathLike[str],
    world: str | None = None,
    options: Mapping[str, Any] | None = None,
    params: Mapping[str, Any] | None = None,
) -> Findings:
    """`check_target`, and what became of each plain method."""
    name, options = os.fspath(target), dict(options or {})
    if not name.lower().endswith(".py"):
        if os.path.isfile(name):
            raise InputError(f"{name} is neither a .py file nor a world's id")
        if world is not None:
            raise InputError("applies only to a file of plug-ins", ["world"])
        findings, trials = Findings(check_world(name, options)), [_world_trial(name, options)]
    else:
        problems, trials = _check_file(Path(name), world, options, dict(params or {}))
        findings = Findings(problems)
    for trial in () if findings.problems else trials:
        for compare in trial.comparisons:
            compare(findings)
    findings.problems = list(dict.fromkeys(findings.problems))
    return findings


class _Trial(NamedTuple):
    name: str
    check: Callable[[], list[str]]
    play: Callable[[], list[str]]
    """Runs its kernels, for the process that checks bounds."""
    comparisons: tuple[Callable[[Findings], None], ...] = ()
    """Of its forms: plain, compiled and batched. They are made only if it keeps its contract."""


def _check_file(
    path: Path, world: str | None, options: Options, params: Options
) -> tuple[list[str], list[_Trial]]:
    classes, atoms, policies = _load(path)
    if world is not None:
        with section("world"):
            world_class(world)
    homes, trials = _world_trials(classes, options)
    parts: Iterable[_Trial] = itertools.chain(
        _part_trials(classes, atoms, homes, world, options, params),
        _policy_trials(policies, homes, world, options),
    )
    if not homes and not (parts := list(parts)):
        if strays := [cls.compute for cls in classes if inspect.isfunction(getattr(cls, "compute", None))]:
            return [
                str(contract_error(method, "is in a class that does not subclass RewardFunction"))
                for method in strays
            ], []
        raise InputError(
            f"{path} defines no world, scenario, component, reward, observation, action space, atom, "
            "objective, policy or learner"
        )
    # Unchecked kernels run only once they are known to stay within their arrays.
    compiled = any(issubclass(cls, World) for cls in classes) or may_have_kernels(path)
    if compiled and (problems := check_bounds(path, world, options, params)):
        return problems, []
    if problems := [found for trial in trials for found in trial.check()]:
        return problems, []
    parts = list(parts)
    return [found for trial in parts for found in trial.check()], [*trials, *parts]


def try_with_bounds_checks() -> None:
    """What the process of `check_bounds` runs."""
    path, world, options, params = json.loads(sys.argv[1])
    classes, atoms, _ = _load(Path(path))
    homes, trials = _world_trials(classes, options)
    for trial in itertools.chain(trials, _part_trials(classes, atoms, homes, world, options, params)):
        report_stray_index(trial.name, trial.play)


def _load(path: Path) -> tuple[list[Any], list[PluginAtom], list[str]]:
    """A file's classes, atoms and policies. It does not run again if it is loaded already."""
    load_entry_points()
    earlier = list(PLUGIN_ATOMS.values())
    module = load_plugin(path)
    atoms = [
        atom
        for atom in PLUGIN_ATOMS.values()
        if atom not in earlier
        or getattr(atom.function, "__globals__", None) is vars(module)
        or any(atom.function is value for value in vars(module).values())
    ]
    classes = _users_classes(module)
    registered = {name: POLICIES.get(name) for name in POLICIES.names()}
    policies = [
        name
        for name, cls in registered.items()
        if cls in classes or getattr(cls.act, "__globals__", None) is vars(module)
    ]
    unnamed = (cls for cls in classes if issubclass(cls, ScriptedPolicy) and cls not in registered.values())
    named = [f"{cls.__module__}:{cls.__name__}" for cls in unnamed if not cls.__subclasses__()]
    return classes, atoms, policies + named


def _world_trials(classes: list[Any], options: Options) -> tuple[list[str], list[_Trial]]:
    """The ids of a file's worlds and scenarios, and a trial of each."""
    ids = [world_id for cls in classes if issubclass(cls, World) for world_id in _ids_of(cls)]
    ids += _registered(classes, BaseEnvironment, scenario_registry)
    return ids, [_world_trial(name, options) for name in ids]


def _world_trial(name: str, options: Options) -> _Trial:
    comparisons = [partial(try_compiled, name, options)]
    if name.lower() in map(str.lower, scenario_registry.entries):
        comparisons.append(partial(compare_twins, scenario_registry.get(name), name, options))
    return _Trial(
        name, partial(check_world, name, options), partial(play_anyhow, name, options), (*comparisons,)
    )


def _policy_trials(
    names: list[str], homes: list[str], world: str | None, options: Options
) -> Iterable[_Trial]:
    for name in names:
        home = world or _home(POLICIES.get(name).family, homes, options)
        yield _Trial(name, list, list, (partial(try_policy, name, home, options),))


def _part_trials(
    classes: list[Any],
    atoms: list[PluginAtom],
    homes: list[str],
    world: str | None,
    options: Options,
    params: Options,
) -> Iterable[_Trial]:
    """Lazy, since choosing a part's world builds the file's own, which may be broken."""

    def in_world(name: str, home: str, part: Options) -> _Trial:
        check, whole = partial(_check_part, name, home, options, part), options | part
        return _Trial(name, check, partial(play_anyhow, home, whole), (partial(try_compiled, home, whole),))

    for name in _registered(classes, BaseComponent, component_registry):
        trial = in_world(name, home := world or _home("economy", homes, options), {name: params})
        twins = partial(compare_twins, component_registry.get(name), home, options | {name: params})
        yield trial._replace(comparisons=(*trial.comparisons, twins))
    for atom in atoms:
        home = world or _home(atom.family, homes, options)
        # No episode decides this formula early, so the atom is asked at every step.
        trial = in_world(f"atom {atom.name}", home, {"objective": f"G F {atom.name}"})
        yield trial._replace(check=partial(_check_atom, atom, home, options, trial))
    for cls in classes:
        name, target = cls.__name__, f"{cls.__module__}:{cls.__name__}"
        if issubclass(cls, RewardFunction):
            home = world or _home(cls.family, homes, options)
            check = partial(check_reward, cls, home, options, params)
            paying = {"rewards": {"shaping": [{"name": target, "params": params}]}}
            yield _Trial(name, check, check, (partial(try_compiled, home, options | paying),))
        elif issubclass(cls, Learner):
            check = partial(check_learner, cls, world or [*homes, _FORAGING][0], options, params)
            yield _Trial(name, check, check)
        elif issubclass(cls, ObservationBuilder):
            yield in_world(
                name, world or _PREDATOR_PREY, {"observation": target, "observation_params": params}
            )
        elif issubclass(cls, ActionSpace):
            yield in_world(name, world or _PREDATOR_PREY, {"actions": target, "action_params": params})
        elif issubclass(cls, Objective) and (cls.formula or not cls.__subclasses__()):
            part = {"objective": {"name": target}}
            yield in_world(name, world or _first_that_takes([*homes, *BUILT_IN_WORLDS], options | part), part)


def _first_that_takes(world_ids: list[str], options: Options) -> str:
    """An objective fits only the worlds that have its atoms."""
    for world_id in world_ids:
        with suppress(GridfolkError):
            Batch(world_id, 1, **options)
            return world_id
    return world_ids[0]


def _check_atom(atom: PluginAtom, world_id: str, options: Options, trial: _Trial) -> list[str]:
    if not atom.batched:
        batch = Batch(world_id, 1, **options)
        batch.reset()
        for _ in range(_ATOM_STEPS):
            batch.step(batch.sample_actions())
            env = batch.world.view(batch.arrays, 0)
            before = contents_of(env, batch.arrays)
            with suppress(Exception):  # the trial describes it
                atom.function(env)
            if changed := first_change(before, contents_of(env, batch.arrays)):
                return [
                    str(
                        contract_error(
                            atom.function, f"(atom {atom.name}) writes to the world: it changed {changed}"
                        )
                    )
                ]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "the formula")  # it is ours, not the user's
        return trial.check()


def _check_part(name: str, world_id: str, options: Options, part: Options) -> list[str]:
    """Check a world with one of its parts supplied by the user."""
    plain_world(world_id, options)  # a mistake in the options is an error, not the part's violation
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


def _home(family: str | None, file_worlds: Sequence[str], options: Options) -> str:
    """Where to try a plug-in: in the file's own world if that fits, or else in its family's first."""
    package = f"gridfolk.worlds.{family or 'predator_prey'}:"
    built_in = [name for name, target in BUILT_IN_WORLDS.items() if target.startswith(package)]
    fitting = [name for name in file_worlds if family in (None, plain_world(name, options).spec.family)]
    if not fitting + built_in:
        raise InputError(f"is needed for a plug-in that works only in {family} worlds", ["world"])
    return (fitting + built_in)[0]
