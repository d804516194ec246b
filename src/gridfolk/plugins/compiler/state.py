"""A plug-in's attributes: those that are fixed, and those that kernels keep in a row for each world."""

import copy
import enum
import inspect
import sys
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from gridfolk.plugins.compiler.facts import ABSENT_TAG, NUMBER_TAG, Facts, signature_of
from gridfolk.plugins.compiler.memory import MUTABLE
from gridfolk.plugins.compiler.objects import Holders
from gridfolk.plugins.compiler.sources import is_ours
from gridfolk.plugins.compiler.values import (
    ABSENT,
    CHANGED,
    EXACT,
    GROWS,
    LIVE,
    NUMBER_TYPES,
    SHRINKS,
    Form,
    Layout,
    Restart,
    Unsupported,
    kind_of,
    parts_of,
    root_of,
)

MAX_STATE_WORDS = 50_000
_MAX_DEPTH = 6


class Key(NamedTuple):
    """An attribute or entry of every holder in a group."""

    group: str
    name: Any


class Misfit(Exception):
    """Python has left a value that the kernels were not made for."""


def namespace(holder: Any) -> dict[Any, Any]:
    return holder if isinstance(holder, dict) else vars(holder)


def names_of(holders: Holders) -> dict[int, tuple[str, int]]:
    return {
        id(one): (group, place) for group, members in holders.items() for place, one in enumerate(members)
    }


def fingerprint(value: Any, names: Mapping[int, Any], depth: int = 0) -> Any:
    """Equal for two values if a kernel made from one is right for the other."""
    cls = type(value)
    if cls is str or value is None or value is ABSENT:
        return value
    if cls in NUMBER_TYPES:
        return cls, value if value and value == value else repr(value)
    if id(value) in names:
        return names[id(value)]
    if isinstance(value, np.ndarray):
        return value.dtype, value.shape, value.tobytes()
    if depth > 2 * _MAX_DEPTH:
        return cls
    if isinstance(value, list | tuple | deque | dict):
        parts = value.items() if isinstance(value, dict) else value
        return cls, [fingerprint(part, names, depth + 1) for part in parts]
    if isinstance(value, set | frozenset):
        return cls, frozenset(names.get(id(part), part) for part in value)
    if inspect.ismethod(value):
        return value.__func__, fingerprint(value.__self__, names, depth + 1)
    if inspect.isfunction(value):
        cells = [_contents(cell) for cell in value.__closure__ or ()]
        return value.__code__, fingerprint((value.__defaults__, cells), names, depth + 4)
    if callable(value) or inspect.ismodule(value) or isinstance(value, enum.Enum | range | slice | np.dtype):
        return value
    if hasattr(value, "__dict__") and not is_ours(cls):
        return cls, fingerprint(vars(value), names, depth + 1)
    return cls if is_ours(cls) or cls.__eq__ is object.__eq__ else (cls, repr(value))


def _contents(cell: Any) -> Any:
    return cell.cell_contents if cell != type(cell)() else ABSENT


