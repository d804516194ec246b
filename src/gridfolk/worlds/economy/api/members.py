"""The kinds of attribute with which `peer_members` gives our classes AI Economist's members."""

import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from gridfolk.plugins import class_error, functions_of
from gridfolk.worlds.economy.runtime.calls import is_shipped

_MISFITS = (TypeError, ValueError, LookupError, AttributeError)
_AGENT_HELPERS = (
    *("loc", "inventory", "escrow", "endogenous", "total_endowment"),
    *("inventory_to_escrow", "escrow_to_inventory", "get_component_action"),
)


class Alias:
    """Another name for something. An instance is free to use the name for an attribute of its own."""

    name = ""

    def __init__(self, read: Callable[[Any], Any]) -> None:
        self.read = read

    def __get__(self, owner: Any, cls: type | None = None) -> Any:
        return self if owner is None else self.read(owner)


class View(Alias):
    """A module's part of the arrays, in Python's types. `write` takes an assigned or edited value back.

    What cannot be written becomes an attribute of the instance, with a warning.
    """

    def __init__(self, read: Callable[[Any], Any], write: Callable[[Any, Any], Any] | None = None) -> None:
        self.read, self.write = read, write

    def __get__(self, owner: Any, cls: type | None = None) -> Any:
        if owner is None or self.name in vars(owner):
            return self if owner is None else vars(owner)[self.name]
        return owner.world._sync.lend(
            (id(owner), self.name), partial(self.read, owner), partial(self._store, owner)
        )

    def __set__(self, owner: Any, value: Any) -> None:
        if self.write is None or self.name in vars(owner) or "world" not in vars(owner):
            self._keep_apart(owner, value)
        else:
            self._store(owner, value, last_chance=not owner.world._sync.in_objects)
            owner.world._sync.take_over((id(owner), self.name), value, partial(self._store, owner))

    def __delete__(self, owner: Any) -> None:
        del vars(owner)[self.name]

    def _store(self, owner: Any, value: Any, last_chance: bool) -> None:
        """A list that is still being filled may not fit yet."""
        with suppress(*_MISFITS):
            if self.write is not None:
                self.write(owner, value)
                return
        if last_chance:
            self._keep_apart(owner, value)

    def _keep_apart(self, owner: Any, value: Any) -> None:
        with suppress(*_MISFITS):
            if isinstance(value, int | float) and self.name not in vars(owner) and value == self.read(owner):
                return  # kept apart, it would stop following the arrays without a word
            if self.name not in vars(owner) and repr(value) != repr(self.read(owner)):
                message = f"the built-in rules do not follow this value of {type(owner).__name__}.{self.name}"
                warnings.warn(message, stacklevel=3)
        vars(owner)[self.name] = value


class Log(View):
    """A component's events, with a list for each step of the episode. Assigning `[]` starts it anew."""

    def __init__(self) -> None:
        super().__init__(lambda component: component._checked_events())

    def __get__(self, owner: Any, cls: type | None = None) -> Any:
        if owner is None:
            return self
        return vars(owner)[self.name] if self.name in vars(owner) else self.read(owner)

    def __set__(self, owner: Any, value: Any) -> None:
        is_log = isinstance(value, list) and all(isinstance(step, list | dict) for step in value)
        vars(owner).pop(self.name, None)
        vars(owner)["_logged_events" if is_log else self.name] = value


def refuse_overrides_beside_kernels(agent_class: type, modules: Sequence[type]) -> None:
    """Users' methods call an agent's helpers, but built-in kernels work on the arrays."""
    built_in = [m for m in modules if any(is_shipped(base) and vars(base).get("name") for base in m.__mro__)]
    for name, function in functions_of(agent_class) if built_in else ():
        if name in _AGENT_HELPERS and not is_shipped(function):
            cause = f"overrides {name}, which the built-in {built_in[0].__name__} never calls"
            raise class_error(agent_class, f"{cause}; put the rule in a component")
