"""A batch's percepts as other libraries get them: fresh arrays, with the objective's part added."""

import copy
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from gymnasium import spaces

from gridfolk._base.errors import InputError
from gridfolk.assembly import Batch, Percept
from gridfolk.engine import Array, Group

EVERY_WORLD = slice(None)


def open_batch(world_id: str, options: Mapping[str, Any], **fixed: Any) -> Batch:
    """A batch with a user's options, which may not touch the arguments that the adapter sets."""
    for name in sorted(options.keys() & {"auto_reset", "with_metrics", "with_state", *fixed}):
        raise InputError("is an option of make_batch, which this interface does not take", [name])
    return Batch(world_id, **fixed, **options)


def map_leaves(function: Callable[[Any], Any], value: Any) -> Any:
    """Apply a function to an array, or to each array of nested dicts."""
    if isinstance(value, dict):
        return {key: map_leaves(function, part) for key, part in value.items()}
    return function(value)


def observation_space(batch: Batch, group: Group) -> spaces.Space:
    """A new space for one agent of the group."""
    space = copy.deepcopy(group.observation_space)
    if batch.objective is None:
        return space
    monitor, time_left = (spaces.Box(0, 1, (size,), np.float32) for size in (batch.objective.num_features, 1))
    return spaces.Dict([("observation", space), ("monitor", monitor), ("time_left", time_left)])


def tuple_spaces(batch: Batch) -> tuple[spaces.Tuple, spaces.Tuple]:
    """New observation and action spaces that list all agents."""
    groups = [group for group in batch.spec.groups for _ in group.agents]
    return (
        spaces.Tuple(observation_space(batch, group) for group in groups),
        spaces.Tuple(copy.deepcopy(group.action_space) for group in groups),
    )


def observations(
    batch: Batch, group: Group, percept: Percept, worlds: Any = EVERY_WORLD, dtype: Any = None
) -> Any:
    """New arrays (worlds, agents of the group, ...), nested as `observation_space` is."""
    obs = map_leaves(lambda part: np.array(part[worlds], dtype, order="C"), percept.obs[group.name])
    if batch.objective is None:
        return obs
    return {"observation": obs, **objective_parts(batch, percept, worlds, group.members)}


def objective_parts(batch: Batch, percept: Percept, worlds: Any, members: slice) -> dict[str, Array]:
    """What an objective adds to the observations of some agents, as new arrays (worlds, agents, size)."""
    monitor = _monitor_features(batch, percept, worlds, members)
    return {
        "monitor": monitor,
        "time_left": percept.time_left[worlds, None, None].repeat(monitor.shape[1], 1),
    }


def state_space(batch: Batch) -> spaces.Box:
    """A new space for the global state, which with an objective ends with all monitors and the time left."""
    space = batch.state_space
    added = 0 if batch.objective is None else len(batch.spec.agents) * batch.objective.num_features + 1
    low, high = np.pad(space.low, (0, added)), np.pad(space.high, (0, added), constant_values=1)
    return spaces.Box(low, high, dtype=np.float32)


def states(batch: Batch) -> Array:
    """A new float32 (worlds, size), within `state_space`."""
    percept = batch.latest
    state = batch.world.global_state(batch.arrays, np.arange(batch.num_envs, dtype=np.uint32))
    if batch.objective is None:
        return np.array(state, np.float32)
    monitors = _monitor_features(batch, percept, EVERY_WORLD, slice(None)).reshape(batch.num_envs, -1)
    return np.concatenate([state, monitors, percept.time_left[:, None]], axis=1, dtype=np.float32)


def agent_masks(group: Group, mask: Array) -> list[Any]:
    """Each agent's part of a bool (..., agents, actions), as its action space's `sample` wants it."""
    by_agent = np.moveaxis(mask, -2, 0).astype(np.int8, order="C")
    if not group.multi_head:
        return list(by_agent)
    ends = np.cumsum(group.heads).tolist()
    heads = [slice(end - size, end) for size, end in zip(group.heads, ends, strict=True)]
    return [tuple(agent_mask[..., head] for head in heads) for agent_mask in by_agent]


def joined_heads(mask: Any) -> Array:
    """One of `agent_masks` as one array, with its heads end to end."""
    return np.concatenate(mask, axis=-1) if isinstance(mask, tuple) else mask


def _monitor_features(batch: Batch, percept: Percept, worlds: Any, members: slice) -> Array:
    assert batch.objective is not None and percept.monitor is not None and percept.milestones is not None
    return batch.objective.encode(
        percept.monitor.all[worlds, members], percept.milestones.all[worlds, members]
    )
