"""Telling whether a plug-in has changed what it was shown."""

import functools
from collections import deque
from collections.abc import Iterator, Mapping
from types import ModuleType
from typing import Any

import numpy as np

from gridfolk.engine import Arrays, Simulation, World, WorldSpec

Contents = dict[str, Any]
"""Every value that can be reached from an object, by the expression that reaches it."""

_PLAIN = (bool, int, float, str, bytes, type(None), np.generic)
# The engine's side of a view. What matters in it is in the arrays, which are compared directly.
_BEHIND_THE_VIEW = (Arrays, Simulation, World, WorldSpec, ModuleType)


def contents_of(env: object, arrays: Arrays) -> Contents:
    """A copy of all that a plug-in could write to. A class may list working copies under `_scratch`."""
    contents = dict(_walk(env))
    return contents | {f"the array {name!r}": arrays[name].tobytes() for name in arrays}


def first_change(before: Contents, after: Contents) -> str | None:
    if before == after:
        return None
    return next(path for path in (*before, *after) if before.get(path, before) != after.get(path, after))


def _walk(env: object) -> Iterator[tuple[str, Any]]:
    """Breadth first, so that each value gets its shortest name."""
    waiting, visited = deque([("env", env)]), set()
    while waiting:
        path, value = waiting.popleft()
        if isinstance(value, _PLAIN):
            yield path, repr(value)
        elif isinstance(value, np.ndarray):
            yield path, value.tobytes()
        elif isinstance(value, set | frozenset):
            yield path, frozenset(value)
        elif callable(value):
            yield path, id(value)
        elif id(value) not in visited and not isinstance(value, _BEHIND_THE_VIEW):
            visited.add(id(value))
            parts = [(path + step, part) for step, part in _parts(value)]
            waiting += parts
            if isinstance(value, Mapping | list | tuple):
                yield path, len(parts)


def _parts(value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, Mapping | list | tuple):
        pairs = value.items() if isinstance(value, Mapping) else enumerate(value)
        yield from ((f"[{key!r}]", part) for key, part in pairs)
        return
    kind = type(value)
    for name, part in getattr(value, "__dict__", {}).items():
        cached = isinstance(getattr(kind, name, None), functools.cached_property)
        if not cached and name not in getattr(kind, "_scratch", ()):
            yield f".{name}", part
