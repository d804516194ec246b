"""Kernel calls as data, for code that works out its arguments: make them now, or keep them for every step."""

from collections.abc import Iterable, Iterator
from typing import Any

from gridfolk.engine._arrays import Rows, as_rows
from gridfolk.engine._kernels import specialise

Call = tuple[Any, ...]
"""A kernel, and then the arguments that follow its rows."""
Calls = Iterator[Call]


def run_calls(calls: Iterable[Call], rows: Rows) -> None:
    for call in calls:
        call[0](rows, *call[1:])


class Chain:
    """Calls whose arguments stay the same objects, so that their types are checked only once."""

    def __init__(self, calls: Iterable[Call]) -> None:
        self._calls = [(specialise(call[0], (as_rows(0), *call[1:])), call[1:]) for call in calls]

    def __call__(self, rows: Rows) -> None:
        for compiled, arguments in self._calls:
            compiled(rows, *arguments)
