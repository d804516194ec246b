"""The training loop, and all that it does by the clock: progress, saving, and stopping when asked."""

import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from typing import Any, NamedTuple

from gridfolk.experiments.config.fingerprint import RunRecord
from gridfolk.experiments.runs.folder import RunFolder
from gridfolk.experiments.runs.metrics import (
    Board,
    Row,
    cells_of,
)
from gridfolk.experiments.training.progress import Progress
from gridfolk.experiments.training.result import finish, save_policy
from gridfolk.experiments.training.signals import Stopped, StopRequest
from gridfolk.experiments.training.trainer import Trainer

_METRICS_SECONDS = 2.0


class Watchers(NamedTuple):
    """Who follows a run as it trains."""

    quiet: bool = False
    on_checkpoint: Callable[[], None] | None = None
    """Called after each save, while the folder's files are whole and at rest."""
    callback: Callable[[Row], Any] | None = None
    """Gets each row of metrics. A true answer stops the run."""


class TrainingLoop:
    """`folder` is the stage's, and `run` the whole run's."""

    def __init__(
        self, trainer: Trainer, folder: RunFolder, run: RunFolder, record: RunRecord, watchers: Watchers
    ) -> None:
        self._trainer, self._folder, self._run, self._watchers = trainer, folder, run, watchers
        self._called_off = False
        self._fingerprint = record.fingerprint
        self._progress = Progress(trainer, watchers.quiet)
        self._board: Board | None = None
        self._saved_steps = trainer.steps
        self._checkpoint_due = time.perf_counter() + trainer.experiment.config.checkpoint_seconds
        self._metrics_due = 0.0

    def run(self) -> dict[str, Any] | None:
        """None if the callback stopped it."""
        trainer, config = self._trainer, self._trainer.experiment.config
        with ExitStack() as stack:
            stop = stack.enter_context(StopRequest())
            stack.enter_context(self._progress)
            if config.tensorboard:
                self._board = stack.enter_context(closing(Board(self._folder.tensorboard, trainer.steps)))
            self._start()
            while trainer.done < config.budget and not (stop.signal_number or self._called_off):
                self._record(trainer.step())
                now = time.perf_counter()
                if now >= self._progress.due:
                    self._progress.update()
                if now >= self._checkpoint_due:
                    self._save()
            self._save()
            if stop.signal_number:
                message = f"stopped and saved at step {trainer.steps:,}; train again to resume"
                raise Stopped(message, stop.signal_number)
            if not self._called_off:
                self._record(trainer.finalize_metrics())
                self._write_metrics()
            if self._called_off:
                return None
        self._progress.say(f"Evaluating on {config.evaluation.episodes:,} episodes")
        result = finish(trainer, self._folder, self._fingerprint)
        self._show_notes(result["notes"])
        return result

    def _start(self) -> None:
        trainer, config = self._trainer, self._trainer.experiment.config
        if config.sweep or config.variants:
            self._progress.note("this is one run; `gridfolk sweep` runs the sweep and the variants")
        if trainer.experiment.spec.horizon is None:
            limit = trainer.experiment.evaluation_limit
            self._progress.note(f"this world has no step limit, so evaluation stops episodes at {limit:,}")
        self._show_notes(self._trainer.all_notes())
        if not trainer.steps:
            # State that a checkpoint cannot hold draws its warning now, not a minute in.
            trainer.state_dict()

    def _record(self, row: Row | None) -> None:
        if row is None:
            return
        self._show_notes(self._trainer.all_notes())
        self._progress.mark()
        if self._board is not None:
            self._board.add(row)
        if time.perf_counter() >= self._metrics_due:
            self._write_metrics()
            self._metrics_due = time.perf_counter() + _METRICS_SECONDS
        if self._watchers.callback is not None:
            try:
                self._called_off = bool(self._watchers.callback(cells_of(self._trainer.stage.placed(row))))
            except Exception:
                self._save()
                raise

    def _write_metrics(self) -> None:
        self._trainer.stage.write_metrics(self._run, self._folder, self._trainer.rows)

    def _show_notes(self, notes: list[str]) -> None:
        for note in notes:
            if note not in self._trainer.warned:
                self._progress.note(note)

    def _save(self) -> None:
        trainer, folder = self._trainer, self._folder
        if trainer.steps > self._saved_steps:
            folder.save_checkpoint(trainer.state_dict() | {"fingerprint": self._fingerprint})
            # A finished result keeps its policy until the extension has a result too.
            if not folder.result.exists():
                save_policy(folder, trainer)
            self._write_metrics()
            self._saved_steps = trainer.steps
            if self._watchers.on_checkpoint is not None:
                self._watchers.on_checkpoint()
        self._checkpoint_due = time.perf_counter() + trainer.experiment.config.checkpoint_seconds
