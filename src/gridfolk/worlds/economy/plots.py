"""Plots that compare economies: tax schedules, incomes, and equality against productivity.

Each takes `{label: outcome}`, or one outcome. An outcome is a single environment, what `gridfolk.train`
returned, or a dict of metrics; a list of them, one for each seed, is drawn as their mean with its 95%
interval. What `gridfolk.experiments.sweep` returned is labelled by what was swept.
Each draws on `axes`, or on a new Matplotlib figure, and returns the figure.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from gridfolk._base.errors import InputError
from gridfolk.engine import AGENT_COLORS, Array
from gridfolk.worlds.economy.api.environment import BaseEnvironment
from gridfolk.worlds.economy.api.module import first_world, on_arrays
from gridfolk.worlds.economy.runtime.metrics import AFTER_TAX, BEFORE_TAX, coin_by_rank, society

_BRACKET_RATE = "/avg_bracket_rate/"
_RESAMPLES = 10_000
Metrics = Mapping[str, Any]


class _Series(NamedTuple):
    names: list[str]
    mean: Array
    reach: Array | None
    """(2, names): how far the bootstrap interval reaches below and above the mean. None for one seed."""


def plot_tax_schedule(outcomes: Any, axes: Any = None) -> Any:
    """The mean marginal rate in each bracket."""
    axes, labelled = _axes(axes), _labelled(outcomes)
    schedules = {label: _series(label, seeds, _BRACKET_RATE) for label, seeds in labelled.items()}
    brackets = next(iter(schedules.values())).names
    for index, (label, (names, rates, reach)) in enumerate(schedules.items()):
        if names != brackets:
            raise InputError(f"{label!r} has the brackets {names}, not {brackets}")
        axes.stairs(rates, baseline=None, color=_color(index), linewidth=2, label=_as_text(label))
        if reach is not None:
            band = {"color": _color(index), "fill": True, "alpha": 0.2, "linewidth": 0}
            axes.stairs(rates + reach[1], baseline=rates - reach[0], **band)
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
    _draw_bars(axes, labelled, AFTER_TAX, BEFORE_TAX)
    axes.set(xlabel="agents, poorest first", ylabel="Coin (black: before tax)", title="Incomes")
    return _finished(axes, labelled)


def plot_by_skill(outcomes: Any, axes: Any = None, *, name: str = "income") -> Any:
    """A run's `income`, `tax_paid`, `labor`, `utility`, `houses` or `trades`, from the least skilled."""
    axes, labelled, title = _axes(axes), _labelled(outcomes), name.replace("_", " ")
    _draw_bars(axes, labelled, f"{name}_by_skill/")
    axes.set(
        xlabel="agents, least skilled first", ylabel="in an episode", title=f"{title.capitalize()} by skill"
    )
    return _finished(axes, labelled)


def _draw_bars(axes: Any, labelled: dict[str, list[Metrics]], bars: str, marks: str = "") -> None:
    width = 0.8 / len(labelled)
    for index, (label, seeds) in enumerate(labelled.items()):
        names, heights, reach = _series(label, seeds, bars)
        places = np.arange(len(names)) + (index + 0.5) * width - 0.4
        axes.bar(places, heights, width, yerr=reach, ecolor="0.4", color=_color(index), label=_as_text(label))
        if marks:
            axes.hlines(
                _series(label, seeds, marks).mean, places - width / 2, places + width / 2, color="black"
            )
    axes.locator_params(axis="x", integer=True)


def plot_equality_and_productivity(outcomes: Any, axes: Any = None) -> Any:
    """One point for each outcome, on its curve of equal equality times productivity."""
    axes, labelled = _axes(axes), _labelled(outcomes)
    points = {
        label: [_series(label, seeds, key) for key in ("social/productivity", "social/equality")]
        for label, seeds in labelled.items()
    }
    widest = 1.25 * max(1.0, *(productivity.mean[0] for productivity, _ in points.values()))
    along = np.linspace(widest / 200, widest, 200)
    for index, (label, (productivity, equality)) in enumerate(points.items()):
        point, color = (productivity.mean[0], equality.mean[0]), _color(index)
        axes.plot(along, math.prod(point) / along, color=color, linewidth=0.7, alpha=0.5)
        axes.scatter(*point, color=color, s=60, zorder=3, label=_as_text(label))
        if equality.reach is not None:
            axes.errorbar(*point, yerr=equality.reach, xerr=productivity.reach, color=color, capsize=2)
    axes.set(xlabel="productivity (all Coin)", ylabel="equality", xlim=(0, widest), ylim=(0, 1.02))
    axes.set_title("Equality and productivity")
    return _finished(axes, labelled)


def _labelled(outcomes: Any) -> dict[str, list[Metrics]]:
    if isinstance(outcomes, list) and outcomes and all(hasattr(run, "settings") for run in outcomes):
        outcomes = _by_method(outcomes)
    many = isinstance(outcomes, Mapping) and "evaluation" not in outcomes and outcomes
    if not (
        many and all(isinstance(part, Mapping | BaseEnvironment | list | tuple) for part in outcomes.values())
    ):
        outcomes = {"": outcomes}
    return {
        str(label): list(map(_metrics, seeds if isinstance(seeds, list | tuple) and seeds else [seeds]))
        for label, seeds in outcomes.items()
    }


def _by_method(runs: Sequence[Any]) -> dict[str, list[Any]]:
    methods: dict[str, list[Any]] = {}
    for run in runs:
        if run.error:
            raise InputError(f"{run.folder} has failed: {run.error}")
        swept = {key.removeprefix("options."): value for key, value in run.settings.items() if key != "seed"}
        label = ", ".join(
            str(value) if key == "variant" else f"{key}={value}" for key, value in swept.items()
        )
        methods.setdefault(label, []).append(run.result)
    return methods


def _metrics(outcome: Any) -> Metrics:
    if isinstance(outcome, BaseEnvironment):
        added = on_arrays(
            outcome.world, lambda *where: society(outcome, *where) | coin_by_rank(outcome, *where)
        )
        return first_world(outcome, added) | outcome.metrics
    if not isinstance(outcome, Mapping):
        raise InputError(
            f"an outcome is an environment, a training result or metrics, not {type(outcome).__name__}"
        )
    evaluation = outcome.get("evaluation", outcome)
    return evaluation.get("metrics", evaluation)


def _series(label: str, seeds: Sequence[Metrics], marker: str) -> _Series:
    first, *others = by_seed = [_matching(label, metrics, marker) for metrics in seeds]
    if any(other.keys() != first.keys() for other in others):
        raise InputError(f"the seeds of {label or 'the outcome'} differ in their {marker.strip('/')} metrics")
    values = np.array([list(found.values()) for found in by_seed], float)
    mean = values.mean(axis=0)
    if not others:
        return _Series(list(first), mean, None)
    resampled = np.random.default_rng(0).choice(values, (_RESAMPLES, len(values))).mean(axis=1)
    return _Series(list(first), mean, abs(np.quantile(resampled, [0.025, 0.975], axis=0) - mean))


def _matching(label: str, metrics: Metrics, marker: str) -> dict[str, float]:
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


def _finished(axes: Any, labelled: Mapping[str, Any]) -> Any:
    axes.spines[["top", "right"]].set_visible(False)
    if any(labelled):
        axes.legend(frameon=False, fontsize="small")
    return axes.figure


def _color(index: int) -> tuple[float, ...]:
    return tuple(channel / 255 for channel in AGENT_COLORS[index % len(AGENT_COLORS)])


def _as_text(label: str) -> str:
    """Matplotlib would read dollar signs as mathematics."""
    return label.replace("$", r"\$")
