"""A stored hash of each world's trajectory, so that no change of behaviour passes unseen.

A change to a released world needs a new id. To rewrite the hashes:
    GRIDFOLK_RECORD=1 pytest tests/registry/test_hashes.py
"""

import hashlib
import json
import os
from pathlib import Path

import numpy as np
import pytest
from registry.every_world import DISTINCT_IDS, EVERY_ID

import gridfolk
from gridfolk.checks._traces import play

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
    if os.environ.get("GRIDFOLK_RECORD"):
        STORE.write_text(json.dumps({name: trajectory_hash(*CASES[name]) for name in CASES}, indent=2) + "\n")
    return json.loads(STORE.read_text())


@pytest.mark.parametrize("name", CASES)
def test_behaviour_has_not_changed(stored, name):
    assert trajectory_hash(*CASES[name]) == stored[name], __doc__
