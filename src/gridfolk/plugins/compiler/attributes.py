"""Attributes and globals: the world's arrays behind them, the plug-in's state, and what is taken as fixed."""

import enum
import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from gridfolk.plugins.compiler import draws
from gridfolk.plugins.compiler.containers import (
    Containers,
    all_are,
    class_of,
    grouping,
    is_uniform,
    options_of,
)
from gridfolk.plugins.compiler.memory import MUTABLE, slot_at
from gridfolk.plugins.compiler.objects import Derived, Entries, Field, ObjectMap
from gridfolk.plugins.compiler.sources import is_ours
from gridfolk.plugins.compiler.state import Key, State, fingerprint
from gridfolk.plugins.compiler.values import (
    ABSENT,
    CHANGED,
    GONE,
    INT,
    NUMBER_TYPES,
    Bound,
    Choice,
    Described,
    Form,
    Generator,
    Index,
    Items,
    Layout,
    Number,
    Symbolic,
    Tensor,
    Unsupported,
    index_of,
    is_known,
    is_numeric,
    kind_of,
    parts_of,
    plus,
    root_of,
    times,
)

AT_START = "derived at the start"
_BUILT_IN = (*MUTABLE, str, frozenset, range, np.generic, np.dtype, float, int)
_ARRAY_FACTS = ("T", "flat", "dtype", "shape", "ndim", "size")
_SAVED = "-1e300"
"""Marks a container that has been saved. Meeting it again means that two attributes share it."""


@dataclass(frozen=True, eq=False)
class Stored(Described):
    key: Key
    place: int
    default: Any = ABSENT
    """The class's attribute, which shows while the instance has none."""


@dataclass(frozen=True, eq=False)
class Member(Described):
    function: Any
    owner: Any
    is_property: bool = False


@dataclass(frozen=True, eq=False)
class Super(Symbolic):
    cls: type
    owner: Any


@dataclass(frozen=True, eq=False)
class Watch:
    """Something outside the kernel that it was made from."""

    namespace: Mapping[Any, Any]
    name: Any
    value: Any
    fingerprint: Any
    is_mutable: bool

    def has_changed(self, names: Mapping[int, Any]) -> bool:
        value = self.namespace.get(self.name, ABSENT)
        return (self.is_mutable or value is not self.value) and fingerprint(value, names) != self.fingerprint


