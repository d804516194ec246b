"""How a family of worlds tells the compiler which arrays lie behind the objects that plug-ins get."""

import functools
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from gridfolk.engine import Array, Arrays, RowView
from gridfolk.plugins.compiler.values import Described, Types, Unsupported

Holders = Mapping[str, Sequence[Any]]
"""One world's objects and dicts that may hold a plug-in's state, in named groups that are used alike."""


@dataclass(frozen=True, eq=False)
class Field(Described):
    """`array[world, *index]`. One number is read as Python's int, float or bool, unless `types` is set."""

    array: str
    index: tuple[int, ...] = ()
    types: Types | None = None
    low: float = -math.inf
    high: float = math.inf
    """The bounds of whole numbers. Writing one beyond them is left to Python."""
    writable: bool = False
    is_live: bool = True
    """False if Python gets a copy, which later steps leave alone."""
    is_list: bool = False
    has_world_axis: bool = False
    """Whether Python sees `array[world : world + 1]`."""
    window: tuple[tuple[int, ...], tuple[int, ...]] | None = None
    """The shape and strides of a view that starts at `index`, in an array that is flat for each world."""
    check: Callable[[Any], None] | None = None
    """Is compiled before each assignment, with the value."""


@dataclass(frozen=True, eq=False)
class Entries(Described):
    """A dict of fields. If its `holder` is among the holders, other keys are the plug-in's state."""

    fields: Mapping[Any, Any]
    holder: dict[Any, Any] | None = None


@dataclass(frozen=True, eq=False)
class Derived(Described):
    """What `function(argument)` gives when the method begins. The function is compiled with it."""

    function: Callable[[Any], Any]
    argument: Any


class Unrolled(tuple[Any, ...]):
    """For an entry's loops over things that are too unlike to share code."""


class ObjectMap:
    def __init__(self, arrays: Arrays) -> None:
        self.arrays: dict[str, Array] = {name: arrays[name] for name in arrays}
        self.members: dict[int, tuple[Any, dict[str, Any]]] = {}
        self.open: set[int] = set()
        """Declared objects whose other attributes are the same in every world."""
        self.stand_ins: dict[Any, Callable[..., Any]] = {}
        """Functions that do not compile, and plain ones that do the same, or else raise."""
        self.pure: set[Any] = set()
        """Functions that may be called beforehand, where their arguments are known."""
        self.kernels: set[Any] = set()
        """Those that are called as they are. They may write only to `rng` and to scratch arrays."""
        self.outputs: set[str] = set()
        """Arrays that Python's form overwrites, so that a kernel's writes need not be undone."""
        self.marks: dict[str, str] = {}
        """For an array, the bool (B,) that is set by every write to it."""
        self.error_contexts: set[Any] = set()
        """Context managers that only reword errors."""
        self.settings: set[tuple[str, str]] = set()
        """By group of holders and name: attributes that others read from the objects at every step."""
        self.log_readers: set[str] = set()
        """Methods that a batch never calls. A list that only they read need not be kept."""
        self.other_plugins: Sequence[Any] = ()
        """The batch's other classes and functions, which may read such a list too."""

    def declare(self, owner: Any, fixed: Iterable[str] = (), /, **members: Any) -> None:
        """`fixed` names the attributes that never change, and `members` describes others."""
        described = self.members.setdefault(id(owner), (owner, {}))[1]
        described.update({name: getattr(owner, name) for name in fixed}, **members)

    def output(self, view: Array) -> Field:
        """Where a result goes. `view` has an axis of worlds, and may be part of one of the arrays."""
        found = (name for name, array in self.arrays.items() if np.may_share_memory(array, view))
        base = self.arrays[name] if (name := next(found, "")) else view
        if (name := f"{name.removesuffix('_out') or 'result'}_out") not in self.arrays:
            self.arrays[name] = base.reshape(len(base), -1)
            self.outputs.add(name)
        start = (view.ctypes.data - base.ctypes.data) // view.itemsize
        strides = tuple(stride // view.itemsize for stride in view.strides[1:])
        return Field(name, (start,), writable=True, window=(view.shape[1:], strides))


@functools.singledispatch
def map_view(env: Any, objects: ObjectMap) -> None:
    """Declare the `env` that a world's `view` gives, for reading. A family registers its class here."""
    raise Unsupported(f"gets a {type(env).__name__}, for which the world declares no arrays")


@map_view.register
def _map_row(env: RowView, objects: ObjectMap) -> None:
    fields = {name: Field(name, types=frozenset({a.dtype.type})) for name, a in objects.arrays.items()}
    objects.declare(env, ["agents"], **{name: field for name, field in fields.items() if name != "agents"})
