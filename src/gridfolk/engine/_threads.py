"""Threads that each take a slice of the worlds."""

import os
import weakref
from collections.abc import Callable
from itertools import pairwise
from queue import SimpleQueue
from threading import Thread

from gridfolk.engine._simulation import Lane

Work = Callable[[Lane], None]
_Outcomes = SimpleQueue[BaseException | None]
_Jobs = SimpleQueue[tuple[Work, _Outcomes] | None]


class Lanes:
    """Runs one function on every lane at once. The calling thread takes the first."""

    def __init__(self, count: int, threads: int) -> None:
        threads = min(threads, count)
        self._lanes = [Lane(*ends) for ends in pairwise(count * k // threads for k in range(threads + 1))]
        self._helpers: list[_Helper] = []
        self._owner = 0

    def __len__(self) -> int:
        return len(self._lanes)

    def run(self, work: Work) -> None:
        if len(self._lanes) == 1:
            work(self._lanes[0])
            return
        # A forked child inherits the helpers but none of their threads.
        if not self._helpers or self._owner != os.getpid():
            self._helpers, self._owner = [_Helper(lane) for lane in self._lanes[1:]], os.getpid()
        outcomes: _Outcomes = SimpleQueue()
        for helper in self._helpers:
            helper.jobs.put((work, outcomes))
        try:
            work(self._lanes[0])
        finally:
            errors = [outcomes.get() for _ in self._helpers]
        for error in errors:
            if error is not None:
                raise error

    def close(self) -> None:
        while self._helpers:
            self._helpers.pop().stop()


class _Helper:
    """One lane's thread, which ends with this object. An executor takes twice as long to hand work over."""

    def __init__(self, lane: Lane) -> None:
        self.jobs: _Jobs = SimpleQueue()
        self._thread = Thread(target=_serve, args=(lane, self.jobs), name="gridfolk", daemon=True)
        self._thread.start()
        self._dismiss = weakref.finalize(self, self.jobs.put, None)

    def stop(self) -> None:
        self._dismiss()
        self._thread.join()


def _serve(lane: Lane, jobs: _Jobs) -> None:
    for work, outcomes in iter(jobs.get, None):
        outcomes.put(_attempt(work, lane))
        del work, outcomes  # A waiting thread must not keep its batch alive.


def _attempt(work: Work, lane: Lane) -> BaseException | None:
    try:
        work(lane)
    except BaseException as error:
        return error
    return None
