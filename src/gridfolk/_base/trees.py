"""State trees: what snapshots and checkpoints hold, with no pickle.

A tree is a NumPy array of numbers, None, a bool, int, float or str, a list of trees, or a dict of trees
with string keys. `to_tree` tags the other common Python values so that they come back as they were.
"""

import random
from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

Tree = Any
_TAG = "__kind__"
_SEQUENCES: dict[str, Any] = {"tuple": tuple, "set": set, "frozenset": frozenset}
_MAPPINGS: dict[str, Any] = {"dict": dict, "Counter": Counter, "OrderedDict": OrderedDict}
_FACTORIES: dict[str, Any] = {"int": int, "float": float, "list": list, "dict": dict, "set": set}


class UnstorableError(TypeError):
    """A value that has no tree form."""


class Shared:
    """Objects that exist wherever a tree is loaded. A tree refers to them by name, and holds no copy."""

    def __init__(self, objects: Mapping[str, Any]) -> None:
        self.objects = objects
        self._names = {_identity(value): name for name, value in objects.items()}

    def name_of(self, value: Any) -> str | None:
        return self._names.get(_identity(value)) if self._names else None


def _identity(value: Any) -> Any:
    """Two views of the same memory are one array."""
    if isinstance(value, np.ndarray):
        return value.__array_interface__["data"][0], value.shape, value.strides, value.dtype
    return id(value)


NOTHING_SHARED = Shared({})


def to_tree(value: Any, shared: Shared = NOTHING_SHARED) -> Tree:
    """A deep copy of `value` as a tree."""
    kind = type(value)
    if value is None or kind in (bool, int, float, str):
        return value
    if (name := shared.name_of(value)) is not None:
        return {_TAG: "shared", "name": name}
    inner = partial(to_tree, shared=shared)
    if isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "biuf":
        array = np.array(value, order="C")
        return array if isinstance(value, np.ndarray) else {_TAG: "scalar", "value": array}
    if isinstance(value, np.str_):
        return str(value)
    if kind is list:
        return [inner(item) for item in value]
    if kind is dict and _TAG not in value and all(type(key) is str for key in value):
        return {key: inner(item) for key, item in value.items()}
    if kind in _SEQUENCES.values():
        return {_TAG: kind.__name__, "items": inner(list(value))}
    if kind is deque:
        return {_TAG: "deque", "items": inner(list(value)), "maxlen": value.maxlen}
    if kind in _MAPPINGS.values():
        return {_TAG: kind.__name__, "items": [[inner(key), inner(item)] for key, item in value.items()]}
    if kind is defaultdict and value.default_factory in _FACTORIES.values():
        return {_TAG: "defaultdict", "factory": value.default_factory.__name__, "items": inner(dict(value))}
    if kind is np.random.Generator and type(value.bit_generator) is np.random.PCG64:
        return {_TAG: "Generator", "state": to_tree(value.bit_generator.state)}
    if kind is np.random.RandomState:
        return {_TAG: "RandomState", "state": to_tree(value.get_state())}
    if kind is random.Random:
        return {_TAG: "Random", "state": to_tree(value.getstate())}
    raise UnstorableError(kind.__name__)


def from_tree(tree: Tree, shared: Shared = NOTHING_SHARED) -> Any:
    """The inverse of `to_tree`. The result shares nothing with the tree."""
    if isinstance(tree, np.ndarray):
        return tree.copy()
    if isinstance(tree, list):
        return [from_tree(item, shared) for item in tree]
    if not isinstance(tree, dict):
        return tree
    fields = {key: from_tree(item, shared) for key, item in tree.items()}
    match fields.get(_TAG):
        case None:
            return fields
        case "shared":
            return shared.objects[fields["name"]]
        case "scalar":
            return fields["value"].reshape(())[()]
        case "deque":
            return deque(fields["items"], fields["maxlen"])
        case "defaultdict":
            return defaultdict(_FACTORIES[fields["factory"]], fields["items"])
        case "Generator":
            generator = np.random.default_rng(0)
            generator.bit_generator.state = fields["state"]
            return generator
        case "RandomState":
            legacy = np.random.RandomState(0)
            legacy.set_state(fields["state"])
            return legacy
        case "Random":
            stream = random.Random(0)
            stream.setstate(fields["state"])
            return stream
        case kind if kind in _MAPPINGS:
            return _MAPPINGS[kind](dict(fields["items"]))
        case kind:
            return _SEQUENCES[kind](fields["items"])
