"""Values that depend on the path taken: branches and their results, variables, and containers in memory.

A container stays a Python object for as long as every change to it is certain. Otherwise it is made in the
kernel's array `work`, and passed around as a pointer, so that two names for it behave as in Python.
"""

import itertools
import math
from collections import deque
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from gridfolk.plugins.compiler.arithmetic import Arithmetic
from gridfolk.plugins.compiler.facts import ABSENT_TAG, NUMBER_TAG, Facts, signature_of
from gridfolk.plugins.compiler.values import (
    ABSENT,
    CHANGED,
    COPY,
    EXACT,
    GONE,
    KEPT,
    NUMBER_TYPES,
    Choice,
    Form,
    Index,
    Jumped,
    Layout,
    Number,
    Ref,
    Site,
    Symbolic,
    Tensor,
    Unsupported,
    class_name,
    is_known,
    is_numeric,
    is_plain,
    kind_of,
    parts_of,
    plus,
    root_of,
    times,
)
from gridfolk.plugins.compiler.writer import Assignment, Case, Region, conditional

MAX_WORDS = 2**20
MAX_TABLE = 70_000
MUTABLE = (list, dict, set, deque, np.ndarray)
IN_MEMORY = "in memory"


class Slot(NamedTuple):
    """Where a value of some form is kept. The tag says which of the form's cases the payload is."""

    tag: str
    payload: str
    always_tagged: bool = False

    @property
    def in_memory(self) -> bool:
        return self.tag.endswith("]")


class Birth(NamedTuple):
    value: Any
    site: Site
    region: Region | None
    """None for one that must not be changed."""


def slot_at(address: Index, always_tagged: bool = False) -> Slot:
    return Slot(f"work[{address}]", f"work[{plus(address, 1)}]", always_tagged)


