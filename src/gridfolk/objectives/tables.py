"""All of an objective as flat arrays. Kernels take them as data, so a new formula compiles nothing."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gridfolk.engine import Array
from gridfolk.objectives.atoms import Place, Vocabulary
from gridfolk.objectives.goals import Goals
from gridfolk.objectives.monitor import UNDECIDED, Monitor
from gridfolk.objectives.objective import Milestone
from gridfolk.objectives.rewards import NO_REWARDS, potentials, remembered_targets, verdict_rewards
from gridfolk.objectives.settings import ObjectiveSettings

_NO_GOAL = Monitor("", (), np.zeros((1, 1), np.int16), np.zeros(1, bool), np.full(1, UNDECIDED, np.int8))

READER = np.dtype(
    [
        ("first_cell", np.int64),
        ("first_state", np.int64),
        ("num_states", np.int64),
        ("num_atoms", np.int64),
        ("num_milestones", np.int64),
        # The milestones, as bits, that follow from the monitor's state.
        ("remembered", np.int64),
        ("on_winning", np.float64),
        ("on_losing", np.float64),
        ("on_ending_accepted", np.float64),
        ("gamma", np.float64),
        ("ends_once_decided", np.bool_),
        ("ends_at_limit", np.bool_),
    ],
    align=True,
)
STATE = np.dtype(
    [("potential", np.float64), ("paid", np.int64), ("kind", np.int8), ("accepting", np.bool_)], align=True
)
MILESTONE = np.dtype([("amount", np.float64), ("needs", np.int64)], align=True)


class Tables(NamedTuple):
    """A reader steps one monitor: first come the N agents, then the copies of the designer's."""

    readers: Array
    """READER (readers,)."""
    cells: Array
    """int16: the table of each distinct monitor, end to end."""
    states: Array
    """STATE: their states, end to end. `paid` holds the remembered milestones that are paid there."""
    places: Array
    """int32 (readers, most atoms, 3): the `Place` of each bit of a letter."""
    milestones: Array
    """MILESTONE (M,). `needs` is a mask of bits."""
    milestone_places: Array
    """int32 (N, M, 3)."""
    milestone_letters: Array
    """int64 (N, M): a remembered milestone's atom as a mask on the letter, and 0 for the others."""


def build_tables(goals: Goals, settings: ObjectiveSettings, vocabulary: Vocabulary) -> Tables:
    agents, milestones = len(goals.monitors), goals.milestones
    monitors = [monitor or _NO_GOAL for monitor in goals.monitors]
    monitors += [goals.designer or _NO_GOAL] * len(goals.designer_readers)
    owners = [*range(agents), *goals.designer_readers]
    readers = np.zeros(len(monitors), READER)
    letters = np.zeros((len(monitors), len(milestones)), np.int64)
    cells: list[Array] = []
    states: list[Array] = []
    for monitor in dict.fromkeys(monitors):
        reader, monitor_states, monitor_letters = _describe(
            monitor, settings, () if monitor is _NO_GOAL else milestones
        )
        reader["first_cell"], reader["first_state"] = sum(map(len, cells)), sum(map(len, states))
        sharing = [other is monitor for other in monitors]
        readers[sharing], letters[sharing, : len(monitor_letters)] = reader, monitor_letters
        cells.append(monitor.table.ravel())
        states.append(monitor_states)
    atoms = [milestone.atom for milestone in milestones]
    terms = [
        (stage.amount, 0 if stage.needs is None else 1 << atoms.index(stage.needs)) for stage in milestones
    ]
    return Tables(
        readers,
        np.concatenate(cells),
        np.concatenate(states, dtype=STATE),
        _padded([vocabulary.places(m.atoms, owner) for m, owner in zip(monitors, owners, strict=True)]),
        np.array(terms, MILESTONE),
        _padded([vocabulary.places(atoms, agent) for agent in range(agents)]),
        letters[:agents],
    )


def _describe(
    monitor: Monitor, settings: ObjectiveSettings, milestones: Sequence[Milestone]
) -> tuple[Array, Array, Array]:
    """One monitor's READER, its STATEs, and its row of `milestone_letters`."""
    reader, states = np.zeros((), READER), np.zeros(monitor.num_states, STATE)
    reader["num_states"], reader["num_atoms"] = monitor.num_states, len(monitor.atoms)
    reader["num_milestones"] = len(milestones)
    pays_verdict = settings.reward_mode in ("objective", "shaped") and monitor is not _NO_GOAL
    for field, amount in (verdict_rewards(monitor) if pays_verdict else NO_REWARDS)._asdict().items():
        reader[field] = amount
    states["kind"], states["accepting"] = monitor.kind, monitor.accepting
    if pays_verdict and settings.reward_mode == "shaped":
        states["potential"] = potentials(monitor, settings.shaping_scale)
    letters = np.zeros(len(milestones), np.int64)
    for index, paid in remembered_targets(monitor, milestones).items():
        reader["remembered"] |= 1 << index
        states["paid"][paid] |= 1 << index
        letters[index] = 1 << monitor.atoms.index(milestones[index].atom)
    return reader, states, letters


def _padded(rows: list[list[Place]]) -> Array:
    places = np.zeros((len(rows), max(map(len, rows)), 3), np.int32)
    for padded, row in zip(places, rows, strict=True):
        padded[: len(row)] = np.reshape(row, (-1, 3))
    return places
