"""A sweep from start to end: check every run, write every folder, and then train."""

import os
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gridfolk._base.errors import InputError
from gridfolk._base.settings import whole_in_range
from gridfolk.experiments.config.raw import ExperimentLike, read_raw_config
from gridfolk.experiments.config.resolve import Experiment
from gridfolk.experiments.config.stages import earlier_stages
from gridfolk.experiments.runs.folder import RunFolder
from gridfolk.experiments.sweeps.grid import SEED, Job, expand
from gridfolk.experiments.sweeps.local import LocalPool
from gridfolk.experiments.sweeps.manifest import Entry, read_manifest, update_manifest
from gridfolk.experiments.sweeps.planning import resolve_all
from gridfolk.experiments.sweeps.progress import SweepProgress
from gridfolk.experiments.sweeps.ray import RayPool, connection
from gridfolk.experiments.sweeps.worker import WorkItem
from gridfolk.experiments.training.resume import take_back_extension
from gridfolk.experiments.training.signals import Stopped, StopRequest
from gridfolk.experiments.training.stages import EarlierStage, stages_before
from gridfolk.experiments.training.train import default_folder

MAX_WORKERS = 4096


@dataclass(frozen=True)
class Outcome:
    """One run of a sweep."""

    folder: Path
    settings: dict[str, Any]
    """Its `variant`, the value of each swept key, and its `seed`."""
    result: dict[str, Any] | None = None
    """What its `result.json` holds, unless it failed."""
    error: str | None = None


def sweep(
    experiment: ExperimentLike,
    out: str | os.PathLike[str] | None = None,
    *,
    overrides: Mapping[str, Any] | None = None,
    workers: int | None = None,
    ray: str | None = None,
    trust_plugins: bool = False,
    quiet: bool = False,
) -> list[Outcome]:
    """Train every run of an experiment's `sweep` and `variants`, each in a folder below `out`.

    Called again, it resumes. `workers` is the most runs at once, and `ray` the address of a cluster to
    run them on. A run that fails has an `error`, and does not stop the others. Ctrl-C and SIGTERM save
    every run and then raise `KeyboardInterrupt`.
    """
    raw = read_raw_config(experiment).with_overrides(overrides)
    folder = default_folder(raw) if out is None else Path(out)
    return run_jobs(expand(raw), folder, workers, ray, trust_plugins, quiet)


def run_jobs(
    jobs: Sequence[Job],
    out: Path,
    workers: int | None = None,
    ray: str | None = None,
    trust_plugins: bool = False,
    quiet: bool = False,
    index: int | None = None,
) -> list[Outcome]:
    """With `index`, only that job, and other commands may use the folder meanwhile."""
    whole = []
    if index is not None:
        whole = [Entry(job.name, job.settings) for job in jobs]
        jobs = [jobs[whole_in_range("index", index, 0, len(jobs) - 1)]]
    workers = None if workers is None else whole_in_range("workers", workers, 1, MAX_WORKERS)
    _require_sweep_folder(out)
    experiments = resolve_all(jobs, out, trust_plugins)
    refusals = {name: experiment for name, experiment in experiments.items() if isinstance(experiment, str)}
    # Seed by seed, so that a sweep that is stopped early has some runs of everything.
    by_seed = sorted(jobs, key=lambda job: job.settings[SEED])
    queue = [
        (job, experiment)
        for job in by_seed
        if isinstance(experiment := experiments.get(job.name), Experiment)
    ]
    numbered = {device for _, experiment in queue for device in _devices(experiment)} - {
        "cpu",
        "cuda",
        "cuda:0",
    }
    if ray is not None and numbered:
        raise InputError(f"Ray chooses each run's GPU, so write cuda and not {min(numbered)}", ["device"])
    lock = RunFolder(out).locked() if index is None else nullcontext()
    with nullcontext() if ray is None else connection(ray), lock:
        update_manifest(out, [Entry(job.name, job.settings, refusals.get(job.name)) for job in jobs], whole)
        set_up = (
            (_set_up(experiment, RunFolder(out / job.name), out), experiment) for job, experiment in queue
        )
        stages = {item: stages_before(experiment, item.folder) for item, experiment in set_up if item}
        progress = SweepProgress(out, len(jobs), len(stages), quiet)
        while stages:
            first, later = _by_need(stages, out)
            # On one disk, a run can wait for a stage itself. A cluster's runs have theirs brought along.
            items = [*first, *later] if ray is None else first
            _train((LocalPool if ray is None else RayPool)(items, workers), progress)
            for stage in (stage for item in items for stage in stages.pop(item)):
                stage.offer(out)
    errors = {out / name: refusal for name, refusal in refusals.items()} | progress.errors
    return [_outcome(job, out / job.name, errors.get(out / job.name)) for job in jobs]


def _by_need(stages: dict[WorkItem, list[EarlierStage]], out: Path) -> tuple[list[WorkItem], list[WorkItem]]:
    """The runs that can begin, and those whose next stage one of them will train."""
    first, later, claimed = list[WorkItem](), list[WorkItem](), set[str]()
    for item, earlier in stages.items():
        needed = next((stage.key for stage in earlier if not stage.borrow(out)), None)
        (later if needed in claimed else first).append(item)
        claimed |= {needed} if needed else set()
    return first, later


def _require_sweep_folder(out: Path) -> None:
    folder = RunFolder(out)
    if out.exists() and not out.is_dir():
        raise InputError(f"{out}: is a file, and a sweep needs a folder")
    if folder.config.exists() and (folder.has_checkpoint() or folder.result.exists()):
        raise InputError(f"{out}: holds a single run; give the sweep a folder of its own")
    read_manifest(out)


def _set_up(experiment: Experiment, folder: RunFolder, out: Path) -> WorkItem | None:
    """None if the run is finished."""
    with folder.locked():
        if (result := folder.result_of(experiment)) is not None:
            take_back_extension(experiment, folder, result)
            return None
        folder.adopt(experiment)
    return WorkItem(folder, experiment.config.threads, _devices(experiment) != {"cpu"}, out)


def _devices(experiment: Experiment) -> set[str]:
    stages = (*earlier_stages(experiment), experiment)
    return {
        "cpu",
        *(getattr(made.settings, "device", "cpu") for stage in stages for made in stage.assignments),
    }


def _train(pool: LocalPool | RayPool, progress: SweepProgress) -> None:
    progress.begin(pool)
    with StopRequest() as stop:
        pool.run(stop, progress)
    if stop.signal_number:
        raise Stopped(f"stopped and saved after {progress}; sweep again to resume", stop.signal_number)


def _outcome(job: Job, path: Path, error: str | None) -> Outcome:
    return Outcome(path, job.settings, None if error else RunFolder(path).read_result(), error)
