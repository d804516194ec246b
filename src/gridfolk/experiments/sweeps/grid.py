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
from gridfolk.experiments.config.overrides import find_key
from gridfolk.experiments.config.raw import RawConfig
from gridfolk.experiments.config.schema import ExperimentConfig

MAX_RUNS = 10_000
SEED, VARIANT = "seed", "variant"
_SECTIONS = ("sweep", "variants")
_LONGEST_NAME = 60


class Job(NamedTuple):
    name: str
    """Its run folder, from the sweep's."""
    settings: dict[str, Any]
    """What tells it from the other runs: its variant, its swept keys and its seed."""
    raw: RawConfig


class _Choice(NamedTuple):
    key: str
    value: Any
    origin: str


def expand(raw: RawConfig) -> list[Job]:
    """Every combination of the swept values, for each variant. This runs none of the experiment's code."""
    with raw.locating():
        axes, variants = _read_sections(raw)
        with section("sweep"):
            require_size(math.prod(map(len, axes)) * max(1, len(variants)))
    shared = {key: value for key, value in raw.data.items() if key.lower() not in _SECTIONS}
    base = replace(raw, data=shared)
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


def _read_sections(raw: RawConfig) -> tuple[list[list[_Choice]], dict[str, list[_Choice]]]:
    sections = {name: raw.get(name) for name in _SECTIONS}
    if isinstance(sections["sweep"], dict):
        swept = list(_flattened(sections["sweep"]))
        with section("sweep"):
            _require_distinct([key for key, _ in swept])
        sections["sweep"] = dict(swept)
    config = ExperimentConfig.parse({"world": "", **sections})
    with section("sweep"):
        axes = [_axis(raw, key, values) for key, values in config.sweep.items()]
    variants = {}
    with section("variants"):
        for name, keys in config.variants.items():
            variants[name] = [
                _Choice(*pair, _origin(raw, "variants", name, pair[0])) for pair in keys.items()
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


def _axis(raw: RawConfig, key: str, values: list[Any]) -> list[_Choice]:
    with section(key):
        _require_settable(key)
        for path, origin in raw.overridden:
            if ".".join(map(str, path)).lower() == key.lower():
                return [_Choice(key, _value_at(raw.data, path), origin)]
        if values == [None]:
            raise InputError("has no values; give a list")
        _require_distinct([spell(as_whole(value) if key.lower() == SEED else value) for value in values])
    origin = _origin(raw, "sweep", key)
    return [_Choice(key, value, origin) for value in values]


def _value_at(data: Any, path: tuple[str | int, ...]) -> Any:
    return _value_at(data[path[0]], path[1:]) if path else data


def _require_settable(key: str) -> None:
    if key.lower().partition(".")[0] in _SECTIONS:
        raise InputError("cannot differ between the runs of one sweep")


def _require_distinct(names: list[str]) -> None:
    # Some file systems ignore case.
    visited = set()
    for name in names:
        if name.lower() in visited:
            raise InputError(f"{name!r} is given twice")
        visited.add(name.lower())


def _origin(raw: RawConfig, *key: str) -> str:
    for path, origin in raw.overridden:
        if ".".join(map(str, path)).lower() in (key[0], ".".join(key).lower()):
            return origin
    return key[0] if raw.document is None else raw.document.where(key)


def _with_choices(raw: RawConfig, fixed: list[_Choice], swept: tuple[_Choice, ...]) -> RawConfig:
    """The command line wins over a variant. Any other key that would be lost is refused."""
    commanded = {
        number: _Choice(key, value, raw.overridden[number][1])
        for number, (key, value) in enumerate(raw.applied)
        if key.lower().partition(".")[0] not in _SECTIONS
    }
    choices = sorted([*fixed, *swept], key=lambda choice: choice.key.count("."))
    numbered = dict(enumerate(choices, len(raw.applied)))

    def encloses_another(key: str) -> bool:
        return any(other.key.lower().startswith(f"{key.lower()}.") for other in choices)

    for key, value, origin in choices:
        raw = raw.with_overrides({key: value}, origin)
    raw.require_kept(number for number, choice in numbered.items() if not encloses_another(choice.key))
    for key, value, origin in commanded.values():
        if choices and not encloses_another(key):
            raw = raw.with_overrides({key: value}, origin)
    enclosing = [number for number, choice in commanded.items() if encloses_another(choice.key)]
    raw.require_kept([*enclosing, *(number for number, choice in numbered.items() if choice in swept)])
    return raw


def _job(raw: RawConfig, variant: str | None, fixed: list[_Choice], swept: tuple[_Choice, ...]) -> Job:
    raw = _with_choices(raw, fixed, swept)
    with raw.locating(), section(SEED):
        seed = as_whole(raw.get(SEED) or 0)
    job_keys = {key.lower(): value for key, value, _ in swept if key.lower() != SEED}
    named = {} if variant is None else {VARIANT: variant}
    # Sorted, so that reordering the file finds the same folders.
    folders = [
        f"{safe_name(key)}={safe_name(spell(value))}"
        for key, value in [*named.items(), *sorted(job_keys.items())]
    ]
    return Job("/".join([*folders, f"seed_{seed}"]), {**named, **job_keys, SEED: seed}, raw)
