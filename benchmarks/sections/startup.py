"""`--help`, and a new process's first step with and without compiled kernels."""

import statistics
import tempfile

from harness.bench import Bench
from harness.commands import python_seconds
from harness.page import figure, table
from sections.setups import FAMILIES, Setup

_FIRST_STEP = """
import os, gridfolk
env = gridfolk.make({world!r}, **{options!r})
env.reset(seed=0)
env.step({{agent: env.action_space(agent).sample() for agent in env.agents}})
os._exit(0)  # Python's own shutdown is no part of a first step.
"""


def measure(bench: Bench) -> list[str]:
    repeats = 1 if bench.quick else 3
    helping = [python_seconds("-m", "gridfolk", "--help") for _ in range(repeats)]
    rows = [_row("`gridfolk --help`", helping)]
    for setup in FAMILIES[:1] if bench.quick else FAMILIES:
        rows += _first_steps(setup, repeats)
    return [table(("Work", "Seconds"), rows)]


def _first_steps(setup: Setup, repeats: int) -> list[list[str]]:
    program = _FIRST_STEP.format(world=setup.world, options=setup.options)
    cold, warm = [], []
    for _ in range(repeats):
        with tempfile.TemporaryDirectory() as cache:
            cold.append(python_seconds("-c", program, GRIDFOLK_CACHE_DIR=cache))
            warm += [python_seconds("-c", program, GRIDFOLK_CACHE_DIR=cache) for _ in range(2)]
    return [
        _row(f"{setup.title}: first step, kernels in the cache", warm),
        _row(f"{setup.title}: first step, compiling", cold),
    ]


def _row(title: str, seconds: list[float]) -> list[str]:
    return [title, figure(statistics.median(seconds))]
