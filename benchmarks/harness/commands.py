"""Whole processes, start-up included."""

import os
import subprocess
import sys
import time
from typing import NamedTuple

from harness.bench import ENVIRONMENT
from harness.peers import BenchmarkError

_RSS_UNIT = 1 if sys.platform == "darwin" else 1024


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float
    """At the peak."""


def run_python(*arguments: str, folder: str | None = None, **variables: str) -> Cost:
    """What `python ARGUMENTS` takes in a folder, with these environment variables."""
    # An installed package has its bytecode, so a checkout may keep its own too.
    environment = {**ENVIRONMENT, "PYTHONDONTWRITEBYTECODE": "", **variables}
    command, began = [sys.executable, *arguments], time.perf_counter()
    streams = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, cwd=folder, env=environment, text=True, **streams) as process:
        errors = process.stderr.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise BenchmarkError(f"python {' '.join(arguments)} failed:\n{errors[-3000:]}")
    cpu_seconds = usage.ru_utime + usage.ru_stime
    return Cost(time.perf_counter() - began, cpu_seconds, usage.ru_maxrss * _RSS_UNIT / 1e6)


def python_seconds(*arguments: str, folder: str | None = None, **variables: str) -> float:
    return run_python(*arguments, folder=folder, **variables).seconds
