"""AI Economist's interface to a registry: classes by their `name` attribute."""

from collections.abc import Callable
from typing import Generic, TypeVar

from gridfolk._base.errors import InputError
from gridfolk.plugins import Registry as PluginRegistry

T = TypeVar("T")
Class = TypeVar("Class", bound=type)


class Registry(Generic[T]):
    """Subclasses of `base_class` by name, ignoring case."""

    def __init__(
        self, base_class: type | None = None, kind: str = "name", on_add: Callable[[str], None] | None = None
    ) -> None:
        self.base_class = base_class
        self._on_add = on_add
        self._classes: PluginRegistry[T] = PluginRegistry(kind, base_class or object)

    def add(self, cls: Class) -> Class:
        """A class decorator. It replaces any earlier class of that name."""
        name = getattr(self._classes.checked(cls), "name", None)
        if not isinstance(name, str) or not name or "." in name:
            raise InputError(f"{cls.__name__}.name must be a string without '.', not {name!r}")
        self._classes.add(name, cls)
        if self._on_add is not None:
            self._on_add(name)
        return cls

    def get(self, cls_name: str) -> type[T]:
        return self._classes.get(cls_name)

    def has(self, cls_name: str) -> bool:
        return cls_name in self._classes

    @property
    def entries(self) -> list[str]:
        """The names as they were written, sorted."""
        return sorted(self._classes.names())
