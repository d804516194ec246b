"""Threads for jobs that are too short for `ThreadPool`, since waking a thread takes as long as they do.

A helper polls its mailbox in machine code, without the GIL, and ends after some idle milliseconds. The caller
takes back any job that no helper has begun, so a busy machine costs little.
"""

import functools
from collections.abc import Sequence
from threading import Lock, Thread

import numpy as np

from gridfolk.engine.arrays import Array, Rows, as_rows
from gridfolk.engine.jit.chains import pack_calls
from gridfolk.engine.jit.kernels import PLAIN, kernel
from gridfolk.engine.jit.linalg.tiles import Tiled

if not PLAIN:
    from gridfolk.engine.jit.linalg.intrinsics import compare_and_swap, yield_processor
    from gridfolk.engine.jit.packing import call_packed, pack

_EMPTY, _POSTED, _TAKEN = range(3)
_IDLE_POLLS = 20_000
_MAILBOX_WORDS = 16  # so that no two share a cache line


def run_in_parts(programs: Sequence[Tiled], rows: Rows, threads: int) -> None:
    """Each program takes an equal part of the rows. Those `threads` apart never run at the same time."""
    count = len(programs)
    if PLAIN or count == 1 or threads == 1:
        for index, program in enumerate(programs):
            program(rows[len(rows) * index // count : len(rows) * (index + 1) // count])
    else:
        _workers(threads).run(np.array([program.words for program in programs]), rows)


class _Workers:
    def __init__(self, threads: int) -> None:
        self._ids, self._lock = as_rows(np.arange(threads)), Lock()
        self._mailboxes = np.zeros((threads, _MAILBOX_WORDS), np.int64)
        self._job, _ = pack_calls([(_run_parts, threads, self._ids, self._mailboxes)])
        self._helpers: dict[int, Thread] = {}
        self._errors: list[Exception] = []

    def run(self, table: Array, rows: Rows) -> None:
        ids = self._ids[: len(table)]
        with self._lock:
            for thread in range(1, len(ids)):
                if thread not in self._helpers or not self._helpers[thread].is_alive():
                    self._helpers[thread] = Thread(target=self._help, args=(thread,), name="gridfolk")
                    self._helpers[thread].start()
            self._job[2:] = pack((rows, table))
            self._errors.clear()
            try:
                _lead(ids, self._mailboxes, self._job)
            finally:
                _wait(ids, self._mailboxes)
            if self._errors:
                raise self._errors[0]

    def _help(self, thread: int) -> None:
        try:
            _poll(self._ids[thread : thread + 1], self._mailboxes[thread], self._job)
        except Exception as error:
            self._errors.append(error)
            self._mailboxes[thread, 0] = _EMPTY


_workers = functools.cache(_Workers)
"""All networks share them, or idle helpers would crowd out the busy ones."""


@kernel
def _run_parts(own_id: Rows, threads: int, rows: Rows, table: Array) -> None:
    for index in range(own_id[0], len(table), threads):
        part = rows[len(rows) * index // len(table) : len(rows) * (index + 1) // len(table)]
        call_packed(table[index, 0], part, table[index, 1:])


@kernel
def _lead(ids: Rows, mailboxes: Array, job: Array) -> None:
    for thread in range(1, len(ids)):
        compare_and_swap(mailboxes[thread], _EMPTY, _POSTED)
    for thread in range(len(ids)):
        if thread == 0 or compare_and_swap(mailboxes[thread], _POSTED, _EMPTY) == _POSTED:
            call_packed(job[0], ids[thread : thread + 1], job[1:])


@kernel
def _wait(ids: Rows, mailboxes: Array) -> None:
    for thread in range(1, len(ids)):
        while compare_and_swap(mailboxes[thread], _POSTED, _EMPTY) == _TAKEN:
            yield_processor()


@kernel
def _poll(own_id: Rows, mailbox: Array, job: Array) -> None:
    idle = 0
    while idle < _IDLE_POLLS:
        if compare_and_swap(mailbox, _POSTED, _TAKEN) == _POSTED:
            call_packed(job[0], own_id, job[1:])
            compare_and_swap(mailbox, _TAKEN, _EMPTY)
            idle = 0
        idle += 1
        yield_processor()
