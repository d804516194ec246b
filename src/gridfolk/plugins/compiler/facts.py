"""What the attempts at a translation have learnt. A method is translated again until nothing is added."""

from collections import defaultdict, deque
from collections.abc import Hashable
from typing import Any

import numpy as np

from gridfolk.plugins.compiler.values import (
    ABSENT,
    EXACT,
    NUMBER_TYPES,
    Form,
    Layout,
    Restart,
    Site,
    Types,
    Unsupported,
)

ABSENT_TAG, NUMBER_TAG = 0, 1


class Facts:
    def __init__(self) -> None:
        self.revision = 0
        self.decisions: set[tuple[str, Site]] = set()
        self.forms: defaultdict[Site, Form] = defaultdict(Form)
        self.layouts: defaultdict[Site, dict[Any, Layout]] = defaultdict(dict)
        self.values: list[Any] = [ABSENT, None]
        """By tag: the known values that are stored anywhere, and the signatures of containers."""
        self._tags: dict[Hashable, int] = {id(ABSENT): ABSENT_TAG}

    def holds(self, decision: str, site: Site) -> bool:
        return (decision, site) in self.decisions

    def decide(self, decision: str, site: Site) -> Any:
        self.decisions.add((decision, site))
        self.revision += 1
        raise Restart

    def tag(self, value: Any) -> int:
        key = _identity(value)
        if key not in self._tags:
            self._tags[key] = len(self.values)
            self.values.append(value)
        return self._tags[key]

    def known_tag(self, value: Any) -> int | None:
        return self._tags.get(_identity(value))

    def layout_tag(self, layout: Layout) -> int:
        if layout.signature not in self._tags:
            self._tags[layout.signature] = len(self.values)
            self.values.append(layout.signature)
        return self._tags[layout.signature]

    def layout(self, site: Site, signature: tuple[Any, ...]) -> Layout:
        return self.layouts[site].setdefault(signature, new_layout(signature)).find()

    def flag(self, layout: Layout, flag: str) -> None:
        self._add(layout.find().flags, {flag})

    def allow_tag(self, form: Form, tag: int) -> None:
        self._add(form.tags, {tag})

    def allow_number(self, form: Form, types: Types, low: float, high: float, is_final: bool = True) -> None:
        """Bounds that keep growing, as a counter's do, jump to the widest."""
        low, high = max(low, -EXACT), min(high, EXACT)
        if types <= form.types and form.low <= low and high <= form.high:
            return
        form.growths += not is_final
        if form.growths > 2:
            low, high = (-EXACT if low < form.low else low), (EXACT if high > form.high else high)
        form.types, form.low, form.high = form.types | types, min(form.low, low), max(form.high, high)
        self.revision += 1

    def allow_layout(self, form: Form, layout: Layout) -> None:
        if layout.signature in form.layouts:
            self._merge(form.layouts[layout.signature].find(), layout.find())
        else:
            form.layouts[layout.signature] = layout
            self.revision += 1

    def allow_length(self, layout: Layout, length: int) -> None:
        self._add(layout.find().lengths, {length})
        self.allow_capacity(layout, length)

    def allow_capacity(self, layout: Layout, capacity: int) -> None:
        if capacity > layout.find().capacity:
            layout.find().capacity = capacity
            self.revision += 1

    def allow_key(self, layout: Layout, key: Any) -> int:
        layout = layout.find()
        if key not in layout.keys:
            layout.keys[key] = len(layout.forms)
            layout.forms.append(Form())
            self.revision += 1
        return layout.keys[key]

    def include(self, form: Form, other: Form) -> None:
        self._add(form.tags, other.tags)
        form.written |= other.written
        if other.types:
            self.allow_number(form, other.types, other.low, other.high)
        for layout in list(other.layouts.values()):
            self.allow_layout(form, layout)

    def union(self, forms: list[Form]) -> Form:
        """A form for passing use. Only what it merges counts as news."""
        joined = Form()
        for form in forms:
            joined.tags |= form.tags
            joined.types |= form.types
            joined.low, joined.high = min(joined.low, form.low), max(joined.high, form.high)
            for signature, layout in list(form.layouts.items()):
                self._merge(joined.layouts.setdefault(signature, layout).find(), layout.find())
        return joined

    def _merge(self, layout: Layout, other: Layout) -> None:
        if layout is other:
            return
        other.merged = layout
        self.revision += 1
        layout.flags |= other.flags
        layout.lengths |= other.lengths
        layout.capacity = max(layout.capacity, other.capacity)
        for key, form in zip(other.keys or range(len(other.forms)), other.forms, strict=True):
            position = self.allow_key(layout, key) if layout.is_keyed else key
            self.include(layout.find().forms[position], form)

    def _add(self, present: set[Any], more: set[Any]) -> None:
        if not more <= present:
            present |= more
            self.revision += 1


def new_layout(signature: tuple[Any, ...]) -> Layout:
    cls = signature[0]
    count = 1 if cls in (list, deque) else signature[1] if cls is tuple else 0
    return Layout(signature, forms=[Form() for _ in range(count)], capacity=count if cls is tuple else 0)


def signature_of(value: Any) -> tuple[Any, ...] | None:
    """That of a container which the kernel's memory can hold."""
    cls = type(value)
    if cls is np.ndarray:
        if value.dtype.type not in NUMBER_TYPES:
            raise Unsupported(f"uses an array of {value.dtype}")
        return cls, value.shape, frozenset({value.dtype.type})
    if cls is defaultdict and value.default_factory in (int, float, bool, list, dict, set):
        return cls, value.default_factory
    if cls is deque:
        return cls, value.maxlen
    return (cls, len(value)) if cls is tuple else (cls,) if cls in (list, dict, set) else None


def _identity(value: Any) -> Hashable:
    if type(value) is tuple:
        return ("tuple", *map(_identity, value))
    return (type(value).__name__, value) if type(value) in NUMBER_TYPES or type(value) is str else id(value)
