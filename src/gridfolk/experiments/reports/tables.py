"""The report's numbers as CSV tables."""

import csv
import io
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from gridfolk.experiments.reports.groups import Task
from gridfolk.experiments.reports.runs import FINISHED, Record
from gridfolk.experiments.reports.scores import Comparison, Estimate
from gridfolk.experiments.sweeps.grid import spell

_ALL_TASKS = "all tasks"
_FORMULA_STARTS = ("=", "+", "-", "@")
Line = dict[str, Any]


def runs_csv(tasks: Sequence[Task], records: Sequence[Record], comparisons: Sequence[Comparison]) -> str:
    metrics = {entry.task.name: entry.metric for entry in comparisons}
    homes = {run.name: (task, method) for task in tasks for method in task.methods for run in method.runs}
    swept = dict.fromkeys(key for run in records for key in run.swept)
    lines = []
    for run in records:
        task, method = (entry.name for entry in homes[run.name]) if run.name in homes else ("", "")
        line: Line = {"task": task, "method": method, **swept, **run.swept, "seed": run.seed}
        line |= {"folder": run.name, "status": run.status, "cause": run.cause}
        if run.status == FINISHED:
            metric = metrics[task]
            line |= {
                "metric": metric,
                "score": run.scores.get(metric),
                "best_score": run.best_scores.get(metric),
            }
            line |= {key: run.result[key] for key in ("steps", "wall_seconds", "policy_sha256")} | run.scores
        lines.append(line)
    return as_csv(lines)


def summary_csv(comparisons: Sequence[Comparison], overall: Mapping[str, Estimate]) -> str:
    lines = [
        {"task": comparison.task.name, "method": name, "metric": comparison.metric, **_statistics(estimate)}
        | (_statistics(comparison.best[name], "best_") if name in comparison.best else {})
        for comparison in comparisons
        for name, estimate in comparison.last.items()
    ]
    lines += [
        {"task": _ALL_TASKS, "method": name, "metric": "scaled score", **_statistics(estimate)}
        for name, estimate in overall.items()
    ]
    return as_csv(lines)


def curves_csv(comparisons: Sequence[Comparison]) -> str:
    return as_csv([line for comparison in comparisons for line in _curve_lines(comparison)])


def _curve_lines(comparison: Comparison) -> Iterator[Line]:
    by_metric = {comparison.metric: {"evaluation": comparison.evaluation, "training": comparison.training}}
    for metric, kinds in (by_metric | comparison.curves).items():
        for kind, method, curve in (
            (kind, *pair) for kind, curves in kinds.items() for pair in curves.items()
        ):
            names = {"task": comparison.task.name, "method": method, "metric": metric, "curve": kind}
            for step, iqm, low, high in zip(*(part.tolist() for part in curve), strict=True):
                yield names | {"step": round(step), "iqm": iqm, "low": low, "high": high}


def _statistics(estimate: Estimate, prefix: str = "") -> Line:
    numbers = {
        "iqm": estimate.iqm,
        "low": estimate.low,
        "high": estimate.high,
        "mean": float(estimate.scores.mean()),
    }
    return {prefix + name: value for name, value in ({"runs": len(estimate.scores)} | numbers).items()}


def as_csv(lines: Sequence[Line]) -> str:
    names = list(dict.fromkeys(name for line in lines for name in line))
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(map(_cell, names))
    writer.writerows([_cell(line.get(name)) for name in names] for line in lines)
    return text.getvalue()


def _cell(value: Any) -> Any:
    """A spreadsheet runs text that starts like a formula, unless an apostrophe comes first."""
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    if isinstance(value, int | float) and not isinstance(value, bool):
        return value
    text = spell(value)
    return f"'{text}" if text.lstrip().startswith(_FORMULA_STARTS) or text.startswith(("\t", "\r")) else text
