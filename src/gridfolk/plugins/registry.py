"""Registries of plug-ins by name, which import an entry only when it is asked for."""

import importlib
import importlib.metadata
import inspect
from collections.abc import Callable, Mapping
from functools import partial
from types import ModuleType
from typing import Any, Generic, TypeVar, cast

from gridfolk._base.errors import (
    LISTED_CHOICES,
    GridfolkError,
    InputError,
    InputTypeError,
    PluginError,
    UnknownNameError,
    suggest,
)

T = TypeVar("T")
PLUGIN_FILES: dict[str, ModuleType] = {}
"""Users' loaded files by stem. In `module:Class` they come before installed modules of the same name."""
REGISTRATIONS: list[Callable[[], None]] = []
"""Every addition to a table, as a call that repeats it."""


def import_object(target: str) -> Any:
    """What `module:name` refers to."""
    module_name, _, name = target.partition(":")
    if not all(part.isidentifier() for part in (*module_name.split("."), name)):
        raise InputError(f"{target!r} is not of the form module:Class")
    try:
        module = PLUGIN_FILES.get(module_name) or importlib.import_module(module_name)
    except GridfolkError:
        raise
    except Exception as error:
        if isinstance(error, ModuleNotFoundError) and f"{module_name}.".startswith(f"{error.name}."):
            raise UnknownNameError(f"there is no module {module_name!r} for {target!r}") from None
        raise PluginError.caused_by(f"importing {module_name}", error) from error
    if not hasattr(module, name):
        public = [other for other in vars(module) if not other.startswith("_")]
        raise UnknownNameError(f"{module_name} has no {name!r}; {suggest(name, public)}")
    return getattr(module, name)


def record_entry(table: dict[Any, Any], key: Any, entry: Any) -> None:
    """Add to a table in a way that loading the same plug-in again will repeat."""
    REGISTRATIONS.append(partial(table.update, {key: entry}))
    REGISTRATIONS[-1]()


class Registry(Generic[T]):
    """Subclasses of `base` by name, ignoring case. A name may also be written `module:Class`."""

    def __init__(self, kind: str, base: type, built_in: Mapping[str, str] | None = None) -> None:
        self._kind = kind
        self._base = base
        self._built_ins = len(built_in or ())
        self._entries: dict[str, tuple[str, type[T] | str]] = {
            name.lower(): (name, target) for name, target in (built_in or {}).items()
        }

    def add(self, name: str, target: type[T] | str) -> None:
        """Add a class, or the `module:Class` that names one. It replaces any entry of that name."""
        if not isinstance(name, str) or not name:
            raise InputTypeError(f"a {self._kind} needs a name, not {name!r}")
        entry = (name, target if isinstance(target, str) and ":" in target else self.checked(target))
        record_entry(self._entries, name.lower(), entry)

    def get(self, name: str) -> type[T]:
        if name not in self:
            load_entry_points()
        if name in self:
            target = self._entries[name.lower()][1]
        elif isinstance(name, str) and ":" in name:
            target = name
        else:
            # Names that users have added never make the list too long to show.
            hint = suggest(name, self.names(), LISTED_CHOICES + len(self._entries) - self._built_ins)
            raise UnknownNameError(f"unknown {self._kind} {name!r}; {hint}")
        return self.checked(import_object(target)) if isinstance(target, str) else target

    def spelling(self, name: str) -> str:
        """The name as it was registered."""
        return self._entries[name.lower()][0] if name in self else name

    def names(self) -> list[str]:
        return [name for name, _ in self._entries.values()]

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and name.lower() in self._entries

    def checked(self, target: Any) -> type[T]:
        if not (isinstance(target, type) and issubclass(target, self._base)):
            raise InputTypeError(f"a {self._kind} must subclass {self._base.__name__}; {target!r} does not")
        return cast(type[T], target)


ENTRY_POINT_GROUP = "gridfolk.plugins"
_begun = False


def load_entry_points() -> None:
    """Import each announced module, and call each announced function, once in a process."""
    global _begun
    if _begun:
        return
    # Set first, since a plug-in may itself look a name up.
    _begun = True
    for entry in importlib.metadata.entry_points(group=ENTRY_POINT_GROUP):
        try:
            if inspect.isfunction(announced := entry.load()):
                announced()
        except (Exception, SystemExit) as error:
            _begun = False
            raise PluginError.caused_by(f"loading the installed plug-in {entry.value}", error) from error
