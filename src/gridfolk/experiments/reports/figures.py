"""The report's figures, each as a PDF and a PNG, at sizes that suit a paper's column or page."""

import io
import math
import textwrap
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
from matplotlib import style
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter

from gridfolk.engine import Array
from gridfolk.experiments.reports.scores import Curve, Estimate

MOST_CURVES = 12
MOST_ROWS = 40
# Okabe and Ito's colours, then some of Tol's: both sets suit colour-blind readers.
_COLOURS = (
    *("#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#56B4E9"),
    *("#333333", "#999933", "#882255", "#332288", "#44AA99", "#999999"),
)
_MARKERS = "osD^vP<>X*h"
_STYLE = {
    "text.parse_math": False,
    "pdf.fonttype": 42,
    "font.size": 9,
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": "#E6E6E6",
    "legend.frameon": False,
    "figure.constrained_layout.use": True,
}
_DOTS_PER_INCH = 200
_PANELS_ACROSS = 3
_MOST_NUMBERED = 20


class Picture(NamedTuple):
    pdf: bytes
    png: bytes


class Painter:
    """A method keeps its colour and marker in every figure."""

    def __init__(self, methods: Sequence[str]) -> None:
        self._numbers = {name: number for number, name in enumerate(dict.fromkeys(methods))}

    def colour(self, method: str) -> str:
        return _COLOURS[self._numbers[method] % len(_COLOURS)]

    def curves(
        self,
        panels: Mapping[str, Mapping[str, Curve]],
        task: str,
        label: str,
        stages: Mapping[str, float],
        marked: bool = False,
    ) -> Picture:
        """Panels by their titles, each with a curve for some methods, and one legend for all."""
        across = min(len(panels), 2 if len(panels) == 4 else _PANELS_ACROSS)
        down = math.ceil(len(panels) / across)
        methods = list(dict.fromkeys(method for curves in panels.values() for method in curves))
        with _styled():
            width = 5.5 if across == 1 else 3.2 * across
            longest = max(len(line) for method in methods for line in _wrapped(method).splitlines())
            columns = int(np.clip(width // (0.6 + 0.075 * longest), 1, len(methods)))
            lines = math.ceil(len(methods) / columns) * _most_lines(map(_wrapped, methods))
            height = (3.1 if across == 1 else 2.3) + 0.16 * (_most_lines(map(_wrapped, panels)) - 1)
            figure = _titled_figure(width, height * down + 0.2 * lines, task)
            for number, (title, curves) in enumerate(panels.items()):
                axes = figure.add_subplot(down, across, number + 1)
                self._draw_curves(axes, curves, marked)
                for name, step in stages.items():
                    axes.axvline(step, color="0.5", linewidth=0.8, linestyle="--")
                    axes.text(
                        step,
                        1,
                        f" {_wrapped(name)}",
                        transform=axes.get_xaxis_transform(),
                        va="top",
                        color="0.3",
                    )
                axes.set(title=_wrapped(title), ylabel="" if number % across else _wrapped(label))
            handles = [Line2D([], [], **self._pen(method, marked)) for method in methods]
            figure.legend(handles, map(_wrapped, methods), loc="outside lower center", ncols=columns)
            return _rendered(figure)

    def intervals(self, estimates: Mapping[str, Estimate], task: str, label: str) -> Picture:
        """A row for each method: its interval as a bar, its IQM as a stroke, and its runs as dots."""
        names = [_wrapped(method) for method in estimates]
        row_height = 0.16 + 0.14 * _most_lines(names)
        with _styled():
            figure = _titled_figure(5.5, 0.7 + row_height * len(names), task)
            axes = figure.add_subplot()
            for row, (method, estimate) in enumerate(estimates.items()):
                colour, spread = self.colour(method), np.linspace(-0.2, 0.2, len(estimate.scores) + 2)[1:-1]
                axes.fill_between(
                    [estimate.low, estimate.high], row - 0.3, row + 0.3, color=colour, alpha=0.3, lw=0
                )
                axes.plot(estimate.scores, row + spread, "o", color=colour, markersize=3)
                axes.plot([estimate.iqm] * 2, [row - 0.3, row + 0.3], color="black", linewidth=1.4)
            axes.set_yticks(range(len(names)), names)
            axes.set(xlabel=_wrapped(label, 60), ylim=(len(names) - 0.5, -0.5))
            axes.tick_params(left=False)
            axes.spines["left"].set_visible(False)
            axes.grid(axis="x")
            return _rendered(figure)

    def _pen(self, method: str, marked: bool) -> dict[str, Any]:
        marker = _MARKERS[self._numbers[method] % len(_MARKERS)] if marked else None
        return {"color": self.colour(method), "linewidth": 1.4, "marker": marker, "markersize": 3.5}

    def _draw_curves(self, axes: Any, curves: Mapping[str, Curve], marked: bool) -> None:
        for method, curve in curves.items():
            axes.fill_between(curve.steps, curve.low, curve.high, color=self.colour(method), alpha=0.18, lw=0)
            axes.plot(curve.steps, curve.iqm, **self._pen(method, marked or len(curve.steps) == 1))
        axes.set(xlabel="environment steps", xlim=(0, None))
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        axes.locator_params(nbins=5)
        axes.grid()


def heat_map(scores: Array, names: Sequence[str], title: str, rows: str, columns: str, label: str) -> Picture:
    """Scores (runs, runs), with their numbers written in while there is room."""
    count, names = len(names), [_wrapped(name, 48) for name in names]
    side = max(2.4, count * max(0.42 if count <= _MOST_NUMBERED else 0.16, 0.15 * _most_lines(names)))
    margin = 0.07 * max(len(line) for name in names for line in name.splitlines())
    with _styled():
        figure = _titled_figure(max(5.5, side + margin + 1.6), side + margin + 0.6, title)
        axes = figure.add_subplot()
        image = axes.imshow(scores, cmap="viridis")
        for (row, column), score in np.ndenumerate(scores if count <= _MOST_NUMBERED else []):
            shade = "black" if np.asarray(image.norm(score)) > 0.6 else "white"
            text = f"{score:.{2 if abs(score) < 10 else 1 if abs(score) < 100 else 0}f}"
            axes.text(column, row, text, ha="center", va="center", fontsize=7.5, color=shade)
        axes.set_xticks(range(count), names, rotation=90)
        axes.set_yticks(range(count), names)
        axes.set(xlabel=_wrapped(columns, 48), ylabel=_wrapped(rows, 48))
        figure.colorbar(image, label=_wrapped(label, 48))
        return _rendered(figure)


def _titled_figure(width: float, height: float, title: str) -> Figure:
    title = _wrapped(title, int(13 * width))
    figure = Figure((width, height + 0.05 + 0.16 * _most_lines([title])))
    figure.suptitle(title, fontsize=9, fontweight="bold")
    return figure


def _most_lines(texts: Iterable[str]) -> int:
    return max(text.count("\n") + 1 for text in texts)


@contextmanager
def _styled() -> Iterator[None]:
    with style.context(["default", _STYLE]), warnings.catch_warnings():
        # The page's tables still show such a name.
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


def _wrapped(text: str, width: int = 34) -> str:
    printable = "".join(character if character.isprintable() else " " for character in text)
    return textwrap.fill(printable, width) or " "


def _rendered(figure: Figure) -> Picture:
    pdf, png = io.BytesIO(), io.BytesIO()
    figure.savefig(png, format="png", dpi=_DOTS_PER_INCH)
    figure.set_layout_engine("none")
    figure.savefig(pdf, format="pdf", metadata={"CreationDate": None})
    return Picture(pdf.getvalue(), png.getvalue())
