"""A mixed equilibrium of a game of two players (Lemke and Howson 1964).

The legal actions, the first player's and then the second's, are the labels. Each player has a tableau
with a column for each label and then the right-hand side. Its rows are the other's actions, whose columns
start as its slack variables. Learned tables are full of ties, so ratios are compared lexicographically.
"""

from typing import NamedTuple

import numpy as np

from gridfolk.engine import Array, kernel

_ZERO = 1e-11
_LARGEST_REGRET = 1e-6
"""As a share of a player's range of payoffs."""
_PIVOTS_PER_LABEL = 50
Edges = tuple[int, int, int]
"""Player p has the labels from `edges[p]` up to `edges[p + 1]`."""


class Tableaux(NamedTuple):
    """Space to work in."""

    second_size: int
    actions: Array
    """(labels,): the action that each label stands for."""
    payoffs: Array
    """(labels, labels): from 1 to 2, what one label's player gets against the other's label."""
    cells: Array
    """(labels, labels + 1): both tableaux. A row has the number of the label that is basic in it at first."""
    basis: Array
    """(labels,): the label that is basic in each row."""
    chances: Array


def new_tableaux(first_size: int, second_size: int) -> Tableaux:
    labels = first_size + second_size
    numbers, square = np.zeros((2, labels), np.int64), np.zeros((labels, labels))
    return Tableaux(
        second_size, numbers[0], square, np.zeros((labels, labels + 1)), numbers[1], np.zeros(labels)
    )


@kernel
def lemke_howson(work: Tableaux, payoffs: Array, legal: Array, profile: Array) -> bool:
    """Write an equilibrium into `profile`, trying each starting label in turn. False if none is found."""
    split = labels = 0
    for action in range(len(legal)):
        profile[action] = 0
        if legal[action]:
            work.actions[labels] = action
            split, labels = split + (action < len(legal) - work.second_size), labels + 1
    edges = (0, split, labels)
    _rescale(work, payoffs, edges)
    for dropped in range(labels):
        if _follow_path(work, edges, dropped) and _is_equilibrium(work, edges):
            for label in range(labels):
                profile[work.actions[label]] = work.chances[label]
            return True
    return False


@kernel
def _rescale(work: Tableaux, payoffs: Array, edges: Edges) -> None:
    first_size = len(work.actions) - work.second_size
    for player in range(2):
        low, high = np.inf, -np.inf
        for strategy in range(edges[player], edges[player + 1]):
            for other in range(edges[1 - player], edges[2 - player]):
                row, column = (
                    work.actions[min(strategy, other)],
                    work.actions[max(strategy, other)] - first_size,
                )
                value = work.payoffs[strategy, other] = float(
                    payoffs[player, row * work.second_size + column]
                )
                low, high = min(low, value), max(high, value)
        spread = high - low if high > low else 1.0
        for strategy in range(edges[player], edges[player + 1]):
            for other in range(edges[1 - player], edges[2 - player]):
                work.payoffs[strategy, other] = 1 + (work.payoffs[strategy, other] - low) / spread


@kernel
def _follow_path(work: Tableaux, edges: Edges, dropped: int) -> bool:
    _, split, labels = edges
    for row in range(labels):
        work.basis[row], work.cells[row, labels] = row, 1
        for label in range(labels):
            same_player = (row < split) == (label < split)
            work.cells[row, label] = int(row == label) if same_player else work.payoffs[row, label]
    entering, side = dropped, int(dropped < split)
    for _ in range(_PIVOTS_PER_LABEL * labels):
        entering = _pivot(work, edges[side], edges[side + 1], labels, entering)
        if entering < 0 or entering == dropped:
            return entering == dropped
        side = 1 - side
    return False


@kernel
def _pivot(work: Tableaux, first: int, last: int, labels: int, entering: int) -> int:
    """Bring a label into the basis of rows `first` to `last`. Returns the one that leaves, or -1."""
    cells, chosen = work.cells, -1
    for row in range(first, last):
        if cells[row, entering] > _ZERO:
            better = chosen < 0 or _precedes(cells, row, chosen, first, last, labels, entering)
            chosen = row if better else chosen
    if chosen < 0:
        return -1
    divisor = cells[chosen, entering]
    for column in range(labels + 1):
        cells[chosen, column] /= divisor
    for row in range(first, last):
        factor = cells[row, entering]
        for column in range(labels + 1 if row != chosen else 0):
            cells[row, column] -= factor * cells[chosen, column]
    leaving, work.basis[chosen] = work.basis[chosen], entering
    return int(leaving)


@kernel
def _precedes(cells: Array, row: int, rival: int, first: int, last: int, labels: int, entering: int) -> bool:
    """Whether a row has the smaller ratio: on the right-hand side, or else the first slack that differs."""
    gap = cells[row, labels] / cells[row, entering] - cells[rival, labels] / cells[rival, entering]
    for slack in range(first, last):
        if abs(gap) <= _ZERO:
            gap = cells[row, slack] / cells[row, entering] - cells[rival, slack] / cells[rival, entering]
    return bool(gap < 0)


@kernel
def _is_equilibrium(work: Tableaux, edges: Edges) -> bool:
    """Read both players' chances from the tableaux, and check that neither gains by deviating."""
    chances, (_, split, labels) = work.chances, edges
    for label in range(labels):
        chances[label] = 0
    for row in range(labels):
        if (work.basis[row] < split) != (row < split):
            chances[work.basis[row]] = max(work.cells[row, labels], 0.0)
    for player in range(2):
        total = 0.0
        for strategy in range(edges[player], edges[player + 1]):
            total += chances[strategy]
        if not total > _ZERO:
            return False
        for strategy in range(edges[player], edges[player + 1]):
            chances[strategy] /= total
    return max(_regret(work, 0, edges), _regret(work, 1, edges)) <= _LARGEST_REGRET


@kernel
def _regret(work: Tableaux, player: int, edges: Edges) -> float:
    best = earned = 0.0
    for strategy in range(edges[player], edges[player + 1]):
        value = 0.0
        for other in range(edges[1 - player], edges[2 - player]):
            value += work.payoffs[strategy, other] * work.chances[other]
        best, earned = max(best, value), earned + work.chances[strategy] * value
    return best - earned
