"""`metrics.csv`, its copy for TensorBoard, and the marks at which rows are due."""

import csv
import io
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from gridfolk._base.errors import MissingExtraError, StorageError
from gridfolk._base.files import atomic_write

Row = dict[str, float]
_COUNTS = ("step", "episodes", "stage")
_COLUMN_ORDER = (
    *("step", "episodes", "stage", "length", "return", "group_return", "satisfaction", "reward"),
    *("metrics", "metric_episodes", "learner", "evaluation", "time"),
)


def next_mark(done: int, schedule: int, count: int) -> int:
    """The first mark after `done`, when `count` are spread evenly over the schedule.

    Past its end the gaps double as the run does, so that a run of any length has few marks.
    """
    span = schedule
    while span <= done:
        span *= 2
    return -(-(done * count // span + 1) * span // count)


def recent_mean(rows: Sequence[Row], name: str, episodes: int) -> float | None:
    """A column's mean over the last rows that hold this many episodes, once as many have ended.

    Worlds reach their step limit together, so a single row may hold only a few lucky, short episodes.
    """
    total = count = 0.0
    for index in reversed(range(len(rows))):
        if name in rows[index]:
            ended = rows[index]["episodes"] - (rows[index - 1]["episodes"] if index else 0)
            total, count = total + ended * rows[index][name], count + ended
            if count >= episodes:
                return total / count
    return None


def cells_of(row: Row) -> Row:
    """As the file has it."""
    return {
        name: int(value) if name in _COUNTS else value for name, value in row.items() if math.isfinite(value)
    }


def write_metrics(path: Path, rows: Sequence[Row]) -> None:
    names = dict.fromkeys(("step", "episodes", *(name for row in rows for name in row)))
    text = io.StringIO()
    writer = csv.DictWriter(text, sorted(names, key=_column_rank), lineterminator="\n")
    writer.writeheader()
    writer.writerows(map(cells_of, rows))
    atomic_write(path, text.getvalue())


def read_metrics(path: Path) -> list[Row]:
    """The rows, without their empty cells."""
    try:
        with path.open(encoding="utf-8", newline="") as file:
            return [{name: float(cell) for name, cell in row.items() if cell} for row in csv.DictReader(file)]
    except (OSError, ValueError, TypeError, csv.Error) as error:
        raise StorageError(f"{path}: cannot be read: {getattr(error, 'strerror', error)}") from None


def tensorboard_writer_class() -> Any:
    try:
        from torch.utils.tensorboard import SummaryWriter
    except ImportError:
        raise MissingExtraError.naming("tensorboard", "tensorboard: true") from None
    return SummaryWriter


class Board:
    """TensorBoard's event files. Those of an attempt that got past `first_step` are set aside."""

    def __init__(self, folder: Path, first_step: int) -> None:
        self._writer = tensorboard_writer_class()(str(folder), purge_step=first_step + 1)

    def add(self, row: Row) -> None:
        for name, value in row.items():
            if name != "step":
                self._writer.add_scalar(name, value, int(row["step"]))

    def close(self) -> None:
        self._writer.close()


def _column_rank(name: str) -> int:
    return _COLUMN_ORDER.index(name.partition("/")[0])
