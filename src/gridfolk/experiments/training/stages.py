"""Where a stage stands in its run, and how the runs of a sweep share the stages that they have in common."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import filelock

from gridfolk._base.errors import InputError
from gridfolk._base.files import atomic_write
from gridfolk._base.storage import load_tree
from gridfolk._base.trees import Tree
from gridfolk.experiments.config.resolve import Experiment
from gridfolk.experiments.config.stages import earlier_stages
from gridfolk.experiments.runs.folder import RunFolder
from gridfolk.experiments.runs.metrics import Row, read_metrics, write_metrics
from gridfolk.experiments.runs.run import load_carried_state
from gridfolk.experiments.training.signals import Stopped, StopRequest

_SHARED = ".stages"
_PATIENCE_SECONDS = 0.25


@dataclass(frozen=True)
class Stage:
    """All that a stage has from those before it. A run without stages has no `names`."""

    names: Sequence[str] = ()
    results: Sequence[dict[str, Any]] = ()
    rows: Sequence[Row] = ()
    policy: Tree = field(default_factory=list)
    """The weights of all of them, the latest first."""
    carried: Tree = None
    family: str = ""
    """Of the world that `carried` is from."""

    @property
    def number(self) -> int:
        return len(self.results)

    @property
    def name(self) -> str:
        return self.names[self.number]

    def after(self, finished: RunFolder, experiment: Experiment) -> "Stage":
        """The next stage."""
        result, state = finished.read_result(), finished.world_state
        assert result is not None
        return Stage(
            self.names,
            [*self.results, result],
            self.history(read_metrics(finished.metrics)),
            [*load_tree(finished.policy), *self.policy],
            load_tree(state)["last"] if state.exists() else None,
            experiment.spec.family,
        )

    def with_carried(self, experiment: Experiment) -> Experiment:
        if self.carried is None or self.family != experiment.spec.family:
            return experiment
        with experiment.make_batch(1, 0, shaped=False) as batch:
            return (
                replace(experiment, carried=self.carried)
                if load_carried_state(batch, self.carried)
                else experiment
            )

    def placed(self, row: Row) -> Row:
        """One of its own rows, counted from the start of the run."""
        if not self.names:
            return row
        before = self.rows[-1] if self.rows else {}
        counts = {name: row[name] + before.get(name, 0) for name in ("step", "episodes", "time/wall_seconds")}
        return row | counts | {"stage": self.number}

    def history(self, rows: Sequence[Row]) -> list[Row]:
        return [*self.rows, *map(self.placed, rows)]

    def write_metrics(self, run: RunFolder, folder: RunFolder, rows: Sequence[Row]) -> None:
        write_metrics(run.metrics, self.history(rows))
        if folder is not run:
            write_metrics(folder.metrics, rows)


class EarlierStage(NamedTuple):
    experiment: Experiment
    folder: RunFolder
    key: str
    """The same wherever this stage and all before it are."""

    def is_finished(self) -> bool:
        """It may have been trained before a plug-in was mended, but not with other settings."""
        if (result := self.folder.read_result()) is None or (record := self.folder.read_record()) is None:
            return False
        config, new = self.experiment.config, self.folder.record_of(self.experiment)
        changes = record.changes(new, may_change_code=True)
        if record.config.get(config.unit) != config.budget:
            changes.append(f"{config.unit}: was {result[config.unit]}, is now {config.budget}")
        if changes:
            raise InputError(
                f"{self.folder.path} holds a stage with other settings ({'; '.join(changes)}); "
                "use another folder"
            )
        return True

    def offer(self, sweep: Path) -> None:
        if not self._donor(sweep) and self.is_finished():
            atomic_write(sweep / _SHARED / self.key, self.folder.path.relative_to(sweep).as_posix())

    def borrow(self, sweep: Path) -> bool:
        """Copy the stage from another run of the sweep, if one has finished it. True if it is here now."""
        if not self.is_finished() and (donor := self._donor(sweep)):
            paths = [path for path in donor.path.rglob("[!.]*") if path.is_file()]
            for path in sorted(paths, key=lambda path: path == donor.result):
                if path not in (donor.checkpoint, donor.previous_checkpoint):
                    atomic_write(self.folder.path / path.relative_to(donor.path), path.read_bytes())
        return self.is_finished()

    @contextmanager
    def turn(self, sweep: Path | None) -> Iterator[None]:
        """Wait while another run of the sweep trains this stage, and then take it from there."""
        if sweep is None:
            yield
            return
        (sweep / _SHARED).mkdir(exist_ok=True)
        lock = filelock.FileLock(sweep / _SHARED / f"{self.key}.lock")
        with StopRequest() as stop:
            while not (lock.is_locked or stop.signal_number):
                with suppress(filelock.Timeout):
                    lock.acquire(_PATIENCE_SECONDS)
        try:
            if stop.signal_number:
                raise Stopped("stopped while another run trained its stage", stop.signal_number)
            self.borrow(sweep)
            yield
            self.offer(sweep)
        finally:
            lock.release()

    def _donor(self, sweep: Path) -> RunFolder | None:
        """Its folder may have been deleted since, or used for something else."""
        with suppress(OSError, InputError):
            donor = RunFolder(sweep / (sweep / _SHARED / self.key).read_text("utf-8"))
            record = donor.read_record()
            same_files = record and not record.changed_files(self.folder.record_of(self.experiment))
            if same_files and self._replace(folder=donor).is_finished():
                return donor
        return None


def stages_before(experiment: Experiment, run: RunFolder) -> list[EarlierStage]:
    stages, key = [], ""
    for number, (name, stage) in enumerate(
        zip(experiment.config.stages or (), earlier_stages(experiment), strict=False)
    ):
        folder = run.stage(number, name)
        settings = folder.record_of(stage).fingerprint["sha256"]
        key = hashlib.sha256(f"{key} {settings} {stage.config.budget}".encode()).hexdigest()
        stages.append(EarlierStage(stage, folder, key))
    return stages
