"""Tables as plain text."""

import shutil
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

_MOST_METRICS = 12
_MOST_NOTES = 10


def print_table(rows: Iterable[Sequence[str]]) -> None:
    """Aligned columns, which wrap only in a terminal."""
    from rich.console import Console
    from rich.table import Table

    table = Table(box=None, show_header=False, padding=(0, 0, 0, 2))
    for row in rows:
        table.add_row(*row)
    for column in table.columns:
        column.overflow = "fold"
    console = Console(
        width=shutil.get_terminal_size((10**4, 0)).columns, markup=False, emoji=False, highlight=False
    )
    for line in console.render_lines(table, pad=False):
        print("".join(segment.text for segment in line).rstrip())


def print_scores(summary: Mapping[str, Any], all_metrics: bool = True) -> None:
    """An evaluation, in the form that `result.json` has."""
    rows = [("episodes", f"{summary['episodes']:,}"), ("length", _number(summary["length"]))]
    for kind in ("return", "group_return"):
        rows += [(f"{kind}/{name}", _number(value)) for name, value in summary[kind].items()]
    for name, value in summary.get("satisfaction", {}).items():
        low, high = summary["satisfaction_interval"][name]
        rows.append((f"satisfaction/{name}", f"{value:.3f}  (95% interval {low:.3f} to {high:.3f})"))
    metrics = [(f"metrics/{name}", _number(value)) for name, value in summary["metrics"].items()]
    if not all_metrics and len(metrics) > _MOST_METRICS:
        metrics[_MOST_METRICS:] = [("...", f"{len(metrics) - _MOST_METRICS} more in result.json")]
    print_table([*rows, *metrics])
    for seat, members in summary.get("against", {}).items():
        print(f"With each member of the pool as {seat}:")
        columns = {name: _headlines(part) for name, part in members.items()}
        header = ("", *next(iter(columns.values())))
        print_table([header, *((name, *map(_number, part.values())) for name, part in columns.items())])


def print_notes(results: Iterable[Mapping[str, Any] | None]) -> None:
    """Each note of several runs once, with the number of runs that have it."""
    counts = Counter(note for result in results if result for note in dict.fromkeys(result["notes"]))
    for note, runs in counts.most_common(_MOST_NOTES):
        print(f"Note on {runs:,} {'run' if runs == 1 else 'runs'}: {note}")
    if len(counts) > _MOST_NOTES:
        print(f"The report's page has {len(counts) - _MOST_NOTES:,} more notes.")


def _headlines(summary: Mapping[str, Any]) -> dict[str, float]:
    scores = {name: summary[name] for name in ("episodes", "length")}
    for kind in ("group_return", "satisfaction"):
        scores |= {f"{kind}/{name}": value for name, value in summary.get(kind, {}).items()}
    return scores


def _number(value: float | None) -> str:
    return "none" if value is None else f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"
