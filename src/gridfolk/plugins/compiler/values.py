"""What a value is while a method is translated.

A value that is the same in every world and step is the Python object itself, and is called *known*. Lists,
dicts and tuples may also hold values of the classes here, which stand for what only the kernel can tell.
"""

import enum
import functools
import inspect
import math
import os
from collections import deque
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

EXACT = 2**53
"""Memory holds every number as a float64, which is exact for whole numbers up to here."""
Types = frozenset[type]
BOOL, INT, FLOAT = (frozenset[type]({kind}) for kind in (bool, int, float))
NUMPY_INTS = (np.int8, np.int16, np.int32, np.int64, np.uint8, np.uint16, np.uint32)
NUMBER_TYPES = frozenset({bool, int, float, np.bool_, np.float32, np.float64, *NUMPY_INTS})
Index = int | str
"""A whole number, or the code for one."""
Site = tuple[Hashable, ...]
"""A place in the source, with the calls that led to it. It is the same in every attempt at a translation."""


class Marker(enum.Enum):
    ABSENT = "a missing entry, attribute or variable"
    GONE = "the value of a branch that never ends"


ABSENT, GONE = Marker.ABSENT, Marker.GONE


class Unsupported(Exception):
    """The method stays in Python. The message completes "this line ...", and says what to change."""

    place = ""


class Restart(Exception):
    """Something was learnt that the code written so far contradicts."""


class Jumped(Exception):
    """The code that was just written never goes on to the next line."""


class Symbolic:
    """The base of all values that are not known."""


class Described:
    """The base of known values that only stand for something, so that Python must not compute with them."""


@dataclass(frozen=True, eq=False)
class Number(Symbolic):
    """`code` has no effects, and names only variables that are not assigned again."""

    code: str
    types: Types
    """The types that Python's value may have. The kernel's is a bool, int64 or float64, by `kind`."""
    low: float = -math.inf
    high: float = math.inf

    @property
    def kind(self) -> str:
        return kind_of(self.types)


@dataclass(frozen=True, eq=False)
class Choice(Symbolic):
    """`options[index]`. In a loop over agents, the agent is one, and so is all that is fixed for an agent."""

    index: str
    options: dict[int, Any]


@dataclass(eq=False)
class Form:
    """All that a variable, entry or attribute may hold."""

    tags: set[int] = field(default_factory=set)
    """Those of known values."""
    types: Types = frozenset()
    low: float = math.inf
    high: float = -math.inf
    growths: int = 0
    written: Types = frozenset()
    """Those of the types that kernels store."""
    layouts: dict[Any, "Layout"] = field(default_factory=dict)
    """By signature."""


@dataclass(eq=False)
class Layout:
    """How the containers that can meet in one place lie in the kernel's memory.

    An array is its elements. The others begin with their length, and then have a tag and a payload for each
    item. A dict or set has an item for every key that it may ever hold, and ends with their order.
    """

    signature: tuple[Any, ...]
    """The class, and then: an array's shape and types, a tuple's length, or what else its class takes."""
    keys: dict[Any, int] = field(default_factory=dict)
    forms: list[Form] = field(default_factory=list)
    """One for each key or item of a tuple. A list's items share one."""
    capacity: int = 0
    lengths: set[int] = field(default_factory=set)
    flags: set[str] = field(default_factory=set)
    merged: "Layout | None" = None

    def find(self) -> "Layout":
        return self if self.merged is None else self.merged.find()

    @property
    def cls(self) -> type:
        return self.signature[0]

    @property
    def is_list(self) -> bool:
        return self.cls in (list, deque)

    @property
    def is_keyed(self) -> bool:
        return issubclass(self.cls, dict | set)

    @property
    def length(self) -> int | None:
        """Its length, if that is always the same."""
        if len(self.lengths) != 1 or self.flags & {GROWS, SHRINKS}:
            return None
        return min(self.lengths) if not self.is_keyed or self.lengths == {len(self.keys)} else None

    @property
    def size(self) -> int:
        if self.cls is np.ndarray:
            return max(1, math.prod(self.signature[1]))
        return 1 + (3 * len(self.keys) if self.is_keyed else 2 * self.capacity)


CHANGED, GROWS, SHRINKS, KEPT, COPY, LIVE = "changed", "grows", "shrinks", "kept", "copy", "live"
"""A layout's flags. `KEPT` may outlive a turn of a loop. `COPY` stands in for a view, which if `LIVE` shows
later changes."""


@dataclass(eq=False)
class Ref(Symbolic):
    """A list, dict, set or tuple in the kernel's memory."""

    pointer: Index
    layout: Layout
    regions: tuple[Any, ...] | None = None
    """The regions that it was made in, if that is known."""
    count: int = 0
    """The most items that it can hold by now."""
    is_full: bool = True
    """Whether it seems to hold that many."""
    is_sealed: bool = False
    """Whether it does for certain, unless it is changed."""


