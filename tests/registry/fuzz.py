"""Plays worlds with random options, layouts and actions: python -m registry.fuzz FAMILY FIRST_SEED COUNT

Anything but a sound episode or an error of ours ends the run. The last line printed is then the case.
"""

import random
import sys
import warnings

import numpy as np
from registry.random_cases import FAMILIES, spoiled

import gridfolk
from gridfolk.checks.traces import any_actions
from gridfolk.checks.worlds import percept_problems
from gridfolk.rendering import to_text

STEPS = 25


def play(world_id, options, start, seed):
    """Whether the case was accepted."""
    try:
        batch = gridfolk.make_batch(world_id, 3, seed, with_state=True, with_metrics=True, **options)
        step = batch.reset(options=start)
    except gridfolk.InputError:
        return False
    generator = np.random.default_rng(seed)
    for _ in range(STEPS):
        assert not (problems := list(percept_problems(batch, step))), problems
        step = batch.step(any_actions(batch, generator) if seed % 2 else batch.sample_actions())
        assert np.isfinite(step.reward.all).all() and not (step.terminated & step.truncated).any()
    to_text(batch.scene())
    return True


def main(family, first, count):
    warnings.simplefilter("ignore", UserWarning)
    played = 0
    for seed in range(int(first), int(first) + int(count)):
        draw = random.Random(seed)
        case = FAMILIES[family](draw)
        for world_id, options, start in (case, spoiled(case, draw), spoiled(case, draw)):
            print(seed, world_id, options, start, flush=True)
            played += play(world_id, options, start, seed)
    print(f"played {played}")


if __name__ == "__main__":
    main(*sys.argv[1:])
