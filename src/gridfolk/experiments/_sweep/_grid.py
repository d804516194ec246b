"""From the `sweep` and `variants` sections to one job for each run."""

import hashlib
import itertools
import json
import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from gridfolk._base.errors import InputError
from gridfolk._base.settings import as_whole, section
from gridfolk.experiments._config import Experiment
from gridfolk.experiments._overrides import find_key
from gridfolk.experiments._source import Source

MAX_RUNS = 10_000
SEED, VARIANT = "seed", "variant"
_SECTIONS = ("sweep", "variants")
_LONGEST_NAME = 60


class Job(NamedTuple):
    name: str
    """Its run folder, from the sweep's."""
    settings: dict[str, Any]
    """What tells it from the other runs: its variant, its swept keys and its seed."""
    source: Source


class _Choice(NamedTuple):
    key: str
    value: Any
    origin: str


def expand(source: Source) -> list[Job]:
    """Every combination of the swept values, for each variant. This runs none of the experiment's code."""
    with source.locating():
        axes, variants = _read_sections(source)
        with section("sweep"):
            require_size(math.prod(map(len, axes)) * max(1, len(variants)))
    shared = {key: value for key, value in source.data.items() if key.lower() not in _SECTIONS}
    base = replace(source, data=shared)
    return [
        _job(base, variant, variants.get(variant or "", []), choices)
        for variant in list[str | None](variants) or [None]
        for choices in itertools.product(*axes)
    ]


def require_size(runs: int) -> None:
    if runs > MAX_RUNS:
        count = f"{runs:,}" if runs < 10**15 else "more than 10^15"
        raise InputError(f"makes {count} runs, and the limit is {MAX_RUNS:,}; split it into several sweeps")


def spell(value: Any) -> str:
    """A setting's value as a label."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, sort_keys=True)


def safe_name(text: str) -> str:
    """A file name that any system takes. Different texts get different names."""
    name = re.sub(r"[^A-Za-z0-9_.+-]+", "_", text)[:_LONGEST_NAME].strip(".")
    if name and name == text:
        return name
    return f"{name}~{hashlib.sha256(text.encode(errors='backslashreplace')).hexdigest()[:8]}"


def _read_sections(source: Source) -> tuple[list[list[_Choice]], dict[str, list[_Choice]]]:
    given = {name: source.get(name) for name in _SECTIONS}
    if isinstance(given["sweep"], dict):
        swept = list(_flattened(given["sweep"]))
        with section("sweep"):
            _require_distinct([key for key, _ in swept])
        given["sweep"] = dict(swept)
    config = Experiment.parse({"world": "", **given})
    with section("sweep"):
        axes = [_axis(source, key, values) for key, values in config.sweep.items()]
    variants = {}
    with section("variants"):
        for name, keys in config.variants.items():
            variants[name] = [
                _Choice(*pair, _origin(source, "variants", name, pair[0])) for pair in keys.items()
            ]
            for key in keys:
                with section(name, key):
                    _require_settable(key)
                    if find_key(config.sweep, key):
                        raise InputError("is swept too; set it in one place")
    return axes, variants


def _flattened(sweep: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """`learner: {lr: [...]}` means `learner.lr: [...]`."""
    for key, values in sweep.items():
        if isinstance(values, dict) and values:
            yield from _flattened(values, f"{prefix}{key}.")
        else:
            yield prefix + key, values


def _axis(source: Source, key: str, values: list[Any]) -> list[_Choice]:
    with section(key):
        _require_settable(key)
        for path, origin in source.overridden:
            if ".".join(map(str, path)).lower() == key.lower():
                return [_Choice(key, _value_at(source.data, path), origin)]
        if values == [None]:
            raise InputError("has no values; give a list")
        _require_distinct([spell(as_whole(value) if key.lower() == SEED else value) for value in values])
    origin = _origin(source, "sweep", key)
    return [_Choice(key, value, origin) for value in values]


def _value_at(data: Any, path: tuple[str | int, ...]) -> Any:
    return _value_at(data[path[0]], path[1:]) if path else data


def _require_settable(key: str) -> None:
    if key.lower().partition(".")[0] in _SECTIONS:
        raise InputError("cannot differ between the runs of one sweep")


def _require_distinct(names: list[str]) -> None:
    # Some file systems ignore case.
    seen = set()
    for name in names:
        if name.lower() in seen:
            raise InputError(f"{name!r} is given twice")
        seen.add(name.lower())


def _origin(source: Source, *key: str) -> str:
    for path, origin in source.overridden:
        if ".".join(map(str, path)).lower() in (key[0], ".".join(key).lower()):
            return origin
    return key[0] if source.document is None else source.document.where(key)


def _with_choices(source: Source, fixed: list[_Choice], swept: tuple[_Choice, ...]) -> Source:
    """The command line wins over a variant. Any other key that would be lost is refused."""
    commanded = {
        number: _Choice(key, value, source.overridden[number][1])
        for number, (key, value) in enumerate(source.applied)
        if key.lower().partition(".")[0] not in _SECTIONS
    }
    choices = sorted([*fixed, *swept], key=lambda choice: choice.key.count("."))
    numbered = dict(enumerate(choices, len(source.applied)))

    def encloses_another(key: str) -> bool:
        return any(other.key.lower().startswith(f"{key.lower()}.") for other in choices)

    for key, value, origin in choices:
        source = source.with_overrides({key: value}, origin)
    source.require_kept(number for number, choice in numbered.items() if not encloses_another(choice.key))
    for key, value, origin in commanded.values():
        if choices and not encloses_another(key):
            source = source.with_overrides({key: value}, origin)
    enclosing = [number for number, choice in commanded.items() if encloses_another(choice.key)]
    source.require_kept([*enclosing, *(number for number, choice in numbered.items() if choice in swept)])
    return source


def _job(source: Source, variant: str | None, fixed: list[_Choice], swept: tuple[_Choice, ...]) -> Job:
    source = _with_choices(source, fixed, swept)
    with source.locating(), section(SEED):
        seed = as_whole(source.get(SEED) or 0)
    own = {key.lower(): value for key, value, _ in swept if key.lower() != SEED}
    named = {} if variant is None else {VARIANT: variant}
    # Sorted, so that reordering the file finds the same folders.
    folders = [
        f"{safe_name(key)}={safe_name(spell(value))}" for key, value in [*named.items(), *sorted(own.items())]
    ]
    return Job("/".join([*folders, f"seed_{seed}"]), {**named, **own, SEED: seed}, source)
