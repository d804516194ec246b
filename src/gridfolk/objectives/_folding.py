"""Folds sticky atoms into a monitor, so that its state is all the memory that the goal needs."""

import functools

import numpy as np

from gridfolk.objectives._limits import Budget, require_table_fits
from gridfolk.objectives._monitor import UNDECIDED, Monitor, minimal_monitor
from gridfolk.objectives._plugins import EVER_SUFFIX


@functools.lru_cache(maxsize=128)
def folded_monitor(monitor: Monitor, sticky: frozenset[str]) -> Monitor:
    """The monitor over plain atoms: each `p_ever` in `sticky` becomes a latch that `p` sets."""
    if sticky.isdisjoint(monitor.atoms):
        return monitor
    plain = [atom.removesuffix(EVER_SUFFIX) if atom in sticky else atom for atom in monitor.atoms]
    atoms = tuple(sorted(set(plain)))
    letters = np.arange(1 << len(atoms))
    unfolded = sum((letters >> atoms.index(atom) & 1) << bit for bit, atom in enumerate(plain))
    latch_bits = sum(1 << bit for bit, atom in enumerate(monitor.atoms) if atom in sticky)

    # A state of the product is a state of the monitor, followed by the bits of the latches.
    width, pairs, rows = len(plain), [0], []
    numbers = {0: 0}
    for pair in pairs:
        state, latches = divmod(pair, 1 << width)
        read = unfolded | latches
        after = monitor.table[state, read].astype(np.int64)
        kept = np.where(monitor.kind[after] == UNDECIDED, read & latch_bits, 0)
        targets, row = np.unique(after << width | kept, return_inverse=True)
        for target in targets.tolist():
            if numbers.setdefault(target, len(pairs)) == len(pairs):
                pairs.append(target)
        require_table_fits(len(pairs), len(atoms))
        rows.append(np.array([numbers[target] for target in targets.tolist()], np.int16)[row])
    accepting = monitor.accepting[np.array(pairs) >> width]
    return minimal_monitor(monitor.formula, atoms, np.array(rows), accepting, Budget())
