"""Finding the runs below a folder, and reading what each has to say."""

import math
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from gridfolk._base.errors import GridfolkError, InputError
from gridfolk._base.settings import as_whole
from gridfolk.engine import Array
from gridfolk.experiments.config.fingerprint import Fingerprint, RunRecord
from gridfolk.experiments.config.inputs import INPUTS
from gridfolk.experiments.runs.folder import MANIFEST_NAME, RunFolder, run_fingerprint
from gridfolk.experiments.runs.metrics import Row, read_metrics
from gridfolk.experiments.sweeps.grid import SEED
from gridfolk.experiments.sweeps.manifest import Entry, read_manifest

FINISHED, FAILED, UNFINISHED, MISSING, DAMAGED, REPEATED = (
    "finished",
    "failed",
    "unfinished",
    "missing",
    "damaged",
    "repeated",
)
_PER_AGENT = ("return", "satisfaction")
_AGAINST = ("group_return/", "satisfaction/joint")
_NOT_AGENTS = ("satisfaction/joint", "satisfaction/designer")


@dataclass
class Record:
    """One run. Only a finished one has scores."""

    folder: RunFolder
    name: str
    """Its path from the report's folder."""
    swept: dict[str, Any] = field(default_factory=dict)
    """What a sweep set for it, but the seed."""
    sweep: Path | None = None
    seed: int | None = None
    status: str = FINISHED
    cause: str = ""
    config: dict[str, Any] | None = None
    fingerprint: Fingerprint | None = None
    edited: bool = False
    """Whether its `config.yaml` no longer says what it was trained with."""
    result: dict[str, Any] = field(default_factory=dict)
    scores: dict[str, float] = field(default_factory=dict)
    best_scores: dict[str, float] = field(default_factory=dict)
    """Those of the last policy and of the best checkpoint's, named as in `metrics.csv`."""
    columns: dict[str, Array] = field(default_factory=dict)
    """`metrics.csv`, with NaN in its empty cells."""


def find_runs(root: Path) -> list[Record]:
    """Every run folder at any depth, and every run that a sweep there should have made."""
    if not root.is_dir():
        raise InputError(f"{root}: {'is not a folder' if root.exists() else 'does not exist'}")
    listed: dict[Path, tuple[Entry, Path] | None] = {}
    for top, folders, files in os.walk(root):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        if MANIFEST_NAME in files:
            listed |= {Path(top, entry.folder): (entry, Path(top)) for entry in read_manifest(Path(top))}
        if _is_run(RunFolder(top)):
            listed.setdefault(Path(top), None)
            # Its earlier stages and its copies of other runs are parts of it.
            folders[:] = [name for name in folders if name not in (INPUTS, RunFolder(top).stages.name)]
    if not listed:
        raise InputError(f"{root}: holds no runs; name the folder that a sweep or a training wrote")
    return [_record(root, RunFolder(path), *(place or ())) for path, place in listed.items()]


