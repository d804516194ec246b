"""Calls: made now if all is known, inlined if the function is plain Python, and else from `functions.py`."""

import functools
import inspect
import operator
import typing
from collections import deque
from typing import Any

import numpy as np

from gridfolk.plugins.compiler import draws, library as python
from gridfolk.plugins.compiler.containers import all_are, class_of, grouping, is_uniform, options_of
from gridfolk.plugins.compiler.functions import (
    CHANGING,
    COMBINING,
    FUNCTIONS,
    METHODS,
    OPERATORS,
    READING,
    REDUCTIONS,
    is_pure,
)
from gridfolk.plugins.compiler.library import Primitive
from gridfolk.plugins.compiler.memory import MUTABLE
from gridfolk.plugins.compiler.objects import ObjectMap
from gridfolk.plugins.compiler.operations import UFUNCS, Operations
from gridfolk.plugins.compiler.scopes import Closure
from gridfolk.plugins.compiler.state import State
from gridfolk.plugins.compiler.values import (
    ABSENT,
    FLOAT,
    GONE,
    NUMBER_TYPES,
    Bound,
    Choice,
    Generator,
    Items,
    Number,
    Symbolic,
    Tensor,
    Unsupported,
    class_name,
    index_of,
    is_known,
    is_numeric,
    is_plain,
    is_table,
    range_of,
)


