"""Timing workloads against each other, each in its own Python."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from harness.peers import PEERS, ROOT, BenchmarkError, peer_python

ENVIRONMENT = {
    **os.environ,
    **dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1"),
    # Jumanji imports a client of Hugging Face's, which has no business here.
    "HF_HUB_OFFLINE": "1",
}
_OUR_PACKAGES = ["gridfolk", "numba", "numpy"]
_TURNS, _SECONDS = 15, 0.15

Rates = list[float]
"""One side's steps a second, turn by turn."""


class Side(NamedTuple):
    """A function of `workloads/`, as `module.function`, and the peer whose Python runs it."""

    workload: str
    arguments: dict[str, Any]
    peer: str | None = None

    def but(self, **arguments: Any) -> "Side":
        return self._replace(arguments={**self.arguments, **arguments})


class Sample(NamedTuple):
    steps: int
    cpu_seconds: float
    seconds: float


class Bench:
    """`peers` is the folder of their environments, or None to leave them out.

    A `quick` bench takes one short sample of the smallest work, only to show that everything runs.
    """

    def __init__(self, peers: Path | None, quick: bool) -> None:
        self.quick, self.has_peers = quick, peers is not None
        self._peers = peers
        self._workers: dict[str | None, _WorkerProcess] = {}

    def can_run(self, side: Side) -> bool:
        return side.peer is None or self.has_peers

    def call(self, side: Side) -> Any:
        """Run a plain function, and give its result."""
        return self._worker(side.peer).ask("call", side.workload, side.arguments)

    def sample(self, side: Side) -> Sample:
        seconds = 0 if self.quick else _SECONDS
        return Sample(*self._worker(side.peer).ask("sample", side.workload, side.arguments, seconds))

    def rates(self, sides: Sequence[Side], turns: int = _TURNS, by_the_clock: bool = False) -> list[Rates]:
        """The sides take turns, so that a slow spell of the machine falls on all. One more turn warms up."""
        taken = [[self.sample(side) for side in sides] for _ in range(1 + (1 if self.quick else turns))]
        return [
            [steps / (seconds if by_the_clock else cpu_seconds) for steps, cpu_seconds, seconds in samples]
            for samples in zip(*taken[1:], strict=True)
        ]

    def rate(self, side: Side, turns: int = _TURNS) -> float:
        return statistics.median(self.rates([side], turns)[0])

    def best_size(self, side: Side, sizes: Sequence[int]) -> Side:
        """The side at its fastest `num_envs`. Time it afresh, or the choice would flatter it."""
        sides = [side.but(num_envs=size) for size in ([2] if self.quick else sizes)]
        if len(sides) == 1:
            return sides[0]
        rates = [statistics.median(each) for each in self.rates(sides, turns=5)]
        return sides[rates.index(max(rates))]

    def forget(self) -> None:
        """Free what the workloads so far have set up."""
        for worker in self._workers.values():
            worker.ask("forget")

    def versions(self) -> list[str]:
        """Of gridfolk, and of the peers that have run since `close`."""
        found = self._worker(None).ask("versions", _OUR_PACKAGES)
        for peer in filter(None, self._workers):
            found += self._workers[peer].ask("versions", PEERS[peer].packages)
        return list(dict.fromkeys(found))

    def close(self) -> None:
        """End the workers. They start again when needed."""
        while self._workers:
            self._workers.popitem()[1].close()

    def _worker(self, peer: str | None) -> "_WorkerProcess":
        if peer not in self._workers:
            python = Path(sys.executable) if peer is None else peer_python(peer, self._peers)
            self._workers[peer] = _WorkerProcess(python)
        return self._workers[peer]


def median_turn(first: Rates, second: Rates) -> tuple[float, float]:
    """The two rates in the turn of median ratio. Each side's own median may come from a different spell."""
    turns = sorted(zip(first, second, strict=True), key=lambda turn: turn[0] / turn[1])
    return turns[len(turns) // 2]


class _WorkerProcess:
    def __init__(self, python: Path) -> None:
        self._log = tempfile.TemporaryFile("w+", errors="replace")
        self._process = subprocess.Popen(
            [python, ROOT / "benchmarks" / "worker.py"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            env=ENVIRONMENT,
            text=True,
        )

    def ask(self, *request: Any) -> Any:
        with suppress(BrokenPipeError):
            print(json.dumps(request), file=self._process.stdin, flush=True)
        reply = self._process.stdout.readline()
        if not reply:
            self._log.seek(0)
            raise BenchmarkError(f"{self._process.args[0]} failed at {request}:\n{self._log.read()[-3000:]}")
        return json.loads(reply)

    def close(self) -> None:
        self._process.kill()
        self._process.communicate()
        self._log.close()
