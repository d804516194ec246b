"""One step of foraging: check the actions, settle collisions and move, then load and reward."""

import numpy as np

from gridfolk.engine import Array, Rows, kernel
from gridfolk.worlds.foraging.state import (
    CLEARED,
    COL,
    COL_MOVE,
    FAILED_LOAD,
    FOOD,
    FREE,
    LEVEL,
    LOAD,
    LOADED,
    LOADED_TOGETHER,
    ROW,
    ROW_MOVE,
)

_COL_BITS = 16


@kernel(inline=True)
def _at(board: Array, world: int, row: int, col: int) -> int:
    return int(board[world, np.uint32(row + 1), np.uint32(col + 1)])


@kernel(inline=True)
def is_valid_action(board: Array, world: int, row: int, col: int, action: int | np.uint32) -> bool:
    """False for a move off the board or onto food, and for a load with no food beside the player."""
    if action == LOAD:
        above_or_below = _at(board, world, row - 1, col) | _at(board, world, row + 1, col)
        return (
            above_or_below | _at(board, world, row, col - 1) | _at(board, world, row, col + 1)
        ) & FOOD != 0
    return _at(board, world, row + ROW_MOVE[action], col + COL_MOVE[action]) == FREE


@kernel(vectorize=False)
def play_step(
    rows: Rows,
    action: Array,
    board: Array,
    players: Array,
    foods: Array,
    food_total: Array,
    score: Array,
    claims: Array,
    loading: Array,
    reward: Array,
    labels: Array,
    agent_labels: Array,
    terminated: Array,
    normalize: bool,
    penalty: float,
) -> None:
    count = players.shape[1]
    for world in rows:
        any_loader = False
        for player in range(count):
            chosen = np.uint32(action[world, player])
            row, col = players[world, player, ROW], players[world, player, COL]
            valid = is_valid_action(board, world, row, col, chosen)
            row, col = row + valid * ROW_MOVE[chosen], col + valid * COL_MOVE[chosen]
            claims[world, player] = (row << _COL_BITS) | col
            loading[world, player] = valid & (chosen == LOAD)
            any_loader |= loading[world, player]
        # Collisions: where several players claim one cell, none of them moves.
        for player in range(count):
            claim, rivals = claims[world, player], -1
            for other in range(count):
                rivals += claims[world, other] == claim
            if rivals == 0:
                players[world, player, ROW] = claim >> _COL_BITS
                players[world, player, COL] = claim & ((1 << _COL_BITS) - 1)
        if any_loader:
            total = food_total[world] if normalize else 0
            state = (board[world], players[world], foods[world], loading[world])
            _load(*state, reward[world], agent_labels[world], total, penalty)
            for player in range(count):
                score[world, player] += reward[world, player]
        if foods[world, 0, LEVEL] == 0:
            terminated[world] = labels[world, CLEARED] = True


@kernel(inline=True, vectorize=False)
def _load(
    board: Array,
    players: Array,
    foods: Array,
    loading: Array,
    reward: Array,
    atoms: Array,
    total: int,
    penalty: float,
) -> None:
    """Settle every load, lowest index first. `total` normalises rewards, unless it is 0."""
    for leader in range(len(players)):
        if not loading[leader]:
            continue
        slot = _first_adjacent_food(foods, players[leader])
        need, strength, members = int(foods[slot, LEVEL]), 0, 0
        for player in range(len(players)):
            if loading[player] and _adjacent(players[player], foods[slot]):
                strength += int(players[player, LEVEL])
                members += 1
        for player in range(len(players)):
            if loading[player] and _adjacent(players[player], foods[slot]):
                loading[player] = False
                if strength >= need:
                    reward[player] += int(players[player, LEVEL]) * need / (strength * int(total) or 1)
                    atoms[player, LOADED] = True
                    atoms[player, LOADED_TOGETHER] = members > 1
                else:
                    reward[player] -= penalty
                    atoms[player, FAILED_LOAD] = True
        if strength >= need:
            _remove_food(board, foods, slot)


@kernel(inline=True)
def _adjacent(one: Array, other: Array) -> bool:
    return bool(abs(one[ROW] - other[ROW]) + abs(one[COL] - other[COL]) == 1)


@kernel(inline=True, vectorize=False)
def _first_adjacent_food(foods: Array, player: Array) -> int:
    """The slot of the first food in the order north, south, west, east.

    There is one: a loader beside a food that an earlier group took was a member of that group.
    """
    for move in range(1, LOAD):
        row, col = player[ROW] + ROW_MOVE[move], player[COL] + COL_MOVE[move]
        for slot in range(len(foods)):
            if foods[slot, ROW] == row and foods[slot, COL] == col:
                return slot
    return 0


@kernel(inline=True, vectorize=False)
def _remove_food(board: Array, foods: Array, slot: int) -> None:
    board[foods[slot, ROW] + 1, foods[slot, COL] + 1] = FREE
    last = len(foods) - 1
    for later in range(slot, last):
        for column in range(3):
            foods[later, column] = foods[later + 1, column]
    foods[last, ROW], foods[last, COL], foods[last, LEVEL] = -1, -1, 0