class Memory(Arithmetic):
    def __init__(self, facts: Facts, reserved: int) -> None:
        super().__init__()
        self.facts, self.site = facts, Site()
        self.words, self.more_words = reserved, 0
        """Memory at fixed addresses, and what loops may take after it."""
        self.births: dict[int, Birth] = {}
        self.outside: dict[int, tuple[Any, Any]] = {}
        """Containers that were there before the call, each with the attribute that holds it, if any."""

    def array_at(self, pointer: Index, layout: Layout) -> Tensor:
        raise NotImplementedError

    def whole_array(self, value: Any) -> Tensor:
        raise NotImplementedError

    def keep_as_state(self, attribute: Any) -> None:
        raise NotImplementedError

    # Choices

    def choose(self, index: Index, options: dict[int, Any]) -> Any:
        """`options[index]`, where an option that is `GONE` is one for which Python raises."""
        good = {key: value for key, value in options.items() if value is not GONE}
        if not good:
            self.fail()
        index = str(index)
        if len(good) < len(options):
            index = self.named(index)
            self.fail_if(self._among(index, options.keys() - good.keys(), options))
        first = next(iter(good.values()))
        if all(_is_same(value, first) for value in good.values()):
            return first
        return Choice(self.named(index, "which"), good)

    def _among(self, index: str, keys: Any, options: dict[int, Any]) -> str:
        if len(keys) == 1:
            return f"{index} == {min(keys)}"
        return f"{self.look_up(index, {key: int(key in keys) for key in options})} != 0"

    def tabulate(self, function: Callable[..., Any], *values: Any) -> Any:
        """Call a function now, for every option of the values that are choices."""

        def result(*arguments: Any) -> Any:
            try:
                with np.errstate(all="raise", under="ignore"):
                    return function(*arguments)
            except (ArithmeticError, LookupError, TypeError, ValueError, AttributeError):
                return GONE

        keys: dict[str, list[int]] = {}
        for value in values:
            if isinstance(value, Choice):
                keys[value.index] = [
                    key for key in keys.get(value.index, value.options) if key in value.options
                ]
        if not keys:
            return self.fail() if (value := result(*values)) is GONE else value
        spans = [max(used, default=0) - min(used, default=0) + 1 for used in keys.values()]
        if math.prod(spans) > MAX_TABLE:
            raise Unsupported("needs a table with too many cases")
        strides = [math.prod(spans[axis + 1 :]) for axis in range(len(spans))]
        options = {}
        for chosen in itertools.product(*keys.values()):
            at = dict(zip(keys, chosen, strict=True))
            arguments = (v.options[at[v.index]] if isinstance(v, Choice) else v for v in values)
            options[sum(map(math.prod, zip(chosen, strides, strict=True)))] = result(*arguments)
        return self.choose(plus(*map(times, keys, strides)), options)

    def enumerated(self, value: Any) -> Any:
        """A value as a known one or a choice of those, as the key of a dict must be."""
        if isinstance(value, Number) and value.kind != "f" and value.high - value.low < 4096:
            cls = min(value.types, key=str)
            options = {key: cls(key) for key in range(int(value.low), int(value.high) + 1)}
            return self.choose(self.code_as(value, "i"), options)
        if type(value) is tuple and not is_known(value):
            return self.tabulate(lambda *parts: parts, *map(self.enumerated, value))
        if not is_known(list(value.options.values()) if isinstance(value, Choice) else value):
            raise Unsupported(f"makes a key or a text of a {class_name(value)} that can have too many values")
        return value

    def split(self, choice: Choice, run: Callable[[Any], Any], key: Any = None, opens: bool = True) -> Any:
        """Write a branch for each option, or for each group of them with the same `key`."""
        groups: dict[Any, dict[int, Any]] = {}
        for position, option in choice.options.items():
            groups.setdefault(position if key is None else key(option), {})[position] = option
        if len(groups) == 1:
            return run(choice)

        def branch(options: dict[int, Any]) -> Callable[[], Any]:
            chosen = self.choose(choice.index, options)
            return lambda: run(self.opened(chosen) if opens else chosen)

        tests = [self._among(choice.index, options, choice.options) for options in list(groups.values())[:-1]]
        return self.branches(tests, [branch(options) for options in groups.values()])

    def branches(self, tests: Sequence[str], runs: Sequence[Callable[[], Any]]) -> Any:
        """`if`, `elif` and `else`. Gives the value of the branch that was taken."""
        with self.branching():
            cases = [self.attempt(run) for run in runs]
            if len(cases) == 2 and all(not case.body and is_numeric(case.value) for case in cases):
                return self.either(tests[0], cases[0].value, cases[1].value)
            for position, case in enumerate(cases):
                keyword = "if" if position == 0 else "elif" if position < len(tests) else "else"
                self.emit(conditional(keyword, "".join(tests[position : position + 1]), case.body))
        return self.join(cases)

    def join(self, cases: Sequence[Case]) -> Any:
        """One value for those of several branches, which have just been written."""
        cases = [case for case in cases if case.value is not GONE]
        if not cases:
            raise Jumped
        first = cases[0].value
        if all(_is_same(case.value, first) for case in cases):
            return first
        if all(type(case.value) is tuple and len(case.value) == len(first) for case in cases):
            return tuple(self.join([Case(body, v[part]) for body, v in cases]) for part in range(len(first)))
        name = self.name("result")
        slot, stored = Slot(f"{name}_tag", name), []
        for body, value in cases:
            with self.within(body):
                stored.append(self._storable(value))
        form = self.facts.union([self._form_of(value) for value in stored])
        for case, value in zip(cases, stored, strict=True):
            with self.within(case.body):
                self._write(slot, form, value)
        return self.load(slot, form)

    # Slots

    def store(self, slot: Slot, forms: Sequence[Form], value: Any) -> None:
        """Write a value into a slot that has one of these forms."""
        value = self._storable(value)
        added = self._form_of(value)
        for layout in added.layouts.values():
            self.facts.flag(layout, KEPT)
        for form in forms:
            if isinstance(value, Number):
                self.facts.allow_number(form, added.types, added.low, added.high, is_final=False)
            self.facts.include(form, added)
            form.written |= added.types
        self._write(slot, forms[0], value)

    def _storable(self, value: Any) -> Any:
        if isinstance(value, Choice):
            if is_numeric(value) and all(type(v) in NUMBER_TYPES for v in value.options.values()):
                return self.number(value)
            return Choice(value.index, {key: self._storable(v) for key, v in value.options.items()})
        if isinstance(value, Tensor):
            return self.whole_array(value)
        if birth := self.births.get(id(root_of(value))):
            self.facts.decide(IN_MEMORY, birth.site)
        if type(value) is tuple and not (is_known(value) and _is_frozen(value)):
            return self.to_memory(value, (*self.site, "tuple"))
        if isinstance(value, Number | Ref) or is_known(value):
            return value
        raise Unsupported(f"keeps a {class_name(value)} for later")

    def _form_of(self, value: Any) -> Form:
        if isinstance(value, Choice):
            return self.facts.union([self._form_of(option) for option in value.options.values()])
        if isinstance(value, Ref | Tensor):
            assert value.layout is not None
            return Form(layouts={value.layout.signature: value.layout})
        if isinstance(value, Number) or type(value) in NUMBER_TYPES:
            types = value.types if isinstance(value, Number) else frozenset({type(value)})
            if kind_of(types) == "f":
                return Form(types=types, low=-EXACT, high=EXACT)
            number = self.number(value)
            return Form(types=types, low=max(number.low, -EXACT), high=min(number.high, EXACT))
        return Form({self.facts.tag(value)})

    def _write(self, slot: Slot, form: Form, value: Any) -> None:
        def put(target: str, code: Index) -> None:
            self.emit(f"{target} = {code}" if slot.in_memory else Assignment(target, str(code)))

        kind = _payload_kind(slot, form)
        if isinstance(value, Choice):
            if not all(is_known(v) and type(v) not in NUMBER_TYPES for v in value.options.values()):
                self.split(value, lambda v: self._write(slot, form, self._storable(v)), _payload_key, False)
                return
            tag = self.look_up(value.index, {key: self.facts.tag(v) for key, v in value.options.items()})
        elif isinstance(value, Ref | Tensor):
            assert value.layout is not None
            tag = self.facts.layout_tag(value.layout)
            put(slot.payload, f"1.0 * {value.pointer}" if kind == "f" else str(value.pointer))
        elif isinstance(value, Number) or type(value) in NUMBER_TYPES:
            number, tag = self.number(value), NUMBER_TAG
            number = number if number.kind == "f" else self.bounded(number, -EXACT, EXACT)
            put(slot.payload, number.code if slot.in_memory else self.code_as(number, kind))
        else:
            tag = self.facts.tag(value)
        if slot.always_tagged or not slot.in_memory or _cases(form) > 1:
            put(slot.tag, tag)

    def declare(self, name: str, form: Form) -> Slot:
        """A variable of the kernel, at first unset."""
        slot = Slot(f"{name}_tag", name)
        self.emit(Assignment(slot.tag, str(ABSENT_TAG)))
        self.emit(Assignment(name, {"f": "0.0", "i": "0", "b": "False"}[_payload_kind(slot, form)]))
        return slot

    def load(self, slot: Slot, form: Form, may_be_absent: bool = False) -> Any:
        options = {tag: self.facts.values[tag] for tag in sorted(form.tags)}
        if may_be_absent:
            options[ABSENT_TAG] = ABSENT
        if form.types or form.layouts:
            payload, kind = self.let(slot.payload, slot.payload.partition("[")[0]), _payload_kind(slot, form)
            whole = f"int({payload})" if kind == "f" else payload
            if form.types:
                wanted = kind_of(form.types)
                code = payload if wanted == kind else whole if wanted == "i" else f"({payload} != 0)"
                bounds = (-math.inf, math.inf) if wanted == "f" else (form.low, form.high)
                options[NUMBER_TAG] = Number(code, form.types, *bounds)
            for layout in map(Layout.find, form.layouts.values()):
                value = self.array_at(whole, layout) if layout.cls is np.ndarray else Ref(whole, layout)
                options[self.facts.layout_tag(layout)] = value
        if len(options) < 2:
            return self.opened(next(iter(options.values()))) if options else self.fail()
        return Choice(self.let(f"int({slot.tag})" if slot.in_memory else slot.tag, "tag"), options)

    def present(self, value: Any, default: Any = GONE) -> Any:
        """Without the case that it is absent, in which Python raises unless there is a default."""
        if value is ABSENT:
            return self.fail() if default is GONE else default
        if not isinstance(value, Choice) or not any(v is ABSENT for v in value.options.values()):
            return value
        if default is not GONE and not (is_known(default) and not isinstance(default, MUTABLE)):
            return self.split(value, lambda one: default if one is ABSENT else one, lambda v: v is ABSENT)
        options = {key: default if option is ABSENT else option for key, option in value.options.items()}
        return self.opened(self.choose(value.index, options))

    def opened(self, value: Any) -> Any:
        """A tuple never changes, so its items can be read at once."""
        if not (isinstance(value, Ref) and value.layout.cls is tuple):
            return value
        forms = enumerate(value.layout.find().forms)
        return tuple(self.load(slot_at(plus(value.pointer, 1 + 2 * item)), form) for item, form in forms)

    # Containers

    def allocate(self, size: int, site: Site) -> Index:
        if size > MAX_WORDS:
            raise Unsupported("makes a list or array that is too large, or whose size has no bound")
        is_kept = any(KEPT in layout.find().flags for layout in self.facts.layouts[site].values())
        if self.turns == 1 or not is_kept:
            self.words += size
            return self.words - size
        pointer = self.let("free", "pointer")
        self.emit(f"free += {size}")
        self.more_words += size * self.turns
        self.fail_if("free > len(work)")
        return pointer

    def copy_words(self, target: str, start: Index, source: str, origin: Index, count: int) -> None:
        """`target` and `source` are formats for an index."""

        def copy(word: Index) -> None:
            self.emit(f"{target.format(plus(start, word))} = {source.format(plus(origin, word))}")

        if count > 2:
            self.repeat(count, lambda word: copy(word.code))
        for word in range(count if count <= 2 else 0):
            copy(word)

    def born(self, value: Any, site: Site, may_change: bool = True) -> Any:
        """Note the containers in a new value, and move those into memory that must be there."""
        if type(value) is tuple:
            parts = [self.born(part, (*site, "in"), may_change) for part in value]
            return value if all(map(_is_same, parts, value)) else tuple(parts)
        if not isinstance(value, MUTABLE) or id(root_of(value)) in self.births:
            return value
        if id(root_of(value)) in self.outside:
            return value
        if isinstance(value, list | dict):
            for key, part in list(value.items() if isinstance(value, dict) else enumerate(value)):
                value[key] = self.born(part, (*site, "in"), may_change)
        if self.facts.holds(IN_MEMORY, site):
            moved = self.to_memory(value, site)
            if not may_change:
                self.facts.flag(moved.layout, COPY)
            return moved
        self.births[id(root_of(value))] = Birth(root_of(value), site, self.region if may_change else None)
        return value

    def changing(self, value: Any, is_certain: bool = True) -> None:
        """Call this before a change to a container. If it returns, a Python object can be changed now."""
        if isinstance(value, Choice):
            for option in value.options.values():
                self.changing(option, False)
        elif isinstance(value, Ref | Tensor) and value.layout is not None:
            if COPY in value.layout.find().flags:
                raise Unsupported("changes a list or array that is also part of another; change a copy")
            self.facts.flag(value.layout, CHANGED)
        elif isinstance(value, Tensor):
            self.changing(value.origin, False)
        elif (birth := self.births.get(id(root_of(value)))) and birth.region:
            if birth.region is not self.region or not is_certain:
                self.facts.decide(IN_MEMORY, birth.site)
        elif isinstance(value, MUTABLE):
            if attribute := self.outside.get(id(root_of(value)), (None, None))[1]:
                self.keep_as_state(attribute)
            raise Unsupported(f"changes a {class_name(value)} that is not the plug-in's own; keep it on self")

    def to_memory(self, value: Any, site: Site) -> Any:
        if (signature := signature_of(value)) is None:
            raise Unsupported(f"needs a {class_name(value)} that varies; use a list, dict, set or array")
        layout, facts = self.facts.layout(site, signature), self.facts
        if isinstance(value, np.ndarray):
            pointer = self.allocate(layout.size, site)
            self.copy_words("work[{}]", pointer, "constants[{}]", self.array_constants(value), value.size)
            return self.array_at(pointer, layout)
        if layout.is_keyed:
            positions = [facts.allow_key(layout, key) for key in value]
            items: list[Any] = list(value.values()) if isinstance(value, dict) else [None] * len(value)
        else:
            positions, items = list(range(len(value))), list(value)
        facts.allow_length(layout, len(items))
        # What is known goes into an image, which one loop copies.
        image = [float(len(items))] + [0.0] * (layout.size - 1 if layout.is_keyed else 2 * len(items))
        pointer, later = self.allocate(layout.size, site), []
        for rank, (position, item) in enumerate(zip(positions, items, strict=True)):
            form = layout.forms[0 if layout.is_list else position]
            if layout.is_keyed:
                image[1 + 2 * len(layout.keys) + rank] = position
            if type(item) in NUMBER_TYPES and abs(float(item)) <= EXACT:
                facts.include(form, self._form_of(item))
                form.written |= {type(item)}
                image[1 + 2 * position : 3 + 2 * position] = NUMBER_TAG, float(item)
            elif is_plain(item) and type(item) not in NUMBER_TYPES and _is_frozen(item):
                facts.allow_tag(form, facts.tag(item))
                image[1 + 2 * position] = facts.tag(item)
            else:
                later.append((slot_at(plus(pointer, 1 + 2 * position), layout.is_keyed), form, item))
        self.copy_words("work[{}]", pointer, "constants[{}]", self.add_constants(image), len(image))
        for slot, form, item in later:
            self.store(slot, [form], item)
        return Ref(pointer, layout.find(), tuple(self.regions), len(items))

    def array_constants(self, array: np.ndarray) -> int:
        signature_of(array)
        if array.size > MAX_WORDS or (array.dtype.kind == "i" and array.size and abs(array).max() > EXACT):
            raise Unsupported("uses an array that is too large, or has whole numbers of more than 53 bits")
        return self.add_constants(array.astype(np.float64).ravel().tolist())


def _is_same(value: Any, other: Any) -> bool:
    if value is other:
        return True
    is_simple = type(value) is type(other) and (type(value) is str or type(value) in NUMBER_TYPES)
    return is_simple and repr(value) == repr(other)


def _is_frozen(value: Any) -> bool:
    return not isinstance(value, MUTABLE) and all(map(_is_frozen, parts_of(value)))


def _cases(form: Form) -> int:
    return len(form.tags) + bool(form.types) + len(form.layouts)


def _payload_kind(slot: Slot, form: Form) -> str:
    kind = kind_of(form.types) if form.types else "i"
    return "f" if slot.in_memory else "i" if kind == "b" and form.layouts else kind


def _payload_key(value: Any) -> Any:
    return id(value) if isinstance(value, Symbolic) else type(value) in NUMBER_TYPES
