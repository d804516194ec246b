"""Actions on their way into a batch: checked before any state changes, or drawn at random."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from gridfolk._base.errors import InputError, suggest
from gridfolk.engine import Array, Arrays, Rows, WorldSpec, kernel, random_true, specialise

_MANY_WORLDS = 4096


class Actions:
    def __init__(self, arrays: Arrays) -> None:
        self._arrays, self._spec = arrays, arrays.spec
        self._staged = np.zeros(arrays.head_action.shape, np.int64)
        self._slots = _by_group(self._spec, self._staged)
        # Heads that an agent lacks have no choices, and hold the action 0.
        self._choices = np.zeros(self._staged.shape[1:], np.int32)
        for group in self._spec.groups:
            self._choices[group.members, : len(group.heads)] = group.heads
        bounds = np.tile(np.maximum(self._choices, 1).ravel(), len(self._staged))
        self._loading = (self._staged.reshape(-1), bounds, arrays.head_action.reshape(-1))
        self._load = specialise(_load, self._loading)
        self._targets = _by_group(self._spec, arrays.head_action)
        self._fewest_choices = {group.name: min(group.heads) for group in self._spec.groups}
        self._integers = [arrays[name] for name in arrays if arrays[name].dtype.kind in "iu"]
        self._waiting: dict[str, Array] = {}

    def load(self, actions: Mapping[str, Any]) -> None:
        """Check the actions. They are in `head_action` once `place` has run for every slice of the worlds."""
        by_group = self._by_name(actions)
        if len(self._staged) >= _MANY_WORLDS and all(map(self._can_wait, by_group, by_group.values())):
            self._waiting = by_group
            return
        self._waiting = {}
        for name, slot in self._slots.items():
            _copy(by_group[name], slot)
        if not self._load(*self._loading):
            raise self._out_of_range()

    def place(self, worlds: slice) -> None:
        """The part of loading a large batch that threads can share."""
        for name, group_actions in self._waiting.items():
            _copy(group_actions[worlds], self._targets[name][worlds])

    def _can_wait(self, name: str, actions: Array) -> bool:
        """Whether they are surely valid, and no view of the batch's arrays, which change during a step."""
        if actions.base is not None and any(np.may_share_memory(actions, array) for array in self._integers):
            return False
        return bool(actions.min() >= 0 and actions.max() < self._fewest_choices[name])

    def _by_name(self, actions: Mapping[str, Any]) -> dict[str, Array]:
        if type(actions) is not dict and not isinstance(actions, Mapping):
            groups = ", ".join(self._slots)
            raise InputError(f"actions must be a dict by group ({groups}), not {type(actions).__name__}")
        if actions.keys() != self._slots.keys():
            for unknown in actions.keys() - self._slots.keys():
                raise InputError(f"actions for an unknown group {unknown!r}; {suggest(unknown, self._slots)}")
            raise InputError(f"no actions for group {min(self._slots.keys() - actions.keys())!r}")
        arrays = {}
        for name, slot in self._slots.items():
            try:
                array = arrays[name] = np.asarray(actions[name])
            except (ValueError, TypeError) as error:
                raise InputError(f"actions of {name!r} must form an array {slot.shape}: {error}") from None
            if array.shape != slot.shape:
                raise InputError(f"actions of {name!r} must have shape {slot.shape}, not {array.shape}")
            if array.dtype.kind not in "iu":
                raise InputError(f"actions of {name!r} must be integers, not {array.dtype}")
        return arrays

    def sample(self, rows: Rows) -> dict[str, Array]:
        drawn = np.zeros_like(self._staged)
        _sample(rows, self._arrays.action_rng, self._arrays.mask, self._choices, drawn)
        return _by_group(self._spec, drawn)

    def _out_of_range(self) -> InputError:
        wrong = (self._staged < 0) | (self._staged >= np.maximum(self._choices, 1))
        world, agent, head = np.argwhere(wrong)[0]
        place = f" in world {world}" if len(self._staged) > 1 else ""
        place += f", head {head}," if self._choices[agent, 1:].any() else ""
        return InputError(
            f"the action of {self._spec.agents[agent]}{place} must be from 0 to "
            f"{self._choices[agent, head] - 1}, not {self._staged[world, agent, head]}"
        )


def _copy(source: Array, target: Array) -> None:
    if len(target) >= 256 and target.ndim == 2 and target.shape[1] <= 4 and not target.flags.c_contiguous:
        # NumPy copies many short rows several times more slowly than a few long columns.
        for agent in range(target.shape[1]):
            target[:, agent] = source[:, agent]
    else:
        target[...] = source


def _by_group(spec: WorldSpec, actions: Array) -> dict[str, Array]:
    return {
        group.name: actions[:, group.members, slice(len(group.heads)) if group.multi_head else 0]
        for group in spec.groups
    }


@kernel
def _load(staged: Array, bounds: Array, target: Array) -> bool:
    valid = True
    for index in range(len(staged)):
        valid &= (staged[index] >= 0) & (staged[index] < bounds[index])
    if valid:
        for index in range(len(staged)):
            target[index] = staged[index]
    return valid


@kernel
def _sample(rows: Rows, rng: Array, mask: Array, choices: Array, drawn: Array) -> None:
    for world in rows:
        for agent in range(choices.shape[0]):
            start = 0
            for head in range(choices.shape[1]):
                stop = start + choices[agent, head]
                if stop > start:
                    drawn[world, agent, head] = max(
                        0, random_true(rng, world, mask[world, agent, start:stop])
                    )
                start = stop
