"""What a finished run leaves to look at: its learning curve, its replay page and a GIF."""

import functools
import io
import itertools
import math
import warnings
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from gridfolk._base.files import atomic_write
from gridfolk.engine import AGENT_COLORS
from gridfolk.experiments.config.resolve import Experiment
from gridfolk.experiments.runs.folder import RunFolder
from gridfolk.experiments.runs.metrics import Row, read_metrics, recent_mean
from gridfolk.experiments.runs.recording import record_episodes
from gridfolk.experiments.runs.run import Run

_PANELS = {"satisfaction": "satisfaction", "group_return": "return of a group", "length": "episode length"}
_SOCIAL_METRICS = ("equality", "productivity")
_MOST_ACROSS = 3


def draw_missing_pictures(experiment: Experiment, folder: RunFolder) -> None:
    """From the folder of a finished run, which no failure here can harm."""
    config, run = experiment.config, Run(folder, experiment)
    recording = functools.cache(lambda: record_episodes(run.reached(), run.policies()))
    drawings: dict[Path, Callable[[Path], None]] = {
        folder.curve: lambda path: save_curve(
            path, read_metrics(folder.metrics), config.world, config.num_envs or 1, _stage_starts(folder)
        ),
        folder.replay: lambda path: recording().save(path),
        folder.episode: lambda path: recording().save(path),
    }
    for path, draw in drawings.items():
        if config.pictures and not path.exists():
            try:
                draw(path)
            except Exception as error:
                warnings.warn(
                    f"{path} could not be drawn ({type(error).__name__}: {error}). The result is saved; "
                    "train again to draw it, or set `pictures: false`",
                    stacklevel=1,
                )


def _stage_starts(folder: RunFolder) -> dict[str, float]:
    stages = (folder.read_result() or {}).get("stages", {})
    starts = itertools.accumulate((stage["steps_played"] for stage in stages.values()), initial=0)
    return dict(zip(stages, starts, strict=False))


class _Curve(NamedTuple):
    label: str
    trained: dict[float, float]
    scored: dict[float, float]
    """Both by step."""

    def varies(self) -> bool:
        values = [*self.trained.values(), *self.scored.values()]
        return bool(values) and not math.isclose(min(values), max(values))


def save_curve(path: Path, rows: Sequence[Row], title: str, pooled: int, stages: Mapping[str, float]) -> None:
    image = io.BytesIO()
    curve_figure(rows, title, pooled, stages).savefig(image, format="png", dpi=110)
    atomic_write(path, image.getvalue())


def curve_figure(rows: Sequence[Row], title: str, pooled: int, stages: Mapping[str, float]) -> Any:
    """Training as lines, each point the mean of at least `pooled` episodes, and evaluations as dots.

    `stages` holds the step at which each begins.
    """
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    panels = _panels(rows, pooled)
    curves = [curve for curves in panels.values() for curve in curves]
    drawn = ["training (lines)"] * any(curve.trained for curve in curves)
    drawn += ["evaluation (dots)"] * any(curve.scored for curve in curves)
    down = math.ceil(len(panels) / _MOST_ACROSS)
    across = math.ceil(len(panels) / down)
    with rc_context({"text.parse_math": False, "axes.spines.top": False, "axes.spines.right": False}):
        width, height = max(4.4 * across, 6.4), 3.4 * down + 0.3
        figure = Figure(figsize=(width, height))
        # Margins in inches. A layout engine would double the time that this takes.
        figure.subplots_adjust(0.9 / width, 0.55 / height, 1 - 0.25 / width, 1 - 0.6 / height, 0.27, 0.3)
        for place, (label, curves) in enumerate(panels.items(), 1):
            axes = figure.add_subplot(down, across, place)
            _plot(axes, curves, stages)
            axes.set(xlabel="environment steps", ylabel=label, xlim=(0, None))
        figure.suptitle(f"{title}: {' and '.join(drawn) or 'too few episodes ended'}", fontsize="medium")
    return figure


def _panels(rows: Sequence[Row], pooled: int) -> dict[str, list[_Curve]]:
    """By the label of the axis. One in which nothing varies is left out, unless all are like it."""
    panels: dict[str, list[_Curve]] = {label: [] for label in (*_PANELS.values(), *_SOCIAL_METRICS)}
    for name in dict.fromkeys(name.removeprefix("evaluation/") for row in rows for name in row):
        kind, _, subject = name.partition("/")
        metric = subject.removeprefix("social/")
        is_social = kind == "metrics" and metric in _SOCIAL_METRICS
        if is_social or kind in _PANELS:
            means = {row["step"]: recent_mean(rows[: at + 1], name, pooled) for at, row in enumerate(rows)}
            ended = {row["step"] for row in rows if name in row}
            trained = {step: mean for step, mean in means.items() if step in ended and mean is not None}
            scored = {row["step"]: row[f"evaluation/{name}"] for row in rows if f"evaluation/{name}" in row}
            curve = _Curve("" if is_social else subject, trained, scored)
            panels[metric if is_social else _PANELS[kind]].append(curve)
    # The last names of a crowded panel are those about all agents.
    panels = {label: curves[-len(AGENT_COLORS) :] for label, curves in panels.items()}
    varying = {label: curves for label, curves in panels.items() if any(map(_Curve.varies, curves))}
    main = _PANELS["satisfaction" if panels["satisfaction"] else "group_return"]
    return varying or {main: panels[main]}


def _plot(axes: Any, curves: Sequence[_Curve], stages: Mapping[str, float]) -> None:
    from matplotlib.ticker import EngFormatter

    handles = []
    for (_, trained, scored), rgb in zip(curves, AGENT_COLORS, strict=False):
        color, lone = [part / 255 for part in rgb], "_" if len(trained) == 1 else ""
        handles += axes.plot(list(trained), list(trained.values()), color=color, linewidth=1.3, marker=lone)
        axes.plot(list(scored), list(scored.values()), "o", color=color, markersize=4)
    for name, step in stages.items():
        axes.axvline(step, color="0.5", linewidth=0.8, linestyle="--")
        axes.text(step, 1.01, f" {name}", transform=axes.get_xaxis_transform(), fontsize="small", color="0.3")
    axes.grid(alpha=0.25)
    axes.locator_params("x", nbins=5)
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    if any(curve.label for curve in curves):
        axes.legend(handles, [curve.label for curve in curves], frameon=False, fontsize="small")
