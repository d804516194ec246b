"""The `stages` section, and schedules that are given as shares of a stage."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from gridfolk._base.errors import InputError
from gridfolk._base.settings import section
from gridfolk.assembly import world_class
from gridfolk.experiments.config.inputs import RunInputs, require_trust
from gridfolk.experiments.config.overrides import holds
from gridfolk.experiments.config.raw import RawConfig
from gridfolk.experiments.config.resolve import Experiment, resolve_experiment
from gridfolk.experiments.config.schema import ENDLESS_EPISODE_STEPS

MAX_STAGES = 100
_OF_THE_WHOLE_RUN = ("format", "stages", "sweep", "variants")
_BUDGET = ("steps", "episodes", "schedule")


@dataclass(frozen=True)
class Curriculum(Experiment):
    """The last stage, whose config and files also hold what the earlier ones need."""

    earlier: tuple[Experiment, ...] = ()


def earlier_stages(experiment: Experiment) -> tuple[Experiment, ...]:
    return experiment.earlier if isinstance(experiment, Curriculum) else ()


def resolve_stages(
    raw: RawConfig,
    trust_plugins: bool = False,
    stored: Mapping[str, Any] | None = None,
    folder: Path | None = None,
) -> Experiment:
    """`resolve_experiment` for an experiment that may have stages."""
    require_trust(raw, trust_plugins)
    if not (names := _stage_names(raw)):
        return _resolve(raw, trust_plugins, stored, folder, 0)
    # Only the first stage starts from another run, unless a later one says so itself.
    has_start = "init_from" in str(raw.get("learner")).lower() and not raw.get("format")
    later = raw.with_overrides({"learner.init_from": None}, raw.name) if has_start else raw
    sources = [(later if number else raw).stage(name) for number, name in enumerate(names)]
    _require_overrides_used(raw, sources)
    stages, played, inputs = list[Experiment](), 0, RunInputs(raw.folder)
    for source in sources:
        stages.append(
            _resolve(source, trust_plugins, stored if source is sources[-1] else None, folder, played)
        )
        played += int(_episodes_per_world(stages[-1], stages[-1].config.budget))
        for name, path in stages[-1].files.items():
            inputs.add(name, path)
    *earlier, last = stages
    final = last.stored_config()
    keys = {
        name: dict(_differences(stage.stored_config(), final))
        for name, stage in zip(names, earlier, strict=False)
    }
    config = last.config.model_copy(update={"stages": keys | {names[-1]: {}}})
    return Curriculum(**vars(replace(last, config=config, files=inputs.files)), earlier=tuple(earlier))


def _stage_names(raw: RawConfig) -> list[str]:
    stages = raw.get("stages") or {}
    with raw.locating(), section("stages"):
        if not isinstance(stages, dict):
            raise InputError("must be a mapping from the stages' names to their keys")
        if len(stages) > MAX_STAGES:
            raise InputError(f"has {len(stages):,} stages, and the limit is {MAX_STAGES}")
        for name, keys in stages.items():
            for key in keys if isinstance(keys, dict) else ():
                if key.lower().partition(".")[0] in _OF_THE_WHOLE_RUN:
                    raise InputError("cannot differ between the stages of one run", [name, key])
    return list(stages)


def _require_overrides_used(raw: RawConfig, stages: list[RawConfig]) -> None:
    """A stage's keys win over those of the command line and of a sweep."""
    for (path, origin), (dotted, value) in zip(raw.overridden, raw.applied, strict=True):
        lost = holds(raw.data, path, value) and not any(holds(stage.data, path, value) for stage in stages)
        if lost and str(path[0]).lower() != "stages":
            last = list(raw.get("stages"))[-1]
            raise InputError(
                f"{origin}: {dotted}: has no effect, as every stage sets it; write stages.{last}.{dotted}"
            )


def _resolve(
    raw: RawConfig, trusted: bool, stored: Mapping[str, Any] | None, folder: Path | None, played: int
) -> Experiment:
    """`played` is the episodes that each world has behind it."""
    if "%" not in str(raw.get("options")):
        return resolve_experiment(raw, trusted, stored, folder)

    def with_episodes(episodes: float) -> Experiment:
        with raw.locating(), section("options"):
            options = world.options_in_episodes(raw.get("options"), played, episodes)
        return resolve_experiment(replace(raw, data=raw.data | {"options": options}), trusted, stored, folder)

    with raw.locating():
        RunInputs(raw.folder).load_code(raw)
        with section("world"):
            world = world_class(str(raw.get("world")))
    # The length of an episode and the size of the batch are known only once the rest is.
    draft = with_episodes(1)
    return with_episodes(_episodes_per_world(draft, draft.schedule))


def _episodes_per_world(experiment: Experiment, budget: int) -> float:
    config = experiment.config
    each_world = -(-budget // (config.num_envs or 1))
    return each_world if config.episodes else each_world / (experiment.spec.horizon or ENDLESS_EPISODE_STEPS)


def _differences(stage: dict[str, Any], last: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    """The dotted keys that turn the last stage's stored config into an earlier one's."""
    yield from ((key, stage[key]) for key in _BUDGET if key in stage)
    for key in {**stage, **last}:
        here, there = stage.get(key), last.get(key)
        if here == there or key in _BUDGET:
            continue
        by_key = key in ("options", "learner", "evaluation")
        if (
            by_key
            and here
            and there is not None
            and there.keys() <= here.keys()
            and not any("." in name for name in here)
        ):
            yield from (
                (f"{key}.{name}", value) for name, value in here.items() if there.get(name, ...) != value
            )
        else:
            yield key, here
