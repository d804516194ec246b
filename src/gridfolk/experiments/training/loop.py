"""The training loop, and all that it does by the clock: progress, saving, and stopping when asked."""

import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from typing import Any

from gridfolk.experiments.config.fingerprint import RunRecord
from gridfolk.experiments.runs.folder import RunFolder
from gridfolk.experiments.runs.metrics import (
    Board,
    Row,
    write_metrics,
)
from gridfolk.experiments.training.progress import Progress
from gridfolk.experiments.training.result import finish, save_policy
from gridfolk.experiments.training.signals import Stopped, StopRequest
from gridfolk.experiments.training.trainer import Trainer

_METRICS_SECONDS = 2.0


class TrainingLoop:
    def __init__(
        self,
        trainer: Trainer,
        folder: RunFolder,
        record: RunRecord,
        quiet: bool,
        on_checkpoint: Callable[[], None] | None,
    ) -> None:
        self._trainer, self._folder, self._on_checkpoint = trainer, folder, on_checkpoint
        self._fingerprint = record.fingerprint
        self._progress = Progress(trainer, quiet)
        self._board: Board | None = None
        self._saved_steps = trainer.steps
        self._checkpoint_due = time.perf_counter() + trainer.experiment.config.checkpoint_seconds
        self._metrics_due = 0.0

    def run(self) -> dict[str, Any]:
        trainer, config = self._trainer, self._trainer.experiment.config
        with ExitStack() as stack:
            stop = stack.enter_context(StopRequest())
            stack.enter_context(self._progress)
            if config.tensorboard:
                self._board = stack.enter_context(closing(Board(self._folder.tensorboard, trainer.steps)))
            self._start()
            while trainer.done < config.budget and not stop.signal_number:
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
            self._record(trainer.finalize_metrics())
            write_metrics(self._folder.metrics, trainer.rows)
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
        if self._board is not None:
            self._board.add(row)
        if time.perf_counter() >= self._metrics_due:
            write_metrics(self._folder.metrics, self._trainer.rows)
            self._metrics_due = time.perf_counter() + _METRICS_SECONDS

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
            write_metrics(folder.metrics, trainer.rows)
            self._saved_steps = trainer.steps
            if self._on_checkpoint is not None:
                self._on_checkpoint()
        self._checkpoint_due = time.perf_counter() + trainer.experiment.config.checkpoint_seconds
