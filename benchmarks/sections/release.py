"""The whole default `gridfolk train` of foraging, beside that of the first release."""

import csv
import io
import statistics
import subprocess
import tarfile
import tempfile
from pathlib import Path
from typing import NamedTuple

from harness.bench import Bench
from harness.commands import run_python
from harness.page import ABSENT, count, figure, table
from harness.peers import ROOT, BenchmarkError
from sections.setups import FORAGING

_RELEASE, _GOAL = "5948bd4", 0.9
_FIRST_FAIR_STEP = 25_000
"""Before it, the episodes that have ended are mostly those that were lucky."""


class Run(NamedTuple):
    steps_to_goal: float
    seconds_to_goal: float
    cpu_seconds: float
    megabytes: float


_ROWS = (
    (f"Steps to a team return of {_GOAL}", count),
    ("CPU seconds of training to get there", figure),
    ("CPU seconds of the whole command", figure),
    ("Peak memory, MB", figure),
)


def measure(bench: Bench) -> list[str]:
    seeds, keys = ([0], ["steps=30000"]) if bench.quick else ([0, 1, 2], [])
    with tempfile.TemporaryDirectory() as folder:
        sources = [ROOT / "src", *([_unpacked_release(Path(folder))] if bench.has_peers else [])]
        for source in sources:
            _train(source, ["steps=30000"], 0)  # fills the kernel cache
        goal = 0 if bench.quick else _GOAL
        turns = [[_train(source, [f"seed={seed}", *keys], goal) for source in sources] for seed in seeds]
    medians = [map(statistics.median, zip(*runs, strict=True)) for runs in zip(*turns, strict=True)]
    rows = [
        [title, show(ours), *([show(old[0]), f"{ours / old[0]:.2f}"] if old else [ABSENT] * 2)]
        for (title, show), ours, *old in zip(_ROWS, *medians, strict=True)
    ]
    return [table(("Measure", "gridfolk", "Release 1", "Share"), rows)]


def _unpacked_release(folder: Path) -> Path:
    archive = subprocess.run(["git", "archive", _RELEASE, "src"], cwd=ROOT, capture_output=True)
    if archive.returncode:
        raise BenchmarkError(f"this needs a clone that holds commit {_RELEASE}: {archive.stderr.decode()}")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(folder, filter="data")
    return folder / "src"


def _train(source: Path, keys: list[str], goal: float) -> Run:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "e.yaml").write_text(f"world: {FORAGING.world}")
        arguments = ("-m", "gridfolk", "train", "e.yaml", *keys, "--out", "run")
        cost = run_python(*arguments, folder=folder, PYTHONPATH=str(source))
        rows = list(csv.DictReader(Path(folder, "run", "metrics.csv").read_text().splitlines()))
    for row in rows:
        if int(row["step"]) >= _FIRST_FAIR_STEP and float(row["group_return/agents"] or -1) >= goal:
            seconds = float(row["time/wall_seconds"]) * cost.cpu_seconds / cost.seconds
            return Run(int(row["step"]), seconds, cost.cpu_seconds, cost.megabytes)
    raise BenchmarkError(f"the defaults in {source} never reached {goal} with {keys}")
