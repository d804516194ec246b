"""The seeds of one method keep the defaults of its first, so that a report can pool them."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from gridfolk._base.errors import PluginError
from gridfolk.experiments.config.fingerprint import HARMLESS_KEYS, learner_sections
from gridfolk.experiments.config.raw import RawConfig
from gridfolk.experiments.config.resolve import Experiment
from gridfolk.experiments.config.schema import ADDED_KEYS, ADDED_LEARNER_KEYS
from gridfolk.experiments.config.stages import resolve_stages
from gridfolk.experiments.runs.folder import RunFolder
from gridfolk.experiments.sweeps.grid import SEED, Job, spell
from gridfolk.learners import Assignment

_NOT_DEFAULTS = ("name", "formula", "init_from", "device")


def with_sibling_defaults(jobs: Sequence[Job], out: Path, trust_plugins: bool) -> list[Job]:
    """For the jobs of one method. What their source leaves unsaid is taken from a seed already there."""
    folders = [RunFolder(out / job.name) for job in jobs]
    siblings = [RunFolder(path) for path in sorted(folders[0].path.parent.glob(f"{SEED}_*"))]
    siblings = [run for run in siblings if run.has_checkpoint() or run.result.exists()]
    # The first release recorded no fingerprint.
    siblings.sort(key=lambda run: run.fingerprint.exists())
    if not siblings or (stored := siblings[0].binding_config()) is None:
        return list(jobs)
    sibling, raw, kept = siblings[0], jobs[0].raw, {}
    # What stands at the top of a stored config is the last stage's.
    last_stage = f"stages.{list(stored['stages'])[-1]}." if stored.get("stages") and raw.get("stages") else ""
    # The run's own plan reports a plug-in that fails.
    with suppress(PluginError):
        experiment = resolve_stages(raw, trust_plugins, folder=sibling.path)
        is_extended = any(folder.path == sibling.path for folder in folders)
        schedule = stored.get("schedule") or experiment.config.budget
        is_alike = is_extended or stored.get(experiment.config.unit) == experiment.config.budget
        if is_alike and schedule != experiment.config.budget and not experiment.raw.get("schedule"):
            kept["schedule"] = schedule
            scheduled = raw.with_overrides({f"{last_stage}schedule": schedule}, str(sibling.config))
            experiment = resolve_stages(scheduled, trust_plugins, folder=sibling.path)
        kept |= _changed_defaults(experiment, stored)
    kept = {last_stage + key: value for key, value in kept.items()}
    # A run that recorded its settings is refused if they change, as a key may have been deleted.
    takers = [not (folder.fingerprint.exists() and sibling.fingerprint.exists()) for folder in folders]
    if kept and any(takers):
        values = ", ".join(f"{key}={spell(value)}" for key, value in kept.items())
        warnings.warn(f"the seeds beside {sibling.path} keep its {values}", stacklevel=1)
    return [
        job._replace(raw=job.raw.with_overrides(_for(folder, kept), str(sibling.config))) if takes else job
        for job, folder, takes in zip(jobs, folders, takers, strict=True)
    ]


def _for(folder: RunFolder, kept: dict[str, Any]) -> dict[str, Any]:
    """A run that has begun has a schedule of its own."""
    return {
        key: value
        for key, value in kept.items()
        if key.rpartition(".")[2] != "schedule" or not folder.has_checkpoint()
    }


def _changed_defaults(experiment: Experiment, stored: dict[str, Any]) -> dict[str, Any]:
    """By dotted key, the stored values that differ from today's where the source says nothing."""
    today, raw = experiment.stored_config(), experiment.raw
    top = {key: stored.get(key, ADDED_KEYS.get(key)) for key in ("num_envs", *ADDED_KEYS)}
    changed = {
        key: value
        for key, value in top.items()
        if key not in (*HARMLESS_KEYS, "policies", "stages")
        and raw.get(key) is None
        and today.get(key) != value
    }
    for name in ("evaluation", "objective"):
        changed |= _unsaid(name, stored.get(name), today.get(name), _keys(raw.get(name)))
    for key, assignment in ((key, made) for made in experiment.assignments for key in made.keys):
        old, new = (
            sections.get(key, sections.get("", {})) for sections in map(learner_sections, (stored, today))
        )
        if old.get("name") == new["name"]:
            changed |= _unsaid(f"learner.{key}", ADDED_LEARNER_KEYS | old, new, _said(raw, key, assignment))
    return changed


def _unsaid(path: str, old: Any, new: Any, said: set[str]) -> Iterator[tuple[str, Any]]:
    if isinstance(old, dict) and isinstance(new, dict):
        for key, value in old.items():
            if key not in (*said, *_NOT_DEFAULTS) and new.get(key, value) != value:
                yield f"{path}.{key}", value


def _keys(section: Any) -> set[str]:
    return {key.lower() for key in section} if isinstance(section, dict) else set()


def _said(raw: RawConfig, seat: str, assignment: Assignment) -> set[str]:
    learner = raw.get("learner")
    keys = _keys(learner)
    for name in (seat, *assignment.groups) if assignment.agent else (seat,):
        keys |= _keys(learner.get(name.lower()) if isinstance(learner, dict) else None)
    return {assignment.settings.aliases.get(key, key) for key in keys}
