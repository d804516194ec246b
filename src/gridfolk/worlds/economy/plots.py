"""Plots that compare economies: tax schedules, incomes, and equality against productivity.

Each takes `{label: outcome}`, or one outcome. An outcome is a single environment, what `gridfolk.train`
returned, or a dict of metrics. Each draws on `axes`, or on a new Matplotlib figure, and returns the figure.
"""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from gridfolk._base.errors import InputError
from gridfolk.engine import AGENT_COLORS
from gridfolk.worlds.economy.api.environment import BaseEnvironment
from gridfolk.worlds.economy.api.module import first_world, on_arrays
from gridfolk.worlds.economy.runtime.metrics import AFTER_TAX, BEFORE_TAX, coin_by_rank

_BRACKET_RATE = "/avg_bracket_rate/"
Metrics = Mapping[str, Any]


def plot_tax_schedule(outcomes: Any, axes: Any = None) -> Any:
    """The mean marginal rate in each bracket."""
    axes, labelled = _axes(axes), _labelled(outcomes)
    schedules = {label: _series(label, metrics, _BRACKET_RATE) for label, metrics in labelled.items()}
    brackets = list(next(iter(schedules.values())))
    for index, (label, rates) in enumerate(schedules.items()):
        if list(rates) != brackets:
            raise InputError(f"{label!r} has the brackets {list(rates)}, not {brackets}")
        axes.stairs(
            list(rates.values()), baseline=None, color=_color(index), linewidth=2, label=_as_text(label)
        )
    axes.set_xticks(range(len(brackets)), [str(int(name.partition("_")[0])) for name in brackets])
    axes.set(
        xlabel="income in a period, by bracket",
        ylabel="marginal rate",
        ylim=(-0.02, 1.02),
        title="Tax schedule",
    )
    return _finished(axes, labelled)


def plot_incomes(outcomes: Any, axes: Any = None) -> Any:
    """Coin at the end of an episode, by rank: bars after taxes and lump sums, and marks before them."""
    axes, labelled = _axes(axes), _labelled(outcomes)
    width = 0.8 / len(labelled)
    for index, (label, metrics) in enumerate(labelled.items()):
        after, before = (list(_series(label, metrics, prefix).values()) for prefix in (AFTER_TAX, BEFORE_TAX))
        places = np.arange(len(after)) + (index + 0.5) * width - 0.4
        axes.bar(places, after, width, color=_color(index), label=_as_text(label))
        axes.hlines(before, places - width / 2, places + width / 2, color="black")
    axes.locator_params(axis="x", integer=True)
    axes.set(xlabel="agents, poorest first", ylabel="Coin (black: before tax)", title="Incomes")
    return _finished(axes, labelled)


def plot_equality_and_productivity(outcomes: Any, axes: Any = None) -> Any:
    """One point for each outcome, on its curve of equal equality times productivity."""
    axes, labelled = _axes(axes), _labelled(outcomes)
    points = {
        label: [_series(label, metrics, key)[""] for key in ("social/productivity", "social/equality")]
        for label, metrics in labelled.items()
    }
    widest = 1.25 * max(1.0, *(productivity for productivity, _ in points.values()))
    along = np.linspace(widest / 200, widest, 200)
    for index, (label, (productivity, equality)) in enumerate(points.items()):
        axes.plot(along, productivity * equality / along, color=_color(index), linewidth=0.7, alpha=0.5)
        axes.scatter(productivity, equality, color=_color(index), s=60, zorder=3, label=_as_text(label))
    axes.set(xlabel="productivity (all Coin)", ylabel="equality", xlim=(0, widest), ylim=(0, 1.02))
    axes.set_title("Equality and productivity")
    return _finished(axes, labelled)


def _labelled(outcomes: Any) -> dict[str, Metrics]:
    many = isinstance(outcomes, Mapping) and "evaluation" not in outcomes
    if many and outcomes and all(isinstance(each, Mapping | BaseEnvironment) for each in outcomes.values()):
        return {str(label): _metrics(outcome) for label, outcome in outcomes.items()}
    return {"": _metrics(outcomes)}


def _metrics(outcome: Any) -> Metrics:
    if isinstance(outcome, BaseEnvironment):
        ranked = on_arrays(outcome.world, lambda state, rows: coin_by_rank(outcome, state, rows))
        return {**outcome.metrics, **first_world(outcome, ranked)}
    if not isinstance(outcome, Mapping):
        raise InputError(
            f"an outcome is an environment, a training result or metrics, not {type(outcome).__name__}"
        )
    return outcome["evaluation"]["metrics"] if "evaluation" in outcome else outcome


def _series(label: str, metrics: Metrics, marker: str) -> dict[str, float]:
    """The metrics whose keys hold `marker`, by what follows it, in the order of those numbers."""
    found = {
        key.partition(marker)[2]: math.nan if v is None else v for key, v in metrics.items() if marker in key
    }
    if not found:
        raise InputError(f"{label or 'the outcome'} has no metric {marker.strip('/')}")
    return dict(sorted(found.items(), key=lambda item: [int(part or 0) for part in item[0].split("_")]))


def _axes(axes: Any) -> Any:
    from matplotlib.figure import Figure

    return Figure(figsize=(5, 3.6), layout="constrained").subplots() if axes is None else axes


def _finished(axes: Any, labelled: Mapping[str, Metrics]) -> Any:
    axes.spines[["top", "right"]].set_visible(False)
    if any(labelled):
        axes.legend(frameon=False, fontsize="small")
    return axes.figure


def _color(index: int) -> tuple[float, ...]:
    return tuple(channel / 255 for channel in AGENT_COLORS[index % len(AGENT_COLORS)])


def _as_text(label: str) -> str:
    """Matplotlib would read dollar signs as mathematics."""
    return label.replace("$", r"\$")
