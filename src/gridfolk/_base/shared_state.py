"""State that a plug-in keeps on its class or in its module, where no snapshot reaches it."""

import inspect
import json
import warnings
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from gridfolk._base.errors import is_users_file
from gridfolk._base.trees import UnstorableError, to_tree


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
