"""What a sweep shows while it runs: a line for each run that ends, and now and then how far the rest are."""

import sys
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from gridfolk._base.errors import StorageError
from gridfolk.experiments.runs.folder import RunFolder
from gridfolk.experiments.runs.metrics import read_metrics
from gridfolk.experiments.sweeps.worker import WorkItem

_QUIET_SECONDS = 30.0
_MOST_SHOWN = 8


class SweepProgress:
    """Writes to standard error. `errors` gathers the cause of each failure, by run folder."""

    def __init__(self, out: Path, total: int, waiting: int, quiet: bool) -> None:
        self._out, self._total, self._quiet = out, total, quiet
        self._ended = total - waiting
        self._due = 0.0
        self.errors: dict[Path, str] = {}

    def __str__(self) -> str:
        return f"{self._ended:,} of {self._total:,} runs"

    def begin(self, pool: object) -> None:
        self._say(f"Training {self._total - self._ended:,} of {self._total:,} runs on {pool}")

    def wait_for(self, items: Iterable[WorkItem]) -> None:
        if self._quiet or time.monotonic() < self._due:
            return
        parts = []
        for item in items:
            # A run that has not begun has no metrics yet.
            with suppress(StorageError, LookupError):
                parts.append(f"{self._name(item)} at {read_metrics(item.folder.metrics)[-1]['step']:,.0f}")
        more = f", and {len(parts) - _MOST_SHOWN} more" if len(parts) > _MOST_SHOWN else ""
        self._say(f"Steps so far: {', '.join(parts[:_MOST_SHOWN]) or 'none'}{more}")

    def end(self, item: WorkItem, error: str | None) -> None:
        self._ended += 1
        if error is not None:
            self.errors[item.folder.path] = error
        verdict = _headline(item.folder) if error is None else f"failed: {error}"
        self._say(f"[{self._ended:,}/{self._total:,}] {self._name(item)}: {verdict}")

    def _name(self, item: WorkItem) -> str:
        return item.folder.path.relative_to(self._out).as_posix()

    def _say(self, message: str) -> None:
        self._due = time.monotonic() + _QUIET_SECONDS
        if not self._quiet:
            print(message, file=sys.stderr, flush=True)


def _headline(folder: RunFolder) -> str:
    result = folder.read_result()
    assert result is not None
    scores = {f"{group} return": value for group, value in result["evaluation"]["group_return"].items()}
    scores["joint satisfaction"] = result["evaluation"].get("satisfaction", {}).get("joint")
    shown = [f"{name} {value:.4g}" for name, value in scores.items() if value is not None]
    return f"{', '.join(shown)} ({result['wall_seconds']:,.0f} s)"
