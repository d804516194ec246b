"""A chain of kernels that takes its rows a few at a time, so that what they pass on stays in the cache."""

from collections.abc import Callable, Iterable

import numpy as np

from gridfolk.engine.arrays import Array, Rows, as_rows
from gridfolk.engine.jit.chains import Call, run_calls
from gridfolk.engine.jit.kernels import PLAIN, kernel, specialise

if not PLAIN:
    from gridfolk.engine.jit.packing import call_packed, entry_address, pack


def tiled(calls: Iterable[Call], size: int) -> Callable[[Rows], None]:
    """Like `chain`, but it makes all the calls for `size` rows before it goes on to the next."""
    calls = list(calls)
    if PLAIN:

        def run_plainly(rows: Rows) -> None:
            for start in range(0, len(rows), size):
                run_calls(calls, rows[start : start + size])

        return run_plainly
    packed = [[entry_address(call[0].bare(), (as_rows(0), *call[1:])), *pack(call[1:])] for call in calls]
    assert all(words[0] for words in packed)
    arguments = np.array([word for words in packed for word in words]), np.cumsum([0, *map(len, packed[:-1])])
    run = specialise(_run_tiles, (as_rows(0), *arguments, size))
    # The words hold bare addresses, so the arrays must be kept alive.
    return lambda rows, _=calls: run(rows, *arguments, size)  # type: ignore[misc]


@kernel
def _run_tiles(rows: Rows, words: Array, starts: Array, size: int) -> None:
    for first in range(0, len(rows), size):
        for start in starts:
            call_packed(words[start], rows[first : first + size], words[start + 1 :])
