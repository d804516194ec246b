"""Whole processes by the clock, start-up included."""

import subprocess
import sys
import time

from harness.bench import ENVIRONMENT
from harness.peers import BenchmarkError


def python_seconds(*arguments: str, folder: str | None = None, **variables: str) -> float:
    """How long `python ARGUMENTS` takes in a folder, with these environment variables."""
    # An installed package has its bytecode, so a checkout may keep its own too.
    environment = {**ENVIRONMENT, "PYTHONDONTWRITEBYTECODE": "", **variables}
    command, began = [sys.executable, *arguments], time.perf_counter()
    ran = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    if ran.returncode:
        raise BenchmarkError(f"python {' '.join(arguments)} failed:\n{ran.stderr[-3000:]}")
    return time.perf_counter() - began
