"""Plays a user's world with bounds checks on, in a process of its own: a stray index can crash one."""

import json
import os
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numba
import numpy as np

from gridfolk.assembly._batch import Batch
from gridfolk.assembly._plugins import load_plugin
from gridfolk.checks._traces import any_actions

_WORLDS, _STEPS = 8, 300
_OUT_OF_BOUNDS = 3


def check_bounds(plugin: Path, world_id: str, options: Mapping[str, Any]) -> list[str]:
    """Any other failure is left to the other checks, which describe it better."""
    if numba.config.DISABLE_JIT:
        return []
    task = json.dumps([str(plugin), world_id, options], default=str)
    command = [sys.executable, "-P", "-c", f"import {__name__} as child; child._play()", task]
    environment = {**os.environ, "NUMBA_BOUNDSCHECK": "1"}
    status = subprocess.run(command, env=environment, capture_output=True, check=False).returncode
    if status == _OUT_OF_BOUNDS:
        return [
            f"{world_id}: bounds: a kernel indexes outside an array, perhaps after a masked action. "
            "To find the line, check again with NUMBA_DISABLE_JIT=1"
        ]
    return [f"{world_id}: bounds: playing it crashed with signal {-status}"] if status < 0 else []


def _play() -> None:
    plugin, world_id, options = json.loads(sys.argv[1])
    load_plugin(plugin)
    batch, generator = Batch(world_id, _WORLDS, **options), np.random.default_rng(0)
    try:
        batch.reset()
        for _ in range(_STEPS):
            batch.step(any_actions(batch, generator))
    except IndexError:
        sys.exit(_OUT_OF_BOUNDS)
