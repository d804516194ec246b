"""A small sweep on disk, and ways to watch it from outside."""

import json
import shutil
import subprocess
import sys
import time
from pathlib import Path

from gridfolk.experiments.runs.metrics import read_metrics

EXPERIMENT = """\
world: Foraging-5x5-2p-1f-v3
options: {max_steps: 8}
plugins: [meddler.py]
rewards:
  shaping: [{name: meddler, weight: 0.01, fault: none}]
learner: iql
steps: 2400
num_envs: 4
evaluation: {episodes: 10, checkpoints: 2}
"""


def write_sweep(folder, more):
    shutil.copy(Path(__file__).with_name("meddler.py"), folder)
    (folder / "sweep.yaml").write_text(EXPERIMENT + more)
    return folder / "sweep.yaml"


def start(*arguments):
    command = [sys.executable, "-m", "gridfolk", "sweep", *map(str, arguments)]
    return subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, process_group=0
    )


def wait_until(condition, process=None):
    deadline = time.monotonic() + 300
    while not condition():
        assert process is None or process.poll() is None, process.stdout.read()
        assert time.monotonic() < deadline
        time.sleep(0.1)


def diary(folder):
    lines = (folder / "diary").read_text().splitlines() if (folder / "diary").exists() else []
    return [json.loads(line) for line in lines]


def checkpoints(out):
    return list(out.rglob("checkpoint.safetensors"))


def numbers(out):
    """All that must repeat, by run."""
    found = {}
    for path in out.rglob("result.json"):
        result, rows = json.loads(path.read_text()), read_metrics(path.with_name("metrics.csv"))
        untimed = [{name: cell for name, cell in row.items() if not name.startswith("time/")} for row in rows]
        found[path.parent.relative_to(out).as_posix()] = (
            result["policy_sha256"],
            result["evaluation"],
            untimed,
        )
    return found
