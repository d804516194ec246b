"""Kernel calls as data, for code that works out its arguments: make them now, or keep them for every step."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from gridfolk.engine.arrays import Array, Rows, as_rows
from gridfolk.engine.jit.kernels import PLAIN, kernel, specialise

if not PLAIN:
    from gridfolk.engine.jit.packing import call_packed, entry_address, pack

Call = tuple[Any, ...]
"""A kernel, and then the arguments that follow its rows."""
Calls = Iterator[Call]


def run_calls(calls: Iterable[Call], rows: Rows) -> None:
    for call in calls:
        call[0](rows, *call[1:])


def chain(calls: Iterable[Call]) -> Callable[[Rows], None]:
    """Compile calls for these very arguments. The result takes only the rows, which must come from `as_rows`.

    Machine code goes from one kernel to the next. That saves Python's microsecond for each, and far more
    between threads, which would otherwise queue for the GIL after every short kernel.
    """
    steps: list[Callable[[Rows], Any]] = []
    for linked, group in itertools.groupby(calls, key=lambda call: bool(_entry(call))):
        neighbours = list(group)
        steps += [_Linked(neighbours)] if linked else map(_through_python, neighbours)

    def run(rows: Rows) -> None:
        for step in steps:
            step(rows)

    return steps[0] if len(steps) == 1 else run


def _entry(call: Call) -> int:
    """0 for what Python must call: a function that is not from `@kernel`, or any in plain mode."""
    return entry_address(call[0].bare(), (as_rows(0), *call[1:])) if hasattr(call[0], "bare") else 0


def _through_python(call: Call) -> Callable[[Rows], Any]:
    compiled, arguments = specialise(call[0], (as_rows(0), *call[1:])), call[1:]
    return lambda rows: compiled(rows, *arguments)


def pack_calls(calls: Sequence[Call]) -> tuple[Array, Array]:
    """Each kernel's address and arguments in one array of words, and where each call starts in it."""
    packed = [[_entry(call), *pack(call[1:])] for call in calls]
    assert all(words[0] for words in packed)
    return np.concatenate(packed, dtype=np.int64), np.cumsum([0, *map(len, packed[:-1])])


class _Linked:
    def __init__(self, calls: Sequence[Call]) -> None:
        self._calls = calls  # The words hold bare addresses, so the arrays must be kept alive.
        self._words, self._starts = pack_calls(calls)
        self._run = specialise(_run_linked, (as_rows(0), self._words, self._starts))

    def __call__(self, rows: Rows) -> None:
        self._run(rows, self._words, self._starts)

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy must point at the copied arrays."""
        return _Linked, (self._calls,)


@kernel
def _run_linked(rows: Rows, words: Array, starts: Array) -> None:
    for start in starts:
        call_packed(words[start], rows, words[start + 1 :])
