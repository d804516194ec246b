"""Whether a snapshot fits a batch. Kernels check no bounds, so the right shapes are not enough."""

import reprlib
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from gridfolk._base.errors import InputError
from gridfolk._base.settings import Settings
from gridfolk._base.trees import Tree
from gridfolk.engine._arrays import Array
from gridfolk.engine._world import World

if TYPE_CHECKING:
    from gridfolk.objectives._binding import BoundObjective

SNAPSHOT_FORMAT = 1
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
    """What a batch is made of. Options that are text are left out, since a file's path may change."""
    options = vars(world.options) if isinstance(world.options, Settings) else {}
    return {
        "world": type(world).__name__,
        **{
            f"option {name}": repr(value) for name, value in options.items() if isinstance(value, int | float)
        },
        "list of reward terms": repr(list(term_names)),
        "objective": repr(objective and objective.formulas),
    }


def require_fit(snapshot: Tree, origin: Mapping[str, str], arrays: Mapping[str, Array]) -> None:
    if not isinstance(snapshot, Mapping) or "format" not in snapshot:
        raise InputError(f"this is not a batch snapshot, but {reprlib.repr(snapshot)}")
    if str(snapshot["format"]) != str(SNAPSHOT_FORMAT):
        raise InputError(
            f"the snapshot has format {snapshot['format']}; this version reads {SNAPSHOT_FORMAT}"
        )
    for name, kind in _PARTS.items():
        if name not in snapshot or not isinstance(snapshot[name], kind):
            raise InputError(f"the snapshot is damaged: its part {name!r} is missing or of the wrong type")
    _require_equal(snapshot["origin"], origin)
    saved, own = (
        {name: describe(array) for name, array in each.items()} for each in (snapshot["arrays"], arrays)
    )
    _require_equal(saved, own)


def describe(array: Any) -> str:
    return f"{array.dtype} {array.shape}" if isinstance(array, np.ndarray) else type(array).__name__


def _require_equal(saved: Mapping[str, str], own: Mapping[str, str]) -> None:
    for name in (*own, *saved):
        there, here = saved.get(name, "missing"), own.get(name, "missing")
        if there != here:
            raise InputError(f"the snapshot is of another batch: its {name} is {there}, not {here}")
