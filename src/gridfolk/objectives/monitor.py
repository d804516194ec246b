"""`Monitor`: the minimal deterministic automaton of a formula."""

import reprlib
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gridfolk._base.errors import InputTypeError
from gridfolk.objectives.limits import Budget

UNDECIDED, WON, LOST = 0, 1, 2
_CAPTIONS = {UNDECIDED: "", WON: r"\nwon", LOST: r"\nlost"}


@dataclass(frozen=True, eq=False)
class Monitor:
    """Reads a trace one label at a time, from state 0. Get one from `compile`, or build your own.

    `compile`'s arrays are read-only. Its states are numbered breadth first with letters ascending, so
    equivalent formulas over the same atoms have equal tables.
    """

    formula: str
    atoms: tuple[str, ...]
    """Sorted. A label is read as a letter, in which atom j is bit j."""
    table: NDArray[np.int16] = field(repr=False)
    """(states, letters): the next state."""
    accepting: NDArray[np.bool_] = field(repr=False)
    """(states,): whether a trace that ends here satisfies the formula."""
    kind: NDArray[np.int8] = field(repr=False)
    """(states,): 0 undecided, 1 won (every continuation accepts) or 2 lost (none does)."""

    @property
    def num_states(self) -> int:
        return len(self.table)

    def accepts(self, trace: Iterable[Collection[str]]) -> bool:
        """Whether a trace satisfies the formula. Each step is the set of atoms that are true in it."""
        state = 0
        for label in trace:
            state = self.table[state, self._letter(label)]
        return bool(self.accepting[state])

    def edges(self, state: int) -> dict[int, str]:
        """The states that one step can lead to, each with the condition on the atoms that leads there."""
        row = self.table[state]
        return {target: describe_letters(row == target, self.atoms) for target in np.unique(row).tolist()}

    def to_dot(self) -> str:
        """The automaton as Graphviz text. Accepting states have a double ring."""
        lines = ["digraph monitor {", "  rankdir=LR;", "  start [shape=point];", "  start -> 0;"]
        for state, kind in enumerate(self.kind.tolist()):
            shape = "doublecircle" if self.accepting[state] else "circle"
            lines.append(f'  {state} [shape={shape}, label="{state}{_CAPTIONS[kind]}"];')
        for state in range(self.num_states):
            lines += [f'  {state} -> {to} [label="{when}"];' for to, when in self.edges(state).items()]
        return "\n".join([*lines, "}", ""])

    def _letter(self, label: Collection[str]) -> int:
        if isinstance(label, str) or not isinstance(label, Collection):
            raise InputTypeError(f"each step of a trace must be a set of atoms, not {reprlib.repr(label)}")
        # A dict from atoms to truth values also has the false ones among its keys.
        holds = getattr(label, "get", label.__contains__)
        return sum(1 << bit for bit, atom in enumerate(self.atoms) if holds(atom))


def minimal_monitor(
    formula: str, atoms: tuple[str, ...], table: NDArray[Any], accepting: NDArray[np.bool_], budget: Budget
) -> Monitor:
    """The canonical monitor of a complete automaton that starts in state 0."""
    blocks = _equivalent_states(table, accepting, budget)
    members = np.unique(blocks, return_index=True)[1]
    merged = blocks[table[members]]
    order = list(first_visits(merged))
    numbers = np.zeros(len(merged), np.int16)
    numbers[order] = np.arange(len(order))
    table, accepting = numbers[merged[order]], accepting[members[order]]
    # In a minimal automaton, the won and the lost state are its only sinks.
    sinks = (table == np.arange(len(table))[:, None]).all(axis=1)
    kind = np.where(sinks, np.where(accepting, WON, LOST), UNDECIDED).astype(np.int8)
    for array in (table, accepting, kind):
        array.flags.writeable = False
    return Monitor(formula, atoms, table, accepting, kind)


def first_visits(table: NDArray[Any]) -> dict[int, int]:
    """The states in breadth-first order from 0, each with the state that it is first reached from."""
    parents, order = {0: 0}, [0]
    for state in order:
        for target in dict.fromkeys(table[state].tolist()):
            if target not in parents:
                parents[target] = state
                order.append(target)
    return parents


def _equivalent_states(
    table: NDArray[Any], accepting: NDArray[np.bool_], budget: Budget
) -> NDArray[np.int16]:
    """Each state's block, by Moore's partition refinement. State 0 is in block 0."""
    blocks, count = accepting.astype(np.int16), 0
    moves = np.column_stack([np.arange(len(table)), table])
    while True:
        budget.spend(moves.size // 16 + 5 * len(table))
        signatures: dict[bytes, int] = {}
        refined = [signatures.setdefault(row.tobytes(), len(signatures)) for row in blocks[moves]]
        blocks = np.array(refined, np.int16)
        if len(signatures) == count:
            return blocks
        count = len(signatures)


def describe_letters(chosen: NDArray[np.bool_], atoms: tuple[str, ...]) -> str:
    """An or of ands that is true for exactly the letters where `chosen` is."""
    letters = int.from_bytes(np.packbits(chosen, bitorder="little").tobytes(), "little")
    terms, _ = _cover(letters, letters, atoms)
    return " | ".join(" & ".join(term) or "true" for term in terms)


def _cover(needed: int, allowed: int, atoms: tuple[str, ...]) -> tuple[list[list[str]], int]:
    """Minato and Morreale's irredundant sum of products. Sets of letters are ints with a bit for each.

    Gives terms that cover all `needed` letters and only `allowed` ones, and the letters that they cover.
    """
    if not needed:
        return [], 0
    if allowed.bit_count() == 1 << len(atoms):
        return [[]], allowed
    atom, others = atoms[-1], atoms[:-1]
    half = 1 << len(others)
    needed_on, needed_off = divmod(needed, 1 << half)
    allowed_on, allowed_off = divmod(allowed, 1 << half)
    terms_off, off = _cover(needed_off & ~allowed_on, allowed_off, others)
    terms_on, on = _cover(needed_on & ~allowed_off, allowed_on, others)
    terms, both = _cover(needed_off & ~off | needed_on & ~on, allowed_off & allowed_on, others)
    terms += [[*term, atom] for term in terms_on] + [[*term, f"!{atom}"] for term in terms_off]
    return terms, (on | both) << half | off | both
