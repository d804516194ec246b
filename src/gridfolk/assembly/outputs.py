"""Builds a batch's `Step`, and keeps the final percept of each episode from being lost to the reset."""

from typing import Any

import numpy as np
from gymnasium import spaces

from gridfolk._base.errors import InputError
from gridfolk.assembly.python_passes import Compiling
from gridfolk.assembly.step import ByGroup, Percept, Step
from gridfolk.engine import Array, Arrays, Rows, World, WorldSpec, chain, kernel, leaves
from gridfolk.rewards import RewardStack

_PER_AGENT = ("active", "monitor", "milestones", "satisfied")
_PER_WORLD = ("time_left", "global_state", "designer_satisfied")


def state_space_of(spec: WorldSpec) -> spaces.Box:
    """The space of the global state: the world's own, or that of all observations joined."""
    if spec.state_space is not None:
        return spec.state_space
    boxes = [box for group in spec.groups for box in group.boxes.values() for _ in group.agents]
    low, high = (np.concatenate([getattr(box, end).ravel() for box in boxes]) for end in ("low", "high"))
    return spaces.Box(low.astype(np.float32), high.astype(np.float32))


class Outputs:
    def __init__(self, world: World, arrays: Arrays, stack: RewardStack, compiling: Compiling) -> None:
        spec = world.spec
        obs_parts = [
            part for observation in world.observations(arrays).values() for part in leaves(observation)
        ]
        kept = [name for name in arrays if any(np.may_share_memory(arrays[name], part) for part in obs_parts)]
        kept += [name for name in (*_PER_AGENT, *_PER_WORLD) if name in arrays]
        kept += ["mask"] if any(group.masked for group in spec.groups) else []
        self.finals = {name: arrays[name].copy() for name in kept}
        self.keep_finals = chain(
            (_copy_rows, _as_bytes(arrays[name]), _as_bytes(self.finals[name])) for name in kept
        )

        final = Arrays(spec, {name: self.finals.get(name, arrays[name]) for name in arrays})
        world_reward = ByGroup(spec, arrays.reward)
        terms = {"base": world_reward}
        if not stack.is_plain:
            terms = {name: ByGroup(spec, arrays.term_reward[:, k]) for k, name in enumerate(stack.names)}
        self.step = Step(
            **_percept_fields(world, arrays),
            reward=world_reward if stack.is_plain else ByGroup(spec, arrays.paid_reward),
            world_reward=world_reward,
            terms=terms,
            terminated=arrays.terminated,
            truncated=arrays.truncated,
            final=Percept(**_percept_fields(world, final)),
            metrics={},
            _arrays=arrays,
            _world=world,
            _compile_plugins=compiling,
        )


def _percept_fields(world: World, arrays: Arrays) -> dict[str, Any]:
    spec = world.spec
    time_left, state, designer = (arrays[name] if name in arrays else None for name in _PER_WORLD)
    return {
        "obs": _checked_observations(world, arrays),
        "action_mask": {g.name: arrays.mask[:, g.members, : sum(g.heads)] for g in spec.groups},
        **{name: ByGroup(spec, arrays[name]) if name in arrays else None for name in _PER_AGENT},
        "time_left": time_left,
        "state": state,
        "designer_satisfied": designer,
    }


def _checked_observations(world: World, arrays: Arrays) -> dict[str, Any]:
    """The world's views, held to its spaces, with the keys of a dict in the order of its space."""
    observations: dict[str, Any] = world.observations(arrays)
    for group in world.spec.groups:
        boxes, obs = group.boxes, observations.get(group.name)
        where = f"{type(world).__name__}.observations: group {group.name!r}"
        parts = obs if isinstance(obs, dict) else {"": obs}
        if list(parts) != list(boxes):
            raise InputError(f"{where} must have the keys {list(boxes)}, in that order, not {list(parts)}")
        for key, box in boxes.items():
            part, shape = parts[key], (len(arrays.rng), len(group.agents), *(box.shape or ()))
            if not isinstance(part, np.ndarray) or (part.shape, part.dtype) != (shape, box.dtype):
                found = f"{part.dtype} {part.shape}" if isinstance(part, np.ndarray) else type(part).__name__
                raise InputError(f"{where} {key} must be {box.dtype} {shape}, not {found}")
            if part.size and not any(np.may_share_memory(part, arrays[name]) for name in arrays):
                raise InputError(f"{where} {key} must be a view of the world's arrays, not a copy")
    return observations


def _as_bytes(array: Array) -> Array:
    return array.reshape(len(array), -1).view(np.uint8)


@kernel
def _copy_rows(rows: Rows, source: Array, target: Array) -> None:
    for world in rows:
        for index in range(source.shape[1]):
            target[world, index] = source[world, index]
