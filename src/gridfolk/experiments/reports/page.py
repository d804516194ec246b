"""What the page shows of each task, and the page itself."""

import base64
import math
import os
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from importlib import resources
from pathlib import Path, PurePath
from typing import Any, NamedTuple
from urllib.parse import quote

import jinja2

from gridfolk.engine import Array
from gridfolk.experiments.evaluation.bootstrap import RESAMPLES, interquartile_mean
from gridfolk.experiments.reports.figures import MOST_CURVES, MOST_ROWS, Painter, Picture
from gridfolk.experiments.reports.groups import Method, Task
from gridfolk.experiments.reports.runs import FINISHED, Record
from gridfolk.experiments.reports.scores import (
    BAND_RESAMPLES,
    Comparison,
    Curve,
    Estimate,
    final_scores,
    late_training_scores,
    metric_names,
    training_curves,
)
from gridfolk.experiments.sweeps.grid import safe_name, spell

_MOST_PANELS = 9
_MOST_EPISODE_BYTES = 40 * 2**20
_FEW_RUNS = 5
_NOT_SET = "–"
Table = dict[str, list[Any]]
"""A row for each name, with a cell for each method that has finished runs."""


class Episode(NamedTuple):
    method: str
    run: Record
    gif: bytes
    replay: str | None
    """The address of its page, from the report's."""


