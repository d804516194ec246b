"""A stored hash of each world's trajectory, so that no change of behaviour passes unseen.

A change to a released world needs a new id. To add the hashes of new ids:
    GRIDFOLK_RECORD=1 pytest tests/registry/test_hashes.py
"""

import hashlib
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from registry.every_world import DISTINCT_IDS, EVERY_ID

import gridfolk
from gridfolk.checks.traces import play
from gridfolk.engine.jit.kernels import PLAIN

STORE = Path(__file__).with_name("hashes.json")
CASES = {
    **{world_id: (world_id, {}) for world_id in (*EVERY_ID, *DISTINCT_IDS)},
    **{f"{world_id}, compact": (world_id, {"observation": "compact"}) for world_id in DISTINCT_IDS},
}


def trajectory_hash(world_id, options):
    """Observations, masks, rewards, labels and flags of two worlds, into their second episode at least."""
    batch, digest = gridfolk.make_batch(world_id, 2, seed=0, **options), hashlib.sha256()
    batch.reset()
    for frame in play(batch, max(200, batch.spec.horizon + 10)):
        for array in frame.values():
            # Half precision hides the last bits, in which maths libraries differ.
            with np.errstate(over="ignore"):
                digest.update((array.astype(np.float16) + 0 if array.dtype.kind == "f" else array).tobytes())
    return digest.hexdigest()[:16]


@pytest.fixture(scope="module")
def stored():
    hashes = json.loads(STORE.read_text())
    if os.environ.get("GRIDFOLK_RECORD"):
        hashes |= {name: trajectory_hash(*CASES[name]) for name in CASES if name not in hashes}
        STORE.write_text(json.dumps(hashes, indent=2) + "\n")
    return hashes


@pytest.mark.parametrize("name", CASES)
def test_behaviour_has_not_changed(stored, name):
    assert trajectory_hash(*CASES[name]) == stored[name], __doc__


@pytest.mark.skipif(PLAIN, reason="the other tests are already in plain mode")
def test_plain_numba_gives_the_same_trajectories_without_our_use_of_its_internals():
    program = (
        "import sys, pytest\n"
        f"status = pytest.main(['-q', '-p', 'no:cacheprovider', {__file__!r}])\n"
        "used = {name.split('.')[-1] for name in sys.modules if '.engine.jit.' in name}\n"
        "public = 'kernels chains cache clock linalg elementary plain tiles workers'\n"
        "assert used == set(public.split()), used\n"
        "sys.exit(status)"
    )
    environment = {**os.environ, "GRIDFOLK_PLAIN_NUMBA": "1"}
    done = subprocess.run([sys.executable, "-c", program], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
