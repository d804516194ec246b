"""The chemistry suite: base, CER, PR2, Nash-Q and handcrafted runs, all at one budget."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from gridfolk._base.errors import InputError, InputTypeError, suggest
from gridfolk._base.settings import section, whole_in_range
from gridfolk.experiments.config.raw import RawConfig, read_raw_config
from gridfolk.experiments.sweeps.grid import MAX_RUNS, SEED, VARIANT, Job, require_size, safe_name
from gridfolk.experiments.sweeps.sweeps import Outcome, run_jobs
from gridfolk.learners import LEARNERS
from gridfolk.objectives import OBJECTIVES, ObjectiveSettings

_CHANGES: dict[str, dict[str, Any]] = {
    "base": {},
    "cer": {"learner.cer": True},
    "handcrafted": {"objective.reward_mode": "handcrafted"},
    "novelty": {"learner.novelty": True},
}
_OWN_LEARNERS = ("pr2", "nash_q")
"""Variants that are one entry each, whatever the algorithms."""
_NEURAL_FORMS = {"iql": "dqn"}
_DQN_REPLAY_RATIO = 1
"""The usual one would make it eight times as slow."""
_ORIGIN = "run_chemistry_experiments"


def run_chemistry_experiments(
    objective: Any = "Food",
    substrate: str = "chemistry__two_metabolic_cycles",
    num_players: int = 4,
    max_episode_steps: int = 250,
    steps: int = 200_000,
    algorithms: str | Iterable[str] = ("ippo", "iql"),
    variants: str | Iterable[str] = ("base", "cer"),
    seeds: int | Iterable[int] = 10,
    out: str | os.PathLike[str] = "exports",
    *,
    overrides: Mapping[str, Any] | None = None,
    workers: int | None = None,
    ray: str | None = None,
    quiet: bool = False,
) -> list[Outcome]:
    """Train each algorithm in each variant, as a sweep. Called again, it resumes.

    The variants `base`, `cer`, `handcrafted` and `novelty` apply to every algorithm, and `pr2` and `nash_q`
    add that learner. `iql` is the neural one, `dqn`. `seeds` lists them, or counts them from 0. A run goes
    to `OUT/gridworlds/chemistry/OBJECTIVE/PLAYERS/ENTRY/seed_N`, where an entry is like `ippo` or `ippo_cer`.
    """
    goal, players = _objective_name(objective), whole_in_range("num_players", num_players, 1)
    entries, numbers = _entries(algorithms, variants), _seed_list(seeds)
    with section("seeds"):
        require_size(len(entries) * len(numbers))
    options = {"num_players": players, "max_episode_steps": max_episode_steps, "observation": "compact"}
    base = read_raw_config(
        {"world": substrate, "options": options, "objective": {"name": goal}, "steps": steps}
    )
    raws = {entry: _source(base, keys, overrides) for entry, keys in entries.items()}
    jobs = [
        Job(f"{entry}/seed_{seed}", {VARIANT: entry, SEED: seed}, raw.with_overrides({SEED: seed}, "seeds"))
        for entry, raw in raws.items()
        for seed in numbers
    ]
    folder = Path(out, "gridworlds", "chemistry", safe_name(goal), str(players))
    return run_jobs(jobs, folder, workers, ray, quiet=quiet)


def _source(base: RawConfig, keys: dict[str, Any], overrides: Mapping[str, Any] | None) -> RawConfig:
    """Overrides may change anything but what the entry's folder is named after."""
    labels = {**keys, "learner": keys["learner"]["name"]}
    named = base.with_overrides(labels, _ORIGIN)
    raw = named.with_overrides(keys, _ORIGIN).with_overrides(overrides, "overrides")
    raw.require_kept(range(len(labels)))
    if raw.get(SEED) is not None:
        raise InputError("is set by `seeds`", ["overrides", SEED])
    return raw


def _objective_name(objective: Any) -> str:
    with section("objective"):
        name = objective if isinstance(objective, str) else ObjectiveSettings.parse(objective).name
        if name is None:
            raise InputError(f"must be a registered objective; choices: {', '.join(OBJECTIVES.names())}")
        OBJECTIVES.get(name)
    return OBJECTIVES.spelling(name)


def _entries(algorithms: Any, variants: Any) -> dict[str, dict[str, Any]]:
    """The dotted keys of each entry, by the name of its folder."""
    with section("algorithms"):
        learners = {name: _learner(name) for name in _names(algorithms)}
    entries = {}
    with section("variants"):
        for variant in _names(variants):
            if variant in _OWN_LEARNERS:
                entries[variant] = _learner(variant)
            elif variant in _CHANGES:
                suffix = "" if variant == "base" else f"_{variant}"
                entries |= {
                    safe_name(name + suffix): keys | _CHANGES[variant] for name, keys in learners.items()
                }
            else:
                raise InputError(f"{variant!r} is not valid; {suggest(variant, [*_CHANGES, *_OWN_LEARNERS])}")
    return entries


def _learner(algorithm: str) -> dict[str, Any]:
    name = _NEURAL_FORMS.get(algorithm, algorithm)
    known = LEARNERS.get(name).Settings.model_fields
    # Only the variant of that name has the bonus, whatever the formula.
    settings = {"novelty": False, "precision": "auto"} | (
        {"replay_ratio": _DQN_REPLAY_RATIO} if name == "dqn" else {}
    )
    return {"learner": {"name": name, **{key: value for key, value in settings.items() if key in known}}}


def _names(value: Any) -> list[str]:
    names = list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]
    if not names or not all(isinstance(name, str) for name in names):
        raise InputTypeError(f"must be one name or more, not {value!r}")
    return [name if ":" in name else name.lower().replace("-", "_") for name in names]


def _seed_list(seeds: Any) -> list[int]:
    if isinstance(seeds, str) or not isinstance(seeds, Iterable):
        return list(range(whole_in_range("seeds", seeds, 1, MAX_RUNS)))
    numbers = [whole_in_range("seeds", seed, 0) for seed, _ in zip(seeds, range(MAX_RUNS + 1), strict=False)]
    if not numbers or len(set(numbers)) < len(numbers):
        raise InputError("must hold at least one seed, and none twice", ["seeds"])
    return numbers
