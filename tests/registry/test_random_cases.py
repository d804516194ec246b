"""Random options, layouts and actions give a result or an error of ours, and never a stray index."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from registry.random_cases import FAMILIES

# These take long to compile with bounds checks.
MARKS = dict.fromkeys(("warehouse", "dilemmas"), pytest.mark.slow)


@pytest.mark.parametrize("cases", [40, pytest.param(1000, marks=pytest.mark.slow)])
@pytest.mark.parametrize("family", [pytest.param(name, marks=MARKS.get(name, ())) for name in FAMILIES])
def test_random_cases_are_played_within_bounds_or_refused(family, cases):
    # Bounds checks are compiled in, so they need a process of their own.
    run = subprocess.run(
        [sys.executable, "-m", "registry.fuzz", family, "0", str(cases)],
        cwd=Path(__file__).parents[1],
        env={**os.environ, "NUMBA_BOUNDSCHECK": "1"},
        capture_output=True,
        text=True,
    )
    last_line = run.stdout.rstrip().rpartition("\n")[2]
    assert run.returncode == 0, f"{last_line}\n{run.stderr}"
    assert int(last_line.removeprefix("played ")) > cases / 2
