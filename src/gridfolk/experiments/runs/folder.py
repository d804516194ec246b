"""A run folder: its files, its lock, and the rule that it only ever holds one experiment."""

import json
import os
import re
import reprlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import filelock

from gridfolk._base.errors import InputError, InputTypeError, StateError, StorageError
from gridfolk._base.files import PARTIAL_SUFFIX, atomic_write
from gridfolk._base.storage import load_tree, save_tree
from gridfolk._base.trees import Tree
from gridfolk._base.yaml import dump_yaml
from gridfolk.experiments.config.fingerprint import (
    Fingerprint,
    RunRecord,
    hash_files,
    learner_sections,
    read_input,
)
from gridfolk.experiments.config.inputs import POLICY_NAME, copies_in
from gridfolk.experiments.config.raw import CONFIG_NAME, read_file
from gridfolk.experiments.config.resolve import Experiment
from gridfolk.experiments.config.schema import CONFIG_FORMAT
from gridfolk.experiments.evaluation.episode_statistics import episodes_in

MANIFEST_NAME = "sweep.json"
RESULT_FORMAT = 1
_RESULT_KINDS = {"world": str, "steps": int, "episodes": int, "wall_seconds": float, "evaluation": dict}


class RunFolder:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        if not isinstance(path, str | os.PathLike):
            raise InputTypeError(f"a run folder is a path, not {reprlib.repr(path)}")
        self.path = root = Path(path)
        self.config = root / CONFIG_NAME
        self.fingerprint = root / "fingerprint.json"
        self.metrics = root / "metrics.csv"
        self.result = root / "result.json"
        self.checkpoint = root / "checkpoint.safetensors"
        self.previous_checkpoint = root / "checkpoint.previous.safetensors"
        self.policy = root / POLICY_NAME
        self.best_policy = root / "best_policy.safetensors"
        self.past_policies = root / "past_policies.safetensors"
        self.previous_policy = root / "policy.previous.safetensors"
        self.world_state = root / "world_state.safetensors"
        """What the worlds had carried across episodes, at the `last` policy and at the `best`."""
        self.evaluations = root / "evaluations.safetensors"
        self.curve = root / "curve.png"
        self.episode = root / "episode.gif"
        self.replay = root / "replay.html"
        self.tensorboard = root / "tensorboard"
        self.stages = root / "stages"
        """The folders of all stages but the last, which is trained here."""
        self.error = root / "error.txt"
        """Why the last attempt failed, if it did."""

    def stage(self, number: int, name: str) -> "RunFolder":
        return RunFolder(self.stages / f"{number}_{re.sub(r'[^A-Za-z0-9_-]+', '_', name)[:40]}")

    def read_config(self) -> dict[str, Any] | None:
        """`config.yaml` as plain data, which runs no code. None if training has not begun here."""
        if not self.config.is_file():
            return None
        config = read_file(self.config).data
        if "format" not in config:
            raise InputError(
                f"{self.config} is not a run's own, and would be overwritten; use another folder"
            )
        if config["format"] != CONFIG_FORMAT:
            raise InputError(
                f"{self.config}: has format {config['format']}, and this gridfolk reads {CONFIG_FORMAT}"
            )
        return config

    def read_record(self) -> RunRecord | None:
        """The settings and files that the run was trained with, whatever has been edited since."""
        try:
            stored = json.loads(self.fingerprint.read_bytes())
            notes, earlier = tuple(stored["notes"]), tuple(stored["earlier"])
            return RunRecord(dict(stored["config"]), dict(stored["files"]), notes, earlier)
        except (FileNotFoundError, NotADirectoryError):
            # The first release recorded nothing.
            config = self.read_config()
            return (
                None if config is None else RunRecord(config, hash_files(copies_in(read_file(self.config))))
            )
        except (OSError, ValueError, KeyError, TypeError):
            raise StorageError(f"{self.fingerprint}: is damaged; delete it to go on without") from None

    def edits(self, may_change_code: bool = False) -> list[str]:
        """How `config.yaml` and the copies differ from what the run was trained with."""
        record, config = self.read_record(), self.read_config()
        if record is None or config is None:
            return []
        present = RunRecord(config, hash_files({name: self.path / name for name in record.files}))
        return record.changes(present, may_change_code)

    def record_of(self, experiment: Experiment) -> RunRecord:
        """The plan's. A copy stands in for an input that is gone."""
        paths = {name: path if path.exists() else self.path / name for name, path in experiment.files.items()}
        return RunRecord(experiment.stored_config(), hash_files(paths))

    def read_result(self) -> dict[str, Any] | None:
        """`result.json`, or None if the run is not finished."""
        try:
            result = json.loads(self.result.read_bytes())
            if result["format"] == RESULT_FORMAT:
                return dict(result) | {key: kind(result[key]) for key, kind in _RESULT_KINDS.items()}
        except (FileNotFoundError, NotADirectoryError):
            return None
        except (OSError, ValueError, KeyError, TypeError):
            raise StorageError(
                f"{self.result}: is damaged; delete it, and train again to write it anew"
            ) from None
        raise StorageError(
            f"{self.result}: has format {result['format']}, and this gridfolk reads {RESULT_FORMAT}"
        )

    def result_of(self, experiment: Experiment) -> dict[str, Any] | None:
        """The result, if the run has already spent the plan's whole budget."""
        result = self.read_result()
        return result if result and result[experiment.config.unit] >= experiment.config.budget else None

    def read_failure(self) -> str | None:
        return self.error.read_text("utf-8", "replace").strip() if self.error.is_file() else None

    def binding_config(self) -> dict[str, Any] | None:
        """The config that a new plan for this folder must agree with, if any."""
        record = self._binding_record()
        return None if record is None else record.config

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other processes out. The system lifts the lock when its owner dies."""
        lock = filelock.FileLock(self.path / ".lock")
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            lock.acquire(timeout=0)
        except filelock.Timeout:
            raise StateError(f"{self.path}: is in use by another process, which is training there") from None
        except OSError as error:
            raise StorageError(f"{self.path}: cannot be written: {error.strerror}") from None
        try:
            yield
        finally:
            lock.release()

    def check_compatible(self, experiment: Experiment) -> None:
        """Refuse a plan that would overwrite someone's files, or mix two experiments in one run."""
        if self.path.exists() and not self.path.is_dir():
            raise InputError(f"{self.path}: is a file, and a run needs a folder")
        if not self.config.exists():
            if (self.path / MANIFEST_NAME).exists():
                raise InputError(f"{self.path}: holds a sweep; give the run a folder of its own")
            run_files = [path for path in vars(self).values() if path != self.path and path.exists()]
            for path in (*run_files, *(self.path / name for name in self._changed_copies(experiment))):
                raise InputError(f"{path} belongs to no run, and would be overwritten; use another folder")
        elif (record := self._binding_record()) is not None:
            # Mending a plug-in that has stopped the run must not cost the run.
            failed = self.error.exists()
            if changes := record.changes(self.record_of(experiment), failed):
                raise InputError(
                    f"{self.path} holds a run with other settings ({'; '.join(changes)}). "
                    f"Only {experiment.config.unit} may change; use another folder for a new run"
                )
            if experiment.raw.folder != self.path.resolve() and (edits := self.edits(failed)):
                raise InputError(f"{self.path}: its own files were edited ({'; '.join(edits)}); undo that")
            self._require_reachable_budget(experiment, record)

    def adopt(self, experiment: Experiment) -> RunRecord:
        """Write the plan's config, copies and fingerprint, under the lock."""
        self.check_compatible(experiment)
        record = self._continued(self.record_of(experiment))
        changed = self._changed_copies(experiment)
        for leftover in self.path.glob(f".*{PARTIAL_SUFFIX}"):
            leftover.unlink()
        for name, path in experiment.files.items():
            if name in changed or not (self.path / name).exists():
                atomic_write(self.path / name, read_input(path))
        if record.config != self.read_config():
            atomic_write(self.config, dump_yaml(record.config))
        if not self.fingerprint.exists() or record != self.read_record():
            stored = {"format": RESULT_FORMAT, **record.fingerprint, **record._asdict()}
            atomic_write(self.fingerprint, json.dumps(stored, indent=2) + "\n")
        self.error.unlink(missing_ok=True)
        return record

    def has_checkpoint(self) -> bool:
        return self.checkpoint.exists() or self.previous_checkpoint.exists()

    def save_checkpoint(self, state: Tree) -> None:
        save_tree(self.checkpoint, state, keep_old_as=self.previous_checkpoint)

    def load_checkpoint(self) -> Tree:
        # A process that is killed between the two renames of a save leaves only the previous one.
        newest = self.checkpoint if self.checkpoint.exists() else self.previous_checkpoint
        try:
            return load_tree(newest)
        except StorageError as error:
            spare = newest == self.checkpoint and self.previous_checkpoint.exists()
            if not spare and self.result.exists():
                raise StorageError(f"{error}. The result stands, but the run cannot be extended") from None
            remedy = "go on from the previous checkpoint" if spare else "start from the beginning"
            raise StorageError(f"{error}. Delete it and train again, to {remedy}") from None

    @contextmanager
    def noting_failure(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self.note_failure(error)
            raise

    def note_failure(self, error: BaseException) -> None:
        text, earlier = f"{type(error).__name__}: {error}".strip(), self.read_failure()
        # A sweep notes a worker's crash, whose traceback is there already.
        if earlier and text not in earlier:
            text += f"\n\n{earlier}"
        # The failure may be that the disk is full.
        with suppress(StorageError):
            atomic_write(self.error, f"{text}\n".encode(errors="replace"))

    def _binding_record(self) -> RunRecord | None:
        """A run that failed before it saved anything has nothing to lose, and binds nobody."""
        saved = self.has_checkpoint() or self.policy.exists()
        return (
            None if self.read_config() is None or (self.error.exists() and not saved) else self.read_record()
        )

    def _require_reachable_budget(self, experiment: Experiment, record: RunRecord) -> None:
        unit, budget, result = experiment.config.unit, experiment.config.budget, self.read_result()
        slack = experiment.config.num_envs or 1
        if result is not None and budget > result[unit]:
            if not self.has_checkpoint():
                raise InputError(
                    f"{self.path} cannot be extended, as its checkpoints are gone. To go on from its "
                    f"policy, train in another folder with learner.init_from={self.path}"
                )
        elif result is not None:
            # Several episodes may end in the last step.
            if budget > result[unit] - (1 if unit == "steps" else slack):
                return
            raise InputError(f"{unit}: was {result[unit]}, is now {budget}, but {self.path} has played them")
        # An extension that was taken back has left its checkpoint.
        lowered = result is not None or budget < record.config.get(unit, 0)
        if lowered and self.has_checkpoint() and budget <= (played := self._played(unit)) - slack:
            raise InputError(f"{unit}: is {budget:,}, but {self.path} has played {played:,} already")

    def _played(self, unit: str) -> int:
        state = self.load_checkpoint()
        return int(state["arena"]["steps_done"]) if unit == "steps" else episodes_in(state["tally"])

    def _continued(self, new: RunRecord) -> RunRecord:
        """With notes on what changes in mid-run. They are kept here, as a sweep adopts before it trains."""
        old = self._binding_record()
        if old is None or not self.has_checkpoint():
            return new
        new = new._replace(files=old.files | new.files, notes=old.notes, earlier=old.earlier)
        machine = old.changed_machine(new) or RunRecord(self.read_config() or {}, {}).changed_machine(new)
        if not (machine or old.changed_files(new)):
            return new
        when = f"at step {self._played('steps'):,}"
        notes = [f"{name} was changed {when}" for name in old.changed_files(new)]
        exact = all(each.get("backend") == "native" for each in learner_sections(new.config).values())
        notes += [
            f"{change}, {when}" + ("" if exact else "; the run may not repeat exactly") for change in machine
        ]
        return new._replace(notes=(*old.notes, *notes), earlier=(*old.earlier, old.fingerprint["sha256"]))

    def _changed_copies(self, experiment: Experiment) -> list[str]:
        both = {
            name: path
            for name, path in experiment.files.items()
            if path.exists() and (self.path / name).exists()
        }
        return [name for name, path in both.items() if read_input(path) != read_input(self.path / name)]


def run_fingerprint(folder: RunFolder) -> Fingerprint | None:
    """What a run was trained with, or None if it has not begun. This runs none of its code.

    A run that recorded none gets that of its `config.yaml` and its copies as they are now.
    """
    result = folder.read_result()
    if result is not None and "fingerprint" in result:
        recorded: Fingerprint = result["fingerprint"]
        return recorded
    record = folder.read_record()
    return None if record is None else record.fingerprint
