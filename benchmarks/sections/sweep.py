"""A sweep of one-thread runs on two workers, against the same runs one after another."""

import tempfile
from pathlib import Path

from harness.bench import Bench
from harness.commands import python_seconds
from harness.page import ABSENT, figure, table
from sections.setups import FORAGING


def measure(bench: Bench) -> list[str]:
    runs, steps = (2, 2000) if bench.quick else (8, 500_000)
    with tempfile.TemporaryDirectory() as folder:

        def seconds(command: str, *arguments: str) -> float:
            return python_seconds(
                "-m", "gridfolk", command, "runs.yaml", *arguments, "--quiet", folder=folder
            )

        experiment = f"world: {FORAGING.world}\noptions: {{observation: compact}}\nsteps: {steps}\n"
        Path(folder, "runs.yaml").write_text(experiment)
        seconds("train", "steps=2000", "--out=fills_the_kernel_cache")
        seeds = f"sweep.seed={list(range(runs))}"
        two, one = (seconds("sweep", seeds, f"--workers={n}", f"--out=on_{n}") for n in (2, 1))
        commands = sum(seconds("train", f"seed={seed}", f"--out={seed}") for seed in range(runs))
    rows = [["`gridfolk sweep --workers 2`", figure(two), ABSENT]]
    for title, serial in (
        ("`gridfolk train`, once for each", commands),
        ("`gridfolk sweep --workers 1`", one),
    ):
        rows.append([title, figure(serial), figure(two / serial)])
    header = (
        f"{runs} foraging runs of {steps:,} steps",
        "Seconds",
        "Share that 2 workers take",
    )
    return [table(header, rows)]
