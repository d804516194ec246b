"""Scoring fixed policies on episodes that are chosen in advance and played to their ends."""

import math
import os
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from gridfolk._base.errors import InputError
from gridfolk._base.trees import Tree
from gridfolk.assembly import Batch
from gridfolk.engine import Array, derive_seed
from gridfolk.experiments.config.resolve import Experiment
from gridfolk.experiments.evaluation.episode_statistics import EpisodeStatistics
from gridfolk.experiments.evaluation.finite import FiniteCheck
from gridfolk.policies import PolicyMap, Seating

DRAWN = "drawn"
_Z_95 = 1.959964
_MOST_NAMED = 4
_MOST_WORLDS = 1024
_OBSERVED_NUMBERS = 2**22


@dataclass(frozen=True)
class Evaluation:
    """float64 (episodes,) under flat names.

    They are `length`, `return/AGENT`, `group_return/GROUP`, `metrics/NAME` and, with an objective,
    `satisfaction/AGENT`, `satisfaction/joint` and `satisfaction/designer`. `drawn/SEAT/MEMBER` is 1 in the
    episodes which that member of a pool played.
    """

    values: dict[str, Array]

    @property
    def scores(self) -> dict[str, Array]:
        return {name: values for name, values in self.values.items() if not name.startswith(f"{DRAWN}/")}

    def by_member(self) -> dict[tuple[str, str], "Evaluation"]:
        """By seat and member, the episodes that each has played, if any."""
        parts = {}
        for name, drawn in self.values.items():
            if name.startswith(f"{DRAWN}/") and drawn.any():
                _, seat, member = name.split("/", 2)
                parts[seat, member] = Evaluation(
                    {key: values[drawn > 0] for key, values in self.scores.items()}
                )
        return parts

    def means(self) -> dict[str, float]:
        """An episode in which a metric has no value is left out of that metric's mean."""
        finite = {name: values[np.isfinite(values)] for name, values in self.scores.items()}
        return {name: float(values.mean()) if len(values) else math.nan for name, values in finite.items()}

    def partial_counts(self) -> dict[str, int]:
        """The episodes behind the mean of each metric that has a value in some episodes only."""
        counts = {name: int(np.isfinite(values).sum()) for name, values in self.values.items()}
        whole = len(self.values["length"])
        return {name.partition("/")[2]: count for name, count in counts.items() if 0 < count < whole}

    def summary(self) -> dict[str, Any]:
        """The form that `result.json` has."""
        count = len(self.values["length"])
        summary: dict[str, Any] = {
            "episodes": count,
            "length": 0,
            "return": {},
            "group_return": {},
            "metrics": {},
        }
        for name, mean in self.means().items():
            kind, _, subject = name.partition("/")
            (summary.setdefault(kind, {}) if subject else summary)[subject or kind] = (
                None if math.isnan(mean) else mean
            )
            if kind == "satisfaction":
                interval = wilson_interval(int(self.values[name].sum()), count)
                summary.setdefault("satisfaction_interval", {})[subject] = list(interval)
        if counts := self.partial_counts():
            summary["metric_episodes"] = counts
        for (seat, member), part in self.by_member().items():
            summary.setdefault("against", {}).setdefault(seat, {})[member] = part.summary()
        return summary

    def to_tree(self) -> Tree:
        return {"names": list(self.values), "values": np.stack(list(self.values.values()))}

    @classmethod
    def from_tree(cls, tree: Tree) -> Self:
        return cls(dict(zip(tree["names"], tree["values"], strict=True)))


def notes_on_gaps(summary: dict[str, Any]) -> list[str]:
    """For a summary in which some metrics lack a value in some episodes."""
    counts = [f"{name} ({count:,})" for name, count in summary.get("metric_episodes", {}).items()]
    if len(counts) > _MOST_NAMED:
        counts[_MOST_NAMED:] = [f"and {len(counts) - _MOST_NAMED} more, which metric_episodes lists"]
    note = f"these means cover only those of the {summary['episodes']:,} episodes that have a value"
    return [f"{note}: {', '.join(counts)}"] if counts else []