class Page:
    """`figures` gathers, by file name, what `html` has drawn."""

    def __init__(self, tasks: Sequence[Task], out: Path) -> None:
        self._out = out
        self._painter = Painter([method.name for task in tasks for method in task.methods])
        self._episode_room = _MOST_EPISODE_BYTES
        self.figures: dict[str, Picture] = {}

    def html(
        self,
        title: str,
        records: Sequence[Record],
        comparisons: Sequence[Comparison],
        overall: Mapping[str, Estimate],
        refusal: str | None,
        notices: Sequence[str],
    ) -> str:
        finished = [run for run in records if run.status == FINISHED]
        sections = [
            self._section(comparison, f"_{number}" if len(comparisons) > 1 else "")
            for number, comparison in enumerate(comparisons, 1)
        ]
        return _template().render(
            title=title,
            finished=finished,
            problems=[run for run in records if run.status != FINISHED],
            few_runs=any(
                len(estimate.scores) < _FEW_RUNS
                for comparison in comparisons
                for estimate in comparison.last.values()
            ),
            sections=sections,
            overall=_ranked(overall),
            overall_figure=self._intervals("all_tasks", overall, "All tasks", "scaled score"),
            versions=sorted({run.result["versions"] for run in finished}),
            refusal=refusal,
            notices=notices,
            colour=self._painter.colour,
            figures=self.figures,
        )

    def _section(self, comparison: Comparison, suffix: str) -> dict[str, Any]:
        task, label = comparison.task, _describe(comparison.metric)
        ranked = _ranked(comparison.last)
        draw = partial(self._curves, task, list(ranked)[:MOST_CURVES])
        columns = (name for method in task.scored for name in method.finished[0].columns)
        terms = [name for name in dict.fromkeys(columns) if name.startswith("reward/")]
        paying = [name for name in terms if any(_pays(method, name) for method in task.scored)]
        panels = {name.removeprefix("reward/"): training_curves(task, name) for name in paying[:_MOST_PANELS]}
        returns = [*metric_names(task, "group_return/"), *metric_names(task, "return/"), "length"]
        return {
            "comparison": comparison,
            "label": label,
            "ranked": sorted(task.methods, key=lambda member: [*ranked, member.name].index(member.name)),
            "scores": self._intervals(f"scores{suffix}", ranked, task.name, label),
            "evaluation": draw(f"evaluation{suffix}", {"": comparison.evaluation}, label, True),
            "training": draw(f"training{suffix}", {"": comparison.training}, label),
            "term_curves": draw(f"reward_terms{suffix}", panels, "sum over an episode"),
            "curves": {
                column: draw(f"curve_{safe_name(column.replace('/', '.'))}{suffix}", kinds, column)
                for column, kinds in comparison.curves.items()
            },
            "against": _table(task, metric_names(task, "against/"), final_scores, "against/"),
            "satisfaction": _table(task, metric_names(task, "satisfaction/"), final_scores, "satisfaction/"),
            "returns": _table(task, returns, final_scores),
            "terms": _table(task, paying, late_training_scores, "reward/"),
            "metrics": _table(task, metric_names(task, "metrics/"), final_scores, "metrics/"),
            "episodes": [
                episode for method in task.scored if (episode := self._episode(method, comparison.metric))
            ],
            **_settings(task),
        }

    def _intervals(self, name: str, estimates: Mapping[str, Estimate], task: str, label: str) -> str | None:
        if not estimates:
            return None
        self.figures[name] = self._painter.intervals(
            dict(list(_ranked(estimates).items())[:MOST_ROWS]), task, label
        )
        return name

    def _curves(
        self,
        task: Task,
        drawn: list[str],
        name: str,
        panels: dict[str, dict[str, Curve]],
        label: str,
        marked: bool = False,
    ) -> str | None:
        kept = {
            title: {method: curves[method] for method in curves if method in drawn}
            for title, curves in panels.items()
        }
        if not (kept := {title: curves for title, curves in kept.items() if curves}):
            return None
        first, *others = (method.finished[0].result["stages"] for method in task.scored)
        stages = first if all(other == first for other in others) else {}
        self.figures[name] = self._painter.curves(kept, task.name, label, stages, marked)
        return name

    def _episode(self, method: Method, metric: str) -> Episode | None:
        """That of the run with the median score, which flatters nobody."""
        runs = sorted(method.finished, key=lambda run: run.scores.get(metric, 0))
        run = runs[(len(runs) - 1) // 2]
        path = run.folder.episode
        if not path.is_file() or path.stat().st_size > self._episode_room:
            return None
        gif = path.read_bytes()
        self._episode_room -= len(gif)
        address = quote(PurePath(os.path.relpath(run.folder.replay, self._out)).as_posix())
        replay = address if run.folder.replay.is_file() else None
        return Episode(method.name, run, gif, replay) if gif.startswith(b"GIF8") else None


def number(value: float | None) -> str:
    if value is None or math.isnan(value):
        return _NOT_SET
    size = abs(value)
    if 0 < size < 1e-3 or size >= 1e9:
        return f"{value:.2e}"
    return f"{value:,.{0 if size >= 1000 else 1 if size >= 100 else 2 if size >= 10 else 3}f}"


def _ranked(estimates: Mapping[str, Estimate]) -> dict[str, Estimate]:
    return dict(sorted(estimates.items(), key=lambda pair: -pair[1].iqm))


def _describe(metric: str) -> str:
    kind, _, subject = metric.partition("/")
    if kind in ("return", "satisfaction") and not subject:
        return f"{kind} per agent"
    if kind == "satisfaction" and subject in ("joint", "designer"):
        return f"{subject} satisfaction"
    wording = {
        "against": metric,
        "length": "episode length",
        "metrics": subject,
        "group_return": f"return of {subject}",
    }
    return wording.get(kind, f"{kind} of {subject}")


def _pays(method: Method, column: str) -> bool:
    return any(column in run.columns and (abs(run.columns[column]) > 0).any() for run in method.finished)


def _table(task: Task, names: list[str], scores: Callable[[Method, str], Array], prefix: str = "") -> Table:
    return {
        name.removeprefix(prefix): [
            _cell(scores(method, name), len(method.finished)) for method in task.scored
        ]
        for name in names
    }


def _cell(scores: Array, runs: int) -> float | str:
    iqm = float(interquartile_mean(scores)) if len(scores) else math.nan
    return f"{number(iqm)} ({len(scores)} of {runs} runs)" if 0 < len(scores) < runs else iqm


def _settings(task: Task) -> dict[str, Any]:
    configs = [method.config for method in task.scored]
    keys = dict.fromkeys(key for config in configs for key in config if key != "format")
    rows = {key: [spell(config[key]) if key in config else _NOT_SET for config in configs] for key in keys}
    return {
        "differing": {key: cells for key, cells in rows.items() if len(set(cells)) > 1},
        "shared": {key: cells[0] for key, cells in rows.items() if len(set(cells)) == 1},
    }


def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {"number": number, "whole": "{:,.0f}".format}
    environment.filters["base64"] = lambda data: base64.b64encode(data).decode()
    limits = {"MOST_CURVES": MOST_CURVES, "MOST_ROWS": MOST_ROWS, "FEW_RUNS": _FEW_RUNS}
    environment.globals |= {"RESAMPLES": RESAMPLES, "BAND_RESAMPLES": BAND_RESAMPLES, **limits}
    return environment.from_string((resources.files(__package__) / "page.html.jinja").read_text("utf-8"))