class State:
    """A row has one word that says whether the objects hold the truth, and then each attribute in turn.

    An attribute is a slot, followed by room for what the slot points at. A kernel copies the row to the start
    of its memory, so those pointers hold there too.
    """

    def __init__(
        self,
        holders: Callable[[int], Holders],
        count: int,
        samples: dict[Key, list[Any]],
        arrays: Iterable[Any],
    ) -> None:
        self.facts, self.holders, self.template = Facts(), holders, holders(0)
        self.names = names_of(self.template)
        self.forms: dict[Key, Form] = {}
        self.fixed: dict[Key, list[Any]] = {}
        self.written: set[Key] = set()
        self.offsets: dict[Key, int] = {}
        self.size = 1
        self._count, self._samples = count, samples
        self._roots = {id(root_of(array)) for array in arrays}

    def is_fixed(self, key: Key) -> bool:
        """An attribute is taken as fixed until it is assigned, or is seen to differ."""
        if key not in self.forms and key not in self.fixed:
            self.fixed[key] = self._fingerprints(key, self.template, self.names)
            others = (self.holders(row) for row in range(1, self._count))
            if key in self._samples or any(self._differs(key, other, names_of(other)) for other in others):
                self.keep(key)
        return key in self.fixed

    def _fingerprints(self, key: Key, holders: Holders, names: Mapping[int, Any]) -> list[Any]:
        return [fingerprint(namespace(holder).get(key.name, ABSENT), names) for holder in holders[key.group]]

    def _differs(self, key: Key, holders: Holders, names: Mapping[int, Any]) -> bool:
        return self._fingerprints(key, holders, names) != self.fixed[key]

    def keep(self, key: Key) -> None:
        if key in self.forms:
            return
        self.fixed.pop(key, None)
        self.forms[key] = Form()
        for row in range(self._count):
            for value in self._values(key, self.holders(row)):
                self._absorb(key, self.forms[key], value, ())
        for value in self._samples.get(key, ()):
            self._absorb(key, self.forms[key], value, ())
        self.remember(key, self.template)
        raise Restart

    def remember(self, key: Key, holders: Holders) -> None:
        """Later translations will allow for these values too."""
        self._samples.setdefault(key, []).extend(self._values(key, holders))

    def _values(self, key: Key, holders: Holders) -> list[Any]:
        swap = _swaps(holders, self.template)
        return [self._copied(namespace(one).get(key.name, ABSENT), swap) for one in holders[key.group]]

    def _copied(self, value: Any, swap: Mapping[int, Any], depth: int = 0) -> Any:
        """A copy for another world, with that world's agents in it."""
        if id(value) in swap or depth > _MAX_DEPTH:
            return swap.get(id(value), value)
        if isinstance(value, np.ndarray):
            return value if self.is_live(value) else value.copy()
        if type(value) in (dict, defaultdict):
            result = copy.copy(value)
            result.clear()
            result.update((swap.get(id(k), k), self._copied(v, swap, depth + 1)) for k, v in value.items())
            return result
        if type(value) in (list, tuple, set, deque):
            parts = [self._copied(part, swap, depth + 1) for part in value]
            return deque(parts, value.maxlen) if isinstance(value, deque) else type(value)(parts)
        return value

    def is_live(self, array: np.ndarray) -> bool:
        return id(root_of(array)) in self._roots

    def _absorb(self, key: Key, form: Form, value: Any, path: tuple[Any, ...]) -> None:
        facts = self.facts
        if type(value) in NUMBER_TYPES:
            if not isinstance(value, float | np.floating) and abs(int(value)) > EXACT:
                raise Unsupported(f"uses {key.name}, which holds a whole number of more than 53 bits")
            is_flag = isinstance(value, bool | np.bool_)
            return facts.allow_number(
                form, frozenset({type(value)}), *((0, 1) if is_flag else (-EXACT, EXACT))
            )
        if value is None or isinstance(value, str | enum.Enum) or id(value) in self.names:
            return facts.allow_tag(form, facts.tag(value))
        if (signature := signature_of(value)) is None or len(path) > _MAX_DEPTH:
            kinds = "numbers, texts, arrays, and lists, tuples, sets and dicts of those"
            raise Unsupported(f"uses {key.name}, a {type(value).__name__} that varies; state can be {kinds}")
        layout = facts.layout((key, *path), signature)
        facts.allow_layout(form, layout)
        if isinstance(value, np.ndarray):
            return facts.flag(layout, LIVE) if self.is_live(value) else None
        facts.allow_length(layout, len(value))
        for position, part in _numbered(value, lambda name: facts.allow_key(layout, name)):
            self._absorb(key, layout.find().forms[0 if layout.is_list else position], part, (*path, "in"))
        return None

    # The row

    def arrange(self) -> None:
        self.offsets, self.size = {}, 1
        for key, form in self.forms.items():
            for layout in self.layouts(form):
                if layout.is_list and GROWS in layout.flags and layout.signature[-1] in (list, None):
                    self.facts.allow_capacity(layout, 4 * max(layout.lengths, default=0))
            self.offsets[key] = self.size
            self.size += len(self.template[key.group]) * self.extent(form)
            if self.size > MAX_STATE_WORDS:
                raise Unsupported(f"keeps more in {key.name} than is worth copying at every step")

    def layouts(self, form: Form, depth: int = 0) -> Iterator[Layout]:
        if depth > _MAX_DEPTH:
            raise Unsupported("keeps containers on self that nest too deeply")
        for layout in map(Layout.find, list(form.layouts.values())):
            yield layout
            yield from self.layouts(self.facts.union(layout.forms), depth + 1)

    def extent(self, form: Form) -> int:
        """The words of a slot and of all that it may point at."""
        layouts = [layout.find() for layout in form.layouts.values()]
        return 2 + max((layout.size + _items(layout) * self.stride(layout) for layout in layouts), default=0)

    def stride(self, layout: Layout) -> int:
        """The room for what one item points at."""
        return self.extent(self.facts.union(layout.forms)) - 2

    def check(self, key: Key, assigned: bool) -> None:
        for layout in self.layouts(self.forms[key]):
            if LIVE in layout.flags:
                raise Unsupported(f"keeps a view of an array that changes in {key.name}; keep a copy")
            if (
                layout.is_list
                and {GROWS, CHANGED} <= layout.flags
                and not (assigned or SHRINKS in layout.flags)
            ):
                raise Unsupported(
                    f"lets a list in {key.name} grow at every step, and it is read or saved later; "
                    "keep a running total, or a deque with a maxlen"
                )

    def finish(self) -> None:
        self._strides = {one: self.stride(one) for form in self.forms.values() for one in self.layouts(form)}
        self._extents = {key: self.extent(form) for key, form in self.forms.items()}
        self._absent: defaultdict[str, set[Any]] = defaultdict(set)
        self._present = [
            key for key, prints in self.fixed.items() if any(one is not ABSENT for one in prints)
        ]
        for key in self.fixed.keys() - self._present:
            self._absent[key.group].add(key.name)
        self._changed_in_place = [
            key for key, form in self.forms.items() if any(CHANGED in one.flags for one in self.layouts(form))
        ]

    def pack(self, holders: Holders) -> list[float]:
        """A world's row, from its objects. The misfits that this raises are remembered."""
        words, names = [0.0] * self.size, names_of(holders)
        misfits = [key for key in self._present if self._differs(key, holders, names)]
        for group, absent in self._absent.items():
            misfits += (
                Key(group, name) for one in holders[group] for name in absent.intersection(namespace(one))
            )
        for key, form in self.forms.items():
            for place, holder in enumerate(holders[key.group]):
                address = self.offsets[key] + place * self._extents[key]
                try:
                    self._pack(
                        words, address, address + 2, form, namespace(holder).get(key.name, ABSENT), names
                    )
                except (Misfit, Unsupported):
                    misfits.append(key)
        misfits += filter(None, [self.shared_attribute(holders)])
        for key in misfits:
            self.remember(key, holders)
        if misfits:
            raise Misfit(misfits[0].name)
        return words

    def _pack(self, words: list[float], slot: int, room: int, form: Form, value: Any, names: Any) -> None:
        if type(value) in form.types:
            if not (isinstance(value, float | np.floating) or form.low <= int(value) <= form.high):
                raise Misfit
            words[slot : slot + 2] = NUMBER_TAG, float(value)
            return
        tag = self.facts.known_tag(self._as_template(value, names))
        if tag in form.tags and not isinstance(value, MUTABLE):
            words[slot] = tag
            return
        if (signature := signature_of(value)) not in form.layouts:
            alike = (tag for tag in form.tags if isinstance(self.facts.values[tag], MUTABLE))
            wanted = fingerprint(value, names)
            for words[slot] in (t for t in alike if fingerprint(self.facts.values[t], self.names) == wanted):
                return
            raise Misfit
        layout = form.layouts[signature].find()
        words[slot : slot + 2] = self.facts.layout_tag(layout), room
        if isinstance(value, np.ndarray):
            if self.is_live(value) or (value.dtype == np.int64 and value.size and abs(value).max() > EXACT):
                raise Misfit
            words[room : room + value.size] = value.ravel().tolist()
            return
        if len(value) > _items(layout) or layout.length not in (None, len(value)):
            raise Misfit
        words[room], stride = len(value), self._strides[layout]
        numbered = _numbered(value, lambda name: layout.keys.get(self._as_template(name, names)))
        for rank, (position, part) in enumerate(numbered):
            if position is None:
                raise Misfit
            if layout.is_keyed:
                words[room + 1 + 2 * len(layout.keys) + rank] = position
            inner = layout.forms[0 if layout.is_list else position]
            self._pack(
                words, room + 1 + 2 * position, room + layout.size + position * stride, inner, part, names
            )

    def _as_template(self, value: Any, names: Mapping[int, Any]) -> Any:
        return self.template[name[0]][name[1]] if (name := names.get(id(value))) else value

    def shared_attribute(self, holders: Holders) -> Key | None:
        """One that kernels change in place, though something else refers to it too."""
        for key in self._changed_in_place:
            for holder in holders[key.group]:
                if self._is_shared(self.forms[key], [namespace(holder).get(key.name)]):
                    return key
        return None

    def _is_shared(self, form: Form, box: list[Any]) -> bool:
        layout = next((one for one in form.layouts.values() if _fits(one, box[0])), None)
        if layout is None:
            return False
        if CHANGED in layout.find().flags:
            if _references(box) > _SOLE:
                return True
            if isinstance(box[0], np.ndarray) and box[0].base is not None:
                return _references([box[0].base]) > _SOLE
        inner, keys = self.facts.union(layout.find().forms), box[0] if isinstance(box[0], dict) else None
        places = keys or range(len(parts_of(box[0])) if inner.layouts else 0)
        return any(self._is_shared(inner, [box[0][place]]) for place in places)

    def unpack(self, words: list[float], holders: Holders) -> Iterator[tuple[dict[Any, Any], Any, Any]]:
        """The namespace, name and value of each attribute that kernels write."""
        swap = _swaps(self.template, holders)
        for key in (key for key in self.forms if key in self.written):
            for place, holder in enumerate(holders[key.group]):
                address = self.offsets[key] + place * self._extents[key]
                yield namespace(holder), key.name, self._unpack(words, address, self.forms[key], True, swap)

    def _unpack(self, words: list[float], slot: int, form: Form, is_tagged: bool, swap: Any) -> Any:
        tags = [
            *form.tags,
            *[NUMBER_TAG] * bool(form.types),
            *map(self.facts.layout_tag, form.layouts.values()),
        ]
        tag, payload = int(words[slot]) if is_tagged or len(tags) > 1 else tags[0], words[slot + 1]
        if tag == NUMBER_TAG:
            return _type_for(form, payload)(payload)
        if tag == ABSENT_TAG or tag in form.tags:
            return self._copied(self.facts.values[tag], swap)
        layout, room = form.layouts[self.facts.values[tag]].find(), int(payload)
        if layout.cls is np.ndarray:
            _, shape, types = layout.signature
            flat = words[room : room + int(np.prod(shape))]
            return np.array(flat, np.result_type(*types)).reshape(shape).copy()
        order, names = room + 1 + 2 * len(layout.keys), list(layout.keys)
        positions = [int(words[order + rank]) if names else rank for rank in range(int(words[room]))]
        parts = [
            self._unpack(
                words, room + 1 + 2 * at, layout.forms[0 if layout.is_list else at], bool(names), swap
            )
            for at in positions
        ]
        if not layout.is_keyed:
            return layout.cls(parts, *layout.signature[1:]) if layout.cls is deque else layout.cls(parts)
        table = {swap.get(id(names[at]), names[at]): part for at, part in zip(positions, parts, strict=True)}
        return layout.cls(*layout.signature[1:], table)


