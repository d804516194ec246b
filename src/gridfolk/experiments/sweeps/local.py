"""Training on this machine, in processes that each take one run after another."""

import multiprocessing
import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from typing import Any

from gridfolk._base.errors import StateError
from gridfolk.experiments.sweeps.progress import SweepProgress
from gridfolk.experiments.sweeps.worker import CRASH_HINT, WorkItem, describe, fail, train_folder
from gridfolk.experiments.training.signals import Stopped, StopRequest

_PATIENCE_SECONDS = 0.25
_CRASHES = (-signal.SIGSEGV, -signal.SIGABRT, -signal.SIGILL, -getattr(signal, "SIGBUS", 7), 0xC0000005)
"""Exit statuses. The last is Windows's access violation."""


class LocalPool:
    """A process that dies takes only its own run with it, which `concurrent.futures` cannot promise."""

    def __init__(self, items: Sequence[WorkItem], workers: int | None) -> None:
        self._waiting = deque(items)
        threads = max(item.threads for item in items)
        self._size = min(len(items), workers or max(1, _count_cores() // threads))
        # A fork starts with the imports, kernels and registered names of this process. But OpenMP's
        # threads and CUDA do not survive one, and only Linux makes it safe at all.
        can_fork = sys.platform == "linux" and threads == 1 and not any(item.needs_gpu for item in items)
        self._context = multiprocessing.get_context("fork" if can_fork else "spawn")

    def __str__(self) -> str:
        return f"{self._size} process{'es' * (self._size > 1)}"

    def run(self, stop: StopRequest, progress: SweepProgress) -> None:
        workers: list[_Worker] = []
        try:
            workers += (_Worker(self._context) for _ in range(self._size))
            while busy := self._dispatch(workers, stop):
                ready = wait([worker.pipe for worker in busy], _PATIENCE_SECONDS)
                for worker in busy:
                    if worker.pipe in ready or not worker.process.is_alive():
                        worker.collect(stop, progress)
                progress.wait_for(worker.item for worker in busy if worker.item)
        finally:
            for worker in workers:
                worker.end()

    def _dispatch(self, workers: list["_Worker"], stop: StopRequest) -> list["_Worker"]:
        """Give idle workers a run, or ask busy ones to stop. Returns the busy ones."""
        for index, worker in enumerate(workers):
            if stop.signal_number and worker.item:
                # No signal, as on Windows that would kill it unsaved.
                worker.stopping.value = True
            elif not stop.signal_number and not worker.item and self._waiting:
                if not worker.process.is_alive():
                    worker.end()
                    worker = workers[index] = _Worker(self._context)
                worker.take(self._waiting.popleft())
        return [worker for worker in workers if worker.item]


class _Worker:
    def __init__(self, context: Any) -> None:
        self.item: WorkItem | None = None
        self.pipe, its_end = context.Pipe()
        self.stopping = context.RawValue("b", False)
        self.process = context.Process(target=_serve, args=(its_end, self.stopping))
        self.process.start()
        its_end.close()

    def take(self, item: WorkItem) -> None:
        self.item = item
        # If it has just died, `collect` says so.
        with suppress(OSError):
            self.pipe.send(item)

    def collect(self, stop: StopRequest, progress: SweepProgress) -> None:
        item, self.item = self.item, None
        assert item is not None
        try:
            if not self.pipe.poll():
                raise EOFError
            error = self.pipe.recv()
        except (EOFError, OSError):
            self.process.join()
            if stop.signal_number:
                return
            cause = _cause_of_death(self.process.exitcode)
            # A crash may have left its traceback there.
            error = describe(cause) if item.folder.error.exists() else fail(item.folder, cause)
        progress.end(item, error)

    def end(self) -> None:
        self.process.kill()
        self.process.join()
        self.pipe.close()


def _cause_of_death(status: int) -> Exception:
    how = f"signal {-status} ({signal.strsignal(-status)})" if status < 0 else f"exit status {status}"
    if status in _CRASHES:
        return StateError(f"its process crashed with {how}. {CRASH_HINT}")
    killed = status < 0 and -status == getattr(signal, "SIGKILL", None)
    return StateError(f"its process ended with {how}{', which often means that memory ran out' * killed}")


def _serve(pipe: Connection, stopping: Any) -> None:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    threading.Thread(target=_follow_parent, args=(stopping,), daemon=True).start()
    try:
        while True:
            item = pipe.recv()
            error = train_folder(item.folder, sweep=item.sweep)
            sys.stdout.flush()
            pipe.send(error)
    except EOFError:
        return
    except Stopped as stopped:
        sys.exit(stopped.status)


def _follow_parent(stopping: Any) -> None:
    """Stop when asked, and die with it: an orphan would keep its run locked against the next sweep."""
    parent = multiprocessing.parent_process()
    assert parent is not None
    while parent.is_alive():
        parent.join(_PATIENCE_SECONDS)
        if stopping.value:
            # Again each time, as a worker listens only while it is in its training loop.
            signal.raise_signal(signal.SIGTERM)
    os._exit(1)


def _count_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