def with_means(values: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Adds `return` and `satisfaction`, the means over agents, to numbers or arrays."""
    means = {}
    for kind in _PER_AGENT:
        columns = [name for name in values if name.startswith(f"{prefix}{kind}/")]
        if columns := [name for name in columns if name.removeprefix(prefix) not in _NOT_AGENTS]:
            means[prefix + kind] = np.mean([values[name] for name in columns], axis=0)
    return {**values, **means}


def flattened(value: Any, separator: str, key: str = "") -> Iterator[tuple[str, Any]]:
    """The leaves of nested sections by their paths. A list of sections goes by its items' names."""
    if isinstance(value, list) and value and all(isinstance(item, dict) for item in value):
        named = {str(item.get("name")): item for item in value}
        value = named if len(named) == len(value) else dict(enumerate(value))
    if isinstance(value, dict):
        for name, item in value.items():
            yield from flattened(item, separator, f"{key}{separator}{name}" if key else str(name))
    else:
        yield key, value


def _is_run(folder: RunFolder) -> bool:
    # A user's own experiment may be called config.yaml too.
    traces = (folder.result, folder.metrics, folder.error)
    if any(path.exists() for path in traces):
        return folder.config.exists() or folder.policy.exists()
    try:
        return folder.read_config() is not None
    except GridfolkError:
        return False


def _record(root: Path, folder: RunFolder, entry: Entry | None = None, sweep: Path | None = None) -> Record:
    record = Record(folder, folder.path.relative_to(root).as_posix(), sweep=sweep)
    if entry is not None:
        record.swept = dict(entry.settings)
        record.seed = record.swept.pop(SEED, None)
    try:
        record.status, record.cause = _read(record, entry and entry.error)
    except GridfolkError as error:
        record.status, record.cause = DAMAGED, str(error).replace(f"{folder.path}{os.sep}", "")
    except (KeyError, TypeError, ValueError, AttributeError, OSError) as error:
        record.status, record.cause = DAMAGED, f"its files are not as gridfolk wrote them ({error!r})"
    return record


def _read(record: Record, refusal: str | None) -> tuple[str, str]:
    folder = record.folder
    if (config := folder.read_config()) is None:
        if refusal:
            return FAILED, refusal
        return MISSING, f"it has no {folder.config.name}" if folder.path.exists() else "it has no folder"
    essentials = {"world": str(config["world"]), "num_envs": as_whole(config["num_envs"])}
    record.fingerprint = run_fingerprint(folder)
    assert record.fingerprint is not None
    record.edited = record.fingerprint["settings"] != RunRecord(config, {}).fingerprint["settings"]
    record.seed, record.config = as_whole(config["seed"]), config | essentials
    if (result := folder.read_result()) is None:
        if failure := refusal or folder.read_failure():
            return FAILED, failure
        rows = read_metrics(folder.metrics) if folder.metrics.exists() else []
        return UNFINISHED, f"it has reached step {rows[-1]['step']:,.0f}" if rows else "it has not begun"
    record.scores = _scores(result["evaluation"])
    record.best_scores = _scores(result.get("absolute", result["evaluation"]))
    record.columns = _columns(read_metrics(folder.metrics))
    stages = result.get("stages", {"": result})
    starts = np.cumsum([0, *(stage.get("steps_played", 0) for stage in stages.values())]).tolist()
    record.result = {
        "steps": sum(int(stage["steps"]) for stage in stages.values()),
        "wall_seconds": sum(float(stage["wall_seconds"]) for stage in stages.values()),
        "stages": dict(zip(result.get("stages", ()), starts, strict=False)),
        "episodes": int(result["evaluation"]["episodes"]),
        "policy_sha256": str(result["policy_sha256"]),
        "versions": ", ".join(f"{name} {version}" for name, version in result["versions"].items()),
        "learners": {
            group: f"{learner['name']} ({learner['execution']})"
            for group, learner in result["learners"].items()
        },
        "notes": [str(note) for note in result["notes"]],
    }
    return FINISHED, ""


def _scores(summary: dict[str, Any]) -> dict[str, float]:
    kinds = ("satisfaction", "group_return", "return", "length", "metrics")
    values = flattened({kind: summary[kind] for kind in kinds if kind in summary}, "/")
    named = with_means({name: math.nan if value is None else float(value) for name, value in values})
    for seat, members in summary.get("against", {}).items():
        for member, part in members.items():
            headlines = (pair for pair in _scores(part).items() if pair[0].startswith(_AGAINST))
            named |= {f"against/{seat}/{member}/{name}": value for name, value in headlines}
    return {name: float(value) for name, value in named.items()}


def _columns(rows: list[Row]) -> dict[str, Array]:
    names = dict.fromkeys(["step", "episodes", *(name for row in rows for name in row)])
    columns = {name: np.array([row.get(name, np.nan) for row in rows]) for name in names}
    if not rows or not np.isfinite([columns["step"], columns["episodes"]]).all():
        raise ValueError("metrics.csv lacks its steps")
    return with_means(with_means(columns), "evaluation/")
