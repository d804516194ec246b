"""What the methods of scenarios and components must return, and the errors for when they do not."""

import math
import numbers
import reprlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from gridfolk._base.errors import suggest
from gridfolk.plugins import ContractError, contract_error

AGENTS, PLANNER, PLANNER_VIEWS = RECEIVERS = ("agents", "planner", "planner_views")
"""The keys under which a batch method returns things. The last is what the planner sees of each agent."""
Structure = dict[str, dict[str, tuple[int, ...] | None]]
"""Shapes by agent and key. None stands for a value that is not numeric."""


def method_error(part: Any, method: str, what: str) -> ContractError:
    return contract_error(getattr(part, method), what, f"{type(part).__name__}.{method}")


def by_agent(part: Any, method: str, returned: Any, names: Sequence[str]) -> dict[str, Any]:
    """A returned dict with strings for keys, all of them among `names`."""
    if type(returned) is not dict and not isinstance(returned, Mapping):
        raise method_error(part, method, f"must return a dict by agent, not {reprlib.repr(returned)}")
    keyed = {str(idx): value for idx, value in returned.items()}
    for unknown in keyed.keys() - names:
        raise method_error(
            part, method, f"has an entry for {unknown!r}, which is no agent; {suggest(unknown, names)}"
        )
    return keyed


def number_for_each(part: Any, method: str, returned: Any, names: Sequence[str]) -> list[float]:
    """One finite number for each of `names`, in their order."""
    keyed, values = by_agent(part, method, returned, names), []
    for name in names:
        if name not in keyed:
            raise method_error(part, method, f"left out agent {name}; it needs the key {name!r}")
        value = keyed[name]
        if isinstance(value, np.ndarray | np.generic) and value.size == 1:
            value = value.item()
        if not (type(value) is float or isinstance(value, numbers.Real)) or not math.isfinite(value):
            raise method_error(
                part, method, f"gave agent {name} {reprlib.repr(value)}, which is not a finite number"
            )
        values.append(float(value))
    return values


def batch_array(part: Any, method: str, what: str, value: Any, shape: tuple[int, ...]) -> np.ndarray:
    """Part of what a batch method returned, as an array of exactly this shape."""
    array = np.asarray(value)
    if array.shape != shape or array.dtype.kind not in "biuf":
        found = f"{array.dtype} of shape {array.shape}"
        raise method_error(
            part, method, f"gave {found} for {what}, where numbers of shape {shape} are needed"
        )
    return array


def by_receiver(part: Any, method: str, returned: Any) -> Mapping[str, Any]:
    known = tuple(dict.fromkeys((*RECEIVERS, *part.world._classes)))
    if not isinstance(returned, Mapping) or not returned.keys() <= {*known}:
        found = list(returned) if isinstance(returned, Mapping) else reprlib.repr(returned)
        raise method_error(part, method, f"must return a dict whose keys are among {known}, not {found}")
    return returned


def shape_of(value: Any) -> tuple[int, ...] | None:
    if type(value) in (float, int, bool):
        return ()
    try:
        array = np.asarray(value)
    except ValueError:
        return None
    return array.shape if array.dtype.kind in "biuf" else None


def structure_of(part: Any, seen: Mapping[str, Any]) -> Structure:
    for name, values in seen.items():
        if type(values) is not dict and not isinstance(values, Mapping):
            found = reprlib.repr(values)
            raise method_error(part, "generate_observations", f"must give agent {name} a dict, not {found}")
    return {name: {key: shape_of(value) for key, value in values.items()} for name, values in seen.items()}


def require_structure(part: Any, seen: Mapping[str, Any], first: Structure) -> None:
    """Observations must keep the agents, keys and shapes that they had at the first call."""
    now = structure_of(part, seen)
    if now == first:
        return
    for name in {**first, **now}:
        before, after = first.get(name, {}), now.get(name, {})
        for key in {**before, **after}:
            was, has = (_described(shapes, key) for shapes in (before, after))
            if was != has:
                change = f"changed key {key!r} of agent {name}: it was {was}, and is now {has}"
                raise method_error(
                    part, "generate_observations", f"{change}. Keys and shapes must stay the same"
                )
    changed = min(first.keys() ^ now.keys())
    raise method_error(
        part, "generate_observations", f"must have an entry for agent {changed} always or never"
    )


def _described(shapes: Mapping[str, tuple[int, ...] | None], key: str) -> str:
    if key not in shapes:
        return "absent"
    return "not numeric" if shapes[key] is None else f"of shape {shapes[key]}"
