"""Threads that each take a slice of the worlds."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from itertools import pairwise

from gridfolk.engine._simulation import Lane


class Lanes:
    """Runs one function on every lane at once. The calling thread takes the first."""

    def __init__(self, count: int, threads: int) -> None:
        threads = min(threads, count)
        self._lanes = [Lane(*ends) for ends in pairwise(count * k // threads for k in range(threads + 1))]
        self._pool: ThreadPoolExecutor | None = None
        self._owner = 0

    def __len__(self) -> int:
        return len(self._lanes)

    def run(self, work: Callable[[Lane], None]) -> None:
        if len(self._lanes) == 1:
            work(self._lanes[0])
            return
        # A forked child inherits the pool but none of its threads.
        if self._pool is None or self._owner != os.getpid():
            self._pool, self._owner = ThreadPoolExecutor(len(self._lanes) - 1, "gridfolk"), os.getpid()
        others = [self._pool.submit(work, lane) for lane in self._lanes[1:]]
        try:
            work(self._lanes[0])
        finally:
            wait(others)
        for other in others:
            other.result()

    def close(self) -> None:
        if self._pool is not None:
            self._pool.shutdown()
            self._pool = None
