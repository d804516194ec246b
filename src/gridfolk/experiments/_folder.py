"""A run folder: its files, its lock, and the rule that it only ever holds one experiment."""

import json
import os
import reprlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import filelock

from gridfolk._base.errors import InputError, InputTypeError, PluginError, StateError, StorageError
from gridfolk._base.files import PARTIAL_SUFFIX, write_whole
from gridfolk._base.storage import load_tree, save_tree
from gridfolk._base.trees import Tree
from gridfolk._base.yaml import dump_yaml
from gridfolk.experiments._attachments import copies_in
from gridfolk.experiments._config import CONFIG_FORMAT
from gridfolk.experiments._fingerprint import Origin, hash_files
from gridfolk.experiments._plan import POLICY_NAME, Plan
from gridfolk.experiments._source import CONFIG_NAME, read_file
from gridfolk.experiments._sweep._manifest import MANIFEST_NAME

RESULT_FORMAT = 1
_RESULT_KINDS = {"world": str, "steps": int, "episodes": int, "wall_seconds": float, "evaluation": dict}
_ABSENT = "not set"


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
        self.evaluations = root / "evaluations.safetensors"
        self.curve = root / "curve.png"
        self.episode = root / "episode.gif"
        self.tensorboard = root / "tensorboard"
        self.error = root / "error.txt"
        """Why the last attempt failed, if it did."""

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

    def read_origin(self) -> Origin | None:
        """The settings and files that the run was trained with, whatever has been edited since."""
        try:
            stored = json.loads(self.fingerprint.read_bytes())
            return Origin(dict(stored["config"]), dict(stored["files"]))
        except (FileNotFoundError, NotADirectoryError):
            # The first release recorded nothing.
            config = self.read_config()
            return None if config is None else Origin(config, hash_files(copies_in(read_file(self.config))))
        except (OSError, ValueError, KeyError, TypeError):
            raise StorageError(f"{self.fingerprint}: is damaged; delete it to go on without") from None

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

    def result_of(self, plan: Plan) -> dict[str, Any] | None:
        """The result, if the run has already spent the plan's whole budget."""
        result = self.read_result()
        return result if result and result[plan.config.unit] >= plan.config.budget else None

    def read_failure(self) -> str | None:
        return self.error.read_text("utf-8", "replace").strip() if self.error.is_file() else None

    def kept_schedule(self) -> int | None:
        """The schedule that a new plan for this folder must keep."""
        config = self._binding_config()
        return None if config is None else config.get("schedule")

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

    def require_fit(self, plan: Plan) -> None:
        """Refuse a plan that would overwrite someone's files, or mix two experiments in one run."""
        if self.path.exists() and not self.path.is_dir():
            raise InputError(f"{self.path}: is a file, and a run needs a folder")
        if not self.config.exists():
            if (self.path / MANIFEST_NAME).exists():
                raise InputError(f"{self.path}: holds a sweep; give the run a folder of its own")
            own = [path for path in vars(self).values() if path != self.path and path.exists()]
            for path in (*own, *(self.path / name for name in self._changed_files(plan))):
                raise InputError(f"{path} belongs to no run, and would be overwritten; use another folder")
        elif (config := self._binding_config()) is not None:
            # Mending a plug-in that has stopped the run must not cost the run.
            mendable = (self.read_failure() or "").startswith(PluginError.__name__)
            files = [name for name in self._changed_files(plan) if not (mendable and name.endswith(".py"))]
            changes = [*_changes(config, plan.stored_config()), *(f"{name} has changed" for name in files)]
            if changes:
                raise InputError(
                    f"{self.path} holds a run with other settings ({'; '.join(changes)}). "
                    f"Only {plan.config.unit} may be raised; use another folder for a new run"
                )

    def adopt(self, plan: Plan) -> list[str]:
        """Write the plan's config and copies, under the lock. Gives the copies that it replaced."""
        self.require_fit(plan)
        changed = self._changed_files(plan)
        config, earlier = plan.stored_config(), self.read_config()
        for leftover in self.path.glob(f".*{PARTIAL_SUFFIX}"):
            leftover.unlink()
        for name, path in plan.files.items():
            if name in changed or not (self.path / name).exists():
                write_whole(self.path / name, _read_input(path))
        if config != earlier:
            write_whole(self.config, dump_yaml(config))
        if self.result_of(plan) is None:
            self.result.unlink(missing_ok=True)
        self.error.unlink(missing_ok=True)
        return changed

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
        # The failure may be that the disk is full.
        with suppress(StorageError):
            write_whole(self.error, f"{type(error).__name__}: {error}\n".encode(errors="replace"))

    def _binding_config(self) -> dict[str, Any] | None:
        """A run that failed before its first checkpoint has nothing to lose, and binds nobody."""
        config = self.read_config()
        return None if self.error.exists() and not self.has_checkpoint() else config

    def _changed_files(self, plan: Plan) -> list[str]:
        both = {
            name: path for name, path in plan.files.items() if path.exists() and (self.path / name).exists()
        }
        return [name for name, path in both.items() if _read_input(path) != _read_input(self.path / name)]


def _read_input(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}") from None


def _changes(old: Any, new: Any, key: str = "") -> Iterator[str]:
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        old, new = dict(enumerate(old)), dict(enumerate(new))
    if isinstance(old, dict) and isinstance(new, dict):
        old, new = ({str(name).lower(): value for name, value in each.items()} for each in (old, new))
        renamed = old.get("name") != new.get("name")
        for name in ["name"] if renamed else {**old, **new}:
            yield from _changes(old.get(name, _ABSENT), new.get(name, _ABSENT), f"{key}.{name}".lstrip("."))
    elif old != new:
        raised = key in ("steps", "episodes") and isinstance(old, int) and isinstance(new, int) and new > old
        if not raised:
            yield f"{key}: was {old}, is now {new}"
