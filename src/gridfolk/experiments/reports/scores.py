"""The numbers of a report: its metric, and each method's IQM of it, at the end and over time."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gridfolk._base.errors import InputError, suggest
from gridfolk._base.settings import section
from gridfolk.engine import Array
from gridfolk.experiments.evaluation.bootstrap import interquartile_mean, iqm_interval
from gridfolk.experiments.reports.groups import Method, Task
from gridfolk.experiments.reports.runs import Record

BAND_RESAMPLES = 2000
_TRAINING_POINTS = 40
_LAST_SHARE = 0.1
_ENDED_SHARE = 0.9
"""Of the steps in a point of a training curve, the least that must lie in episodes that ended there."""


class Estimate(NamedTuple):
    """A single run has no interval, which NaN stands for."""

    scores: Array
    iqm: float
    low: float
    high: float


class Curve(NamedTuple):
    steps: Array
    iqm: Array
    low: Array
    high: Array


@dataclass(frozen=True)
class Comparison:
    """One task's methods on one metric. The dicts go by method, and lack those with nothing to show."""

    task: Task
    metric: str
    last: dict[str, Estimate]
    best: dict[str, Estimate]
    evaluation: dict[str, Curve]
    training: dict[str, Curve]
    curves: dict[str, dict[str, dict[str, Curve]]]
    """For each further column that was asked for, its `evaluation` and `training` curves."""


def compare(task: Task, asked: str | None, curves: Sequence[str] = ()) -> Comparison:
    with section("metric"):
        metric = _default_metric(task) if asked is None else find_metric(metric_names(task), asked, task.name)
    logged = (name for method in task.scored for run in method.finished for name in run.columns)
    names = list(dict.fromkeys(name.removeprefix("evaluation/") for name in logged))
    with section("curve"):
        columns = [find_metric(names, name, task.name) for name in curves]
    return Comparison(
        task,
        metric,
        last=_estimates(task, lambda run: run.scores.get(metric)),
        best=_estimates(task, lambda run: run.best_scores.get(metric)),
        **_both_curves(task, metric),
        curves={column: _both_curves(task, column) for column in columns},
    )


def _both_curves(task: Task, column: str) -> dict[str, dict[str, Curve]]:
    of_episodes = not column.startswith(("learner/", "time/", "episodes"))
    return {
        "evaluation": _sampled_curves(task, f"evaluation/{column}"),
        "training": training_curves(task, column) if of_episodes else _sampled_curves(task, column),
    }


def _sampled_curves(task: Task, column: str) -> dict[str, Curve]:
    return {method.name: curve for method in task.scored if (curve := _sampled_curve(method, column))}


def across_tasks(comparisons: Sequence[Comparison]) -> dict[str, Estimate]:
    """The methods with equally many runs on every task. Otherwise one task would outweigh another."""
    if len(comparisons) < 2:
        return {}
    counts = [
        {name: len(estimate.scores) for name, estimate in comparison.last.items()}
        for comparison in comparisons
    ]
    even = [name for name, count in counts[0].items() if all(other.get(name) == count for other in counts)]
    return {name: _estimate([_scaled(comparison, name) for comparison in comparisons]) for name in even}


def metric_names(task: Task, prefix: str = "") -> list[str]:
    names = (name for method in task.scored for run in method.finished for name in run.scores)
    return [name for name in dict.fromkeys(names) if name.startswith(prefix)]


def final_scores(method: Method, metric: str) -> Array:
    """Of the runs that have one."""
    return finite([run.scores.get(metric) for run in method.finished])


def late_training_scores(method: Method, column: str) -> Array:
    """Each run's mean over the episodes in the last tenth of its training, or in its last point."""
    means = []
    for run in method.finished:
        edges = _edges([run], method.config["num_envs"])[-1]
        start = max(edges[0], min((1 - _LAST_SHARE) * edges[-1], edges[-2:][0]))
        means.append(_binned(run, column, np.array([start, run.columns["step"][-1]]))[0])
    return finite(means)


def training_curves(task: Task, column: str) -> dict[str, Curve]:
    curves = {}
    for method in task.scored:
        stages = _edges(method.finished, method.config["num_envs"])
        steps = np.concatenate([edges[1:] for edges in stages])
        means = [np.concatenate([_binned(run, column, edges) for edges in stages]) for run in method.finished]
        if curve := _curve(steps, np.stack(means, 1)):
            curves[method.name] = curve
    return curves


def finite(values: Sequence[float | None] | Array) -> Array:
    numbers = np.array(values, float)
    kept: Array = numbers[np.isfinite(numbers)]
    return kept


def _estimates(task: Task, score: Callable[[Record], float | None]) -> dict[str, Estimate]:
    scores = {method.name: finite([score(run) for run in method.finished]) for method in task.scored}
    return {name: _estimate([values]) for name, values in scores.items() if len(values)}


def _estimate(tasks: Sequence[Array]) -> Estimate:
    scores = np.concatenate(tasks)
    low, high = iqm_interval(tasks) if len(scores) > len(tasks) else (np.nan, np.nan)
    return Estimate(scores, float(interquartile_mean(scores)), float(low), float(high))


