"""Actions on their way into a batch: checked before any state changes, or drawn at random."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from gridfolk._base.errors import InputError, suggest
from gridfolk.engine._arrays import Array, Arrays, Rows
from gridfolk.engine._kernels import kernel, specialise
from gridfolk.engine._random import random_true
from gridfolk.engine._spec import WorldSpec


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

    def load(self, actions: Mapping[str, Any]) -> None:
        if type(actions) is not dict and not isinstance(actions, Mapping):
            groups = ", ".join(self._slots)
            raise InputError(f"actions must be a dict by group ({groups}), not {type(actions).__name__}")
        if actions.keys() != self._slots.keys():
            for unknown in actions.keys() - self._slots.keys():
                raise InputError(f"actions for an unknown group {unknown!r}; {suggest(unknown, self._slots)}")
            raise InputError(f"no actions for group {min(self._slots.keys() - actions.keys())!r}")
        for name, slot in self._slots.items():
            try:
                given = np.asarray(actions[name])
            except (ValueError, TypeError) as error:
                raise InputError(f"actions of {name!r} must form an array {slot.shape}: {error}") from None
            if given.shape != slot.shape:
                raise InputError(f"actions of {name!r} must have shape {slot.shape}, not {given.shape}")
            if given.dtype.kind not in "iu":
                raise InputError(f"actions of {name!r} must be integers, not {given.dtype}")
            if len(slot) >= 256 and slot.ndim == 2 and slot.shape[1] <= 4 and not slot.flags.c_contiguous:
                # NumPy copies many short rows several times more slowly than a few long columns.
                for agent in range(slot.shape[1]):
                    slot[:, agent] = given[:, agent]
            else:
                slot[...] = given
        if not self._load(*self._loading):
            raise self._out_of_range()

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
