"""Gymnasium's spaces as TorchRL's specs, and values on their way between the two."""

from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from tensordict import TensorDict
from torchrl.data import Bounded, Categorical, Composite, MultiCategorical, MultiOneHot, OneHot, Unbounded

from gridfolk._base.errors import InputError
from gridfolk.adapters.conversion import map_leaves
from gridfolk.engine import Array

Shape = tuple[int, ...]


def observation_spec(space: Any, lead: Shape) -> Any:
    """The float32 spec of a `Box`, or of nested `Dict`s of them, behind the axes `lead`."""
    if isinstance(space, spaces.Dict):
        return Composite({key: observation_spec(part, lead) for key, part in space.items()}, shape=lead)
    shape = (*lead, *space.shape)
    if not (np.isfinite(space.low).any() or np.isfinite(space.high).any()):
        return Unbounded(shape, dtype=torch.float32)
    low, high = (torch.tensor(end, dtype=torch.float32).expand(shape) for end in (space.low, space.high))
    return Bounded(low, high, shape, dtype=torch.float32)


def action_spec(space: Any, lead: Shape, categorical: bool) -> Any:
    heads = _heads(space)
    if not categorical:
        kind, sizes = (OneHot, heads[0]) if isinstance(space, spaces.Discrete) else (MultiOneHot, heads)
        return kind(sizes, shape=(*lead, sum(heads)), dtype=torch.int64)
    if isinstance(space, spaces.Discrete):
        return Categorical(heads[0], shape=lead, dtype=torch.int64)
    return MultiCategorical(heads, shape=(*lead, len(heads)), dtype=torch.int64)


def reward_spec(lead: Shape) -> Any:
    return Unbounded((*lead, 1), dtype=torch.float32)


def flag_spec(shape: Shape) -> Any:
    return Categorical(2, shape=shape, dtype=torch.bool)


def done_spec(lead: Shape) -> Any:
    return Composite({key: flag_spec((*lead, 1)) for key in ("done", "terminated", "truncated")}, shape=lead)


def done_entries(terminated: Any, truncated: Any) -> dict[str, Array]:
    """New bool (..., 1) arrays."""
    flags = {"done": terminated | truncated, "terminated": terminated, "truncated": truncated}
    return {key: np.array(flag, bool)[..., None] for key, flag in flags.items()}


def as_tensordict(entries: dict[str, Any], lead: Shape, device: Any) -> TensorDict:
    """Wrap nested dicts of arrays, which nothing else may hold: they are not copied."""
    tensors = map_leaves(
        lambda value: torch.from_numpy(value) if isinstance(value, np.ndarray) else value, entries
    )
    return TensorDict(tensors, batch_size=lead, device=device)


def action_indices(tensordict: TensorDict, group: str, space: Any, categorical: bool) -> Array:
    """A group's actions as indices, whichever way they are encoded."""
    chosen = tensordict.get((group, "action"), None)
    if chosen is None:
        raise InputError(f"the tensordict has no entry {(group, 'action')}")
    action: Array = chosen.detach().cpu().numpy()
    if categorical:
        return action
    heads = _heads(space)
    if action.shape[-1:] != (sum(heads),):
        raise InputError(f"one-hot actions of {group!r} need a last axis of {sum(heads)}, not {action.shape}")
    parts = np.split(action, np.cumsum(heads)[:-1], axis=-1)
    if any((np.count_nonzero(part, axis=-1) != 1).any() for part in parts):
        raise InputError(f"one-hot actions of {group!r} must mark exactly one choice in each head")
    indices = [part.argmax(axis=-1) for part in parts]
    return indices[0] if isinstance(space, spaces.Discrete) else np.stack(indices, axis=-1)


def _heads(space: Any) -> list[int]:
    return [int(space.n)] if isinstance(space, spaces.Discrete) else list(np.ravel(space.nvec).tolist())