def _fits(layout: Layout, value: Any) -> bool:
    shape = getattr(value, "shape", None)
    return type(value) is layout.cls and (layout.cls is not np.ndarray or shape == layout.signature[1])


def _references(box: list[Any]) -> int:
    return sys.getrefcount(box[0])


def is_sole_reference(space: dict[Any, Any], name: Any) -> bool:
    return _references([space[name]]) <= _SOLE


_OWNER: list[Any] = [[]]
_SOLE = _references([_OWNER[0]])


def _items(layout: Layout) -> int:
    return len(layout.keys) if layout.is_keyed else layout.capacity


def _numbered(container: Any, position: Callable[[Any], Any]) -> list[tuple[Any, Any]]:
    if isinstance(container, dict):
        return [(position(name), part) for name, part in container.items()]
    return (
        [(position(name), None) for name in container]
        if isinstance(container, set)
        else [*enumerate(container)]
    )


def _swaps(source: Holders, target: Holders) -> dict[int, Any]:
    return {id(old): new for group in source for old, new in zip(source[group], target[group], strict=True)}


def _type_for(form: Form, value: float) -> type:
    """Memory does not say whether 2.0 was an int. What kernels store there is the best guide."""
    fitting = {"f": True, "i": value.is_integer(), "b": value in (0, 1)}
    ranked = sorted(
        (kind not in form.written, "ibf".index(letter), kind.__module__ == "builtins", kind.__name__, kind)
        for kind in form.types
        if fitting[letter := kind_of(frozenset({kind}))]
    )
    return ranked[0][-1]
