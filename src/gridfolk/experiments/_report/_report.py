"""Making a report, and writing its files."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from gridfolk._base.errors import InputError, StateError, StorageError
from gridfolk._base.files import write_whole
from gridfolk.experiments._report._csv import curves_csv, runs_csv, summary_csv
from gridfolk.experiments._report._figures import Picture
from gridfolk.experiments._report._groups import group_runs
from gridfolk.experiments._report._marl_eval import marl_eval_json
from gridfolk.experiments._report._page import Page
from gridfolk.experiments._report._runs import FINISHED, Record, find_runs
from gridfolk.experiments._report._scores import Comparison, across_tasks, compare

_PAGE, _MARL_EVAL = "report.html", "marl_eval.json"
_OWN_FIGURE = re.compile(r"(all_tasks|scores|evaluation|training|reward_terms)(_\d+)?\.(pdf|png)")


@dataclass(frozen=True)
class Report:
    page: Path
    comparisons: Sequence[Comparison]
    left_out: Sequence[Record]
    refusal: str | None
    """Why there is no marl-eval file."""


def report(
    folder: str | os.PathLike[str], out: str | os.PathLike[str] | None = None, *, metric: str | None = None
) -> Path:
    """Compare all runs below a folder, and give the path of the page.

    `out`, by default `FOLDER/report`, also gets the figures, CSV tables and marl-eval JSON.
    """
    return write_report(Path(folder), None if out is None else Path(out), metric).page


def write_report(root: Path, out: Path | None, metric: str | None) -> Report:
    out = out or root / "report"
    if out.exists() and not out.is_dir():
        raise InputError(f"{out}: is a file, and a report needs a folder")
    records = find_runs(root)
    tasks = group_runs(records)
    comparisons = [compare(task, metric) for task in tasks if task.scored]
    overall, page = across_tasks(comparisons), Page(tasks)
    files = {
        "runs.csv": runs_csv(tasks, records, comparisons),
        "summary.csv": summary_csv(comparisons, overall),
        "curves.csv": curves_csv(comparisons),
    }
    try:
        files[_MARL_EVAL], refusal = marl_eval_json(tasks, comparisons), None
    except (StateError, StorageError) as error:
        refusal = str(error)
    files[_PAGE] = page.html(root.resolve().name, records, comparisons, overall, refusal)
    _write(out, files, page.figures)
    return Report(out / _PAGE, comparisons, [run for run in records if run.status != FINISHED], refusal)


def _write(out: Path, texts: Mapping[str, str], figures: Mapping[str, Picture]) -> None:
    files = {out / name: text.encode(errors="backslashreplace") for name, text in texts.items()}
    for name, picture in figures.items():
        files |= {out / "figures" / f"{name}.{kind}": data for kind, data in picture._asdict().items()}
    for path, data in files.items():
        write_whole(path, data)
    # What only an earlier report made would pass for part of this one.
    earlier = [path for path in out.glob("figures/*") if _OWN_FIGURE.fullmatch(path.name)]
    for path in {out / _MARL_EVAL, *earlier} - files.keys():
        path.unlink(missing_ok=True)
