"""Actions on their way to the rules: checked, and turned into moves."""

import operator
import reprlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from gridfolk._base.errors import InputError, suggest
from gridfolk._base.limits import MAX_MAP_SIDE
from gridfolk._base.settings import whole_in_range
from gridfolk.engine import Array
from gridfolk.plugins import contract_error, running

MAX_ACTIONS = 4096
STAY = (0, 0)
_TRIALS = 64


def checked_action(action: Any, count: int, agent: str = "an agent") -> int:
    try:
        if 0 <= (number := operator.index(action)) < count and type(action) is not bool:
            return number
    except TypeError:
        pass
    raise InputError(
        f"the action of {agent} must be an integer from 0 to {count - 1}, not {reprlib.repr(action)}"
    )


def moves_of(space: Any, actions: Mapping[str, Any], names: Sequence[str]) -> list[tuple[int, int]]:
    """Each agent's move. One without an action stays."""
    if type(actions) is not dict and not isinstance(actions, Mapping):
        raise InputError(f"actions must be a dict by agent's name, not {type(actions).__name__}")
    for unknown in actions.keys() - names:
        raise InputError(f"an action for an unknown agent {unknown!r}; {suggest(unknown, map(str, names))}")
    count = space.n_actions
    return [
        _move(space, checked_action(actions[name], count, name)) if name in actions else STAY
        for name in names
    ]


def direction_table(space: Any) -> Array:
    """int32 (actions, 2): every action's move, which a batch looks up from then on."""
    count = whole_in_range("n_actions", space.n_actions, 1, MAX_ACTIONS)
    with running(space.to_direction):
        tables = {tuple(_move(space, action) for action in range(count)) for _ in range(_TRIALS)}
    if len(tables) > 1:
        raise contract_error(space.to_direction, "gave one action different moves; a batch needs them fixed")
    return np.array(tables.pop(), np.int32)


def move_name(dx: int, dy: int) -> str:
    """Such as `stay`, `right`, `up_left` or `down_2_right`."""
    parts = [
        name if abs(cells) == 1 else f"{name}_{abs(cells)}"
        for cells, name in ((dy, "down" if dy > 0 else "up"), (dx, "right" if dx > 0 else "left"))
        if cells
    ]
    return "_".join(parts) or "stay"


def _move(space: Any, action: int) -> tuple[int, int]:
    direction = space.to_direction(action)
    try:
        dx, dy = direction.tolist() if type(direction) is np.ndarray else direction
        if type(dx) is type(dy) is int and abs(dx) + abs(dy) <= MAX_MAP_SIDE:
            return dx, dy
        return _whole_cells(dx), _whole_cells(dy)
    except (TypeError, ValueError, OverflowError):
        pass
    raise contract_error(
        space.to_direction, f"gave {reprlib.repr(direction)} for action {action}, not two integers"
    )


def _whole_cells(length: Any) -> int:
    if length != int(length):
        raise ValueError
    # Any longer move ends at the same edge, and this one cannot overflow.
    return min(max(int(length), -MAX_MAP_SIDE), MAX_MAP_SIDE)
