"""Making a report, and writing its files."""

import base64
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from gridfolk._base.errors import InputError, StateError, StorageError
from gridfolk._base.files import atomic_write
from gridfolk.experiments.config.fingerprint import BUDGET_KEYS
from gridfolk.experiments.reports.figures import Picture
from gridfolk.experiments.reports.groups import FILE, Task, group_runs, is_policy_file
from gridfolk.experiments.reports.marl_eval import marl_eval_json
from gridfolk.experiments.reports.page import Page
from gridfolk.experiments.reports.runs import FINISHED, Record, find_runs
from gridfolk.experiments.reports.scores import Comparison, across_tasks, compare
from gridfolk.experiments.reports.tables import curves_csv, runs_csv, summary_csv
from gridfolk.experiments.runs.run import read_evaluations

_PAGE, _MARL_EVAL = "report.html", "marl_eval.json"
_TITLE = b": gridfolk report</title>"
_CSV_STARTS = (b"task,method,", b"\r\n")
_STARTS = {
    **dict.fromkeys(("runs.csv", "summary.csv", "curves.csv"), _CSV_STARTS),
    _MARL_EVAL: (b'{"gridfolk":',),
}


@dataclass(frozen=True)
class Report:
    page: Path
    comparisons: Sequence[Comparison]
    left_out: Sequence[Record]
    refusal: str | None
    """Why there is no marl-eval file."""
    notices: Sequence[str]


def report(
    folder: str | os.PathLike[str],
    out: str | os.PathLike[str] | None = None,
    *,
    metric: str | None = None,
    curves: Sequence[str] = (),
    tasks: Sequence[str] = (),
    methods: Sequence[str] = (),
) -> Path:
    """Compare all runs below a folder, and give the path of the page.

    `out`, by default `FOLDER/report`, also gets the figures, CSV tables and marl-eval JSON. `curves` names
    further columns of `metrics.csv` to draw. Runs that differ in the keys `tasks` are kept apart, and those
    that differ in the options `methods` are compared.
    """
    lists = ([names] if isinstance(names, str) else names for names in (curves, tasks, methods))
    return write_report(Path(folder), None if out is None else Path(out), metric, *lists).page


def write_report(
    root: Path,
    out: Path | None,
    metric: str | None,
    curves: Sequence[str] = (),
    task_keys: Sequence[str] = (),
    method_keys: Sequence[str] = (),
) -> Report:
    out = out or root / "report"
    if out.exists() and not out.is_dir():
        raise InputError(f"{out}: is a file, and a report needs a folder")
    records = find_runs(root)
    tasks = group_runs(records, task_keys, method_keys)
    comparisons = [compare(task, metric, curves) for task in tasks if task.scored]
    overall, page = across_tasks(comparisons), Page(tasks, out)
    files = {
        "runs.csv": runs_csv(tasks, records, comparisons),
        "summary.csv": summary_csv(comparisons, overall),
        "curves.csv": curves_csv(comparisons),
    }
    try:
        files[_MARL_EVAL], refusal = marl_eval_json(tasks, comparisons), None
    except (StateError, StorageError) as error:
        refusal = str(error)
    notices = [
        *_mixed_files(tasks),
        *_unlike_scores(tasks),
        *(text for comparison in comparisons for text in _gaps(comparison)),
    ]
    if edited := [run.name for run in records if run.edited]:
        notices.append(f"config.yaml was edited after training, so names may mislead, in {', '.join(edited)}")
    page_text = page.html(root.resolve().name, records, comparisons, overall, refusal, notices)
    _write(out, {_PAGE: page_text, **files}, page.figures)
    left_out = [run for run in records if run.status != FINISHED]
    return Report(out / _PAGE, comparisons, left_out, refusal, notices)


def _mixed_files(tasks: Sequence[Task]) -> Iterator[str]:
    configs = [method.config for task in tasks for method in task.scored]
    for key in dict.fromkeys(
        key for config in configs for key in config if key.startswith(FILE) and not is_policy_file(key)
    ):
        if (versions := len({config[key] for config in configs if key in config})) > 1:
            name = key.removeprefix(FILE)
            yield f"these runs used {versions} versions of {name}, and are not pooled across them"


def _unlike_scores(tasks: Sequence[Task]) -> Iterator[str]:
    for task in tasks:
        pools = [
            {key: value for key, value in method.config.items() if key.startswith("policies.")}
            for method in task.scored
        ]
        if any(pool != pools[0] for pool in pools):
            yield f"the methods on {task.name} are each scored beside their own policies, which differ"
        budgets = {tuple(method.config.get(key) for key in BUDGET_KEYS) for method in task.scored}
        sweeps = {method.runs[0].sweep or id(method) for method in task.scored}
        if len(budgets) > 1 and len(sweeps) > 1:
            yield f"the methods on {task.name} were trained with different budgets"


def _gaps(comparison: Comparison) -> Iterator[str]:
    """The runs and episodes in which the metric has no value."""
    metric = comparison.metric
    for method in comparison.task.scored:
        name, runs = f"{method.name} on {comparison.task.name}", len(method.finished)
        scored = comparison.last.get(method.name)
        if lacking := runs - (len(scored.scores) if scored else 0):
            yield f"{lacking} of the {runs} runs of {name} have no {metric}, and are left out of its score"
        # Damaged evaluations are reported with the marl-eval file.
        with suppress(StorageError):
            stored = [read_evaluations(run.folder).final.values for run in method.finished]
            known = np.isfinite(np.concatenate([values.get(metric, np.empty(0)) for values in stored]))
            if not known.all():
                count = f"{np.count_nonzero(~known):,} of the {len(known):,} evaluation episodes"
                yield f"{count} of {name} have no {metric}, and are left out of its means"


def _write(out: Path, texts: Mapping[str, str], figures: Mapping[str, Picture]) -> None:
    files = {out / name: text.encode(errors="backslashreplace") for name, text in texts.items()}
    for name, picture in figures.items():
        files |= {out / "figures" / f"{name}.{kind}": data for kind, data in picture._asdict().items()}
    earlier = _earlier_report(out)
    for path, data in files.items():
        if path.exists() and path not in earlier and not (path.is_file() and path.read_bytes() == data):
            raise InputError(
                f"{path} belongs to no report, and would be overwritten; move it, or use another folder"
            )
    # The page vouches for the other files, so they go before it does, and come after it.
    for path in earlier - {out / _PAGE}:
        path.unlink()
    for path, data in files.items():
        atomic_write(path, data)


def _earlier_report(out: Path) -> set[Path]:
    """The files that the last report here wrote. Its page holds a copy of each of its figures."""
    page = (out / _PAGE).read_bytes() if (out / _PAGE).is_file() else b""
    if _TITLE not in page:
        return set()
    tables = [out / name for name in _STARTS if (out / name).is_file()]
    figures = [
        path
        for path in out.glob("figures/*")
        if path.suffix in (".pdf", ".png") and b'download="%s.pdf"' % os.fsencode(path.stem) in page
    ]
    return {
        out / _PAGE,
        *(path for path in tables if path.read_bytes().startswith(_STARTS[path.name])),
        *(path for path in figures if b',%s"' % base64.b64encode(path.read_bytes()) in page),
    }
