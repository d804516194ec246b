"""A chain of kernels that takes its rows a few at a time, so that what they pass on stays in the cache."""

from collections.abc import Iterable

from gridfolk.engine.arrays import Array, Rows, as_rows
from gridfolk.engine.jit.chains import Call, pack_calls, run_calls
from gridfolk.engine.jit.kernels import PLAIN, kernel, specialise

if not PLAIN:
    from gridfolk.engine.jit.packing import call_packed


class Tiled:
    """Like `chain`, but it makes all the calls for `size` rows before it goes on to the next."""

    def __init__(self, calls: Iterable[Call], size: int) -> None:
        self._calls, self._size = list(calls), size  # Words hold bare addresses, so arrays must stay alive.
        if PLAIN:
            return
        self._arguments = *pack_calls(self._calls), size
        self._run = specialise(_run_tiles, (as_rows(0), *self._arguments))
        self.words, _ = pack_calls([(_run_tiles, *self._arguments)])
        """What machine code calls it by."""

    def __call__(self, rows: Rows) -> None:
        if PLAIN:
            for start in range(0, len(rows), self._size):
                run_calls(self._calls, rows[start : start + self._size])
        else:
            self._run(rows, *self._arguments)


@kernel
def _run_tiles(rows: Rows, words: Array, starts: Array, size: int) -> None:
    for first in range(0, len(rows), size):
        for start in starts:
            call_packed(words[start], rows[first : first + size], words[start + 1 :])
