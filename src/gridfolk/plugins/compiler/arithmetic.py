"""Python's and NumPy's arithmetic on single numbers.

Python itself says which type a result has, from samples. Whole numbers carry bounds, so that most need no
guard against overflow.
"""

import enum
import functools
import itertools
import math
import operator
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from gridfolk.plugins.compiler.values import (
    BOOL,
    EXACT,
    FLOAT,
    INT,
    NUMBER_TYPES,
    NUMPY_INTS,
    Choice,
    Number,
    Types,
    Unsupported,
    class_name,
    is_known,
    kind_of,
    plus,
    range_of,
)
from gridfolk.plugins.compiler.writer import Writer

Operator = Callable[..., Any]
SYMBOLS: dict[Operator, str] = {
    operator.add: "+",
    operator.sub: "-",
    operator.mul: "*",
    operator.truediv: "/",
    operator.floordiv: "//",
    operator.mod: "%",
    operator.pow: "**",
    operator.and_: "&",
    operator.or_: "|",
    operator.xor: "^",
    operator.lshift: "<<",
    operator.rshift: ">>",
}
COMPARISONS: dict[Operator, str] = {
    operator.eq: "==",
    operator.ne: "!=",
    operator.lt: "<",
    operator.le: "<=",
    operator.gt: ">",
    operator.ge: ">=",
}
_LARGEST = 9 * 10**18
"""Below 2**63 by more than a float's error."""
_SINGLE = frozenset[type]({np.float32})


@functools.cache
def result_types(function: Operator, *operands: Types) -> Types:
    """Empty if Python refuses these types."""
    results: list[Any] = []
    for types in itertools.product(*operands):
        try:
            with np.errstate(all="ignore"):
                results.append(type(function(*(kind(1) for kind in types))))
        except TypeError:
            results.append(None)
    if not any(results):
        return frozenset()
    if not NUMBER_TYPES.issuperset(results) or (np.float32 in results and len({*results}) > 1):
        names = " and ".join(sorted({kind.__name__ for types in operands for kind in types}))
        raise Unsupported(f"computes with a value that may be any of {names}; convert it by float() or int()")
    return frozenset(results)


