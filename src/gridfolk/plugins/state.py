"""A plug-in's state in snapshots, and warnings of state that they cannot reach."""

import inspect
import json
import warnings
from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from gridfolk._base.errors import is_users_file
from gridfolk._base.trees import NOTHING_SHARED, Shared, Tree, UnstorableError, from_tree, to_tree


class SharedState:
    """Remembers the plain values that users' classes or functions can reach, to warn if they change."""

    def __init__(self, *plugins: Any) -> None:
        self._plugins = plugins
        self._values = self._read()

    def warn_of_changes(self) -> None:
        earlier, self._values = self._values, self._read()
        for name, value in self._values.items():
            if earlier.get(name) != value:
                warnings.warn(
                    f"{name} has changed. All batches share it, those of evaluation too, and snapshots "
                    "leave it out, so a run that depends on it will not repeat or resume exactly. "
                    "Keep state on self; a batch method has one instance for all worlds",
                    stacklevel=1,
                )

    def _read(self) -> dict[str, int]:
        hashes = {}
        for name, value in (pair for plugin in self._plugins for pair in _reachable(plugin)):
            with suppress(UnstorableError, RecursionError):
                hashes[name] = hash(json.dumps(to_tree(value), default=_hash_array))
        return hashes


def _hash_array(array: np.ndarray) -> int:
    return hash(array.tobytes())


def _reachable(plugin: Any) -> Iterator[tuple[str, Any]]:
    """A class's attributes, and the globals and enclosed variables that its methods or a function name."""
    if inspect.isfunction(plugin) and inspect.isfunction(plugin := inspect.unwrap(plugin)):
        if is_users_file(plugin.__code__.co_filename):
            yield from ((f"{plugin.__name__}.{name}", value) for name, value in vars(plugin).items())
            with suppress(ValueError):  # an enclosed variable that is not yet set
                variables = inspect.getclosurevars(plugin)
                for name, value in {**variables.globals, **variables.nonlocals}.items():
                    yield f"the variable {name} of {plugin.__qualname__}", value
        return
    for base in (plugin if isinstance(plugin, type) else type(plugin)).__mro__:
        if base.__module__.partition(".")[0] not in ("gridfolk", "builtins", "abc", "typing"):
            for name, value in vars(base).items():
                if inspect.isfunction(method := getattr(value, "__func__", value)):
                    yield from _reachable(method)
                elif not name.startswith("__"):
                    yield f"the class attribute {base.__name__}.{name}", value


def capture_plugin(plugin: object, skip: Collection[str] = ()) -> Tree:
    """What a plug-in's `state_dict()` gives, or else its attributes."""
    state_dict = getattr(plugin, "state_dict", None)
    return (
        _capture(plugin, {"state_dict": state_dict()}, skip)
        if callable(state_dict)
        else capture_attributes(plugin, skip)
    )


def restore_plugin(plugin: Any, state: Tree, skip: Collection[str] = ()) -> None:
    """Put back what `capture_plugin` took."""
    if not callable(getattr(plugin, "state_dict", None)):
        restore_attributes(plugin, state, skip)
    elif "state_dict" in state["values"]:
        plugin.load_state_dict(from_tree(state["values"]["state_dict"]))


def capture_attributes(owner: object, skip: Collection[str] = (), shared: Shared = NOTHING_SHARED) -> Tree:
    """An object's attributes, with a warning for any that cannot be stored."""
    return _capture(owner, vars(owner), skip, shared)


def restore_attributes(
    owner: object, state: Tree, skip: Collection[str] = (), shared: Shared = NOTHING_SHARED
) -> None:
    for newer in vars(owner).keys() - {*state["names"], *skip}:
        delattr(owner, newer)
    vars(owner).update({name: from_tree(value, shared) for name, value in state["values"].items()})


def _capture(
    owner: object, values: dict[str, Any], skip: Collection[str], shared: Shared = NOTHING_SHARED
) -> Tree:
    state = {}
    for name, value in values.items():
        try:
            if name not in skip:
                state[name] = to_tree(value, shared)
        except (UnstorableError, RecursionError) as error:
            warnings.warn(
                f"{type(owner).__name__}.{name} holds a value that snapshots cannot store ({error}), so "
                "resuming will not be exact if it changes. Keep state in arrays, numbers, lists and dicts, "
                "or define state_dict() and load_state_dict()",
                stacklevel=1,
            )
    return {"values": state, "names": list(vars(owner))}
