"""Cross-play: each run in one seat beside each run in the others, on the same episodes."""

import itertools
import json
import math
import os
import sys
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from gridfolk._base.errors import InputError
from gridfolk._base.files import atomic_write
from gridfolk._base.settings import section, whole_in_range
from gridfolk.engine import Array
from gridfolk.experiments.config.inputs import RunInputs
from gridfolk.experiments.config.resolve import Experiment
from gridfolk.experiments.config.schema import MAX_EVALUATION_EPISODES
from gridfolk.experiments.config.seats import runs_in
from gridfolk.experiments.evaluation.evaluate import evaluate, evaluation_seed
from gridfolk.experiments.evaluation.trained import space_differences
from gridfolk.experiments.evaluation.transfer import require_same_actions, transfer_warning
from gridfolk.experiments.reports.figures import heat_map
from gridfolk.experiments.reports.runs import with_means
from gridfolk.experiments.reports.scores import find_metric
from gridfolk.experiments.reports.tables import as_csv
from gridfolk.experiments.runs.run import Run
from gridfolk.policies import PolicyMap

MAX_RUNS = 100


@dataclass(frozen=True)
class Matrix:
    names: list[str]
    seat: str
    metric: str
    values: Array
    """(runs in the seat, runs in the others, episodes). NaN where an episode lacks the metric."""

    @property
    def scores(self) -> Array:
        return _mean(self.values)

    @property
    def standard_errors(self) -> Array:
        """Over the episodes of each cell."""
        counts = np.isfinite(self.values).sum(axis=-1)
        variance = _mean((self.values - self.scores[..., None]) ** 2)
        errors: Array = np.sqrt(variance / np.where(counts > 1, counts - 1, np.nan))
        return errors

    def summary(self) -> dict[str, Any]:
        """The standard errors are a jackknife's over the runs, since every cell shares runs with others."""
        count, scores = len(self.names), self.scores
        others = [np.delete(np.delete(scores, run, 0), run, 1) for run in range(count)]
        # Two runs leave no cross-play once one is out.
        spread = np.std([_headlines(rest) for rest in others], axis=0) if count > 2 else [math.nan] * 3
        figures = zip(("self_play", "cross_play", "gap"), _headlines(scores), spread, strict=True)
        about = {
            "runs": self.names,
            "seat": self.seat,
            "metric": self.metric,
            "episodes": self.values.shape[-1],
        }
        return about | {
            name: {"score": _or_none(score), "standard_error": _or_none(error * math.sqrt(count - 1))}
            for name, score, error in figures
        }


def crossplay(
    folders: Sequence[Path],
    seat: str,
    out: Path,
    episodes: int,
    seed: int | None = None,
    metric: str | None = None,
    best: bool = False,
    trust_plugins: bool = False,
    quiet: bool = False,
) -> Matrix:
    """All cells are played in the first run's world."""
    episodes = whole_in_range("episodes", episodes, 1, MAX_EVALUATION_EPISODES)
    if out.exists() and not out.is_dir():
        raise InputError(f"{out}: is a file, and cross-play needs a folder")
    paths = _find_runs(folders)
    first = Run.open(paths[0], trust_plugins)
    host = first.reached(best)
    with section("seat"):
        agents = host.spec.select(seat)
        others = [agent for agent in range(len(host.spec.agents)) if agent not in agents]
        if not others:
            raise InputError(f"{seat} is every agent; name one, such as {host.spec.agents[0]}")
    players = [_players(Run.open(path, trust_plugins), host, best) for path in paths]
    RunInputs(host.raw.folder).load_code(host.raw)
    seed = evaluation_seed(host.config.seed if seed is None else seed)
    values, chosen = np.empty((len(paths), len(paths), episodes)), ""
    for row, column in itertools.product(range(len(paths)), repeat=2):
        if not (quiet or column):
            print(f"[{row + 1}/{len(paths)}] {paths[row]} as {seat}", file=sys.stderr, flush=True)
        policies = players[column].with_seats(players[row].without(others).seats)
        scores = with_means(evaluate(host, policies, episodes, seed).scores)
        default = (
            "satisfaction"
            if "satisfaction" in scores
            else f"group_return/{host.spec.group_of(agents[0]).name}"
        )
        chosen = chosen or find_metric(list(scores), metric or default, host.config.world)
        values[row, column] = scores.get(chosen, np.nan)
    common = os.path.commonpath([path.resolve() for path in paths])
    names = [path.resolve().relative_to(common).as_posix() for path in paths]
    matrix = Matrix(names, host.spec.title_of(agents), chosen, values)
    _write(matrix, out, host.config.world, host.spec.title_of(others))
    return matrix