class Arithmetic(Writer):
    def split(self, choice: Choice, run: Callable[[Any], Any], key: Any = None) -> Any:
        raise NotImplementedError

    def number(self, value: Any) -> Number:
        if isinstance(value, Number):
            return value
        if isinstance(value, Choice):
            return self._chosen_number(value)
        if isinstance(value, enum.IntEnum):
            value = int(value)
        if value is None or isinstance(value, str):
            self.fail()
        if type(value) not in NUMBER_TYPES:
            raise Unsupported(f"uses a {class_name(value)} as a number")
        types = frozenset({type(value)})
        if kind_of(types) == "f":
            low, high = (-math.inf, math.inf) if math.isnan(value) else (float(value), float(value))
            return Number(self.literal(float(value)), types, low, high)
        if abs(int(value)) > _LARGEST:
            raise Unsupported("uses a whole number of more than 64 bits")
        code = str(bool(value)) if kind_of(types) == "b" else f"({value})" if value < 0 else str(value)
        return Number(code, types, int(value), int(value))

    def _chosen_number(self, choice: Choice) -> Number:
        values = {key: int(v) if isinstance(v, enum.IntEnum) else v for key, v in choice.options.items()}
        types = frozenset(map(type, values.values()))
        if not types <= NUMBER_TYPES:
            return self.number(self.split(choice, self.number, lambda v: type(v) in NUMBER_TYPES or id(v)))
        if any(type(value) is int and abs(value) > EXACT for value in values.values()):
            raise Unsupported("uses a table of whole numbers of more than 53 bits")
        if kind_of(types) == "f":
            first, last = min(values), max(values)
            start = self.add_constants([float(values.get(key, 0)) for key in range(first, last + 1)])
            return Number(f"constants[{plus(choice.index, start - first)}]", types)
        wholes = {key: int(value) for key, value in values.items()}
        code = self.look_up(choice.index, wholes)
        code = f"({code} != 0)" if kind_of(types) == "b" else f"({code})" if isinstance(code, int) else code
        return Number(code, types, min(wholes.values()), max(wholes.values()))

    def variable(self, value: Number, hint: str = "value") -> Number:
        return replace(value, code=self.named(value.code, hint))

    def bounded(self, value: Number, low: float, high: float) -> Number:
        """The same number, after a guard that it lies in this range."""
        if low <= value.low and value.high <= high:
            return value
        value = self.variable(value)
        below, above = f"{value.code} < {low}", f"{value.code} > {high}"
        self.fail_if(" or ".join([below] * (value.low < low) + [above] * (value.high > high)))
        if value.low > high or value.high < low:
            self.fail()
        return replace(value, low=max(low, value.low), high=min(high, value.high))

    def code_as(self, value: Number, kind: str) -> str:
        """The code for a number in a kind that loses nothing of it."""
        if value.kind == kind:
            return value.code
        if kind == "i":
            return f"int({value.code})"
        code = self.bounded(value, -EXACT, EXACT).code
        return f"{code}.0" if code.isdigit() else f"(1.0 * {code})"

    def whole(self, value: Any) -> Any:
        """A number as an index or a count: an int, or a `Number` of that kind."""
        if is_known(value):
            return operator.index(value) if hasattr(value, "__index__") else self.fail()
        number = self.number(value)
        if all(kind_of(frozenset({kind})) == "f" or kind is np.bool_ for kind in number.types):
            self.fail()
        if number.kind == "f":
            number = self.variable(number)
            self.fail_if(f"{number.code} != np.floor({number.code})")
        return self.convert(number, INT)

    def convert(self, value: Number, types: Types) -> Number:
        """As `int`, `float`, `bool` or `astype` would."""
        kind = kind_of(types)
        if kind == "b":
            return Number(value.code if value.kind == "b" else f"({value.code} != 0)", types, 0, 1)
        if kind == "f":
            code = self.code_as(value, "f")
            if types == _SINGLE and value.types != _SINGLE and value.kind != "b":
                return Number(f"np.float64(np.float32({code}))", types)
            return Number(code, types, value.low, value.high)
        if value.kind == "f":
            value = self.variable(value)
            self.fail_if(f"not abs({value.code}) <= {EXACT}")
            value = Number(f"int({value.code})", INT, -EXACT, EXACT)
        value = Number(self.code_as(value, "i"), types, value.low, value.high)
        return value if types <= {int, np.int64} else self.bounded(value, *range_of(types))

    def finite(self, code: str, types: Types) -> Number:
        """For operations that raise or warn where the processor gives an infinity or NaN."""
        result = self.variable(self.convert(Number(code, FLOAT), types))
        self.fail_if(f"not math.isfinite({result.code})")
        return result

    def calculate(self, function: Operator, left: Any, right: Any) -> Number:
        a, b = self.number(left), self.number(right)
        if not (types := result_types(function, a.types, b.types)):
            self.fail()
        if function in COMPARISONS:
            return self._compare(function, a, b, types)
        symbol, kind = SYMBOLS[function], kind_of(types)
        if kind == "b":
            return Number(f"({a.code} {symbol.replace('+', '|').replace('*', '&')} {b.code})", types, 0, 1)
        if np.bool_ in types and symbol == "+":
            raise Unsupported("adds values that may be NumPy's bools or numbers; convert them by int()")
        if symbol in ("/", "//", "%") and b.low <= 0 <= b.high:
            b = self.variable(b)
            self.fail_if(f"{b.code} == 0")
        if kind == "i":
            if types & {*NUMPY_INTS} - {np.int64}:
                a, b = (self.bounded(operand, *range_of(types)) for operand in (a, b))
            return self.convert(self._calculate_whole(symbol, a, b), types)
        x, y = (self.convert(operand, types).code for operand in (a, b))
        if symbol == "**":
            result = self.finite(f"({x} ** {y})", types)
        else:
            result = self.convert(Number(f"({x} {symbol} {y})", FLOAT), types)
        # A float that stands for a whole number must stay exact.
        is_mixed = any(kind_of(frozenset({kind})) == "i" for kind in types)
        return self.bounded(result, *range_of(types)) if is_mixed else result

    def _compare(self, function: Operator, a: Number, b: Number, types: Types) -> Number:
        common = a.types | b.types
        if np.float32 in common:
            common = result_types(operator.add, a.types, b.types)
        if kind_of(common) == "f":
            a, b = self.convert(a, common), self.convert(b, common)
        return Number(f"({a.code} {COMPARISONS[function]} {b.code})", types, 0, 1)

    def _calculate_whole(self, symbol: str, a: Number, b: Number) -> Number:
        a, b = self.convert(a, INT), self.convert(b, INT)
        size = max(-a.low, a.high)
        if symbol in ("<<", ">>", "**"):
            b = self.bounded(b, 0, 62)
        if symbol == "<<":
            return self._calculate_whole("*", a, Number(f"(1 << {b.code})", INT, 1, 2**b.high))
        if symbol in ("+", "-", "*"):
            function = {"+": operator.add, "-": operator.sub, "*": operator.mul}[symbol]
            corners = [function(x, y) for x in (a.low, a.high) for y in (b.low, b.high)]
            low, high = min(corners), max(corners)
        elif symbol == "**":
            high = max(1, size**b.high)
            low = 0 if a.low >= 0 else -high
        elif symbol == "%":
            low, high = min(0, b.low + 1), max(0, b.high - 1)
        elif symbol in ("//", ">>"):
            low, high = (0, a.high) if min(a.low, b.low) >= 0 else (-size, size)
        else:
            high = 2 ** int(max(size, -b.low, b.high)).bit_length()
            low, high = (0, high - 1) if min(a.low, b.low) >= 0 else (-high, high)
            return self.bounded(Number(f"({a.code} {symbol} {b.code})", INT, low, high), -_LARGEST, _LARGEST)
        if max(-low, high) > _LARGEST:
            a, b = self.variable(a), self.variable(b)
            self.fail_if(f"abs((1.0 * {a.code}) {symbol} {b.code}) > 8.9e18")
        return Number(f"({a.code} {symbol} {b.code})", INT, max(low, -_LARGEST), min(high, _LARGEST))

    def negate(self, function: Operator, value: Any) -> Number:
        """`-`, `+`, `~` or `abs`."""
        a = self.number(value)
        if not (types := result_types(function, a.types)):
            self.fail()
        if function is operator.invert and np.bool_ in types:
            if len(types) > 1:
                raise Unsupported("applies ~ to a value that may be Python's or NumPy's bool; use `not`")
            return Number(f"(not {a.code})", types, 0, 1)
        a = self.convert(a, types)
        if function is operator.pos or a.kind == "b":
            return a
        if function is abs:
            return self.convert(Number(f"abs({a.code})", types, 0, max(-a.low, a.high)), types)
        negated = self.convert(Number(f"(-{a.code})", types, -a.high, -a.low), types)
        return negated if function is operator.neg else self.calculate(operator.sub, negated, 1)

    def either(self, condition: str, first: Any, second: Any) -> Number:
        a, b = self.number(first), self.number(second)
        types = a.types | b.types
        x, y = (self.code_as(value, kind_of(types)) for value in (a, b))
        return Number(f"({x} if {condition} else {y})", types, min(a.low, b.low), max(a.high, b.high))

    def extreme(self, function: Operator, first: Any, second: Any) -> Number:
        """Python's `min` by `lt` and its `max` by `gt`: the first wins a tie."""
        a, b = self.variable(self.number(first)), self.variable(self.number(second))
        result = self.either(self.calculate(function, b, a).code, b, a)
        pick = min if function is operator.lt else max
        if result.kind == "f":
            return result
        return replace(result, low=pick(a.low, b.low), high=pick(a.high, b.high))


def truth_value(code: str) -> Number:
    return Number(code, BOOL, 0, 1)
