"""One run, from an experiment to a finished folder."""

import os
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

from gridfolk._base.errors import StorageError
from gridfolk._base.storage import load_tree
from gridfolk.experiments._failures import reporting_crashes
from gridfolk.experiments._fingerprint import Origin
from gridfolk.experiments._folder import RunFolder
from gridfolk.experiments._lineup import load_policy_tree, policy_tree
from gridfolk.experiments._metrics import Board, Row, read_metrics, tensorboard_writer_class, write_metrics
from gridfolk.experiments._plan import Plan, make_plan
from gridfolk.experiments._progress import Progress
from gridfolk.experiments._result import draw_missing_pictures, finish, save_policy
from gridfolk.experiments._signals import Stopped, StopRequest
from gridfolk.experiments._source import ExperimentLike, Source, read_source
from gridfolk.experiments._trainer import Trainer
from gridfolk.learners._contract import Learner

_METRICS_SECONDS = 2.0


def train(
    experiment: ExperimentLike,
    out: str | os.PathLike[str] | None = None,
    *,
    overrides: Mapping[str, Any] | None = None,
    trust_plugins: bool = False,
    quiet: bool = False,
) -> dict[str, Any]:
    """Train and evaluate an experiment file, folder or dict in the folder `out`, and give its result.

    Called again, it resumes. `overrides` sets dotted keys, as in `{"learner.lr": 1e-3}`. `out` is by
    default `runs/NAME`. Ctrl-C and SIGTERM save a checkpoint and then raise `KeyboardInterrupt`.
    """
    source = read_source(experiment).with_overrides(overrides)
    folder = RunFolder(default_folder(source) if out is None else out)
    return train_plan(plan_for(source, folder, trust_plugins), folder, quiet=quiet)


def default_folder(source: Source) -> Path:
    if source.is_run:
        return Path(source.name).parent
    name = Path(source.name).resolve().stem if source.name else str(source.get("world"))
    return Path("runs", name.replace("/", "_").replace(":", "_"))


def plan_for(source: Source, folder: RunFolder, trust_plugins: bool = False) -> Plan:
    """The checked plan that starts, resumes or extends the run in a folder. It writes nothing."""
    plan = make_plan(source, trust_plugins, folder.binding_config())
    folder.require_fit(plan)
    if plan.config.tensorboard:
        tensorboard_writer_class()
    return plan


def train_plan(
    plan: Plan, folder: RunFolder, *, quiet: bool = False, on_checkpoint: Callable[[], None] | None = None
) -> dict[str, Any]:
    """`on_checkpoint` is called after each save, while the folder's files are whole and at rest."""
    with plan.running(), reporting_crashes(folder.error, folder.config):
        # Whatever can be refused is refused before the folder is touched.
        folder.require_fit(plan)
        trainer = None if folder.result_of(plan) else _new_trainer(plan, folder)
        with folder.locked():
            folder.require_fit(plan)
            if (result := folder.result_of(plan)) is None:
                trainer = trainer or _new_trainer(plan, folder)
                with trainer.arena.batch:
                    result = _train(trainer, folder, quiet, on_checkpoint)
            else:
                take_back_extension(plan, folder, result)
            draw_missing_pictures(plan, folder)
            return result


def take_back_extension(plan: Plan, folder: RunFolder, result: dict[str, Any]) -> None:
    """Make the config and the metrics those of the finished result again. The checkpoint stays."""
    unit = plan.config.unit
    if (folder.read_config() or {}).get(unit, 0) > result[unit]:
        rows = [row for row in read_metrics(folder.metrics) if row["step"] <= result["steps_played"]]
        counted = [row | {name: int(row[name]) for name in ("step", "episodes")} for row in rows]
        write_metrics(folder.metrics, counted)
        folder.adopt(plan)


def _new_trainer(plan: Plan, folder: RunFolder) -> Trainer:
    trainer = Trainer(plan)
    if not folder.has_checkpoint():
        trainer.load_initial_weights(folder.path)
    return trainer


def _train(
    trainer: Trainer, folder: RunFolder, quiet: bool, on_checkpoint: Callable[[], None] | None
) -> dict[str, Any]:
    if folder.has_checkpoint():
        _resume(trainer, folder)
    origin = folder.adopt(trainer.plan)
    trainer.notes += [note for note in origin.notes if note not in trainer.notes]
    if not trainer.steps and folder.policy.exists():
        folder.policy.replace(folder.previous_policy)
        trainer.notes.append(
            f"the checkpoints were gone, so training began again; {folder.previous_policy.name} is the "
            "policy from before"
        )
    with folder.noting_failure(), trainer.plan.running():
        return _Attempt(trainer, folder, origin, quiet, on_checkpoint).run()


def _resume(trainer: Trainer, folder: RunFolder) -> None:
    state, origin = folder.load_checkpoint(), folder.read_origin()
    try:
        known = () if origin is None else (origin.fingerprint["sha256"], *origin.earlier)
        if known and "fingerprint" in state and state["fingerprint"]["sha256"] not in known:
            raise ValueError("it has another fingerprint")
        trainer.load_state_dict(state)
    except (LookupError, ValueError, TypeError) as error:
        raise StorageError(
            f"{folder.checkpoint}: does not fit this experiment ({type(error).__name__}: {error}). "
            "It was saved by another run, or by another version of gridfolk or of a plug-in"
        ) from error
    if "fingerprint" not in state and folder.policy.exists():
        # The first release left the networks of users' learners out of its checkpoints.
        for learner in trainer.arena.learners:
            if type(learner).state_dict is Learner.state_dict:
                load_policy_tree(learner, load_tree(folder.policy))


class _Attempt:
    """The loop, and all that it does by the clock: progress, saving, and stopping when asked."""

    def __init__(
        self,
        trainer: Trainer,
        folder: RunFolder,
        origin: Origin,
        quiet: bool,
        on_checkpoint: Callable[[], None] | None,
    ) -> None:
        self._trainer, self._folder, self._on_checkpoint = trainer, folder, on_checkpoint
        self._fingerprint = origin.fingerprint
        self._progress = Progress(trainer, quiet)
        self._board: Board | None = None
        self._saved_steps = trainer.steps
        self._checkpoint_due = time.perf_counter() + trainer.plan.config.checkpoint_seconds
        self._metrics_due = 0.0

    def run(self) -> dict[str, Any]:
        trainer, config = self._trainer, self._trainer.plan.config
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
            self._record(trainer.close_books())
            write_metrics(self._folder.metrics, trainer.rows)
        self._progress.say(f"Evaluating on {config.evaluation.episodes:,} episodes")
        result = finish(trainer, self._folder, self._fingerprint)
        self._show_notes(result["notes"])
        return result

    def _start(self) -> None:
        trainer, config = self._trainer, self._trainer.plan.config
        if config.sweep or config.variants:
            self._progress.note("this is one run; `gridfolk sweep` runs the sweep and the variants")
        if trainer.plan.spec.horizon is None:
            limit = trainer.plan.evaluation_limit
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
                save_policy(folder, trainer.reached(), policy_tree(trainer.arena.learners))
            write_metrics(folder.metrics, trainer.rows)
            self._saved_steps = trainer.steps
            if self._on_checkpoint is not None:
                self._on_checkpoint()
        self._checkpoint_due = time.perf_counter() + trainer.plan.config.checkpoint_seconds
