"""Runs a file's plug-ins with bounds checks on, in a process of its own: a stray index can crash one."""

import json
import os
import re
import subprocess
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from gridfolk._base.errors import is_users_file
from gridfolk.assembly import Batch
from gridfolk.checks.traces import any_actions
from gridfolk.engine import INTERPRETED

_WORLDS, _STEPS = 8, 300
_TRYING, _OUT_OF_BOUNDS = "gridfolk check is trying ", "gridfolk check found a stray index in "
# Numba's words. NumPy's name the index, and the other checks report those.
_STRAY_INDEX = "index is out of bounds"


def may_have_kernels(plugin: Path) -> bool:
    """Whether a loaded file, or a module from its folder, speaks of compiled code."""
    names = [getattr(module, "__dict__", {}).get("__file__") for module in list(sys.modules.values())]
    files = [Path(name) for name in names if isinstance(name, str) and is_users_file(name)]
    nearby = [file for file in files if file.is_relative_to(plugin.resolve().parent) and file.is_file()]
    return any(re.search(b"kernel|numba", file.read_bytes()) for file in (plugin, *nearby))


def check_bounds(*arguments: Any) -> list[str]:
    """Takes `check_target`'s arguments. Any other failure is left to the checks that describe it better."""
    if INTERPRETED:
        return []
    code = "import gridfolk.checks.targets as child; child.try_with_bounds_checks()"
    command = [sys.executable, "-P", "-c", code, json.dumps(arguments, default=str)]
    child = subprocess.run(command, env={**os.environ, "NUMBA_BOUNDSCHECK": "1"}, capture_output=True)
    output = child.stdout.decode(errors="replace")
    problems = [
        f"{name}: bounds: a kernel indexes outside an array, perhaps after a masked action. "
        "To find the line, check again with NUMBA_DISABLE_JIT=1"
        for name in re.findall(f"{_OUT_OF_BOUNDS}(.*)", output)
    ]
    if child.returncode < 0:
        name = [arguments[0], *re.findall(f"{_TRYING}(.*)", output)][-1]
        problems.append(f"{name}: bounds: playing it crashed with signal {-child.returncode}")
    return problems


def report_stray_index(name: str, run: Callable[[], list[str]]) -> None:
    """The child's side of `check_bounds`."""
    print(_TRYING + name, flush=True)
    try:
        found = run()
    except Exception as error:
        found = [str(error)]
    if any(_STRAY_INDEX in problem for problem in found):
        print(_OUT_OF_BOUNDS + name, flush=True)


def play_anyhow(world_id: str, options: Mapping[str, Any]) -> list[str]:
    batch = Batch(world_id, _WORLDS, with_state=True, with_metrics=True, **options)
    generator = np.random.default_rng(0)
    batch.reset()
    for _ in range(_STEPS):
        batch.step(any_actions(batch, generator))
    batch.scene(_WORLDS - 1)
    return []