def _find_runs(folders: Sequence[Path]) -> list[Path]:
    paths: dict[Path, Path] = {}
    for folder in folders:
        if not (found := runs_in(folder)):
            raise InputError(f"{folder}: {'holds no runs' if folder.exists() else 'does not exist'}")
        for path in found:
            if path.resolve() in paths:
                raise InputError(f"{path}: is given twice")
            paths[path.resolve()] = path
    if not 2 <= len(paths) <= MAX_RUNS:
        raise InputError(f"cross-play takes from 2 to {MAX_RUNS} runs, not {len(paths):,}")
    return list(paths.values())


def _players(run: Run, host: Experiment, best: bool) -> PolicyMap:
    """Its learners, and its fixed policies for any group that has none."""
    name, spec = str(run.folder.path), run.experiment.spec
    groups = [group.name for group in host.spec.groups]
    if (theirs := [group.name for group in spec.groups]) != groups:
        raise InputError(
            f"{name} cannot play here: its groups are {', '.join(theirs)}, not {', '.join(groups)}"
        )
    for trained, here in zip(spec.groups, host.spec.groups, strict=True):
        for difference in space_differences(trained, here, whole=True):
            raise InputError(f"{name} cannot play {here.name} here: {difference}")
    if run.experiment.config.objective not in (None, host.config.objective):
        raise InputError(f"{name} cannot play here: it observes another objective's monitor")
    require_same_actions(policy := run.policy(best), host, groups, name)
    if warning := transfer_warning(policy, host, name):
        warnings.warn(warning, stacklevel=1)
    if run.folder.read_result() is None:
        warnings.warn(f"{name} is unfinished, and plays with the policy of its last checkpoint", stacklevel=1)
    learning = {group for assignment in run.experiment.assignments for group in assignment.groups}
    pools = [pool for pool in run.experiment.pools if spec.group_of(pool.agents[0]).name not in learning]
    return run.policies(best, pools)


def _write(matrix: Matrix, out: Path, world: str, others: str) -> None:
    scores, errors = matrix.scores.tolist(), matrix.standard_errors.tolist()
    lines = [
        {"row": first, "column": second, "score": scores[row][column], "standard_error": errors[row][column]}
        for row, first in enumerate(matrix.names)
        for column, second in enumerate(matrix.names)
    ]
    summary = matrix.summary()
    figures = (
        f"{name.replace('_', '-')} {summary[name]['score'] or 0:.3g}"
        for name in ("self_play", "cross_play", "gap")
    )
    title = f"{world}: {', '.join(figures)}"
    picture = heat_map(matrix.scores, matrix.names, title, f"as {matrix.seat}", f"as {others}", matrix.metric)
    files: dict[str, Any] = {
        "csv": as_csv(lines).encode(errors="backslashreplace"),
        "json": json.dumps(summary, indent=2) + "\n",
    }
    for suffix, data in (files | picture._asdict()).items():
        atomic_write(out / f"crossplay.{suffix}", data)


def _headlines(scores: Array) -> tuple[float, float, float]:
    alone = np.eye(len(scores), dtype=bool)
    self_play, cross_play = float(_mean(scores[alone])), float(_mean(scores[~alone]))
    return self_play, cross_play, self_play - cross_play


def _mean(values: Array) -> Array:
    """Over the last axis, of the values that there are."""
    counts = np.isfinite(values).sum(axis=-1)
    means: Array = np.nansum(values, axis=-1) / np.where(counts > 0, counts, np.nan)
    return means


def _or_none(value: float) -> float | None:
    return None if math.isnan(value) else float(value)
