"""Threads that each take a slice of the worlds."""

import os
import weakref
from collections.abc import Callable
from itertools import pairwise
from queue import SimpleQueue
from threading import Thread

from gridfolk.engine.simulation import Shard

Work = Callable[[Shard], None]
_Outcomes = SimpleQueue[BaseException | None]
_Jobs = SimpleQueue[tuple[Work, _Outcomes] | None]


class ThreadPool:
    """Runs one function on every shard at once. The calling thread takes the first."""

    def __init__(self, count: int, threads: int) -> None:
        threads = min(threads, count)
        self._shards = [Shard(*ends) for ends in pairwise(count * k // threads for k in range(threads + 1))]
        self._helpers: list[_Helper] = []
        self._owner = 0

    def __len__(self) -> int:
        return len(self._shards)

    def run(self, work: Work) -> None:
        if len(self._shards) == 1:
            work(self._shards[0])
            return
        # A forked child inherits the helpers but none of their threads.
        if not self._helpers or self._owner != os.getpid():
            self._helpers, self._owner = [_Helper(shard) for shard in self._shards[1:]], os.getpid()
        outcomes: _Outcomes = SimpleQueue()
        for helper in self._helpers:
            helper.jobs.put((work, outcomes))
        try:
            work(self._shards[0])
        finally:
            errors = [outcomes.get() for _ in self._helpers]
        for error in errors:
            if error is not None:
                raise error

    def close(self) -> None:
        while self._helpers:
            self._helpers.pop().stop()


class _Helper:
    """One shard's thread, which ends with this object. An executor takes twice as long to hand work over."""

    def __init__(self, shard: Shard) -> None:
        self.jobs: _Jobs = SimpleQueue()
        self._thread = Thread(target=_serve, args=(shard, self.jobs), name="gridfolk", daemon=True)
        self._thread.start()
        self._dismiss = weakref.finalize(self, self.jobs.put, None)

    def stop(self) -> None:
        self._dismiss()
        self._thread.join()


def _serve(shard: Shard, jobs: _Jobs) -> None:
    for work, outcomes in iter(jobs.get, None):
        outcomes.put(_attempt(work, shard))
        del work, outcomes  # A waiting thread must not keep its batch alive.


def _attempt(work: Work, shard: Shard) -> BaseException | None:
    try:
        work(shard)
    except BaseException as error:
        return error
    return None