def wilson_interval(successes: int, count: int, z: float = _Z_95) -> tuple[float, float]:
    """The interval of a probability, by default at 95%."""
    share, widening = successes / count, z**2 / count
    reach = z * math.sqrt(share * (1 - share) / count + widening / (4 * count))
    low, high = ((share + widening / 2 + side * reach) / (1 + widening) for side in (-1, 1))
    return (low if successes else 0.0), (high if successes < count else 1.0)


def evaluation_seed(seed: int, purpose: str = "final") -> int:
    """A seed for worlds that no training uses. It is the same for every learner."""
    return derive_seed(seed, "evaluation", purpose)


def evaluate(experiment: Experiment, policy: PolicyMap, episodes: int, seed: int) -> Evaluation:
    """Episode i starts alike for any players and any number of episodes, so results can be paired."""
    groups = experiment.spec.groups
    observed = sum(box.low.size * len(group.agents) for group in groups for box in group.boxes.values())
    at_once = min(_MOST_WORLDS, max(1, _OBSERVED_NUMBERS // max(1, observed)))
    parts = []
    for first in range(0, episodes, at_once):
        count, chunk_seed = min(at_once, episodes - first), derive_seed(seed, first)
        with experiment.running(), evaluation_batch(experiment, policy, count, chunk_seed) as batch:
            parts.append(_play(experiment, batch, policy.actor(count, chunk_seed)))
    joined = {name: np.full(episodes, np.nan) for part in parts for name in part}
    for first, part in zip(range(0, episodes, at_once), parts, strict=True):
        for name, values in part.items():
            joined[name][first : first + at_once] = values
    return Evaluation(joined)


def evaluate_finally(experiment: Experiment, policy: PolicyMap, seed: int | None = None) -> Evaluation:
    """The evaluation that `result.json` reports, or the same on the episodes of another seed."""
    config = experiment.config
    return evaluate(
        experiment,
        policy,
        config.evaluation.episodes or 0,
        evaluation_seed(config.seed if seed is None else seed),
    )


def save_dense_log(
    experiment: Experiment, policy: PolicyMap, path: str | os.PathLike[str], seed: int | None = None
) -> None:
    """Of one whole episode of an economy, which starts as the first of `evaluate_finally` does."""
    config = experiment.config
    if experiment.spec.family != "economy":
        raise InputError(f"only economies keep a dense log, and {config.world} is none; use `render`")
    from gridfolk.worlds.economy import save_episode_log

    options = {**config.options, "dense_log_frequency": 1}
    experiment = replace(experiment, config=config.model_copy(update={"options": options}))
    seed = derive_seed(evaluation_seed(config.seed if seed is None else seed), 0)
    with experiment.running(), evaluation_batch(experiment, policy, 1, seed) as batch:
        step, actor, starts = batch.reset(), policy.actor(1, seed), np.ones(1, bool)
        while not step.done.all():
            step, starts = batch.step(actor(step, starts)), np.zeros(1, bool)
        save_episode_log(batch.world.view(batch.arrays, 0), path)


def evaluation_batch(experiment: Experiment, policy: PolicyMap, count: int, seed: int) -> Batch:
    """Unshaped worlds that wait at the end of their episodes."""
    flags = {"auto_reset": False, "with_metrics": True, "with_state": policy.needs_state}
    return experiment.make_batch(count, seed, shaped=False, **flags)


def _play(experiment: Experiment, batch: Batch, actor: Seating) -> dict[str, Array]:
    step, never = batch.reset(), np.zeros(batch.num_envs, bool)
    statistics, check = EpisodeStatistics(batch), FiniteCheck(batch, experiment)
    for clock in range(experiment.evaluation_limit):
        playing = ~step.done
        batch.step(actor(step, never if clock else ~never))
        check()
        statistics.add_step(playing)
        if step.done.all():
            break
    drawn = {
        f"{DRAWN}/{seat}/{member}": worlds
        for seat, members in actor.drawn().items()
        for member, worlds in members.items()
    }
    return statistics.by_episode() | drawn
