"""The `compact` observation: a short vector whose length does not grow with the board or the crowd."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gridfolk._base.settings import Settings
from gridfolk.engine import Array, Arrays, Rows, kernel, on_grid, simd
from gridfolk.worlds.predator_prey.observations.shared import BuiltInObservation, Range, Stage
from gridfolk.worlds.predator_prey.state import BYSTANDER, ONLY_ROW, PREDATOR, PREY, X, Y, role_of

_MOST_RIVALS, _MOST_MATES = 3, 2
_NEIGHBOURS = np.array([(1, 0), (0, 1), (-1, 0), (0, -1), (1, 1), (-1, 1), (-1, -1), (1, -1)], np.int32)
_OWN_SIZE, _SLOT_SIZE = 2 + len(_NEIGHBOURS), 5
_INDEX_BITS = 10
_PER_REGISTER = 8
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
        _encode_rows(row, ONLY_ROW, out)
        return dict(zip(row.names, out[0], strict=True))

    def encode(self, observation: Any, env: Any) -> Array:
        return self._vector(observation)

    def encode_batch(self, state: Arrays, rows: Rows, out: Array) -> None:
        _encode_rows(state, rows, out)

    def _layout(self, stage: Stage) -> list[tuple[list[Range], int]]:
        slots = _slots([role_of(agent.agent_type) for agent in stage.agents])
        return [([(-1, 1)], _OWN_SIZE + _SLOT_SIZE * sum(slots))]


def _encode_rows(state: Any, rows: Rows, out: Array) -> None:
    rivals, _ = _slots(state.role[0].tolist())
    padded = -(-state.role.shape[1] // _PER_REGISTER) * _PER_REGISTER
    scratch = np.zeros((2, padded), np.int32), np.empty((BYSTANDER + 1, _MOST_RIVALS, padded), np.int32)
    _encode_compact(rows, state.role, state.board, state.position, state.captured, rivals, *scratch, out)


def _slots(roles: Sequence[int]) -> tuple[int, int]:
    """How many rivals and teammates the vector has room for. Both sides get the same length."""
    larger_side = max(roles.count(PREDATOR), roles.count(PREY), 1)
    return min(larger_side, _MOST_RIVALS), min(larger_side - 1, _MOST_MATES)


@kernel(inline=True, vectorize=False)
def _find_nearest(role: Array, position: Array, captured: Array, by_axis: Array, nearest: Array) -> None:
    """Fill (roles, 3, observers) with the free agents' lowest keys: the distance, and then the index.

    Numbers are kept to 32 bits, each axis has a row of its own, and the rows are padded, so that the
    inner loop works on full registers.
    """
    keys, xs, ys = nearest.flat, by_axis[X], by_axis[Y]
    for index in simd(len(keys)):
        keys[index] = _NOBODY
    for agent in range(len(role)):
        xs[agent], ys[agent] = position[agent, X], position[agent, Y]
    for other in range(len(role)):
        if captured[other]:
            continue
        its_x, its_y, lowest = xs[other], ys[other], nearest[role[other]]
        for observer in simd(len(xs)):
            gap = np.int32(abs(np.int32(its_x - xs[observer])) + abs(np.int32(its_y - ys[observer])))
            itself = np.int32(observer) == np.int32(other)
            key = np.int32(_NOBODY) if itself else np.int32(gap << _INDEX_BITS | other)
            first, second, third = lowest[0, observer], lowest[1, observer], lowest[2, observer]
            lowest[0, observer] = min(first, key)
            lowest[1, observer] = min(second, max(first, key))
            lowest[2, observer] = min(third, max(second, key))


@kernel(inline=True, vectorize=False)
def _put_offset(slot: Array, here: Array, there: Array, per_cell: np.float32) -> None:
    """Each offset twice: squashed, which shows the last cells sharply, and linear, which keeps the range."""
    for axis in (X, Y):
        offset = np.float32(there[axis] - here[axis])
        slot[1 + axis] = offset / (abs(offset) + np.float32(1))
        slot[3 + axis] = offset * per_cell


@kernel(vectorize=False)
def _encode_compact(
    rows: Rows,
    role: Array,
    board: Array,
    position: Array,
    captured: Array,
    rivals: int,
    by_axis: Array,
    nearest: Array,
    out: Array,
) -> None:
    size, slots = board.shape[1], (out.shape[2] - _OWN_SIZE) // _SLOT_SIZE
    per_cell = np.float32(1 / max(size - 1, 1))
    for world in rows:
        _find_nearest(role[world], position[world], captured[world], by_axis, nearest)
        for observer in range(role.shape[1]):
            here, vector = position[world, observer], out[world, observer]
            for axis in (X, Y):
                vector[axis] = np.float32(2 * here[axis] - (size - 1)) * per_cell
            for index in range(len(_NEIGHBOURS)):
                x, y = here[X] + _NEIGHBOURS[index, X], here[Y] + _NEIGHBOURS[index, Y]
                inside = on_grid(x, y, size, size)
                vector[2 + index] = (not inside) | board[world, np.uint32(inside * x), np.uint32(inside * y)]
            observer_role = role[world, observer]
            rival = PREY if observer_role == PREDATOR else PREDATOR
            for place in range(slots):
                key = (
                    nearest[rival, place, observer]
                    if place < rivals
                    else nearest[observer_role, place - rivals, observer]
                )
                other = observer if key == _NOBODY else key & ((1 << _INDEX_BITS) - 1)
                slot = vector[_OWN_SIZE + _SLOT_SIZE * place :]
                slot[0] = key != _NOBODY
                _put_offset(slot, here, position[world, np.uint32(other)], per_cell)
