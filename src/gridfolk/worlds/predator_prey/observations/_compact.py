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
def _put_nearest(
    slots: Array, wanted: int, observer: int, role: Array, position: Array, captured: Array, edge: int
) -> None:
    """Fill the slots with the free agents of the wanted role, by distance and then by index."""
    x, y, previous = position[observer, X], position[observer, Y], -1
    for at in range(0, len(slots), _SLOT_SIZE):
        nearest = _NOBODY
        for other in range(len(role)):
            key = (abs(position[other, X] - x) + abs(position[other, Y] - y)) << _INDEX_BITS | other
            listed = (role[other] == wanted) & (not captured[other]) & (other != observer) & (key > previous)
            nearest = min(nearest, key if listed else _NOBODY)
        found, previous = nearest != _NOBODY, nearest
        other = nearest & ((1 << _INDEX_BITS) - 1) if found else observer
        dx, dy = position[other, X] - x, position[other, Y] - y
        # Each offset twice: squashed, which shows the last cells sharply, and linear, which keeps the range.
        slots[at], slots[at + 1], slots[at + 2] = found, dx / (abs(dx) + 1), dy / (abs(dy) + 1)
        slots[at + 3], slots[at + 4] = dx / edge, dy / edge


@kernel
def _encode_compact(
    rows: Rows, role: Array, board: Array, position: Array, captured: Array, rivals: int, out: Array
) -> None:
    size, first_mate = board.shape[1], _OWN_SIZE + _SLOT_SIZE * rivals
    edge = max(size - 1, 1)
    for world in rows:
        agents = role[world], position[world], captured[world]
        for observer in range(role.shape[1]):
            x, y, seen = position[world, observer, X], position[world, observer, Y], out[world, observer]
            seen[0], seen[1] = 2 * x / edge - 1, 2 * y / edge - 1
            for index in range(len(_NEIGHBOURS)):
                u, v = x + _NEIGHBOURS[index, X], y + _NEIGHBOURS[index, Y]
                inside = on_grid(u, v, size, size)
                seen[2 + index] = (not inside) | (
                    board[world, np.uint32(inside * u), np.uint32(inside * v)] != 0
                )
            own = role[world, observer]
            _put_nearest(
                seen[_OWN_SIZE:first_mate], PREY if own == PREDATOR else PREDATOR, observer, *agents, edge
            )
            _put_nearest(seen[first_mate:], own, observer, *agents, edge)
