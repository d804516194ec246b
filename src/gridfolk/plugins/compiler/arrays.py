"""NumPy's arrays: views, broadcasting, and writes that can be undone."""

import itertools
import math
import operator
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from gridfolk.plugins.compiler.arithmetic import result_types
from gridfolk.plugins.compiler.facts import Facts
from gridfolk.plugins.compiler.memory import MAX_WORDS, Memory
from gridfolk.plugins.compiler.objects import Field, ObjectMap
from gridfolk.plugins.compiler.values import (
    CHANGED,
    COPY,
    EXACT,
    INT,
    LIVE,
    NUMBER_TYPES,
    Choice,
    Index,
    Items,
    Layout,
    Number,
    Tensor,
    Types,
    Unsupported,
    index_of,
    is_known,
    is_numeric,
    kind_of,
    most,
    plus,
    range_of,
    root_of,
    size_of,
    times,
)
from gridfolk.plugins.compiler.writer import Region

Shape = tuple[Any, ...]
At = tuple[Index, ...]
MAX_ARRAYS = 64
"""An entry of the undo log is an element's flat index times this, plus its array's number."""
_UNROLLED = 3


class ArrayOperations(Memory):
    def __init__(self, facts: Facts, reserved: int, objects: ObjectMap) -> None:
        super().__init__(facts, reserved)
        self.objects = objects
        self.parameters: dict[str, str] = {}
        """The kernel's name for each of the world's arrays that it takes."""
        self.undo_words = 1
        self._copied: set[Any] = set()
        self._written_in_loops: set[Any] = set()

    def items(self, value: Any) -> Items:
        raise NotImplementedError

    def parameter(self, array: str) -> str:
        if array not in self.parameters:
            self.parameters[array] = re.sub(r"\W", "_", f"{array}_{len(self.parameters)}_", flags=re.ASCII)
            if len(self.parameters) >= MAX_ARRAYS:
                raise Unsupported("uses too many of the world's arrays")
        return self.parameters[array]

    def field_array(self, field: Field, index: At) -> Tensor:
        array, name = self.objects.arrays[field.array], self.parameter(field.array)
        if array.dtype.type not in NUMBER_TYPES and not field.has_world_axis:
            raise Unsupported(f"reads an array of {array.dtype}")
        types, shape = frozenset({array.dtype.type}), array.shape[1 + len(index) :]
        view = Tensor(shape, types, name, lambda at: ("world", *index, *at), origin=field)
        view.low, view.high = field.low, field.high
        view.whole = f"{name}[{', '.join(map(str, ('world', *index)))}]"
        if field.window is not None:
            view.shape, strides = field.window
            view.at = lambda at: ("world", plus(*index, *map(times, at, strides)))
        if field.has_world_axis:
            view.shape, view.whole = (1, *shape), f"{name}[world : world + 1]"
            view.at = lambda at: ("world", *at[1:])
        return view

    def array_at(self, pointer: Index, layout: Layout) -> Tensor:
        _, shape, types = layout.signature
        return Tensor(shape, types, "work", _contiguous(pointer, shape), layout, pointer)

    def read(self, array: Tensor, at: Sequence[Index]) -> Number:
        code = f"{array.array}[{', '.join(map(str, array.at(at)))}]"
        kind, dtype = kind_of(array.types), np.dtype(np.float64)
        if isinstance(array.origin, Field):
            dtype = self.objects.arrays[array.origin.array].dtype
        if dtype == np.float32 or dtype.kind == "u":
            code = f"np.{'float64' if dtype.kind == 'f' else 'int64'}({code})"
        elif dtype.kind == "f" and kind != "f":
            code = f"int({code})" if kind == "i" else f"{code} != 0"
        name = self.let(code, array.array if isinstance(array.origin, Field) else "item")
        if kind != "i":
            return Number(name, array.types, *((0, 1) if kind == "b" else ()))
        low, high = (-(2**63), 2**63) if dtype == np.int64 else range_of(array.types)
        if array.layout is None or CHANGED not in array.layout.find().flags:
            low, high = max(low, array.low), min(high, array.high)
        return Number(name, array.types, low, high)

    def write(self, array: Tensor, at: Sequence[Index], value: Any) -> Number:
        number = self.number(value)
        if len(array.types) > 1:
            # Its dtype may be a whole one, which would cut this value.
            number = self.variable(self.convert(number, array.types))
            self.fail_if(f"{number.code} != np.floor({number.code})")
        number = self.convert(number, array.types)
        place = array.at(at)
        target = f"{array.array}[{', '.join(map(str, place))}]"
        if number.kind == "i":
            number = self.bounded(number, -EXACT, EXACT)
        if isinstance(field := array.origin, Field):
            number = self.bounded(number, field.low, field.high)
            if field.array not in self.objects.outputs:
                self._log(field.array, place[1:], target)
        self.emit(f"{target} = {number.code}")
        return number

    def _log(self, array: str, place: Sequence[Index], target: str) -> None:
        flat = _contiguous(0, self.objects.arrays[array].shape[1:])(place)[0]
        self.undo_words += 2 * self.turns
        if self.undo_words > MAX_WORDS // 2:
            self.fail_if("logged + 2 > len(undo)")
        entry = plus(times(flat, MAX_ARRAYS), list(self.parameters).index(array))
        self.emit(f"undo[logged] = {entry}; undo[logged + 1] = {target}; logged += 2")

    def writing(self, array: Any) -> Tensor:
        """The array as one that can be written to."""
        if not isinstance(array, Tensor) or not isinstance(array.origin, Field):
            self.changing(array, False)
        if not isinstance(array, Tensor):
            raise Unsupported("writes to one of several arrays")
        if isinstance(array.origin, Field):
            if not array.origin.writable:
                raise Unsupported(f"writes to the world's {array.origin.array}, which it may only read")
            if mark := self.objects.marks.get(array.origin.array):
                self.emit(f"{self.parameter(mark)}[world] = True")
        if _memory_of(array) in self._copied:
            raise Unsupported("changes an array of which a view is kept; keep a copy of that instead")
        if self.turns > 1:
            self._written_in_loops.add(_memory_of(array))
        return array

    def whole_array(self, value: Tensor) -> Tensor:
        """A view is kept as a copy, which is the same as long as neither is changed."""
        if value.pointer is not None:
            return value
        if not is_known(value.shape):
            raise Unsupported("keeps an array whose shape varies")
        if self.turns > 1 and _memory_of(value) in self._written_in_loops:
            raise Unsupported("keeps a view of an array that changes; keep a copy of it instead")
        self._copied.add(_memory_of(value))
        copy = self.elementwise(lambda item: item, value)
        assert copy.layout is not None
        self.facts.flag(copy.layout, COPY)
        if getattr(value.origin, "is_live", False) or (value.layout and CHANGED in value.layout.find().flags):
            self.facts.flag(copy.layout, LIVE)
        return copy

    # Making arrays

    def each_index(self, shape: Shape, run: Callable[[At], Any], at: At = ()) -> None:
        if is_known(shape) and math.prod(shape) <= _UNROLLED:
            for rest in itertools.product(*map(range, shape)):
                run((*at, *rest))
        else:
            self.repeat(shape[0], lambda index: self.each_index(shape[1:], run, (*at, index.code)))

    def build(
        self, shape: Shape, fill: Callable[[Callable[[At, Any], None]], Any], types: Any = None
    ) -> Tensor:
        """A new array. `fill` gets a function that sets an element. Without `types`, the elements decide."""
        site = (*self.site, "array")
        pointer, elements = self.allocate(max(1, size_of(shape)), site), []
        place = _contiguous(pointer, shape)

        def put(at: At, value: Any) -> None:
            number = self.number(value) if types is None else self.convert(self.number(value), types)
            elements.append(number if number.kind == "f" else self.bounded(number, -EXACT, EXACT))
            self.emit(f"work[{place(at)[0]}] = {elements[-1].code}")

        fill(put)
        found = types or frozenset({np.float64})
        for position, element in enumerate(elements if types is None else ()):
            found = result_types(_promoted, found if position else element.types, element.types)
        layout = self.facts.layout(site, (np.ndarray, tuple(map(most, shape)), found))
        array = Tensor(shape, found, "work", place, layout, pointer if is_known(shape) else None)
        array.low = min((element.low for element in elements), default=0)
        array.high = max((element.high for element in elements), default=0)
        return array

    def tensor(self, value: Any, types: Types | None = None) -> Tensor:
        """As `np.asarray`. `types` counts only for lists."""
        if isinstance(value, Tensor):
            return value
        options = value.options if isinstance(value, Choice) else {0: value}
        if all(type(option) is np.ndarray for option in options.values()):
            return self._constant_array(value, options)
        if is_numeric(value):
            return self.build((), lambda put: put((), value), types)
        if isinstance(value, Choice):
            return self._one_array(self.split(value, lambda one: self.tensor(one, types)))
        items = self.items(value)
        if items.region is not None:
            raise Unsupported("makes an array of an iterator")
        first = self.attempt(lambda: self._operand(items.get(0))).value if most(items.length) else None
        inner = first.shape if isinstance(first, Tensor) else ()

        def fill(put: Callable[[At, Any], None]) -> None:
            def line(index: Any) -> Any:
                item = self._operand(items.get(index))
                if not isinstance(item, Tensor):
                    return self.fail() if inner else put((index_of(index),), item)
                self.same_shape(item.shape, inner)
                return self.each_index(inner, lambda at: put((index_of(index), *at), self.read(item, at)))

            if isinstance(value, list | tuple):
                for index in range(len(value)):
                    line(index)
            else:
                self.repeat(items.length, line)

        if not is_known(inner):
            raise Unsupported("stacks arrays whose shapes vary")
        return self.build((self.likely_length(value, items), *inner), fill, types)

    def likely_length(self, value: Any, items: Items) -> Any:
        """A list that seems to get an item in every turn of a loop is held to that."""
        if isinstance(items.length, Number) and getattr(value, "regions", None) and value.is_full:
            self.same_shape((items.length,), (value.count,))
            return value.count
        return items.length

    def _one_array(self, value: Any) -> Tensor:
        if not isinstance(value, Tensor):
            raise Unsupported("uses an array whose shape or dtype varies")
        return value

    def _constant_array(self, value: Any, options: dict[int, np.ndarray]) -> Tensor:
        first = next(iter(options.values()))
        if any((array.shape, array.dtype) != (first.shape, first.dtype) for array in options.values()):
            raise Unsupported("uses an array whose shape or dtype varies")
        for array in options.values():
            # The kernel reads a copy, so the array must not be changed while we translate.
            if (birth := self.births.get(id(root_of(array)))) and birth.region:
                self.births[id(birth.value)] = birth._replace(region=Region())
        starts = {key: self.array_constants(array) for key, array in options.items()}
        start = self.look_up(value.index, starts) if isinstance(value, Choice) else starts[0]
        view = Tensor(
            first.shape, frozenset({first.dtype.type}), "constants", _contiguous(start, first.shape)
        )
        view.origin = value
        if first.size and first.dtype.kind in "iu":
            view.low = min(int(array.min()) for array in options.values())
            view.high = max(int(array.max()) for array in options.values())
        return view

    def _operand(self, value: Any) -> Any:
        return value if is_numeric(value) else self.tensor(value)

    def same_shape(self, shape: Shape, other: Shape) -> None:
        if len(shape) != len(other):
            self.fail()
        for a, b in zip(shape, other, strict=True):
            if index_of(a) != index_of(b):
                self.fail() if is_known((a, b)) else self.fail_if(f"{index_of(a)} != {index_of(b)}")

    def broadcast(self, shapes: Sequence[Shape]) -> Shape:
        shape = []
        for sizes in itertools.zip_longest(*map(reversed, shapes), fillvalue=1):
            longer = sorted((size for size in sizes if size != 1), key=lambda size: isinstance(size, Number))
            for size in longer[1:]:
                self.same_shape((size,), (longer[0],))
            shape.append(longer[0] if longer else 1)
        return tuple(reversed(shape))

    def element(self, operand: Any, at: At) -> Any:
        if not isinstance(operand, Tensor):
            return operand
        pairs = zip(reversed(operand.shape), reversed((0,) * len(operand.shape) + at), strict=False)
        return self.read(operand, [0 if size == 1 else index for size, index in pairs][::-1])

    def elementwise(self, function: Callable[..., Any], *values: Any, types: Types | None = None) -> Tensor:
        operands = [self._operand(value) for value in values]
        operands = [self.variable(v) if isinstance(v, Number) else v for v in operands]
        shape = self.broadcast([operand.shape for operand in operands if isinstance(operand, Tensor)])

        def fill(put: Callable[[At, Any], None]) -> None:
            self.each_index(shape, lambda at: put(at, function(*(self.element(v, at) for v in operands))))

        return self.build(shape, fill, types)

    def assign_array(self, target: Tensor, value: Any, mask: Tensor | None = None) -> None:
        target, value = self.writing(target), self._operand(value)
        if isinstance(value, Tensor):
            if _memory_of(value) == _memory_of(target):
                value = self.elementwise(lambda item: item, value)
            shape = self.broadcast([target.shape, value.shape])
            self.same_shape(shape, (1,) * (len(shape) - len(target.shape)) + target.shape)

        def put(at: At) -> None:
            if mask is None:
                self.write(target, at, self.element(value, at))
            else:
                runs = [lambda: self.write(target, at, value) and None, lambda: None]
                self.branches([self.read(mask, at).code], runs)

        self.each_index(target.shape, put)

    # Indexing

    def position(self, value: Any, length: int | Number) -> Any:
        """An index from 0, by Python's rules."""
        index = self.whole(value)
        if isinstance(length, int):
            if isinstance(index, int):
                return index % length if -length <= index < length else self.fail()
            number = self.variable(self.bounded(index, -length, length - 1), "index")
        else:
            number = self.variable(self.number(index), "index")
            self.fail_if(f"not -{length.code} <= {number.code} < {length.code}")
        if number.low >= 0:
            return replace(number, high=min(number.high, most(length) - 1))
        code = f"{number.code} + {index_of(length)} if {number.code} < 0 else {number.code}"
        return Number(self.let(code, "index"), INT, 0, most(length) - 1)

    def span(self, part: slice, length: int | Number) -> tuple[Any, int, Any]:
        """A slice's start, step and length."""
        if is_known((part, length)):
            covered = self.tabulate(lambda: range(*part.indices(most(length))))
            return covered.start, covered.step, len(covered)
        if part.step is not None:
            raise Unsupported("takes a slice with a step, where its ends or the length vary")

        def clipped(end: Any, default: Any) -> Number:
            number = self.variable(self.number(default if end is None else self.whole(end)))
            if number.low < 0:
                wrapped = self.extreme(operator.gt, self.calculate(operator.add, number, length), 0)
                number = self.either(f"{number.code} < 0", wrapped, number)
            return replace(self.variable(self.extreme(operator.lt, number, length)), low=0)

        start = clipped(part.start, 0)
        count = self.calculate(operator.sub, clipped(part.stop, length), start)
        return start, 1, self.variable(self.extreme(operator.gt, count, 0), "length")

    def view(self, array: Tensor, key: Any) -> Tensor:
        """Indexing by numbers, slices, None and `...`."""
        parts = list(key) if type(key) is tuple else [key]
        missing = len(array.shape) - sum(part is not None and part is not ... for part in parts)
        place = next((place for place, part in enumerate(parts) if part is ...), len(parts))
        parts[place : place + 1] = [slice(None)] * missing if missing >= 0 else self.fail()
        shape: list[Any] = []
        axes: list[tuple[Index, int, int]] = []
        for part in parts:
            if part is None:
                shape.append(1)
            elif isinstance(part, slice):
                start, step, count = self.span(part, array.shape[len(axes)])
                axes.append((index_of(start), step, len(shape)))
                shape.append(count)
            elif not is_numeric(part) or self.number(part).types & {bool, np.bool_}:
                raise Unsupported("mixes kinds of index; use numbers and slices, one mask, or arrays alone")
            else:
                axes.append((index_of(self.position(part, array.shape[len(axes)])), 0, 0))

        def at(index: Sequence[Index]) -> Sequence[Index]:
            return array.at([plus(start, step and times(index[axis], step)) for start, step, axis in axes])

        whole = ""
        if array.whole.endswith("[world : world + 1]") and key == 0:
            whole = array.whole.replace(" : world + 1", "")
        return replace(array, shape=tuple(shape), at=at, pointer=None, whole=whole)

    def reshaped(self, array: Tensor, shape: Shape) -> Tensor:
        def at(index: Sequence[Index]) -> Sequence[Index]:
            flat, place = _contiguous(0, shape)(index)[0], []
            if array.pointer is not None:
                return (plus(array.pointer, flat),)
            for size in map(index_of, reversed(array.shape[1:])):
                is_fixed = isinstance(flat, int) and isinstance(size, int)
                flat, rest = divmod(flat, size) if is_fixed else (f"({flat} // {size})", f"({flat} % {size})")  # type: ignore[operator]
                place.append(rest)
            return array.at([flat, *reversed(place)][: len(array.shape)])

        return replace(array, shape=shape, at=at, pointer=None, whole="")

    def transpose(self, value: Any, *axes: Any) -> Tensor:
        array = self.tensor(value)
        order = self.tabulate(lambda: np.empty(range(len(array.shape))).transpose(*axes).shape)

        def at(index: Sequence[Index]) -> Sequence[Index]:
            return array.at([index[order.index(axis)] for axis in range(len(order))])

        return replace(array, shape=tuple(array.shape[axis] for axis in order), at=at, pointer=None, whole="")

    def size(self, array: Tensor) -> Any:
        size: Any = 1
        for length in array.shape:
            size = size * length if is_known((size, length)) else self.calculate(operator.mul, size, length)
        return self.variable(size, "size") if isinstance(size, Number) else size


def _contiguous(start: Index, shape: Shape) -> Callable[[Sequence[Index]], Sequence[Index]]:
    strides = [size_of(shape[axis + 1 :]) for axis in range(len(shape))]
    return lambda at: (plus(start, *map(times, at, strides)),)


def _memory_of(array: Tensor) -> Any:
    return array.layout.find() if array.layout else array.array


def _promoted(first: Any, second: Any) -> Any:
    return np.array([first, second])[0]
