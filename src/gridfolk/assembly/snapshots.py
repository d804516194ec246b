"""Whether a snapshot fits a batch. Kernels check no bounds, so the right shapes are not enough."""

import hashlib
import os
import reprlib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from gridfolk._base.errors import InputError
from gridfolk._base.settings import Settings
from gridfolk._base.trees import Tree
from gridfolk.engine import Array, World

if TYPE_CHECKING:
    from gridfolk.objectives import BoundObjective

SNAPSHOT_FORMAT = 1
_LONGEST_SETTING = 300
_PARTS = {
    "origin": Mapping,
    "started": bool,
    "arrays": Mapping,
    "metrics": Mapping,
    "world": object,
    "terms": list,
    "python": object,
}


def origin_of(world: World, term_names: Sequence[str], objective: "BoundObjective | None") -> dict[str, str]:
    """What a batch is made of. Snapshots of release 1 say no more than this."""
    options = vars(world.options) if isinstance(world.options, Settings) else {}
    return {
        "world": type(world).__name__,
        **{
            f"option {name}": repr(value) for name, value in options.items() if isinstance(value, int | float)
        },
        "list of reward terms": repr(list(term_names)),
        "objective": repr(objective and objective.formulas),
    }


def describe_settings(world: World, rewards: Settings, objective: "BoundObjective | None") -> dict[str, str]:
    """Every setting as text, by its dotted key. A file counts by its contents, since its path may change."""
    options = {key: value for key, value in world.resolved_options().items() if key != "render_mode"}
    sections: dict[str, Any] = {
        "option ": options,
        "rewards.": rewards,
        "objective.": objective.settings if objective else {},
    }
    return {
        key: _shortened(text)
        for prefix, settings in sections.items()
        for name, value in dict(settings).items()
        for key, text in _flattened(f"{prefix}{name}", value)
    }


def _flattened(key: str, value: Any) -> Iterator[tuple[str, str]]:
    if isinstance(value, Settings):
        for name, item in value:
            yield from _flattened(f"{key}.{name}", item)
    else:
        yield key, repr(_comparable(value, key))


def _comparable(value: Any, key: str) -> Any:
    """Plain values that are the same in every process, and for every spelling."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping | Settings):
        return {
            str(name): _comparable(item, str(name)) for name, item in sorted(dict(value).items(), key=_name)
        }
    if isinstance(value, list | tuple | range):
        return [_comparable(item, key) for item in value]
    if isinstance(value, str | os.PathLike) and key.lower().endswith("_file") and os.path.isfile(value):
        return f"a file with the hash {hashlib.sha256(Path(value).read_bytes()).hexdigest()[:12]}"
    if isinstance(value, float) and value.is_integer():
        return int(value)
    if isinstance(value, bool | int | float | str | None):
        return value
    return getattr(value, "__qualname__", type(value).__qualname__)


def _name(item: tuple[Any, Any]) -> str:
    return str(item[0])


def _shortened(text: str) -> str:
    if len(text) <= _LONGEST_SETTING:
        return text
    return f"{text[:_LONGEST_SETTING]}... (hash {hashlib.sha256(text.encode()).hexdigest()[:12]})"


def check_compatible(
    snapshot: Tree, origin: Mapping[str, str], settings: Mapping[str, str], arrays: Mapping[str, Array]
) -> None:
    if not isinstance(snapshot, Mapping) or "format" not in snapshot:
        raise InputError(f"this is not a batch snapshot, but {reprlib.repr(snapshot)}")
    if str(snapshot["format"]) != str(SNAPSHOT_FORMAT):
        raise InputError(
            f"the snapshot has format {snapshot['format']}; this version reads {SNAPSHOT_FORMAT}"
        )
    for name, kind in _PARTS.items():
        if name not in snapshot or not isinstance(snapshot[name], kind):
            raise InputError(f"the snapshot is damaged: its part {name!r} is missing or of the wrong type")
    for saved, present in ((snapshot["origin"], origin), (snapshot.get("settings", {}), settings)):
        # Either side may come from a release that has more settings.
        _require_equal(*({key: side[key] for key in present if key in saved} for side in (saved, present)))
    saved, current = (
        {name: describe(array) for name, array in named.items()} for named in (snapshot["arrays"], arrays)
    )
    # Release 1 kept some economies' maps as floats, which are now bytes.
    narrowed = {
        name: current[name] for name in arrays if _fits_bytes(snapshot["arrays"].get(name), arrays[name])
    }
    _require_equal(saved | narrowed, current)


def _fits_bytes(saved: Any, array: Array) -> bool:
    floats = isinstance(saved, np.ndarray) and (saved.dtype, saved.shape) == (np.float64, array.shape)
    return floats and array.dtype == np.uint8 and bool(np.isin(saved, range(256)).all())


def describe(array: Any) -> str:
    return f"{array.dtype} {array.shape}" if isinstance(array, np.ndarray) else type(array).__name__


def _require_equal(saved: Mapping[str, str], current: Mapping[str, str]) -> None:
    for name in (*current, *saved):
        there, here = saved.get(name, "missing"), current.get(name, "missing")
        if there != here:
            raise InputError(f"the snapshot is of another batch: its {name} is {there}, not {here}")
