"""What a monitor pays: its verdict, a potential for each state, and the milestones that it remembers."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gridfolk.objectives.monitor import UNDECIDED, Monitor
from gridfolk.objectives.objective import Milestone


class VerdictRewards(NamedTuple):
    on_winning: float
    on_losing: float
    on_ending_accepted: float


CO_SAFE = VerdictRewards(1.0, 0.0, 0.0)
SAFETY = VerdictRewards(0.0, -1.0, 0.0)
GENERAL = VerdictRewards(1.0, 0.0, 1.0)
NO_REWARDS = VerdictRewards(0.0, 0.0, 0.0)


def verdict_rewards(monitor: Monitor) -> VerdictRewards:
    """The monitor's class, by the undecided states that one label or more can reach."""
    reached = np.unique(monitor.table)
    accepting = monitor.accepting[reached[monitor.kind[reached] == UNDECIDED]]
    if not accepting.any():
        return CO_SAFE
    return SAFETY if accepting.all() else GENERAL


def potentials(monitor: Monitor, scale: float) -> NDArray[np.float64]:
    """From 0 in the undecided state that is furthest from acceptance, up to `scale`. 0 once decided."""
    undecided = monitor.kind == UNDECIDED
    distance = _distances(monitor)[undecided]
    potential = np.zeros(monitor.num_states)
    if distance.any():
        potential[undecided] = scale * (1 - distance / distance.max())
    return potential


def _distances(monitor: Monitor) -> NDArray[np.float64]:
    """The cheapest path to an accepting state. A label costs its true atoms, and at least 1."""
    costs = np.maximum(np.bitwise_count(np.arange(monitor.table.shape[1])), 1)
    distance = np.where(monitor.accepting, 0.0, np.inf)
    while True:
        shorter = np.minimum(distance, (distance[monitor.table] + costs).min(axis=1))
        if np.array_equal(shorter, distance):
            return distance
        distance = shorter


def remembered_targets(monitor: Monitor, milestones: Sequence[Milestone]) -> dict[int, NDArray[np.bool_]]:
    """The targets whose reward follows from the monitor alone, each with the states where it is paid.

    Such a target needs no memory of its own, and replay can pay it from an imagined state.
    """
    letters = np.arange(monitor.table.shape[1])
    undecided = monitor.kind == UNDECIDED
    # For each such target's atom: whether it is paid after reading a letter in a state.
    paid_after: dict[str | None, NDArray[np.bool_]] = {None: np.ones(monitor.table.shape, bool)}
    remembered = {}
    for index, milestone in enumerate(milestones):
        if milestone.target and milestone.atom in monitor.atoms and milestone.needs in paid_after:
            pays = paid_after[milestone.needs] & (letters >> monitor.atoms.index(milestone.atom) & 1 == 1)
            paid = _reachable(monitor, monitor.table[undecided[:, None] & pays]) & undecided
            after = pays | paid[:, None]
            unpaid = np.append(monitor.table[undecided[:, None] & ~after], 0)
            if not paid[unpaid].any():
                paid_after[milestone.atom], remembered[index] = after, paid
    return remembered


def _reachable(monitor: Monitor, starts: NDArray[np.int16]) -> NDArray[np.bool_]:
    reached = np.zeros(monitor.num_states, bool)
    while len(starts := np.unique(starts[~reached[starts]])):
        reached[starts] = True
        starts = monitor.table[starts].ravel()
    return reached
