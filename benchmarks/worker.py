"""Runs workloads for `run.py`, in our Python or in a peer's. Requests and replies are lines of JSON."""

import importlib
import importlib.metadata
import json
import os
import sys
import time
from collections.abc import Iterator
from typing import Any

_CORES = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else None


class Stopwatch:
    """Adds up the time spent inside `with`: on the clock, and on all of this process's threads."""

    def __init__(self) -> None:
        self.clear()

    def clear(self) -> None:
        self.cpu = self.wall = 0.0

    def __enter__(self) -> None:
        self._cpu, self._wall = time.process_time(), time.perf_counter()

    def __exit__(self, *exception: object) -> None:
        self.wall += time.perf_counter() - self._wall
        self.cpu += time.process_time() - self._cpu


class Worker:
    def __init__(self) -> None:
        self._watch = Stopwatch()
        self._running: dict[str, Iterator[int]] = {}

    def sample(self, name: str, arguments: dict[str, Any], seconds: float) -> list[float]:
        """Carry a workload on for at least `seconds`. Gives steps, CPU seconds and seconds on the clock."""
        watch, key = self._watch, json.dumps([name, arguments])
        _use_cores(arguments.get("threads", 1))
        if key not in self._running:
            self._running[key] = _function(name)(watch, **arguments)
        watch.clear()
        steps = 0
        while not watch.cpu > seconds:
            steps += next(self._running[key])
        return [steps, watch.cpu, watch.wall]

    def call(self, name: str, arguments: dict[str, Any]) -> Any:
        return _function(name)(**arguments)

    def forget(self) -> None:
        self._running.clear()

    def versions(self, packages: list[str]) -> list[str]:
        return [f"{package} {importlib.metadata.version(package)}" for package in packages]


def _use_cores(threads: int) -> None:
    """One-thread work all runs on one core, as each core of a shared machine has its own slow spells."""
    if _CORES:
        os.sched_setaffinity(0, {max(_CORES)} if threads == 1 else _CORES)


def _function(name: str) -> Any:
    module, function = name.split(".")
    return getattr(importlib.import_module(f"workloads.{module}"), function)


def main() -> None:
    # Peers print as they please, so replies get a channel of their own.
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    worker = Worker()
    for line in sys.stdin:
        method, *arguments = json.loads(line)
        print(json.dumps(getattr(worker, method)(*arguments)), file=replies, flush=True)


if __name__ == "__main__":
    main()
