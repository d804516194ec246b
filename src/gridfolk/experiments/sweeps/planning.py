"""All that can refuse a sweep, before anything is written."""

import warnings
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path, PurePosixPath
from pprint import pformat

from gridfolk._base.errors import InputError, PluginError
from gridfolk._base.settings import Settings
from gridfolk.experiments.config.fingerprint import HARMLESS_KEYS, RunRecord, hash_files, read_input
from gridfolk.experiments.config.overrides import STEP_LIMITS
from gridfolk.experiments.config.resolve import Experiment
from gridfolk.experiments.config.stages import resolve_stages
from gridfolk.experiments.runs.folder import RunFolder
from gridfolk.experiments.sweeps.grid import Job
from gridfolk.experiments.sweeps.manifest import read_manifest
from gridfolk.experiments.sweeps.siblings import with_sibling_defaults
from gridfolk.experiments.sweeps.worker import describe
from gridfolk.experiments.training.train import require_startable, resolve_for_folder


def resolve_all(jobs: Sequence[Job], out: Path, trust_plugins: bool) -> dict[str, Experiment | str]:
    """By name, each job's plan, which also compiles its world, or the way in which a plug-in failed for it.

    A run that had finished before its plug-in was mended is left out.
    """
    methods: dict[str, list[Job]] = {}
    for job in jobs:
        methods.setdefault(str(PurePosixPath(job.name).parent), []).append(job)
    experiments: dict[str, Experiment | str] = {}
    failures, outdated = [], []
    for seeds in methods.values():
        for job in with_sibling_defaults(seeds, out, trust_plugins):
            folder = RunFolder(out / job.name)
            try:
                experiment = resolve_for_folder(job.raw, folder, trust_plugins)
                _require_startable(experiment, folder, with_weights=job.name == seeds[0].name)
                experiments[job.name] = experiment
            except PluginError as error:
                experiments[job.name] = describe(error)
                failures.append(error)
            except InputError as error:
                if _finished_before_mending(job, out, trust_plugins):
                    outdated.append(job.name)
                    continue
                if not experiments:
                    raise
                raise type(error)(f"{error} (in the run {job.name})") from None
    if len(failures) == len(jobs):
        raise failures[0]
    if len(methods) > 1:
        _require_different({label: experiments.get(seeds[0].name) for label, seeds in methods.items()})
    if outdated:
        names = ", ".join(outdated)
        warnings.warn(f"finished before the code was mended, so kept as they are: {names}", stacklevel=1)
    return experiments


def _require_startable(experiment: Experiment, folder: RunFolder, with_weights: bool) -> None:
    """Its files can be read and, for one seed of each method, its pools, stages and initial weights fit."""
    if folder.has_checkpoint() or folder.result.exists():
        return
    starts = any(assignment.settings.init_from for assignment in experiment.assignments)
    if with_weights and (starts or experiment.pools or experiment.config.stages):
        # The run reports a failing plug-in itself.
        with suppress(PluginError):
            require_startable(experiment, folder)
    for name, path in experiment.files.items():
        if not (folder.path / name).exists():
            read_input(path)


def _finished_before_mending(job: Job, out: Path, trust_plugins: bool) -> bool:
    """Whether only its code has changed, and another run has failed or has been trained on the new code."""
    folder = RunFolder(out / job.name)
    if not folder.result.exists() or (old := folder.read_record()) is None:
        return False
    experiment = resolve_stages(job.raw, trust_plugins, old.config, folder.path)
    new = folder.record_of(experiment)
    changed = old.changed_files(new)
    if not changed or old.changes(new, may_change_code=True) or folder.result_of(experiment) is None:
        return False
    for entry in read_manifest(out):
        other = RunFolder(out / entry.folder)
        files = (other.read_record() or RunRecord({}, {})).files
        if entry.error or other.error.exists() or all(files.get(name) == new.files[name] for name in changed):
            return True
    return False


def _require_different(experiments: dict[str, Experiment | str | None]) -> None:
    labels: dict[str, str] = {}
    for label, experiment in experiments.items():
        if (
            isinstance(experiment, Experiment)
            and (first := labels.setdefault(_resolved(experiment), label)) != label
        ):
            raise InputError(
                f"{first} and {label} are the same experiment, since what tells them apart has no effect; "
                "remove one, or set the key where it counts"
            )


def _resolved(experiment: Experiment) -> str:
    """The settings as the world and the learners have understood them, whatever their spelling."""
    config = {key: value for key, value in experiment.stored_config().items() if key not in HARMLESS_KEYS}
    with experiment.make_batch(1, experiment.config.seed, shaped=False) as batch:
        parsed = batch.world.options
    if isinstance(parsed, Settings):
        options = {key: value for key, value in config["options"].items() if key.lower() not in STEP_LIMITS}
        config["options"] = options | parsed.model_dump()
        config["rewards"]["base"] = experiment.config.rewards.base.enabled
    return pformat([config, experiment.spec.horizon, hash_files(experiment.files)])
