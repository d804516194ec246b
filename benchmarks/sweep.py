"""Times a sweep of 8 one-thread runs against the same runs one after another: python sweep.py [STEPS]

Each figure is a whole command by the clock, start-up included, so the machine must be otherwise idle.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

RUNS, WORKERS = 8, 2
EXPERIMENT = """\
world: Foraging-8x8-2p-3f-v3
options: {observation: compact}
"""


def seconds(folder: str, *arguments: str) -> float:
    began = time.perf_counter()
    command = [sys.executable, "-m", "gridfolk", *arguments, "--quiet"]
    subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - began


def main(steps: int = 500_000) -> None:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "runs.yaml").write_text(f"{EXPERIMENT}steps: {steps}\n")
        seconds(folder, "train", "runs.yaml", "steps=20000", "--out=fills_the_kernel_cache")
        sweep = ("sweep", "runs.yaml", f"sweep.seed={list(range(RUNS))}")
        parallel = seconds(folder, *sweep, f"--workers={WORKERS}", "--out=parallel")
        one_worker = seconds(folder, *sweep, "--workers=1", "--out=serial")
        commands = sum(seconds(folder, "train", "runs.yaml", f"seed={n}", f"--out={n}") for n in range(RUNS))
    print(f"{RUNS} runs of {steps:,} steps, swept on {WORKERS} workers: {parallel:.1f} s")
    for name, serial in (
        (f"{RUNS} `gridfolk train` commands", commands),
        ("a sweep on 1 worker", one_worker),
    ):
        print(f"{parallel / serial:.2f} of the {serial:.1f} s of {name}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
