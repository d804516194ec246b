"""`train`: one run, from an experiment to a finished folder."""

import os
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from gridfolk._base.errors import InputError, InputTypeError
from gridfolk._base.settings import section
from gridfolk.engine import Group
from gridfolk.experiments.config.failures import reporting_crashes
from gridfolk.experiments.config.raw import ExperimentLike, RawConfig, read_raw_config
from gridfolk.experiments.config.resolve import Experiment, on_device
from gridfolk.experiments.config.stages import earlier_stages, resolve_stages
from gridfolk.experiments.evaluation.trained import space_differences
from gridfolk.experiments.evaluation.weights import policy_tree
from gridfolk.experiments.runs.folder import RunFolder
from gridfolk.experiments.runs.metrics import (
    tensorboard_writer_class,
)
from gridfolk.experiments.runs.pictures import draw_missing_pictures
from gridfolk.experiments.training.loop import TrainingLoop, Watchers
from gridfolk.experiments.training.resume import resume, take_back_extension
from gridfolk.experiments.training.stages import EarlierStage, Stage, stages_before
from gridfolk.experiments.training.trainer import Trainer


def train(
    experiment: ExperimentLike,
    out: str | os.PathLike[str] | None = None,
    *,
    overrides: Mapping[str, Any] | None = None,
    trust_plugins: bool = False,
    quiet: bool = False,
    callback: Callable[[dict[str, float]], Any] | None = None,
) -> Any:
    """Train and evaluate an experiment file, folder or dict in the folder `out`, and give its result.

    Called again, it resumes. `overrides` sets dotted keys, as in `{"learner.lr": 1e-3}`. `out` is by
    default `runs/NAME`. Ctrl-C and SIGTERM save a checkpoint and then raise `KeyboardInterrupt`.
    `callback` gets each new row of `metrics.csv`. If its answer is true, the run is saved and gives None.
    """
    if not (callback is None or callable(callback)):
        raise InputTypeError(f"must be a function of a row of metrics, not {callback!r}", ["callback"])
    raw = read_raw_config(experiment).with_overrides(overrides)
    folder = RunFolder(default_folder(raw) if out is None else out)
    resolved = resolve_for_folder(raw, folder, trust_plugins)
    return train_experiment(resolved, folder, Watchers(quiet, callback=callback))


def default_folder(raw: RawConfig) -> Path:
    if raw.is_run:
        return Path(raw.name).parent
    name = Path(raw.name).resolve().stem if raw.name else str(raw.get("world"))
    return Path("runs", name.replace("/", "_").replace(":", "_"))


def resolve_for_folder(raw: RawConfig, folder: RunFolder, trust_plugins: bool = False) -> Experiment:
    """The checked plan that starts, resumes or extends the run in a folder. It writes nothing."""
    experiment = resolve_stages(raw, trust_plugins, folder.binding_config(), folder.path)
    folder.check_compatible(experiment)
    if experiment.config.tensorboard:
        tensorboard_writer_class()
    return experiment


def train_experiment(
    experiment: Experiment, folder: RunFolder, watchers: Watchers, sweep: Path | None = None
) -> dict[str, Any] | None:
    """None if the callback stopped it. The runs in the folder `sweep` share their first stages."""
    with experiment.running(), reporting_crashes(folder.error, folder.config):
        # Whatever can be refused is refused before the folder is touched.
        folder.check_compatible(experiment)
        first, earlier = Stage(list(experiment.config.stages or ())), stages_before(experiment, folder)
        trainer = None
        if not folder.result_of(experiment):
            if not earlier:
                trainer = _new_trainer(experiment, folder, first)
            elif [stage for stage in earlier if not stage.is_finished()]:
                require_startable(experiment, folder)
        with folder.locked():
            folder.check_compatible(experiment)
            if (result := folder.result_of(experiment)) is not None:
                take_back_extension(experiment, folder, result)
            elif stage := _train_earlier(experiment, folder, first, earlier, watchers, sweep):
                result = _train(trainer or _new_trainer(experiment, folder, stage), folder, folder, watchers)
            if result is not None:
                draw_missing_pictures(experiment, folder)
            return result


def require_startable(experiment: Experiment, folder: RunFolder) -> None:
    """Start each stage with one world, to see that its pools and the weights before it fit."""
    stage = Stage(list(experiment.config.stages or ()))
    trained: dict[str, tuple[str, Group]] = {}
    for plan in (*earlier_stages(experiment), experiment):
        on_cpu = tuple(on_device(assignment, "cpu") for assignment in plan.assignments)
        small = replace(plan, config=plan.config.model_copy(update={"num_envs": 1}), assignments=on_cpu)
        # The run gives any warning itself.
        with plan.running(), warnings.catch_warnings(action="ignore"):
            trainer = Trainer(small, stage)
            with trainer.collector.batch, _blaming(stage, experiment):
                learners = [learner for learner in trainer.collector.learners if learner.weights()]
                for group in (group for learner in learners if stage.names for group in learner.task.groups):
                    _require_same_spaces(*trained.get(group.name, ("", group)), group)
                    trained[group.name] = stage.name, group
                trainer.load_initial_weights(folder.path)
        stage = replace(stage, results=[*stage.results, {}], policy=[*policy_tree(learners), *stage.policy])


@contextmanager
def _blaming(stage: Stage, experiment: Experiment) -> Iterator[None]:
    if not stage.number:
        yield
        return
    with experiment.raw.locating(), section("stages", stage.name):
        yield


def _require_same_spaces(name: str, before: Group, group: Group) -> None:
    differences = list(space_differences(before, group))
    if before.action_names and group.action_names not in ((), before.action_names):
        differences.append(f"its actions were {before.action_names}, and are now {group.action_names}")
    if differences:
        raise InputError(f"{group.name} cannot go on from the stage {name}: {differences[0]}")


def _train_earlier(
    experiment: Experiment,
    run: RunFolder,
    stage: Stage,
    earlier: list[EarlierStage],
    watchers: Watchers,
    sweep: Path | None,
) -> Stage | None:
    """Gives the last stage, or None if the callback stopped one."""
    if earlier:
        run.adopt(experiment)
    for step in earlier:
        with run.noting_failure(), step.turn(sweep):
            if not step.is_finished():
                step.folder.check_compatible(step.experiment)
                with step.experiment.running(), step.folder.locked():
                    trainer = _new_trainer(step.experiment, step.folder, stage)
                    if _train(trainer, step.folder, run, watchers) is None:
                        return None
        stage = stage.after(step.folder, step.experiment)
    return stage


def _new_trainer(experiment: Experiment, folder: RunFolder, stage: Stage) -> Trainer:
    trainer = Trainer(experiment, stage)
    if not folder.has_checkpoint():
        trainer.load_initial_weights(folder.path)
    return trainer


def _train(trainer: Trainer, folder: RunFolder, run: RunFolder, watchers: Watchers) -> dict[str, Any] | None:
    with trainer.collector.batch:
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
            return TrainingLoop(trainer, folder, run, record, watchers).run()
