"""Copies of all that a batch shows, step by step, and the first place where two such records differ."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from gridfolk.assembly import Batch, Percept, Step
from gridfolk.engine import Array

Frame = dict[str, Array]
"""Arrays whose first axis is the world, by names that can stand in a message."""


def percept_frame(percept: Percept) -> Frame:
    frame = {"the active flags": percept.active.all}
    for group, obs in percept.obs.items():
        for key, part in obs.items() if isinstance(obs, dict) else [("", obs)]:
            frame[f"the observation{f' {key!r}' if key else ''} of {group}"] = part
        frame[f"the action mask of {group}"] = percept.action_mask[group]
    if percept.state is not None:
        frame["the global state"] = percept.state
    return {name: array.copy() for name, array in frame.items()}


def outcome_frame(step: Step) -> Frame:
    flags = np.column_stack([step.terminated, step.truncated])
    return {"the end flags": flags, "the reward": step.reward.all.copy(), "the labels": step.labels}


def step_frame(step: Step) -> Frame:
    return outcome_frame(step) | percept_frame(step)


def play(batch: Batch, steps: int) -> Iterator[Frame]:
    """The present frame, then one for each step of random legal actions."""
    yield step_frame(batch.latest)
    for _ in range(steps):
        yield step_frame(batch.step(batch.sample_actions()))


def any_actions(batch: Batch, generator: np.random.Generator) -> dict[str, Array]:
    """Uniform actions that ignore the masks, as some trainers do."""
    return {
        name: generator.integers(
            group.heads, size=(batch.num_envs, len(group.agents), *(group.action_space.shape or ()))
        )
        for name, group in batch.groups.items()
    }


def first_difference(ours: Iterable[Frame], theirs: Iterable[Frame], worlds: Any = slice(None)) -> str | None:
    for number, (one, other) in enumerate(zip(ours, theirs, strict=True)):
        for name in one:
            if not np.array_equal(one[name][worlds], other[name][worlds], equal_nan=True):
                return f"{name} after {number} steps"
    return None
