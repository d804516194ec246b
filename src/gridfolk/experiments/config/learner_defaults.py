"""The learner settings that nobody wrote: what an earlier run needs them to be, or what suits the task."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from gridfolk._base.settings import section
from gridfolk.assembly import Batch
from gridfolk.experiments.config.fingerprint import learner_sections
from gridfolk.experiments.config.raw import CONFIG_NAME, read_raw_config
from gridfolk.experiments.config.schema import ADDED_LEARNER_KEYS, RETUNED_LEARNER_KEYS
from gridfolk.learners import Assignment, LearnerSettings, defaults_for_objective

_SHAPE_KEYS = ("hidden_layers", "one_hot_ids", "replay")
"""Their defaults have changed, and a policy fits only the values that it was trained with."""


def settle_learner(assignment: Assignment, stored: Mapping[str, Any] | None, batch: Batch) -> Assignment:
    """`stored` is the config of a run to go on with or to repeat. Nothing is left `auto` in the result."""
    settings, values = assignment.settings, _section(assignment, stored)
    kept = {} if values is None else _of_first_release(values)
    if settings.init_from is not None and (
        source := values or _section(assignment, _config_in(settings.init_from))
    ):
        kept |= {key: value for key, value in (ADDED_LEARNER_KEYS | source).items() if key in _SHAPE_KEYS}
    kept = {key: value for key, value in kept.items() if key not in assignment.written}
    if values and getattr(settings, "backend", None) == "auto" and getattr(settings, "device", "") == "cpu":
        kept["backend"] = values.get("backend", ADDED_LEARNER_KEYS["backend"])
    kept = {key: value for key, value in kept.items() if key in type(settings).model_fields}
    task, learner = assignment.task(batch, 1, 0), assignment.learner_class
    with section("learner"):
        settled = learner.settled(task, _with(settings, kept))
    suited = defaults_for_objective(task, settled)
    settled = settled.model_copy(
        update={key: suited[key] for key in suited.keys() - {*kept, *assignment.written}}
    )
    # What was chosen for the user is no change of theirs, to be noted if it has no effect.
    chosen = {key: value for key, value in settled if key not in assignment.written}
    defaults = assignment.defaults and assignment.defaults.model_copy(update=chosen)
    older = [
        f"{key}={kept[key]}"
        for key in RETUNED_LEARNER_KEYS
        if key in kept and getattr(settled, key) != getattr(settings, key)
    ]
    notes = [f"keeps the earlier run's {', '.join(older)}, not today's defaults"] if older else []
    return assignment._replace(settings=settled, defaults=defaults, notes=(*assignment.notes, *notes))


def _of_first_release(values: Mapping[str, Any]) -> dict[str, Any]:
    """What keeps a run of release 1 as it was. If it was extended since, it holds the added keys too."""
    if any(
        values.get(key, ADDED_LEARNER_KEYS[key]) != ADDED_LEARNER_KEYS[key]
        for key in ("backend", "one_hot_ids")
    ):
        return {}
    added = {key: value for key, value in ADDED_LEARNER_KEYS.items() if values.get(key, value) == value}
    return added | {key: values[key] for key in RETUNED_LEARNER_KEYS if key in values}


def _section(assignment: Assignment, config: Mapping[str, Any] | None) -> dict[str, Any] | None:
    sections = {} if config is None else learner_sections(config)
    return sections.get(assignment.keys[0], sections.get(assignment.groups[0], sections.get("")))


def _config_in(run: str) -> dict[str, Any] | None:
    return read_raw_config(Path(run)).data if Path(run, CONFIG_NAME).is_file() else None


def _with(settings: LearnerSettings, values: dict[str, Any]) -> LearnerSettings:
    return settings.parse(settings.model_dump(exclude_unset=True) | values) if values else settings
