"""Sorting runs into tasks, whose scores share a scale, and methods, whose runs differ only in the seed."""

import re
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from gridfolk._base.errors import InputError, suggest
from gridfolk.experiments.config.fingerprint import BUDGET_KEYS, HARMLESS_KEYS, RunRecord
from gridfolk.experiments.config.inputs import INPUTS
from gridfolk.experiments.config.resolve import POLICY_NAME
from gridfolk.experiments.config.seats import COPIES
from gridfolk.experiments.reports.runs import FINISHED, REPEATED, Record, flattened
from gridfolk.experiments.sweeps.grid import SEED, VARIANT, spell

T = TypeVar("T")
FILE = "file."
"""Before the name of a plug-in or input, in a method's config. The value is the start of its hash."""
_NO_EFFECT = (SEED, *HARMLESS_KEYS)
_GOAL_KEYS = ("objective.name", "objective.formula")
_WORLD_KEYS = ("world", "options", "rewards.base")
_METHOD_KEYS = ("options.observation", "options.flatten", "rewards.base.enabled")
"""Of those, the ones that change what agents see or are paid, and not what is scored."""
_FOLLOWERS = ("schedule", "num_envs", "evaluation", "plugins", FILE)
"""These mostly change because something else has, so they make poor names."""


@dataclass
class Method:
    name: str
    config: dict[str, Any]
    """By dotted key."""
    runs: list[Record]

    @property
    def finished(self) -> list[Record]:
        return [run for run in self.runs if run.status == FINISHED]

    @property
    def swept(self) -> dict[str, Any]:
        """What a sweep set for all of its runs."""
        differing = _differing([run.swept for run in self.runs])
        return {key: value for key, value in self.runs[0].swept.items() if key not in differing}


@dataclass
class Task:
    name: str
    methods: list[Method]
    is_task_key: Callable[[str], bool]

    @property
    def scored(self) -> list[Method]:
        return [method for method in self.methods if method.finished]

    @property
    def config(self) -> dict[str, Any]:
        """The settings that make it this task."""
        first, *others = (method.config for method in self.methods)
        return {
            key: value
            for key, value in first.items()
            if (self.is_task_key(key) or key.startswith(_GOAL_KEYS))
            and all(other.get(key) == value for other in others)
        }


def group_runs(
    records: Sequence[Record], task_keys: Sequence[str] = (), method_keys: Sequence[str] = ()
) -> list[Task]:
    """Runs with different settings, code or inputs are never pooled, whatever their folders are called.

    Options that differ within a sweep tell methods apart, as do `method_keys`, unless `task_keys` names them.
    """
    known = [record for record in records if record.config is not None]
    methods = _with_seeds_joined(
        [Method("", _settings(runs[0]), runs) for runs in _grouped(known, _identity)]
    )
    _place_the_absent(methods, [record for record in records if record.config is None])
    for method in methods:
        method.runs.sort(key=lambda run: run.seed or 0)
        _mark_repeats(method)
    apart, together = _found("task", task_keys, methods), _found("method", method_keys, methods)
    together |= _swept_options(methods)

    def is_task_key(key: str) -> bool:
        return key in apart or (_is_world_key(key) and key not in together)

    worlds = _grouped(methods, lambda method: _part(method, is_task_key))
    tasks = [Task("", with_goal, is_task_key) for world in worlds for with_goal in _by_goal(world)]
    _name_all(tasks, is_task_key)
    return tasks


def is_policy_file(key: str) -> bool:
    """Whether a method's key is that of a copy of another run."""
    return key.startswith(f"{FILE}{COPIES}/") or (key.startswith(FILE) and key.endswith(POLICY_NAME))


def _found(argument: str, asked: Sequence[str], methods: list[Method]) -> set[str]:
    """The keys that are, or lie below, those asked for."""
    known = dict.fromkeys(key for method in methods for key in (*method.config, *method.swept))
    keys: set[str] = set()
    for name in asked:
        if not (below := {key for key in known if f"{key}.".lower().startswith(f"{name}.".lower())}):
            raise InputError(f"no run has the key {name!r}; {suggest(name, known)}", [argument])
        keys |= below
    return keys


