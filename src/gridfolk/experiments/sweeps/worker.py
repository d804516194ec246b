"""What a worker is given, and what it does with it."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from gridfolk.experiments.config.raw import read_raw_config
from gridfolk.experiments.runs.folder import RunFolder
from gridfolk.experiments.training.loop import Watchers
from gridfolk.experiments.training.train import resolve_for_folder, train_experiment


class WorkItem(NamedTuple):
    """A run to be trained, whose folder already holds its config and plug-ins."""

    folder: RunFolder
    threads: int
    needs_gpu: bool
    sweep: Path


CRASH_HINT = "A kernel that indexes out of bounds does that; `gridfolk check` on the experiment finds it"


def train_folder(
    folder: RunFolder, on_checkpoint: Callable[[], None] | None = None, sweep: Path | None = None
) -> str | None:
    """Train from the folder's own copies, which later edits cannot reach. Gives the cause of a failure."""
    try:
        experiment = resolve_for_folder(read_raw_config(folder.config), folder, trust_plugins=True)
        train_experiment(experiment, folder, Watchers(quiet=True, on_checkpoint=on_checkpoint), sweep)
    except Exception as error:
        return fail(folder, error)
    return None


def fail(folder: RunFolder, error: Exception) -> str:
    folder.note_failure(error)
    return describe(error)


def describe(error: Exception) -> str:
    return f"{type(error).__name__}: {error}"
