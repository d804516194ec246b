"""Passes: the functions that a world lists under `reset`, `advance` and `observe`."""

import inspect
import itertools
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, cast

from gridfolk._base.errors import InputError, suggest
from gridfolk.engine.arrays import Arrays, Rows, as_rows
from gridfolk.engine.jit.chains import Call, chain
from gridfolk.engine.jit.kernels import is_kernel

Pass = Callable[..., Any]
"""A kernel, a `Compiled`, or a Python function of `(arrays, rows)`.

A Python pass with a true `thread_safe` attribute promises to touch only its rows and to draw no
global random numbers. Any other Python pass makes the whole batch run on one thread.
"""
BoundPass = Callable[[Rows], Any]
Binder = Callable[[Pass, Arrays], BoundPass]


class Compiled:
    """A kernel as a pass. Its first parameter gets the rows, and each other the array of its name.

    Keyword arguments fill the remaining parameters with constants (numbers, tuples of them, and tables
    that all worlds share), or with a string, which names an array.
    """

    thread_safe = True

    def __init__(self, function: Callable[..., Any], /, **arguments: Any) -> None:
        if not is_kernel(function):
            raise InputError(f"{function!r} is not a kernel; decorate it with @kernel")
        self.__name__ = function.__name__
        self._function = function
        parameters = list(inspect.signature(function).parameters)[1:]
        for unknown in sorted(arguments.keys() - parameters):
            raise InputError(f"{self.__name__} has no parameter {unknown!r}; {suggest(unknown, parameters)}")
        self._sources = [arguments.get(name, name) for name in parameters]

    def bind(self, arrays: Arrays) -> BoundPass:
        """Compile for these arrays. The result takes only the rows, which must come from `as_rows`."""
        return chain([self.call(arrays)])

    def __call__(self, arrays: Arrays, rows: Rows) -> Any:
        return self._function(as_rows(rows), *self._values(arrays))

    def call(self, arrays: Arrays) -> Call:
        """The kernel and its arguments, for a `chain`."""
        return self._function, *self._values(arrays)

    def _values(self, arrays: Arrays) -> tuple[Any, ...]:
        for source in self._sources:
            if isinstance(source, str) and source not in arrays:
                raise InputError(
                    f"kernel {self.__name__} asks for {source!r}, which is neither an array nor given as "
                    f"Compiled({self.__name__}, {source}=...); {suggest(source, arrays)}"
                )
        return tuple(arrays[source] if isinstance(source, str) else source for source in self._sources)


def bind(step: Pass, arrays: Arrays) -> BoundPass:
    if is_kernel(step):
        step = Compiled(step)
    return step.bind(arrays) if isinstance(step, Compiled) else partial(step, arrays)


def bind_all(passes: Iterable[Pass], arrays: Arrays, binder: Binder = bind) -> list[BoundPass]:
    """Neighbouring kernels become one chain. `binder` binds the other passes."""
    bound: list[BoundPass] = []
    steps = (Compiled(step) if is_kernel(step) else step for step in passes)
    for compiled, neighbours in itertools.groupby(steps, key=lambda step: type(step) is Compiled):
        if compiled:
            bound.append(chain(cast(Compiled, step).call(arrays) for step in neighbours))
        else:
            bound += [binder(step, arrays) for step in neighbours]
    return bound


def is_python(step: Pass) -> bool:
    return not (is_kernel(step) or getattr(step, "thread_safe", False))


def pass_name(step: Pass) -> str:
    return str(getattr(step, "__qualname__", None) or getattr(step, "__name__", type(step).__name__))