def _swept_options(methods: list[Method]) -> set[str]:
    """Those that differ between methods of one sweep in one world."""
    keys: set[str] = set()
    swept = [method for method in methods if method.runs[0].sweep is not None]
    for rivals in _grouped(swept, lambda method: (method.runs[0].sweep, method.config["world"])):
        keys |= _differing([method.config for method in rivals])
        keys |= {key for method in rivals for key in method.swept if key != "world"}
    return keys


def _differing(configs: Sequence[dict[str, Any]]) -> set[str]:
    keys = {key for config in configs for key in config}
    return {key for key in keys if len({spell(config.get(key)) for config in configs}) > 1}


def _with_seeds_joined(methods: list[Method]) -> list[Method]:
    """A seed may have a variant's name to itself, or its own run to start from or to play beside."""

    def likeness(method: Method) -> str:
        return spell(_without_numbers_of_runs(method.config))

    def are_seeds(alike: list[Method]) -> bool:
        seeds = [run.seed for method in alike for run in method.runs]
        same_runs = not _differing([method.config for method in alike])
        return len(set(seeds)) == len(seeds) and (same_runs or len(seeds) == len(alike))

    joined = []
    for alike in _grouped(methods, lambda method: (likeness(method), method.runs[0].edited and id(method))):
        beside = _grouped(alike, lambda method: method.runs[0].folder.path.parent)
        for part in [alike] if are_seeds(alike) else beside:
            if len(part) > 1 and are_seeds(part):
                runs = [run for method in part for run in method.runs]
                joined.append(Method("", _without_numbers_of_runs(part[0].config), runs))
            else:
                joined += part
    return joined


def _without_numbers_of_runs(config: dict[str, Any]) -> dict[str, Any]:
    """Those in the paths of other runs, which is where their seeds show. Not `lr_0.1`, nor `size=8`."""
    return {
        key: re.sub(r"(?<![\d.=])\d+(?![\d.])", "*", spell(value))
        if value and (key.endswith("init_from") or key.startswith("policies.")) and "/" in spell(value)
        else value
        for key, value in config.items()
        if not is_policy_file(key)
    }


def _by_goal(methods: list[Method]) -> list[list[Method]]:
    """Where some have no objective, it is one more way to earn the world's reward, and not the task."""

    def goal(method: Method) -> str:
        return _part(method, lambda key: key.startswith(_GOAL_KEYS))

    return [methods] if spell({}) in map(goal, methods) else _grouped(methods, goal)


def _part(method: Method, wanted: Callable[[str], bool]) -> str:
    return spell({key: value for key, value in (method.swept | method.config).items() if wanted(key)})


def _identity(run: Record) -> str:
    """All but the seed, both as it was recorded and as `config.yaml` has it now."""
    assert run.config is not None and run.fingerprint is not None
    recorded = [run.fingerprint["settings"], run.fingerprint["files"]]
    budget = [run.config.get(key) for key in (*BUDGET_KEYS, "schedule")]
    return spell([run.swept, recorded, budget, RunRecord(run.config, {}).fingerprint["settings"]])


def _settings(run: Record) -> dict[str, Any]:
    assert run.fingerprint is not None
    files = {FILE + name: sha256[:8] for name, sha256 in run.fingerprint["files"].items()}
    return {key: value for key, value in flattened(run.config, ".") if key not in _NO_EFFECT} | files


