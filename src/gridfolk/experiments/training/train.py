"""`train`: one run, from an experiment to a finished folder."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from gridfolk.experiments.config.failures import reporting_crashes
from gridfolk.experiments.config.raw import ExperimentLike, RawConfig, read_raw_config
from gridfolk.experiments.config.resolve import Experiment, resolve_experiment
from gridfolk.experiments.runs.folder import RunFolder
from gridfolk.experiments.runs.metrics import (
    tensorboard_writer_class,
)
from gridfolk.experiments.runs.pictures import draw_missing_pictures
from gridfolk.experiments.training.loop import TrainingLoop
from gridfolk.experiments.training.resume import resume, take_back_extension
from gridfolk.experiments.training.trainer import Trainer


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
    raw = read_raw_config(experiment).with_overrides(overrides)
    folder = RunFolder(default_folder(raw) if out is None else out)
    return train_experiment(resolve_for_folder(raw, folder, trust_plugins), folder, quiet=quiet)


def default_folder(raw: RawConfig) -> Path:
    if raw.is_run:
        return Path(raw.name).parent
    name = Path(raw.name).resolve().stem if raw.name else str(raw.get("world"))
    return Path("runs", name.replace("/", "_").replace(":", "_"))


def resolve_for_folder(raw: RawConfig, folder: RunFolder, trust_plugins: bool = False) -> Experiment:
    """The checked plan that starts, resumes or extends the run in a folder. It writes nothing."""
    experiment = resolve_experiment(raw, trust_plugins, folder.binding_config(), folder.path)
    folder.check_compatible(experiment)
    if experiment.config.tensorboard:
        tensorboard_writer_class()
    return experiment


def train_experiment(
    experiment: Experiment,
    folder: RunFolder,
    *,
    quiet: bool = False,
    on_checkpoint: Callable[[], None] | None = None,
) -> dict[str, Any]:
    """`on_checkpoint` is called after each save, while the folder's files are whole and at rest."""
    with experiment.running(), reporting_crashes(folder.error, folder.config):
        # Whatever can be refused is refused before the folder is touched.
        folder.check_compatible(experiment)
        trainer = None if folder.result_of(experiment) else _new_trainer(experiment, folder)
        with folder.locked():
            folder.check_compatible(experiment)
            if (result := folder.result_of(experiment)) is None:
                trainer = trainer or _new_trainer(experiment, folder)
                with trainer.collector.batch:
                    result = _train(trainer, folder, quiet, on_checkpoint)
            else:
                take_back_extension(experiment, folder, result)
            draw_missing_pictures(experiment, folder)
            return result


def _new_trainer(experiment: Experiment, folder: RunFolder) -> Trainer:
    trainer = Trainer(experiment)
    if not folder.has_checkpoint():
        trainer.load_initial_weights(folder.path)
    return trainer


def _train(
    trainer: Trainer, folder: RunFolder, quiet: bool, on_checkpoint: Callable[[], None] | None
) -> dict[str, Any]:
    if folder.has_checkpoint():
        resume(trainer, folder)
    record = folder.adopt(trainer.experiment)
    trainer.notes += [note for note in record.notes if note not in trainer.notes]
    if not trainer.steps and folder.policy.exists():
        folder.policy.replace(folder.previous_policy)
        trainer.notes.append(
            f"the checkpoints were gone, so training began again; {folder.previous_policy.name} is the "
            "policy from before"
        )
    with folder.noting_failure(), trainer.experiment.running():
        return TrainingLoop(trainer, folder, record, quiet, on_checkpoint).run()