def _default_metric(task: Task) -> str:
    """Satisfaction where all have an objective, or else the return of the first group that learns."""
    if all("satisfaction" in method.finished[0].scores for method in task.scored):
        return "satisfaction"
    runs = [method.finished[0] for method in task.scored]
    groups = [name.partition("/")[2] for name in metric_names(task, "group_return/")]
    learning = {
        seat
        for run in runs
        for seat, name in run.result["learners"].items()
        if not name.startswith("random ")
    }
    return f"group_return/{next((group for group in groups if group in learning), groups[0])}"


def find_metric(names: Sequence[str], asked: str, task: str) -> str:
    """By its name in `metrics.csv`, its path in `result.json`, or either end of one if that is clear."""
    wanted = str(asked).lower().replace(".", "/").removeprefix("evaluation/")
    spelled = {name: name.lower().replace(".", "/") for name in names}
    exact = [name for name in names if spelled[name] == wanted]
    ends = [
        name
        for name, spelling in spelled.items()
        if spelling.endswith(f"/{wanted}") or spelling.startswith(f"{wanted}/")
    ]
    # The scores against a pool's members end alike, and must be asked for by name.
    ends = [name for name in ends if not name.startswith("against/")] or ends
    if len(found := exact or ends) == 1:
        return found[0]
    problem = "may mean several metrics" if found else "is not a metric"
    raise InputError(f"{asked!r} {problem} of {task}; {suggest(asked, found or names)}")


def _scaled(comparison: Comparison, method: str) -> Array:
    scores = comparison.last[method].scores
    if comparison.metric.startswith("satisfaction"):
        return scores
    everyone = np.concatenate([estimate.scores for estimate in comparison.last.values()])
    scaled: Array = (scores - everyone.min()) / (np.ptp(everyone) or 1)
    return scaled


def _sampled_curve(method: Method, column: str) -> Curve | None:
    points = []
    for run in method.finished:
        values = run.columns.get(column)
        if values is not None and (known := np.isfinite(values)).any():
            points.append((run.columns["step"][known], values[known]))
    if len(points) < len(method.finished):
        return None
    # With a budget of episodes, each run is evaluated at steps of its own.
    steps = min((run_steps for run_steps, _ in points), key=lambda run_steps: run_steps[-1])
    return _curve(steps, np.stack([np.interp(steps, *run) for run in points], 1))


def _edges(runs: Sequence[Record], num_envs: int) -> list[Array]:
    """For each stage, the steps that part the points of a training curve."""
    shortest = min(runs, key=lambda run: run.columns["step"][-1])
    rows = np.concatenate([[0], shortest.columns["step"]])
    bounds = [*(shortest.result["stages"].values() or [0]), rows[-1]]
    return [
        _stage_edges(runs, rows[(start <= rows) & (rows <= end)], num_envs, rows[-1] / _TRAINING_POINTS)
        for start, end in itertools.pairwise(bounds)
    ]


def _stage_edges(runs: Sequence[Record], candidates: Array, num_envs: int, least_width: float) -> Array:
    """Worlds reach their step limit together, so a short stretch may hold only lucky, short episodes.

    Such a stretch is joined to the next.
    """
    sums = np.array([_sums_until(run, "length", candidates) for run in runs])
    kept = [0]
    for index in range(1, len(candidates)):
        width = candidates[index] - candidates[kept[-1]]
        steps, episodes = (sums[..., index] - sums[..., kept[-1]]).min(axis=0)
        if width >= least_width and episodes >= num_envs and steps >= _ENDED_SHARE * width:
            kept.append(index)
    # What is left joins the last point. A short stage is one point, once most of its steps have counted.
    if len(kept) > 1 or (sums[:, 0, -1] - sums[:, 0, 0]).min() >= np.ptp(candidates) / 2:
        kept = [*(kept[:-1] or kept), -1]
    edges: Array = candidates[kept]
    return edges


def _sums_until(run: Record, column: str, edges: Array) -> Array:
    """(2, edges): a column's sum over the training episodes that have ended by each edge, and their count."""
    steps = run.columns["step"]
    values = run.columns.get(column, np.full(len(steps), np.nan))
    episodes = np.diff(run.columns["episodes"], prepend=0) * np.isfinite(values)
    sums = np.cumsum([np.nan_to_num(values) * episodes, episodes], axis=1)
    return np.pad(sums, ((0, 0), (1, 0)))[:, np.searchsorted(steps, edges, "right")]


def _binned(run: Record, column: str, edges: Array) -> Array:
    """The mean over the training episodes that ended between each two edges. NaN where none did."""
    totals, counts = np.diff(_sums_until(run, column, edges))
    means: Array = totals / np.where(counts > 0, counts, np.nan)
    return means


def _curve(steps: Array, scores: Array) -> Curve | None:
    """From scores (points, runs), at the points that every run has."""
    whole = np.isfinite(scores).all(axis=1)
    if not whole.any():
        return None
    scores = scores[whole]
    band = (
        iqm_interval([scores], BAND_RESAMPLES) if scores.shape[1] > 1 else np.full((2, len(scores)), np.nan)
    )
    return Curve(steps[whole], interquartile_mean(scores), *band)