def _grouped(items: Iterable[T], key: Callable[[T], Hashable]) -> list[list[T]]:
    groups: dict[Hashable, list[T]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return list(groups.values())


def _place_the_absent(methods: list[Method], absent: list[Record]) -> None:
    """A run without a config counts against the method of the seeds beside it."""
    homes = {(run.folder.path.parent, spell(run.swept)): method for method in methods for run in method.runs}
    for run in absent:
        if run.seed is not None and (home := homes.get((run.folder.path.parent, spell(run.swept)))):
            home.runs.append(run)


def _mark_repeats(method: Method) -> None:
    for first, *others in _grouped(method.finished, lambda run: run.seed):
        for run in others:
            run.status, run.cause = REPEATED, f"it has the settings and the seed of {first.name}"


def _is_world_key(key: str) -> bool:
    is_below = any(key == top or key.startswith(f"{top}.") for top in _WORLD_KEYS)
    is_input = key.startswith(f"{FILE}{INPUTS}/") and not is_policy_file(key)
    return is_input or (is_below and not key.startswith(_METHOD_KEYS))


def _name_all(tasks: list[Task], is_task_key: Callable[[str], bool]) -> None:
    of_tasks = _keys_that_name_tasks(tasks, is_task_key)
    for task in tasks:
        config, swept = task.config, task.methods[0].swept
        parts = [config["world"], _goal(config)]
        parts += [
            _label(key, swept[key])
            for key in swept
            if key in of_tasks
            and key != "world"
            and not key.startswith("objective")
            and (is_task_key(key) or key.startswith(("options", VARIANT)))
        ]
        task.name = ", ".join(str(part) for part in parts if part)
        for method in task.methods:
            method_keys = {key: value for key, value in method.swept.items() if key not in of_tasks}
            own_goal = "" if _goal(config) else _goal(method.config)
            unswept = filter(None, (_learners(method.config) or "fixed policies", own_goal))
            method.name = ", ".join([_label(*pair) for pair in method_keys.items()] or unswept)
        _tell_apart(task.methods)
    _tell_apart(tasks)


def _goal(config: dict[str, Any]) -> str:
    """The objective's name, or else its formulas."""
    formulas = (str(value) for key, value in config.items() if key.startswith("objective.formula") and value)
    return config.get("objective.name") or "; ".join(dict.fromkeys(formulas))


def _keys_that_name_tasks(tasks: list[Task], is_task_key: Callable[[str], bool]) -> set[str]:
    """The swept keys that change the task, and those that differ between tasks and never within one."""
    keys = {key for task in tasks for method in task.methods for key in method.swept}
    naming = set()
    for key in keys:
        values = [{spell(method.swept.get(key)) for method in task.methods} for task in tasks]
        follows = all(len(of_task) == 1 for of_task in values) and len(set.union(*values)) > 1
        if follows or is_task_key(key):
            naming.add(key)
    return naming


def _label(key: str, value: Any) -> str:
    if isinstance(value, dict) and key.startswith("learner"):
        return ", ".join(_label(*pair) for pair in flattened(value, ".", key))
    short = (
        key.removeprefix("stages.")
        .removeprefix("learner.")
        .removeprefix("options.")
        .removeprefix("rewards.shaping.")
    )
    short = short.removeprefix(FILE)
    return (
        spell(value)
        if short in (VARIANT, "name", "learner")
        else f"{short.removesuffix('.name')}={spell(value)}"
    )


def _learners(config: dict[str, Any]) -> str:
    names = {
        key: value for key, value in config.items() if key.startswith("learner.") and key.endswith(".name")
    }
    return ", ".join(_label(*pair) for pair in names.items())


def _tell_apart(items: Sequence[Task] | Sequence[Method]) -> None:
    """Lengthen equal names by as few settings as it takes, and failing that by a number."""
    for namesakes in _grouped(list[Task | Method](items), lambda item: item.name):
        configs = [item.config for item in namesakes]
        keys = dict.fromkeys(key for config in configs for key in config) if len(namesakes) > 1 else {}
        for key in sorted(
            keys, key=lambda key: (key.startswith(_FOLLOWERS), not key.endswith((".name", ".formula")))
        ):
            pairs = list(zip(namesakes, configs, strict=True))
            distinct = {(item.name, spell(config.get(key))) for item, config in pairs}
            if len(distinct) > len({item.name for item in namesakes}):
                for item, config in pairs:
                    item.name += f", {_label(key, config[key])}" if key in config else ""
    for _, *others in _grouped(list[Task | Method](items), lambda item: item.name):
        for number, item in enumerate(others, 2):
            item.name += f" ({number})"
