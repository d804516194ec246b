"""Classes by their `name` attribute."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

from gridfolk._base.errors import InputError, InputTypeError, UnknownNameError, suggest

T = TypeVar("T")
Class = TypeVar("Class", bound=type)


class Registry(Generic[T]):
    """Subclasses of `base_class` by name, ignoring case."""

    def __init__(
        self, base_class: type | None = None, kind: str = "name", on_add: Callable[[str], None] | None = None
    ) -> None:
        self.base_class = base_class
        self._kind, self._on_add = kind, on_add
        self._classes: dict[str, Any] = {}

    def add(self, cls: Class) -> Class:
        """A class decorator. It replaces any earlier class of that name."""
        base = self.base_class or object
        if not (isinstance(cls, type) and issubclass(cls, base)):
            raise InputTypeError(f"a {self._kind} must subclass {base.__name__}; {cls!r} does not")
        name = getattr(cls, "name", None)
        if not isinstance(name, str) or not name or "." in name:
            raise InputError(f"{cls.__name__}.name must be a string without '.', not {name!r}")
        self._classes[name.lower()] = cls
        if self._on_add is not None:
            self._on_add(name)
        return cls

    def get(self, cls_name: str) -> type[T]:
        if not self.has(cls_name):
            raise UnknownNameError(f"unknown {self._kind} {cls_name!r}; {suggest(cls_name, self.entries)}")
        return self._classes[cls_name.lower()]

    def has(self, cls_name: str) -> bool:
        return isinstance(cls_name, str) and cls_name.lower() in self._classes

    @property
    def entries(self) -> list[str]:
        """The names as they were written, sorted."""
        return sorted(cls.name for cls in self._classes.values())
