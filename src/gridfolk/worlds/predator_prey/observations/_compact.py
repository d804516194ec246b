"""The `compact` observation: a short vector whose length does not grow with the board or the crowd."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gridfolk.engine import Array, Arrays, Rows, Settings, kernel, on_grid
from gridfolk.worlds.predator_prey._state import ONLY_ROW, PREDATOR, PREY, X, Y, role_of
from gridfolk.worlds.predator_prey.observations._shared import BuiltInObservation, Range, Stage

_MOST_RIVALS, _MOST_MATES = 3, 2
_NEIGHBOURS = np.array([(1, 0), (0, 1), (-1, 0), (0, -1), (1, 1), (-1, 1), (-1, -1), (1, -1)], np.int32)
_OWN_SIZE, _SLOT_SIZE = 2 + len(_NEIGHBOURS), 5
_INDEX_BITS = 10
_NOBODY = np.iinfo(np.int32).max


class CompactObservation(BuiltInObservation):
    """One's own cell, which of the 8 cells around are closed, and the nearest 3 rivals and 2 teammates.

    Agents are seen at any distance, and captured prey not at all. `build` gives the vectors themselves.
    """

    _Params = Settings
    thread_safe = True

    def build(self, env: Any) -> dict[str, Any]:
        row = env._as_row()
        rivals, mates = _slots(row.role[0].tolist())
        out = np.empty((1, len(row.names), _OWN_SIZE + _SLOT_SIZE * (rivals + mates)), np.float32)
        _encode_compact(ONLY_ROW, row.role, row.board, row.position, row.captured, rivals, out)
        return dict(zip(row.names, out[0], strict=True))

    def encode(self, observation: Any, env: Any) -> Array:
        return self._vector(observation)

    def encode_batch(self, state: Arrays, rows: Rows, out: Array) -> None:
        rivals, _ = _slots(state.role[0].tolist())
        _encode_compact(rows, state.role, state.board, state.position, state.captured, rivals, out)

    def _layout(self, stage: Stage) -> list[tuple[list[Range], int]]:
        slots = _slots([role_of(agent.agent_type) for agent in stage.agents])
        return [([(-1, 1)], _OWN_SIZE + _SLOT_SIZE * sum(slots))]


def _slots(roles: Sequence[int]) -> tuple[int, int]:
    """How many rivals and teammates the vector has room for. Both sides get the same length."""
    larger_side = max(roles.count(PREDATOR), roles.count(PREY), 1)
    return min(larger_side, _MOST_RIVALS), min(larger_side - 1, _MOST_MATES)


@kernel(inline=True)
def _nearest_three(
    wanted: int, observer: int, role: Array, position: Array, captured: Array
) -> tuple[int, int, int]:
    """The lowest keys among the free agents of a role. A key is the distance, and then the index."""
    x, y = position[observer, X], position[observer, Y]
    first = second = third = _NOBODY
    for other in range(len(role)):
        if role[other] == wanted and other != observer and not captured[other]:
            key = (abs(position[other, X] - x) + abs(position[other, Y] - y)) << _INDEX_BITS | other
            first, key = min(first, key), max(first, key)
            second, key = min(second, key), max(second, key)
            third = min(third, key)
    return first, second, third


@kernel(inline=True)
def _put_offset(slot: Array, here: Array, there: Array, per_cell: np.float32) -> None:
    """Each offset twice: squashed, which shows the last cells sharply, and linear, which keeps the range."""
    for axis in (X, Y):
        offset = np.float32(there[axis] - here[axis])
        slot[1 + axis] = offset / (abs(offset) + np.float32(1))
        slot[3 + axis] = offset * per_cell


@kernel
def _encode_compact(
    rows: Rows, role: Array, board: Array, position: Array, captured: Array, rivals: int, out: Array
) -> None:
    size, slots = board.shape[1], (out.shape[2] - _OWN_SIZE) // _SLOT_SIZE
    per_cell = np.float32(1 / max(size - 1, 1))
    for world in rows:
        for observer in range(role.shape[1]):
            here, seen = position[world, observer], out[world, observer]
            for axis in (X, Y):
                seen[axis] = np.float32(2 * here[axis] - (size - 1)) * per_cell
            for index in range(len(_NEIGHBOURS)):
                x, y = here[X] + _NEIGHBOURS[index, X], here[Y] + _NEIGHBOURS[index, Y]
                inside = on_grid(x, y, size, size)
                seen[2 + index] = (not inside) | board[world, np.uint32(inside * x), np.uint32(inside * y)]
            own, agents = role[world, observer], (role[world], position[world], captured[world])
            rival_keys = _nearest_three(PREY if own == PREDATOR else PREDATOR, observer, *agents)
            mate_keys = _nearest_three(own, observer, *agents)
            for place in range(slots):
                key = rival_keys[place] if place < rivals else mate_keys[place - rivals]
                other = observer if key == _NOBODY else key & ((1 << _INDEX_BITS) - 1)
                slot = seen[_OWN_SIZE + _SLOT_SIZE * place :]
                slot[0] = key != _NOBODY
                _put_offset(slot, here, position[world, np.uint32(other)], per_cell)