class Attributes(Containers):
    def __init__(self, state: State, objects: ObjectMap) -> None:
        super().__init__(state.facts, state.size, objects)
        self.state = state
        self.watches: dict[Any, Watch] = {}
        self.random_names: dict[Any, tuple[dict[str, Any], str]] = {}
        """Where the method finds functions that draw random numbers."""
        self.touched: dict[Key, str] = {}
        self.assigned: set[Key] = set()
        self.derived: dict[Derived, Any] = {}

    def keep_as_state(self, attribute: Key) -> None:
        self.state.keep(attribute)

    def from_outside(self, value: Any, attribute: Key | None = None, depth: int = 0) -> Any:
        if isinstance(value, np.ndarray) and self.state.is_live(value):
            raise Unsupported("uses a view of the world's arrays that was kept earlier; ask for it anew")
        if depth > 20:
            raise Unsupported("uses containers that nest too deeply")
        if id(root_of(value)) not in self.outside or attribute:
            if isinstance(value, MUTABLE):
                self.outside[id(root_of(value))] = (root_of(value), attribute)
            for part in parts_of(value):
                if type(part) not in NUMBER_TYPES:
                    self.from_outside(part, attribute, depth + 1)
        return value

    def watched(self, namespace: Any, name: Any, attribute: Key | None = None, identity: Any = None) -> Any:
        value = namespace.get(name, ABSENT)
        if (key := (identity or id(namespace), name)) not in self.watches:
            is_fixed = isinstance(value, str | enum.Enum | None) or type(value) in NUMBER_TYPES
            is_mutable = not (is_fixed or callable(value) or inspect.ismodule(value) or is_ours(type(value)))
            self.watches[key] = Watch(
                namespace, name, value, fingerprint(value, self.state.names), is_mutable
            )
            self.from_outside(value, attribute)
        return value

    def from_module(self, namespace: dict[str, Any], name: str) -> Any:
        value = namespace.get(name, ABSENT)
        if stand_in := draws.stand_in_for(value):
            self.random_names[id(namespace), name] = (namespace, name)
            return stand_in
        is_library = namespace.get("__name__", "").partition(".")[0] in ("gridfolk", "numpy", "math")
        return self.from_outside(value) if is_library else self.watched(namespace, name)

    # Reading

    def attribute(self, owner: Any, name: str) -> Any:
        """Its value, which may be `ABSENT`."""
        if name.startswith("__") and not name.endswith("__"):
            raise Unsupported(f"uses the private name {name}; give it one underscore")
        if isinstance(owner, Super):
            return self.fetch(self.tabulate(lambda one: self._of_class(one, name, owner.cls), owner.owner))
        if isinstance(owner, Choice) and not is_known(options_of(owner)):
            if name not in _ARRAY_FACTS and all_are(owner, (*_BUILT_IN, tuple, Number, type(None))):
                return Bound(name, owner)
            return self.split(owner, lambda one: self.attribute(one, name), grouping)
        if isinstance(owner, Number):
            if len(answers := {hasattr(cls, name) for cls in owner.types}) > 1:
                raise Unsupported(f"uses {name} of a number whose type varies")
            if name in ("dtype", "shape", "ndim", "size") and True in answers:
                return self._of_array(self.tensor(owner), name)
            return Bound(name, owner) if True in answers else ABSENT
        if isinstance(owner, Tensor):
            return self._of_array(owner, name)
        return self.fetch(self.tabulate(lambda one: self._describe(one, name), owner))

    def _of_array(self, array: Tensor, name: str) -> Any:
        if name == "T":
            return self.transpose(array)
        if name == "flat":
            flat = self.reshaped(array, (self.size(array),))
            return Items(flat.shape[0], lambda index: self.read(flat, (index_of(index),)))
        if name == "dtype":
            if len(array.types) > 1:
                raise Unsupported("needs the dtype of an array that may hold ints or floats; give it one")
            return np.dtype(next(iter(array.types)))
        if name in ("shape", "ndim", "size"):
            return (
                self.size(array) if name == "size" else array.shape if name == "shape" else len(array.shape)
            )
        return Bound(name, array) if hasattr(np.ndarray, name) else ABSENT

    def _describe(self, owner: Any, name: str) -> Any:
        if id(owner) in self.objects.members and name in (members := self.objects.members[id(owner)][1]):
            return self.from_outside(members[name])
        if inspect.ismodule(owner):
            getattr(owner, name, None)  # NumPy loads its parts when they are asked for.
            return self.from_module(vars(owner), name)
        if isinstance(owner, type):
            return self._of_class(owner, name)
        is_record = isinstance(owner, enum.Enum) or name in getattr(type(owner), "_fields", ())
        if is_record or (isinstance(owner, _BUILT_IN) and not callable(getattr(owner, name, len))):
            value = getattr(owner, name)
            if isinstance(value, np.flatiter):
                return tuple(value)
            return Member(value.__func__, owner) if inspect.ismethod(value) else value
        if isinstance(owner, Symbolic | Described | tuple | None) or isinstance(owner, _BUILT_IN):
            if isinstance(owner, Items | Generator | Bound):
                raise Unsupported(f"uses {name} of an iterator or a method")
            return Member(name, owner) if hasattr(class_of(owner), name) else ABSENT
        found = self._of_class(owner, name)
        if isinstance(found, Member) and found.is_property:
            return found
        if (holder := self.state.names.get(id(owner))) is not None:
            return self._held(Key(holder[0], name), holder[1], vars(owner), found)
        if (is_ours(type(owner)) or id(owner) in self.objects.members) and id(owner) not in self.objects.open:
            if name in getattr(owner, "__dict__", ()) or found is ABSENT:
                raise Unsupported(f"reads {name} of the {type(owner).__name__}, which is kept in Python")
            return found
        if not hasattr(owner, "__dict__"):
            raise Unsupported(f"uses {name} of a {type(owner).__name__}")
        return found if (value := self.watched(vars(owner), name)) is ABSENT else value

    def _held(self, key: Key, place: int, namespace: dict[Any, Any], default: Any = ABSENT) -> Any:
        if not self.state.is_fixed(key):
            return Stored(key, place, default)
        return default if (value := self.watched(namespace, key.name, key)) is ABSENT else value

    def _class_member(self, cls: type, name: str, after: type | None = None) -> Any:
        for base in cls.__mro__[cls.__mro__.index(after) + 1 if after else 0 :]:
            if not (is_ours(base) or base.__module__ in ("builtins", "abc")):
                if vars(base).keys() & {"__getattr__", "__getattribute__", "__setattr__"} and not is_frozen(
                    base
                ):
                    raise Unsupported(f"uses a {cls.__name__}, which has its own rules for attributes")
                self.watched(vars(base), name, identity=base)
            if name in vars(base):
                return self.from_outside(vars(base)[name])
        return ABSENT

    def _of_class(self, owner: Any, name: str, after: type | None = None) -> Any:
        cls = owner if isinstance(owner, type) else type(owner)
        if name in ("__name__", "__class__") or (owner is cls and cls.__module__ in ("builtins", "enum")):
            return getattr(owner, name, ABSENT)
        found = self._class_member(cls, name, after)
        if isinstance(found, staticmethod | classmethod):
            return found.__func__ if isinstance(found, staticmethod) else Member(found.__func__, cls)
        if owner is cls and isinstance(cls, enum.EnumType):
            return getattr(cls, name, ABSENT)
        if owner is cls or not hasattr(found, "__get__"):
            return found
        if isinstance(found, property) or inspect.isfunction(found):
            return Member(getattr(found, "fget", found), owner, isinstance(found, property))
        if "random" in cls.__module__ or name == "rng":
            raise Unsupported("draws from a generator of its own; call np.random's or random's functions")
        raise Unsupported(f"uses {name} of a {cls.__name__}, which is no plain method, property or value")

    def entry(self, entries: Any, key: Any) -> Any:
        return self.fetch(self.tabulate(self._describe_entry, entries, key))

    def _describe_entry(self, entries: Entries, key: Any) -> Any:
        if key in entries.fields or entries.holder is None:
            return entries.fields.get(key, ABSENT)
        if id(entries.holder) not in self.state.names:
            raise Unsupported(f"reads {key!r}, which other code keeps in Python")
        group, place = self.state.names[id(entries.holder)]
        return self._held(Key(group, key), place, entries.holder)

    def fetch(self, found: Any) -> Any:
        """The value that a description, or a choice of them, stands for."""
        if len({_source(option) for option in options_of(found)}) > 1:
            return self.split(found, self.fetch, _source)
        first = options_of(found)[0]
        if isinstance(first, Member):
            bound = Bound(first.function, self.tabulate(lambda member: member.owner, found))
            return self.call(bound) if first.is_property else bound
        if isinstance(first, Stored):
            self.touched.setdefault(first.key, self.place)
            value = self.load(slot_at(self._address(found), True), self.state.forms[first.key])
            return value if first.default is ABSENT else self.present(value, self.fetch(first.default))
        if isinstance(first, Derived):
            return self.derived[first] if first in self.derived else self.facts.decide(AT_START, (first,))
        if not isinstance(first, Field):
            return found
        array = self._field_view(found)
        if array.shape and not first.is_list:
            return array
        if len(array.shape) > 1:
            return self.items(array)
        if not array.shape:
            return self._as_python(self.read(array, ()), first)
        parts = [self._as_python(self.read(array, (at,)), first) for at in range(array.shape[0])]  # type: ignore[arg-type]
        return self.born(parts, (*self.site, "list"), may_change=False)

    def _as_python(self, number: Number, field: Field) -> Number:
        types = field.types or frozenset({{"b": bool, "i": int, "f": float}[number.kind]})
        return self.convert(number, types) if kind_of(types) != number.kind else _typed(number, types)

    def _field_view(self, fields: Any) -> Tensor:
        first = options_of(fields)[0]
        axes = range(len(first.index))
        index = [self.whole(self.tabulate(lambda field, at=axis: field.index[at], fields)) for axis in axes]
        return self.field_array(first, tuple(map(index_of, index)))

    def _address(self, stored: Any) -> Index:
        key = options_of(stored)[0].key
        place = index_of(self.whole(self.tabulate(lambda one: one.place, stored)))
        return plus(self.state.offsets[key], times(place, self.state.extent(self.state.forms[key])))

    # Writing

    def set_attribute(self, owner: Any, name: str, value: Any) -> None:
        def describe(one: Any) -> Any:
            if id(one) in self.objects.members and name in self.objects.members[id(one)][1]:
                return self.objects.members[id(one)][1][name]
            if isinstance(found := self._class_member(type(one), name), property):
                return GONE if found.fset is None else Member(found.fset, one)
            if (holder := self.state.names.get(id(one))) is None:
                return GONE if one is None else None
            self.state.keep(Key(holder[0], name))
            return Stored(Key(holder[0], name), holder[1])

        self._assign(self.tabulate(describe, owner), name, value)

    def set_entry(self, entries: Any, key: Any, value: Any) -> None:
        def describe(one: Entries, name: Any) -> Any:
            if name not in one.fields and (holder := self.state.names.get(id(one.holder))):
                self.state.keep(Key(holder[0], name))
                return Stored(Key(holder[0], name), holder[1])
            return one.fields.get(name)

        self._assign(self.tabulate(describe, entries, key), repr(options_of(key)[0]), value)

    def _assign(self, target: Any, name: str, value: Any) -> None:
        first = options_of(target)[0]
        if len({_source(option) for option in options_of(target)}) > 1:
            self.split(target, lambda one: self._assign(one, name, value), _source)
        elif isinstance(first, Member):
            self.call(first.function, self.tabulate(lambda member: member.owner, target), value)
        elif isinstance(first, Stored):
            self.touched[first.key] = self.place
            self.assigned.add(first.key)
            self.store(slot_at(self._address(target), True), [self.state.forms[first.key]], value)
        elif isinstance(first, Field) and not is_uniform(value) and not is_numeric(value):
            self.split(value, lambda one: self._assign(target, name, one), grouping)
        elif isinstance(first, Field):
            view = self._field_view(target)
            if first.check is not None:
                self.call(first.check, value)
            if view.shape:
                self.same_shape(self.tensor(value).shape, view.shape)
            elif all_are(value, np.ndarray | list | tuple):
                self.same_shape(self.tensor(value).shape, ())
            self.assign_array(view, value)
        else:
            raise Unsupported(f"assigns {name} of something other than the plug-in; keep state on self")

    # The state's way in and out

    def load_state(self) -> None:
        for key in self.touched:
            start, words = self._span(key)
            self.copy_words("work[{}]", start, "state[world, {}]", start, words)

    def save_state(self) -> set[Key]:
        """Nothing is written to the row until no guard is left."""
        state, sources = self.state, {}
        for key, place in self.touched.items():
            form, self.place = state.forms[key], place
            if key in self.assigned or any(CHANGED in layout.flags for layout in state.layouts(form)):
                start, words = self._span(key)
                sources[key] = self.allocate(words, ()) if form.layouts else start
                if form.layouts:
                    self._gather(key, start, int(sources[key]) - start)
        for key, source in sources.items():
            start, words = self._span(key)
            self.copy_words("state[world, {}]", start, "work[{}]", source, words)
        return set(sources)

    def _span(self, key: Key) -> tuple[int, int]:
        holders = len(self.state.template[key.group])
        return self.state.offsets[key], holders * self.state.extent(self.state.forms[key])

    def _gather(self, key: Key, start: int, shift: int) -> None:
        form = self.state.forms[key]

        def holder(place: Index) -> None:
            slot = plus(start, times(place, self.state.extent(form)))
            self.copy_words("work[{}]", plus(slot, shift), "work[{}]", slot, 2)
            self._gather_slot(slot, slot, plus(slot, 2), form, shift, True)

        self.each_index((len(self.state.template[key.group]),), lambda at: holder(at[0]))

    def _gather_slot(
        self, source: Index, slot: Index, room: Index, form: Form, shift: int, tagged: bool
    ) -> None:
        """Copy what a slot points at into the room that the row has for it."""

        def gather(layout: Layout) -> Callable[[], None]:
            return lambda: self._gather_container(source, slot, room, layout, shift)

        layouts = [layout.find() for layout in form.layouts.values()]
        if len(layouts) == 1 and not (tagged or form.tags or form.types):
            gather(layouts[0])()
        elif layouts:
            tests = [f"work[{source}] == {self.facts.layout_tag(layout)}" for layout in layouts]
            self.branches(tests, [*map(gather, layouts), lambda: None])

    def _gather_container(self, source: Index, slot: Index, room: Index, layout: Layout, shift: int) -> None:
        pointer, stride = self.let(f"int(work[{plus(source, 1)}])", "pointer"), self.state.stride(layout)
        if CHANGED in layout.flags:
            self.fail_if(f"work[{pointer}] == {_SAVED}")
        self.copy_words("work[{}]", plus(room, shift), "work[{}]", pointer, layout.size)
        self.emit(f"work[{plus(slot, 1, shift)}] = {room}")

        def item(at: Index, form: Form) -> None:
            offset, inner = plus(1, times(at, 2)), plus(room, layout.size, times(at, stride))
            self._gather_slot(plus(pointer, offset), plus(room, offset), inner, form, shift, layout.is_keyed)

        if layout.cls is tuple:
            for position, form in enumerate(layout.forms):
                item(position, form)
        elif stride:
            count = Number(f"int(work[{pointer}])", INT, 0, layout.capacity)
            forms = self.facts.union(layout.forms)
            self.repeat(len(layout.keys) if layout.is_keyed else count, lambda at: item(at.code, forms))
        if CHANGED in layout.flags:
            self.emit(f"work[{pointer}] = {_SAVED}")


def is_frozen(cls: type) -> bool:
    return bool(getattr(getattr(cls, "__dataclass_params__", None), "frozen", False))


def _typed(number: Number, types: frozenset[type]) -> Number:
    return Number(number.code, types, number.low, number.high)


def _source(found: Any) -> Any:
    """Descriptions with the same source differ only in an index."""
    if isinstance(found, Field):
        return found.array, len(found.index), found.types, found.writable, found.window, found.high
    if isinstance(found, Stored):
        return found.key, id(found.default)
    if isinstance(found, Member):
        return found.function, grouping(found.owner) if isinstance(found.function, str) else found.is_property
    return found if isinstance(found, Derived) else None
