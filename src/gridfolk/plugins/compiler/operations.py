"""Operators and NumPy's functions of elements, on whatever their operands are."""

import itertools
import math
import operator
from typing import Any

import numpy as np

from gridfolk.engine import Array, kernel, random_uniform
from gridfolk.plugins.compiler import library, numpy_library
from gridfolk.plugins.compiler.arithmetic import COMPARISONS, result_types
from gridfolk.plugins.compiler.containers import all_are, class_of, grouping, is_uniform
from gridfolk.plugins.compiler.objects import Field
from gridfolk.plugins.compiler.syntax import Syntax
from gridfolk.plugins.compiler.values import (
    FLOAT,
    NUMBER_TYPES,
    Choice,
    Number,
    Ref,
    Tensor,
    Types,
    Unsupported,
    class_name,
    constant_in,
    index_of,
    is_known,
    is_numeric,
    is_plain,
    is_table,
    kind_of,
    most,
    plus,
)

OPERATOR_UFUNCS: dict[Any, Any] = {
    np.add: operator.add,
    np.subtract: operator.sub,
    np.multiply: operator.mul,
    np.divide: operator.truediv,
    np.floor_divide: operator.floordiv,
    np.mod: operator.mod,
    np.power: operator.pow,
    np.negative: operator.neg,
    np.positive: operator.pos,
    np.abs: abs,
    np.equal: operator.eq,
    np.not_equal: operator.ne,
    np.less: operator.lt,
    np.less_equal: operator.le,
    np.greater: operator.gt,
    np.greater_equal: operator.ge,
}
LOGICAL_UFUNCS = {np.logical_and: "{} and {}", np.logical_or: "{} or {}", np.logical_xor: "{} != {}"}
LOGICAL_UFUNCS[np.logical_not] = "not {}"  # type: ignore[index]
_BOTH = (
    "sqrt exp expm1 log log2 log10 log1p sin cos tan tanh hypot fabs floor ceil trunc isnan isinf isfinite"
)
REAL_FUNCTIONS: dict[Any, str] = {
    **{getattr(module, name): name for module in (math, np) for name in _BOTH.split()},
    np.rint: "rint",
    np.arctan: "arctan",
    np.arctan2: "arctan2",
    np.sign: "sign",
    math.atan: "arctan",
    math.atan2: "arctan2",
    math.pow: "power",
    math.copysign: "copysign",
}
UFUNCS = (*OPERATOR_UFUNCS, *LOGICAL_UFUNCS, *REAL_FUNCTIONS, np.minimum, np.maximum)
_BLOCK = 128