class Calls(Operations):
    def __init__(self, state: State, objects: ObjectMap) -> None:
        super().__init__(state, objects)
        self.kernels: dict[Any, str] = {}
        self.shared: dict[str, np.ndarray] = {}
        """Tables that other kernels take."""

    def call(self, function: Any, /, *arguments: Any, **keywords: Any) -> Any:
        if isinstance(function, Choice):
            return self.split(function, lambda one: self.call(one, *arguments, **keywords))
        if isinstance(function, Bound) and isinstance(function.function, str):
            return self._call_method(function.owner, function.function, arguments, keywords)
        if isinstance(function, Bound) or inspect.ismethod(function):
            parts = (
                vars(function).values()
                if isinstance(function, Bound)
                else (function.__func__, function.__self__)
            )
            if not draws.stand_in_for(function):
                return self.call(*parts, *arguments, **keywords)
        if isinstance(function, functools.partial):
            self.from_outside((function.args, function.keywords))
            return self.call(function.func, *function.args, *arguments, **{**function.keywords, **keywords})
        if isinstance(function, Closure):
            return self.inline(function, arguments, keywords)
        if isinstance(function, Primitive):
            method = getattr(self, function.name)
            try:
                inspect.signature(method).bind(*arguments, **keywords)
            except TypeError as error:
                raise Unsupported(f"makes a call in a form that is left to Python ({error})") from None
            return method(*arguments, **keywords)
        if not callable(function) or type(function).__hash__ is None:
            raise Unsupported(f"calls a {class_name(function)}")
        return self._call_known(self.objects.stand_ins.get(function, function), arguments, keywords)

    def _call_known(self, function: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        is_output = "out" in keywords or len(arguments) > getattr(function, "nin", len(arguments))
        if is_pure(function) and not is_output and self._are_known(function, arguments, keywords):
            return self._call_now(function, arguments, keywords)
        if function in self.objects.pure and all(map(is_table, (*arguments, *keywords.values()))):
            return self._call_now(function, arguments, keywords)
        if (
            function in FUNCTIONS
            and arguments
            and all_are(arguments[0], np.ndarray)
            and not is_uniform(arguments[0])
        ):
            return self.split(
                arguments[0], lambda one: self.call(function, one, *arguments[1:], **keywords), grouping
            )
        if function in FUNCTIONS:
            return self.call(FUNCTIONS[function], *arguments, **keywords)
        if function in UFUNCS and not keywords:
            return self.apply(function, *arguments)
        if function in OPERATORS and len(arguments) == 1 + (function is not abs):
            return self.operate(OPERATORS[function], *arguments)
        if function in NUMBER_TYPES and len(arguments) == 1:
            return self.cast(arguments[0], function)
        if function in COMBINING:
            lists = [v if is_numeric(v) else self.unpacked(v) for v in arguments]
            return self._iterator(self.items(tuple(function(*lists, **keywords))))
        if function is slice or hasattr(function, "_fields"):
            return self.tabulate(lambda: function(*arguments, **keywords))
        if function in self.objects.kernels:
            return self._call_kernel(function, arguments)
        if inspect.isfunction(plain := getattr(function, "py_func", function)):
            if plain.__module__.partition(".")[0] not in ("numpy", "random", "copy", "logging", "warnings"):
                return self.inline(plain, arguments, keywords)
        name = getattr(function, "__name__", type(function).__name__)
        if (
            "random"
            in f"{getattr(function, '__module__', '')}{type(getattr(function, '__self__', 0)).__module__}"
        ):
            raise Unsupported(f"draws by {name}, in a way that kernels lack")
        raise Unsupported(f"calls {name}, which is left to Python")

    def _are_known(self, function: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> bool:
        """Choices count where the results are simple values."""
        values = (*arguments, *keywords.values())
        if any(callable(value) and not isinstance(value, type) for value in values):
            return False
        return all(
            map(is_table if function in (str, len, int, float, abs, tuple, repr) else is_plain, values)
        )

    def _call_now(self, function: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        def call(*values: Any) -> Any:
            return function(
                *values[: len(arguments)], **dict(zip(keywords, values[len(arguments) :], strict=True))
            )

        return self.tabulate(call, *arguments, *keywords.values())

    def _call_method(
        self, owner: Any, name: str, arguments: tuple[Any, ...], keywords: dict[str, Any]
    ) -> Any:
        if not is_uniform(owner) and not is_numeric(owner):
            return self.split(owner, lambda one: self._call_method(one, name, arguments, keywords), grouping)
        cls = class_of(options_of(owner)[0])
        if owner is None:
            self.fail()
        if issubclass(cls, str):
            if name == "join":
                arguments = (tuple(self.unpacked(*arguments)),)
            texts = {key: self.for_text(value) for key, value in keywords.items()}
            return self._call_now(getattr(str, name), (owner, *map(self.for_text, arguments)), texts)
        is_reading = (
            name not in CHANGING if cls is np.ndarray else name in READING or not issubclass(cls, MUTABLE)
        )
        if is_reading and "out" not in keywords and self._are_known(None, (owner, *arguments), keywords):
            return self._call_now(getattr(cls, name), (owner, *arguments), keywords)
        methods = (
            METHODS[Number]
            if is_numeric(owner)
            else next((METHODS[c] for c in cls.__mro__ if c in METHODS), {})
        )
        if name not in methods and not (is_numeric(owner) and name in REDUCTIONS):
            raise Unsupported(
                f"calls {name} of a {class_name(options_of(owner)[0])}, which is left to Python"
            )
        return self.call(methods.get(name) or REDUCTIONS[name], owner, *arguments, **keywords)

    def kernel_name(self, function: Any) -> str:
        return self.kernels.setdefault(function, f"{function.__name__}_{len(self.kernels)}_")

    def _call_kernel(self, function: Any, arguments: tuple[Any, ...]) -> Any:
        codes = ", ".join(map(self._argument, arguments))
        returns, name = typing.get_type_hints(function.py_func)["return"], self.name(function.__name__)
        call = f"{self.kernel_name(function)}({codes})"
        self.emit(call if returns is type(None) else f"{name} = {call}")

        def number(code: str, cls: type) -> Number:
            return Number(code, frozenset({cls}), *(() if cls is float else range_of(frozenset({cls}))))

        if parts := typing.get_args(returns):
            return tuple(number(f"{name}[{place}]", cls) for place, cls in enumerate(parts))
        return None if returns is type(None) else number(name, returns)

    def _argument(self, value: Any) -> str:
        if is_numeric(value):
            return self.number(value).code
        if isinstance(value, Tensor) and value.whole:
            return value.whole
        if isinstance(value, np.ndarray) and value.ndim > 1:
            self.shared[name := self.name("table")] = value.copy()
            return name
        vector = self.make_array(self.reshape(value, -1))
        start = vector.at((0,))[0]
        return f"work[{start} : {start} + {index_of(vector.shape[0])}]"

    # Python's functions that the library cannot express

    def cast(self, value: Any, cls: Any) -> Any:
        if cls is bool:
            return self.truth(value)
        if not is_uniform(value) and not is_numeric(value):
            return self.split(value, lambda one: self.cast(one, cls), grouping)
        if all_are(value, np.ndarray | list | tuple):
            array = self.tensor(value)
            if array.shape:
                return self.fail() if cls in (int, float) else self.make_array(array, cls)
            value = self.read(array, ())
        return self.convert(
            self.number(value), frozenset({cls}) if cls in (int, float) else self.types_of(cls) or FLOAT
        )

    def item(self, value: Any) -> Number:
        number = self.number(value) if is_numeric(value) else self.only_element(self.tensor(value))
        return self.convert(
            number, frozenset(type(cls(0).item()) if hasattr(cls, "item") else cls for cls in number.types)
        )

    def is_scalar(self, value: Any) -> Any:
        return self.tabulate(lambda one: is_numeric(one) or isinstance(one, str), value)

    def text(self, value: Any) -> Any:
        return self.tabulate(str, self.for_text(value))

    def count_up(self, *ends: Any) -> Items:
        start, stop, step = [self.whole(end) for end in ((0, *ends, 1) if len(ends) == 1 else (*ends, 1)[:3])]
        if not isinstance(step, int) or step == 0:
            raise Unsupported("uses a range whose step varies")
        gap = (
            self.operate(operator.sub, *((stop, start) if step > 0 else (start, stop)))
            if start != 0 or step < 0
            else stop
        )
        if abs(step) > 1:
            gap = self.operate(operator.floordiv, self.operate(operator.add, gap, abs(step) - 1), abs(step))

        def get(index: Any) -> Any:
            offset = index if step == 1 else self.operate(operator.mul, index, step)
            return offset if start == 0 else self.operate(operator.add, start, offset)

        return Items(self.variable(self.extreme(operator.gt, gap, 0), "count"), get)

    def _iterator(self, items: Items) -> Items:
        return Items(items.length, items.get, items.check, self.region)

    def zipped(self, *iterables: Any, strict: bool = False) -> Items:
        parts = [self.items(iterable) for iterable in iterables]
        length = parts[0].length if parts else 0
        for part in parts[1:]:
            if strict:
                self.same_shape((length,), (part.length,))
            length = self.least(length, part.length)

        def check() -> None:
            for part in parts:
                part.check and part.check()

        return Items(length, lambda index: tuple(part.get(index) for part in parts), check, self.region)

    def numbered(self, iterable: Any, start: Any = 0) -> Items:
        items = self.items(iterable)

        def get(index: Any) -> Any:
            return index if start == 0 else self.operate(operator.add, index, start), items.get(index)

        return Items(items.length, get, items.check, self.region)

    def backwards(self, sequence: Any) -> Items:
        items = self.items(sequence)
        last = self.operate(operator.sub, items.length, 1)

        def get(index: Any) -> Any:
            return items.get(self.position(self.operate(operator.sub, last, index), items.length))

        return self.fail() if items.region else Items(items.length, get, items.check, self.region)

    def as_tuple(self, iterable: Any) -> Any:
        if not is_uniform(iterable):
            return self.split(iterable, self.as_tuple, grouping)
        return tuple(
            self.unpacked(
                self.call(python.as_list, iterable) if isinstance(iterable, Generator) else iterable
            )
        )

    def least(self, *values: Any, **keywords: Any) -> Any:
        return self._extreme_of(operator.lt, values, keywords)

    def greatest(self, *values: Any, **keywords: Any) -> Any:
        return self._extreme_of(operator.gt, values, keywords)

    def _extreme_of(self, compare: Any, values: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        items = values[0] if len(values) == 1 else values
        if keywords or not (isinstance(items, list | tuple) and items and all(map(is_numeric, items))):
            return self.call(python.least if compare is operator.lt else python.greatest, items, **keywords)
        if is_known(items):
            return (min if compare is operator.lt else max)(items)
        return self.variable(self.number(functools.reduce(functools.partial(self.extreme, compare), items)))

    def _classes(self, value: Any) -> Any:
        return value.types if isinstance(value, Number) else {class_of(value)}

    def is_instance(self, value: Any, classes: Any) -> Any:
        def answer(one: Any) -> bool:
            answers = {issubclass(cls, classes) for cls in self._classes(one)}
            if len(answers) > 1 or isinstance(one, Items | Generator | Closure | Bound):
                raise Unsupported("asks for the type of a value whose type varies")
            return answers.pop()

        return self.tabulate(answer, value)

    def type_of(self, value: Any) -> Any:
        if any(
            len(self._classes(one)) > 1 or isinstance(one, Items | Generator) for one in options_of(value)
        ):
            raise Unsupported("asks for the type of a value whose type varies")
        return self.tabulate(lambda one: min(self._classes(one), key=str), value)

    def get_attribute(self, owner: Any, name: Any, default: Any = GONE) -> Any:
        if isinstance(name, Symbolic):
            return self.split(name, lambda one: self.get_attribute(owner, one, default))  # type: ignore[arg-type]
        return self.present(self.attribute(owner, name), default)

    def has_attribute(self, owner: Any, name: Any) -> Any:
        return self.is_not(self.get_attribute(owner, name, ABSENT), ABSENT)

    def set_named(self, owner: Any, name: Any, value: Any) -> None:
        if not isinstance(name, str):
            raise Unsupported("sets an attribute whose name varies")
        self.set_attribute(owner, name, value)

    def copied(self, value: Any) -> Any:
        copies = {list: list, dict: dict, set: set, np.ndarray: np.array}
        if (cls := class_of(options_of(value)[0])) not in copies or not all_are(value, cls):
            raise Unsupported(f"copies a {class_name(value)}")
        return self.call(copies[cls], value)

    def make_deque(self, iterable: Any = (), maxlen: Any = None) -> Any:
        result = self.born(self.tabulate(lambda: deque(maxlen=maxlen)), self.site)
        self.call(python.extend, result, iterable)
        return result

    def dict_keys(self, table: Any) -> Items:
        return self.items(table)

    def dict_values(self, table: Any) -> Items:
        keys = self.items(table)
        return Items(keys.length, lambda index: self._value(table, keys.get(index)), keys.check)

    def dict_items(self, table: Any) -> Items:
        keys = self.items(table)
        return Items(
            keys.length, lambda index: ((key := keys.get(index)), self._value(table, key)), keys.check
        )

    def _value(self, table: Any, key: Any) -> Any:
        return self.present(self.look_for(table, key))
