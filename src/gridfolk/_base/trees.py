"""State trees: what snapshots and checkpoints hold, with no pickle.

A tree is a NumPy array of numbers, None, a bool, int, float or str, a list of trees, or a dict of trees
with string keys. `to_tree` tags the other common Python values so that they come back as they were.
"""

import random
import warnings
from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Collection
from typing import Any

import numpy as np

Tree = Any
_TAG = "__kind__"
_SEQUENCES: dict[str, Any] = {"tuple": tuple, "set": set, "frozenset": frozenset}
_MAPPINGS: dict[str, Any] = {"dict": dict, "Counter": Counter, "OrderedDict": OrderedDict}
_FACTORIES: dict[str, Any] = {"int": int, "float": float, "list": list, "dict": dict, "set": set}


class UnstorableError(TypeError):
    """A value that has no tree form."""


def to_tree(value: Any) -> Tree:
    """A deep copy of `value` as a tree."""
    kind = type(value)
    if value is None or kind in (bool, int, float, str):
        return value
    if isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "biuf":
        array = np.array(value, order="C")
        return array if isinstance(value, np.ndarray) else {_TAG: "scalar", "value": array}
    if isinstance(value, np.str_):
        return str(value)
    if kind is list:
        return [to_tree(item) for item in value]
    if kind is dict and _TAG not in value and all(type(key) is str for key in value):
        return {key: to_tree(item) for key, item in value.items()}
    if kind in _SEQUENCES.values():
        return {_TAG: kind.__name__, "items": to_tree(list(value))}
    if kind is deque:
        return {_TAG: "deque", "items": to_tree(list(value)), "maxlen": value.maxlen}
    if kind in _MAPPINGS.values():
        return {_TAG: kind.__name__, "items": [[to_tree(key), to_tree(item)] for key, item in value.items()]}
    if kind is defaultdict and value.default_factory in _FACTORIES.values():
        return {_TAG: "defaultdict", "factory": value.default_factory.__name__, "items": to_tree(dict(value))}
    if kind is np.random.Generator and type(value.bit_generator) is np.random.PCG64:
        return {_TAG: "Generator", "state": to_tree(value.bit_generator.state)}
    if kind is np.random.RandomState:
        return {_TAG: "RandomState", "state": to_tree(value.get_state())}
    if kind is random.Random:
        return {_TAG: "Random", "state": to_tree(value.getstate())}
    raise UnstorableError(kind.__name__)


def from_tree(tree: Tree) -> Any:
    """The inverse of `to_tree`. The result shares nothing with the tree."""
    if isinstance(tree, np.ndarray):
        return tree.copy()
    if isinstance(tree, list):
        return [from_tree(item) for item in tree]
    if not isinstance(tree, dict):
        return tree
    fields = {key: from_tree(item) for key, item in tree.items()}
    match fields.get(_TAG):
        case None:
            return fields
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


def capture_plugin(plugin: object, skip: Collection[str] = ()) -> Tree:
    """What a plug-in's `state_dict()` gives, or else its attributes."""
    own = getattr(plugin, "state_dict", None)
    return (
        _capture(plugin, {"state_dict": own()}, skip) if callable(own) else capture_attributes(plugin, skip)
    )


def restore_plugin(plugin: Any, state: Tree, skip: Collection[str] = ()) -> None:
    """Put back what `capture_plugin` took."""
    if not callable(getattr(plugin, "state_dict", None)):
        restore_attributes(plugin, state, skip)
    elif "state_dict" in state["values"]:
        plugin.load_state_dict(from_tree(state["values"]["state_dict"]))


def capture_attributes(owner: object, skip: Collection[str] = ()) -> Tree:
    """An object's attributes, with a warning for any that cannot be stored."""
    return _capture(owner, vars(owner), skip)


def restore_attributes(owner: object, state: Tree, skip: Collection[str] = ()) -> None:
    for newer in vars(owner).keys() - {*state["names"], *skip}:
        delattr(owner, newer)
    vars(owner).update({name: from_tree(value) for name, value in state["values"].items()})


def _capture(owner: object, values: dict[str, Any], skip: Collection[str]) -> Tree:
    state = {}
    for name, value in values.items():
        try:
            if name not in skip:
                state[name] = to_tree(value)
        except (UnstorableError, RecursionError) as error:
            warnings.warn(
                f"{type(owner).__name__}.{name} holds a value that snapshots cannot store ({error}), so "
                "resuming will not be exact if it changes. Keep state in arrays, numbers, lists and dicts, "
                "or define state_dict() and load_state_dict()",
                stacklevel=1,
            )
    return {"values": state, "names": list(vars(owner))}
