"""gridfolk's batches."""

import time
import tracemalloc
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np

import gridfolk
from gridfolk.rewards import get_reward_function
from worker import Stopwatch

_EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
# A short recording, replayed, would teach the processor its branches.
_RECORDED_STEPS, _RECORDING_SECONDS = 200_000, 0.1

gridfolk.load_plugin(_EXAMPLES / "commons_harvest.py")
gridfolk.load_plugin(_EXAMPLES / "team_proximity.py")
_TeamProximity = type(get_reward_function("team_proximity"))


class PlainTeamProximity(_TeamProximity):
    """The example's reward. Overriding `compute` sets its batch method aside."""

    compute = _TeamProximity.compute


gridfolk.register_reward("plain_team_proximity", PlainTeamProximity)


def replay(
    watch: Stopwatch, world: str, options: dict[str, Any], num_envs: int, threads: int = 1, copies: int = 1
) -> Iterator[int]:
    """Play recorded legal actions again. They last whole horizons, so that every world pays for a reset.

    Several `copies` of the batch take turns, and so push each other out of the cache.
    """
    batches = [gridfolk.make_batch(world, num_envs, threads=threads, **options) for _ in range(copies)]
    return _play_again(watch, batches, _record(batches[0]))


def _play_again(
    watch: Stopwatch, batches: list[gridfolk.Batch], recording: list[dict[str, np.ndarray]]
) -> Iterator[int]:
    while True:
        for batch in batches:
            batch.reset(seed=0)
        with watch:
            for actions in recording:
                for batch in batches:
                    batch.step(actions)
        yield len(recording) * batches[0].num_envs * len(batches)


def unchained(watch: Stopwatch, **arguments: Any) -> Iterator[int]:
    """`replay`, with Python calling each kernel, to show what chains gain."""
    rounds = replay(watch, **arguments)
    with mock.patch("gridfolk.engine.jit.chains._entry", return_value=0):
        first = next(rounds)
    yield first
    yield from rounds


def altered_economy(watch: Stopwatch, change: str, num_envs: int) -> Iterator[int]:
    """`GatherTradeBuild-v0` with an empty `subclass` of Gather, after one `view`, or with no change."""
    from gridfolk.worlds import economy

    if change == "subclass":
        economy.components.add(type("Gather", (economy.Gather,), {}))
    batch = gridfolk.make_batch("GatherTradeBuild-v0", num_envs)
    economy.components.add(economy.Gather)
    recording = _record(batch)
    if change == "view":
        batch.world.view(batch.arrays, 0)
    return _play_again(watch, [batch], recording)


def _record(batch: gridfolk.Batch) -> list[dict[str, np.ndarray]]:
    batch.reset(seed=0)
    recording, deadline = [], time.process_time() + _RECORDING_SECONDS
    while not recording or (
        len(recording) * batch.num_envs < _RECORDED_STEPS and time.process_time() < deadline
    ):
        for _ in range(batch.spec.horizon):
            recording.append({name: drawn.astype(np.int32) for name, drawn in batch.sample_actions().items()})
            batch.step(recording[-1])
    return recording


def footprint(world: str, options: dict[str, Any], num_envs: int) -> dict[str, float]:
    """Bytes for each world: of its observations, of all that a step gives, and of memory at its peak."""
    _first_step(world, options, 1)  # Loading kernels is no part of a batch.
    tracemalloc.start()
    batch, step = _first_step(world, options, num_envs)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    seen = [part for obs in step.obs.values() for part in (obs.values() if isinstance(obs, dict) else [obs])]
    masks = [step.action_mask[name] for name, group in batch.groups.items() if group.masked]
    outputs = [*seen, *masks, step.reward.all, step.terminated, step.truncated]
    return {
        "observations": sum(part[0].nbytes for part in seen),
        "outputs": sum(part[0].nbytes for part in outputs),
        "memory": peak / num_envs,
    }


def _first_step(world: str, options: dict[str, Any], num_envs: int) -> tuple[gridfolk.Batch, gridfolk.Step]:
    batch = gridfolk.make_batch(world, num_envs, **options)
    batch.reset()
    return batch, batch.step(batch.sample_actions())
