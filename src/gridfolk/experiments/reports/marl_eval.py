"""Every evaluation episode, in the JSON layout of marl-eval (Gorsane et al. 2022)."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from gridfolk._base.errors import StateError
from gridfolk.engine import Array
from gridfolk.experiments.evaluation.evaluate import Evaluation
from gridfolk.experiments.reports.groups import Task
from gridfolk.experiments.reports.runs import Record, with_means
from gridfolk.experiments.reports.scores import Comparison, finite
from gridfolk.experiments.runs.run import read_evaluations

_ENVIRONMENT = "gridfolk"
_ALWAYS = ("return", "length", "satisfaction", "satisfaction/joint")
_ABSOLUTE_RATIO = 10


def marl_eval_json(tasks: Sequence[Task], comparisons: Sequence[Comparison]) -> str:
    """Raises `StateError` for ragged data, which marl-eval would average into wrong numbers."""
    if not comparisons:
        raise StateError("no run has finished")
    _require_even({task.name: sorted(member.name for member in task.methods) for task in tasks}, "methods")
    methods = {f"{member.name} on {task.name}": member for task in tasks for member in task.methods}
    _require_even({name: len(method.finished) for name, method in methods.items()}, "finished runs")
    runs = [run for method in methods.values() for run in method.finished]
    wanted = dict.fromkeys([*_ALWAYS, *(comparison.metric for comparison in comparisons)])
    metrics = [name for name in wanted if all(name in run.scores for run in runs)]
    logs = {run.name: _log(run, metrics) for run in runs}
    _require_even({name: len(log) - 1 for name, log in logs.items()}, "evaluation.checkpoints")
    nested = {
        task.name: {
            method.name: {f"run_{number}": logs[run.name] for number, run in enumerate(method.finished, 1)}
            for method in task.methods
        }
        for task in tasks
    }
    return json.dumps({_ENVIRONMENT: nested}, allow_nan=False) + "\n"


def _require_even(sizes: Mapping[str, Any], what: str) -> None:
    (first, usual), *others = sizes.items()
    for name, size in others:
        if size != usual:
            raise StateError(
                f"marl-eval needs the same {what} throughout, but {first} has {usual} and {name} has {size}"
            )


def _log(run: Record, metrics: list[str]) -> dict[str, Any]:
    stored = read_evaluations(run.folder)
    checkpoints = stored.checkpoints or {run.result["steps"]: stored.final}
    log: dict[str, Any] = {
        f"step_{number}": {"step_count": mark, **_lists(run, evaluation, metrics, per_episode=True)}
        for number, (mark, evaluation) in enumerate(checkpoints.items(), 1)
    }
    usual, absolute = (
        len(scored.values["length"]) for scored in (checkpoints[min(checkpoints)], stored.absolute)
    )
    return log | {
        "absolute_metrics": _lists(run, stored.absolute, metrics, absolute == _ABSOLUTE_RATIO * usual)
    }


def _lists(run: Record, evaluation: Evaluation, metrics: list[str], per_episode: bool) -> dict[str, Any]:
    values = with_means(evaluation.values)
    lists = {}
    for name in metrics:
        episodes: Array = values.get(name, np.empty(0))
        if not len(known := finite(episodes)):
            raise StateError(f"marl-eval needs {name} in every evaluation, and one of {run.name} has none")
        whole = per_episode and len(known) == len(episodes)
        # marl-eval makes file names of its metrics.
        lists[name.replace("/", "_")] = known.tolist() if whole else [float(known.mean())]
    return lists
