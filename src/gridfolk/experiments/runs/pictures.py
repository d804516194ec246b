"""A run's learning curve, and an episode as a GIF."""

import io
import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from gridfolk._base.files import atomic_write
from gridfolk.assembly import Batch
from gridfolk.engine import Array
from gridfolk.experiments.config.resolve import Experiment
from gridfolk.experiments.evaluation.evaluate import evaluation_batch, evaluation_seed
from gridfolk.experiments.evaluation.policy_map import JointPolicy
from gridfolk.experiments.runs.metrics import Row, recent_mean
from gridfolk.rendering import draw, save_gif

MOST_FRAMES = 120
_MOST_LINES = 10
_PANELS = {"satisfaction": "satisfaction", "group_return": "return of a group", "length": "episode length"}


def save_curve(path: Path, rows: Sequence[Row], title: str, pooled: int) -> None:
    """Training as lines, each point the mean of at least `pooled` episodes, and evaluations as dots."""
    from matplotlib import rc_context
    from matplotlib.figure import Figure
    from matplotlib.ticker import EngFormatter

    names = dict.fromkeys(name.removeprefix("evaluation/") for row in rows for name in row)
    panels = {kind: [name for name in names if name.partition("/")[0] == kind] for kind in _PANELS}
    panels = {kind: columns for kind, columns in panels.items() if columns or kind != "satisfaction"}
    image = io.BytesIO()
    with rc_context({"text.parse_math": False, "axes.spines.top": False, "axes.spines.right": False}):
        figure = Figure(figsize=(4.4 * len(panels), 3.6), layout="constrained")
        for axes, (kind, columns) in zip(figure.subplots(1, len(panels)), panels.items(), strict=True):
            # The last names of a crowded panel are those about all agents.
            _plot(axes, rows, columns[-_MOST_LINES:], pooled)
            axes.set(xlabel="environment steps", ylabel=_PANELS[kind], xlim=(0, None))
            axes.locator_params("x", nbins=5)
            axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        figure.suptitle(f"{title}: training (lines) and evaluation (dots)", fontsize="medium")
        figure.savefig(image, format="png", dpi=110)
    atomic_write(path, image.getvalue())


def _plot(axes: Any, rows: Sequence[Row], names: Sequence[str], pooled: int) -> None:
    for index, name in enumerate(names):
        trained = {
            row["step"]: recent_mean(rows[: at + 1], name, pooled)
            for at, row in enumerate(rows)
            if name in row
        }
        scored = {row["step"]: row[f"evaluation/{name}"] for row in rows if f"evaluation/{name}" in row}
        color, label = f"C{index}", name.partition("/")[2]
        axes.plot(list(trained), list(trained.values()), color=color, label=label, linewidth=1.2, alpha=0.7)
        axes.plot(list(scored), list(scored.values()), "o", color=color, markersize=4)
    axes.grid(alpha=0.25)
    if any("/" in name for name in names):
        axes.legend(frameon=False, fontsize="small")


def save_episode(
    path: Path,
    experiment: Experiment,
    policy: JointPolicy,
    seed: int,
    fps: float = 8,
    most_frames: int = MOST_FRAMES,
) -> None:
    """One whole episode. A long one is played twice, first to find how many steps each frame must skip."""
    with experiment.running():
        last = sum(1 for _ in _episode(experiment, policy, seed)) - 1
        stride = max(1, math.ceil(last / most_frames))
        frames: list[Array] = [
            draw(batch.scene())
            for clock, batch in enumerate(_episode(experiment, policy, seed))
            if clock % stride == 0 or clock == last
        ]
    save_gif(frames, path, fps)


def _episode(experiment: Experiment, policy: JointPolicy, seed: int) -> Iterator[Batch]:
    seed = evaluation_seed(seed, "picture")
    with evaluation_batch(experiment, policy, 1, seed) as batch:
        step, actor = batch.reset(), policy.actor(1, seed)
        yield batch
        for clock in range(experiment.evaluation_limit):
            batch.step(actor(step, np.array([clock == 0])))
            yield batch
            if step.done[0]:
                return