class Operations(Syntax):
    def kernel_name(self, function: Any) -> str:
        raise NotImplementedError

    def refuse(self, reason: str) -> None:
        raise Unsupported(reason)

    def operate(self, function: Any, *operands: Any) -> Any:
        indices = {operand.index for operand in operands if isinstance(operand, Choice)}
        has_array, are_numbers = any(all_are(v, np.ndarray) for v in operands), all(map(is_numeric, operands))
        if (
            all(map(is_table, operands))
            and not (indices and has_array)
            and not (len(indices) > 1 and are_numbers)
        ):
            return self.tabulate(function, *operands)
        if are_numbers:
            return (
                self.calculate(function, *operands)
                if len(operands) == 2
                else self.negate(function, *operands)
            )
        for place, operand in enumerate(operands):
            if not is_uniform(operand) and not is_numeric(operand):
                before, after = operands[:place], operands[place + 1 :]
                return self.split(operand, lambda one: self.operate(function, *before, one, *after), grouping)  # noqa: B023
        if has_array and not any(v is None or isinstance(v, str) for v in operands):
            return self._operate_on_arrays(function, *operands)
        if len(operands) == 1:
            self.fail()
        return self._operate_on_containers(function, *operands)

    def _operate_on_arrays(self, function: Any, *operands: Any) -> Any:
        if function is operator.matmul:
            return self.call(numpy_library.dot, *operands)
        if function is operator.pow and type(operands[1]) in (int, float) and operands[1] in (2, 0.5):
            # NumPy takes these short cuts, which round differently.
            if operands[1] == 0.5 or kind_of(self.tensor(operands[0]).types) == "f":
                return self.call(np.square if operands[1] == 2 else np.sqrt, operands[0])
        return self._scalar_if_single(self.elementwise(lambda *v: self.operate(function, *v), *operands))

    def _scalar_if_single(self, array: Tensor) -> Any:
        return array if array.shape else self.read(array, ())

    def _operate_on_containers(self, function: Any, left: Any, right: Any) -> Any:
        cls = next((cls for cls in (list, tuple, dict) if all_are(left, cls) and all_are(right, cls)), None)
        is_virtual = not any(isinstance(operand, Ref | Choice) for operand in (left, right))
        if function in COMPARISONS and cls in (list, tuple):
            if function not in (operator.eq, operator.ne):
                return self.call(library.ordered, function, left, right)
            same = self.call(library.equal, left, right)
            return same if function is operator.eq else self.negation(same)
        if function in (operator.eq, operator.ne) and cls is None:
            kinds = [_family(operand) for operand in (left, right)]
            if all(kinds) and kinds[0] != kinds[1]:
                return function is operator.ne
        if function is operator.add and cls in (list, tuple):
            return left + right if is_virtual else self.call(cls, self.call(library.joined, left, right))
        if function is operator.mul and (all_are(left, list | tuple) or all_are(right, list | tuple)):
            items, count = (left, right) if all_are(left, list | tuple) else (right, left)
            if is_virtual and is_known(count):
                return self.tabulate(operator.mul, items, count)
            return self.call(
                list if all_are(items, list) else tuple, self.call(library.repeated, items, count)
            )
        if function is operator.or_ and cls is dict:
            return self.call(library.merged, left, right)
        if function is operator.mod and all_are(left, str):
            return self.tabulate(function, left, self.for_text(right))
        if left is None or right is None:
            self.fail()
        raise Unsupported(f"applies `{function.__name__}` to a {class_name(left)} and a {class_name(right)}")

    def operate_in_place(self, function: Any, target: Any, operand: Any) -> Any:
        if not is_uniform(target) and not is_numeric(target):
            return self.split(target, lambda one: self.operate_in_place(function, one, operand), grouping)
        if all_are(target, np.ndarray):
            if is_plain(target) and is_plain(operand):
                self.changing(target)
                return self.tabulate(getattr(operator, f"i{function.__name__.rstrip('_')}"), target, operand)
            array, result = self.writing(target), self.operate(function, target, operand)
            kinds = ["bif".index(kind_of(value.types)) for value in (array, result)]
            if kinds[1] > kinds[0]:
                self.fail()
            self.assign_array(array, result)
            return target
        if all_are(target, list | dict | set):
            method: dict[Any, str] = {
                (list, "add"): "extend",
                (dict, "or_"): "update",
                (set, "or_"): "update",
            }
            if (name := method.get((class_of(target), function.__name__))) is None:
                raise Unsupported(f"applies `{function.__name__}` in place to a {class_name(target)}")
            self.call(self.attribute(target, name), operand)
            return target
        return self.operate(function, target, operand)

    def apply(self, function: Any, *operands: Any) -> Any:
        """One of `UFUNCS`, or a function of `math`."""
        if function is math.log and len(operands) == 2:
            return self.call(library.logarithm, *operands)
        if isinstance(function, np.ufunc) and len(operands) != function.nin:
            raise Unsupported(f"gives np.{function.__name__} an array to write to")
        if not isinstance(function, np.ufunc) or all(map(is_numeric, operands)):
            return self._apply_to_numbers(function, *operands)
        return self._scalar_if_single(
            self.elementwise(lambda *v: self._apply_to_numbers(function, *v), *operands)
        )

    def _apply_to_numbers(self, function: Any, *operands: Any) -> Number:
        numbers = [self.number(operand) for operand in operands]
        types = result_types(function, *(number.types for number in numbers)) or self.fail()
        if function in LOGICAL_UFUNCS:
            codes = (self.convert(number, types).code for number in numbers)
            return Number(f"({LOGICAL_UFUNCS[function].format(*codes)})", types, 0, 1)
        if function in OPERATOR_UFUNCS:
            if OPERATOR_UFUNCS[function] not in COMPARISONS:
                numbers = [self.convert(number, types) for number in numbers]
            return self.convert(self.operate(OPERATOR_UFUNCS[function], *numbers), types)
        if function in (np.minimum, np.maximum):
            a, b = (self.variable(self.convert(number, types)) for number in numbers)
            result = self.extreme(operator.lt if function is np.minimum else operator.gt, a, b)
            return (
                self.either(f"{b.code} != {b.code}", b, result)
                if b.kind == "f" and b.low < b.high
                else result
            )
        if (function is np.sign or REAL_FUNCTIONS[function] in ("floor", "ceil", "trunc")) and numbers[
            0
        ].kind == "i":
            signed = Number(f"np.sign({numbers[0].code})", types, -1, 1)
            return self.convert(
                signed if function is np.sign and kind_of(types) == "i" else numbers[0], types
            )
        if function is math.hypot and len(numbers) != 2:
            raise Unsupported("calls math.hypot with other than two numbers")
        code = f"np.{REAL_FUNCTIONS[function]}({', '.join(self.code_as(number, 'f') for number in numbers)})"
        return (
            Number(code, types, 0, 1)
            if kind_of(types) == "b"
            else self.convert(self.finite(code, FLOAT), types)
        )

    # Arrays

    def types_of(self, dtype: Any) -> Types | None:
        if dtype is not None and (
            not is_plain(dtype) or self.tabulate(np.dtype, dtype).type not in NUMBER_TYPES
        ):
            raise Unsupported(f"makes an array of {dtype}")
        return None if dtype is None else frozenset({np.dtype(dtype).type})

    def make_array(self, value: Any, dtype: Any = None) -> Tensor:
        array = self.as_array(value, dtype)
        is_shared = array is value or array.origin is not None
        return self.elementwise(lambda item: item, array) if is_shared else array

    def as_array(self, value: Any, dtype: Any = None) -> Any:
        if not is_uniform(value) and not is_numeric(value):
            return self.split(value, lambda one: self.as_array(one, dtype), grouping)
        array = self.tensor(value, types := self.types_of(dtype))
        return array if types in (None, array.types) else self.elementwise(lambda v: v, array, types=types)

    def _shape(self, shape: Any) -> tuple[Any, ...]:
        sizes = [self.whole(size) for size in ([shape] if is_numeric(shape) else self.unpacked(shape))]
        return tuple(
            self.variable(self.bounded(s, 0, math.inf)) if isinstance(s, Number) else s for s in sizes
        )

    def new_array(self, shape: Any, value: Any, dtype: Any) -> Tensor:
        sizes, value = self._shape(shape), value if is_numeric(value) else self.tensor(value)
        if any(isinstance(size, int) and size < 0 for size in sizes):
            self.fail()
        if isinstance(value, Tensor):
            self.same_shape(self.broadcast([sizes, value.shape]), sizes)

        def fill(put: Any) -> None:
            self.each_index(sizes, lambda at: put(at, self.element(value, at)))

        return self.build(sizes, fill, self.types_of(dtype))

    def uniforms(self, size: Any = None) -> Any:
        def draw() -> Number:
            code = f"{self.kernel_name(random_uniform)}({self.parameter('rng')}, world)"
            self.emit(f"{(name := self.name('draw'))} = {code}")
            return Number(name, FLOAT)

        if size is None:
            return draw()
        sizes = self._shape(size)
        return self.build(sizes, lambda put: self.each_index(sizes, lambda at: put(at, draw())))

    def where(self, condition: Any, *values: Any) -> Any:
        def pick(holds: Any, first: Any, second: Any) -> Number:
            a, b = self.number(first), self.number(second)
            types = result_types(_where, a.types, b.types)
            test = self.number(self.truth(holds)).code
            return self.either(test, self.convert(a, types), self.convert(b, types))

        return (
            self.elementwise(pick, condition, *values)
            if values
            else self.call(numpy_library.nonzero, condition)
        )

    def concatenate(self, arrays: Any, axis: Any = 0, dtype: Any = None) -> Tensor:
        parts = [self.tensor(part) for part in self.unpacked(arrays)]
        if axis != 0:
            raise Unsupported("concatenates along an axis other than 0")
        starts = [0]
        for part in parts or self.fail():
            self.same_shape(part.shape[1:], parts[0].shape[1:])
            starts.append(
                self.operate(operator.add, starts[-1], part.shape[0] if part.shape else self.fail())
            )

        def fill(put: Any) -> None:
            def copy(part: Tensor, start: Any) -> None:
                self.each_index(
                    part.shape, lambda at: put((plus(start, at[0]), *at[1:]), self.read(part, at))
                )

            for part, start in zip(parts, starts, strict=False):
                copy(part, index_of(start))

        return self.build((starts[-1], *parts[0].shape[1:]), fill, self.types_of(dtype))

    def reshape(self, value: Any, *shape: Any) -> Tensor:
        array = self.tensor(value)
        sizes = [self.whole(size) for size in (shape if is_numeric(shape[0]) else self.unpacked(*shape))]
        if self.frame.is_users and not self._step_between(array):
            # NumPy may copy this one, or not.
            array = self.whole_array(array) if is_known(array.shape) else self.elementwise(lambda v: v, array)
        if sizes == [-1]:
            return self.reshaped(array, (self.size(array),))
        if not is_known((sizes, array.shape)):
            raise Unsupported("reshapes an array whose shape varies")
        known: Any = array.shape
        return self.reshaped(array, self.tabulate(lambda: np.empty(known, bool).reshape(sizes).shape))

    def ravel(self, value: Any) -> Tensor:
        """As in NumPy, a view of a contiguous array, and a copy of any other."""
        array = self.tensor(value)
        array = array if self._step_between(array) == 1 else self.elementwise(lambda item: item, array)
        return self.reshaped(array, (self.size(array),))

    def _step_between(self, array: Tensor) -> int:
        """How many elements lie from each of a view's to the next in memory, or 0 if that is uneven."""
        if len(array.shape) > 1 and not is_known(array.shape):
            return 0
        strides = [1]
        if isinstance(array.origin, Field):
            if not array.origin.is_live and array.whole:
                return 1
            stored = self.objects.arrays[array.origin.array]
            strides = [stride // stored.itemsize for stride in stored.strides]

        def offset(axis: int) -> int:
            place = array.at([int(axis == other) for other in range(len(array.shape))])
            return sum(stride * constant_in(index) for stride, index in zip(strides, place, strict=True))

        axes = [(offset(axis) - offset(-1), most(size)) for axis, size in enumerate(array.shape) if size != 1]
        is_even = all(outer == inner * size for (outer, _), (inner, size) in itertools.pairwise(axes))
        return (axes[-1][0] if axes else 1) if is_even else 0

    def along(self, function: Any, value: Any, axis: Any) -> Any:
        array = self.tensor(value)
        if not isinstance(axis := self.position(axis, len(array.shape)), int):
            raise Unsupported("reduces along an axis that varies")
        shape = array.shape[:axis] + array.shape[axis + 1 :]

        def line(at: tuple[Any, ...]) -> Tensor:
            view = Tensor(
                (array.shape[axis],),
                array.types,
                array.array,
                lambda i: array.at((*at[:axis], *i, *at[axis:])),
            )
            view.layout, view.origin = array.layout, array.origin
            return view

        def fill(put: Any) -> None:
            self.each_index(shape, lambda at: put(at, self.call(function, line(at))))

        return self._scalar_if_single(self.build(shape, fill))

    def zero_of(self, value: Any) -> Number:
        """In the type of the array's sum."""
        return self.convert(self.number(0), result_types(np.sum, self.tensor(value).types))

    def pairwise(self, value: Any) -> Any:
        array = self.tensor(value)
        size = self.size(array)
        if kind_of(array.types) != "f" or most(size) < 8:
            return self.call(numpy_library.in_turn, array)
        flat = (
            array
            if array.pointer is not None
            else self.elementwise(lambda v: v, self.reshaped(array, (size,)))
        )
        start, stack = flat.at((0,) * len(flat.shape))[0], self.allocate(_BLOCK, ())
        is_single = array.types == {np.float32}
        code = f"{self.kernel_name(pairwise_sum)}(work, {start}, {index_of(size)}, {stack}, {is_single})"
        return Number(self.let(code, "total"), array.types)


def _family(value: Any) -> Any:
    """Values of two of these are never equal."""
    if is_numeric(value):
        return float
    return next((cls for cls in (str, type(None), list, tuple, dict, set) if all_are(value, cls)), None)


def _where(first: Any, second: Any) -> Any:
    return np.where(True, first, second)[()]


@kernel(inline=True)
def _added(a: float, b: float, is_single: bool) -> float:
    return np.float64(np.float32(a + b)) if is_single else a + b


@kernel(vectorize=False)
def pairwise_sum(work: Array, start: int, count: int, stack: int, is_single: bool) -> float:
    """NumPy's order of adding. In another, a mean could differ in its last bit, and so a comparison with it.

    Long runs are halved, and short ones added in eight lanes. The stack holds for each half that is under way
    the length of the other, or 0 once that is begun, and the first's sum.
    """
    top, lanes = stack + 8, stack
    while True:
        while count > _BLOCK:
            half = count // 16 * 8
            work[top], count, top = count - half, half, top + 2
        total, done = 0.0, count // 8 * 8
        if done:
            for index in range(done):
                earlier = work[lanes + index % 8] if index >= 8 else 0.0
                work[lanes + index % 8] = _added(earlier, work[start + index], is_single)
            for width in (1, 2, 4):
                for lane in range(lanes, lanes + 8, 2 * width):
                    work[lane] = _added(work[lane], work[lane + width], is_single)
            total = work[lanes]
        for index in range(done, count):
            total = _added(total, work[start + index], is_single)
        while top > stack + 8 and work[top - 2] == 0:
            total, top = _added(work[top - 1], total, is_single), top - 2
        if top == stack + 8:
            return total
        start, count = start + count, int(work[top - 2])
        work[top - 2], work[top - 1] = 0, total