@dataclass(eq=False)
class Tensor(Symbolic):
    """A NumPy array. `at` turns an index of it into one of the kernel's `array`."""

    shape: tuple[int | Number, ...]
    types: Types
    array: str
    at: Callable[[Sequence[Index]], Sequence[Index]]
    layout: Layout | None = None
    pointer: Index | None = None
    """Set if it is the whole of an array in the kernel's memory, and no view."""
    origin: Any = None
    """The known array, or the world's `Field`, that it is a view of."""
    low: float = -math.inf
    high: float = math.inf
    whole: str = ""
    """The code for it as an argument of another kernel."""


@dataclass(eq=False)
class Items(Symbolic):
    """What a loop goes over."""

    length: int | Number
    get: Callable[[Any], Any]
    check: Callable[[], None] | None = None
    """Runs after each turn."""
    region: Any = None
    """Where an iterator was made. It is good for one loop there."""
    used: bool = False


@dataclass(eq=False)
class Generator(Symbolic):
    run: Callable[[Callable[[Any], None]], None]
    region: Any
    used: bool = False


@dataclass(eq=False)
class Bound(Symbolic):
    """A method and its object. That of a built-in class is given by name."""

    function: Any
    owner: Any


@functools.cache
def kind_of(types: Types) -> str:
    kinds = {np.dtype(kind).kind for kind in types}
    return "f" if "f" in kinds else "b" if kinds == {"b"} else "i"


@functools.cache
def range_of(types: Types) -> tuple[float, float]:
    """The whole numbers that all of these types, and the kernel's memory, can hold."""
    limits = [np.iinfo(kind) for kind in NUMPY_INTS if kind in types]
    return max([-EXACT, *(limit.min for limit in limits)]), min([EXACT, *(limit.max for limit in limits)])


def most(count: int | Number) -> int:
    return count if isinstance(count, int) else int(min(count.high, EXACT))


def root_of(value: Any) -> Any:
    """The array that a view is of."""
    while isinstance(value, np.ndarray) and isinstance(value.base, np.ndarray):
        value = value.base
    return value


def size_of(shape: Sequence[int | Number]) -> int:
    return math.prod(map(most, shape))


def index_of(value: int | Number) -> Index:
    return value.code if isinstance(value, Number) else value


class _Sum(str):
    parts: tuple[Index, ...]


def plus(*terms: Index) -> Index:
    parts = [part for term in terms for part in getattr(term, "parts", (term,))]
    constant = sum(part for part in parts if not isinstance(part, str))
    parts = [part for part in parts if isinstance(part, str)] + [constant] * bool(constant)
    if len(parts) < 2:
        return parts[0] if parts else 0
    total = _Sum(f"({' + '.join(map(str, parts))})")
    total.parts = tuple(parts)
    return total


def constant_in(index: Index) -> int:
    return sum(part for part in getattr(index, "parts", (index,)) if not isinstance(part, str))


def times(term: Index, factor: int) -> Index:
    if not isinstance(term, str):
        return term * factor
    return 0 if factor == 0 else term if factor == 1 else f"({factor} * {term})"


def is_numeric(value: Any) -> bool:
    if isinstance(value, Choice):
        return all(map(is_numeric, value.options.values()))
    return type(value) in NUMBER_TYPES or isinstance(value, Number | enum.IntEnum)


def parts_of(value: Any) -> Any:
    if isinstance(value, dict):
        return value.values()
    return value if isinstance(value, list | tuple | deque) else ()


def is_known(value: Any) -> bool:
    if isinstance(value, slice):
        return is_known((value.start, value.stop, value.step))
    return not isinstance(value, Symbolic) and all(map(is_known, parts_of(value)))


def is_plain(value: Any) -> bool:
    """Whether Python can compute with it now, and run none of the user's code by that."""
    if isinstance(value, slice):
        return is_known(value)
    cls: Any = type(value)
    return _is_plain_class(cls) and all(map(is_plain, parts_of(value)))


def is_table(value: Any) -> bool:
    """Whether it is plain, or a choice of what is."""
    return all(map(is_plain, value.options.values())) if isinstance(value, Choice) else is_plain(value)


_HARMLESS = {"__init__", "__post_init__", "__repr__", "__getattr__", "__getstate__", "__setstate__"}


@functools.cache
def _is_plain_class(cls: type) -> bool:
    if issubclass(cls, Symbolic | Described) or cls.__name__ in ("function", "method", "partial"):
        return False
    return not any(
        name.startswith("__") and name not in _HARMLESS and os.path.isfile(method.__code__.co_filename)
        for base in cls.__mro__
        if base.__module__.partition(".")[0] not in ("enum", "collections", "fractions", "typing")
        for name, method in vars(base).items()
        if inspect.isfunction(method)
    )


def class_name(value: Any) -> str:
    """For messages."""
    if isinstance(value, Ref):
        return value.layout.cls.__name__
    names = {"Tensor": "array", "ndarray": "array", "Items": "iterator", "Bound": "method"}
    names |= {"Number": "number", "Closure": "function", "Entries": "dict", "Choice": "value"}
    return names.get(type(value).__name__, type(value).__name__)
