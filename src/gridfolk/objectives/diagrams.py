"""What a trace still owes, and how that depends on the next label.

A *remainder* is an or of and-sets of obligations. Each obligation is a bit, each and-set an int, and
supersets are dropped, which makes the form canonical. A *diagram* maps labels to remainders: it is a
reduced ordered decision diagram over the atoms, with remainders as its leaves. So the search handles
all 2^k labels at once, at a cost that follows the atoms that matter in each state.
"""

from functools import reduce
from itertools import groupby
from operator import or_

import numpy as np
from numpy.typing import NDArray

from gridfolk.objectives.limits import MAX_AND_SETS, Budget, too_large

Remainder = frozenset[int]
FALSE, TRUE = 0, 1
_LEAF = -1
_CALL_COST, _NODE_COST, _AND_SET_COST = 3, 25, 4


class Diagrams:
    """A store of diagrams, each known by an int. Equal diagrams get the same one."""

    def __init__(self, budget: Budget) -> None:
        self._budget = budget
        self.remainders: dict[int, Remainder] = {}
        self._nodes: list[tuple[int, int, int]] = []
        self._known: dict[Remainder | tuple[int, int, int], int] = {}
        self._joined: dict[tuple[bool, int, int], int] = {}
        self._visited: set[int] = set()
        self.leaf(frozenset())
        self.leaf(frozenset([0]))

    def leaf(self, remainder: Remainder) -> int:
        diagram = self._known.setdefault(remainder, len(self._nodes))
        if diagram == len(self._nodes):
            self._nodes.append((_LEAF, diagram, diagram))
            self.remainders[diagram] = remainder
        return diagram

    def branch(self, atom: int, if_false: int, if_true: int) -> int:
        if if_false == if_true:
            return if_true
        node = (atom, if_false, if_true)
        diagram = self._known.setdefault(node, len(self._nodes))
        if diagram == len(self._nodes):
            self._nodes.append(node)
        return diagram

    def both(self, first: int, second: int) -> int:
        self._budget.spend(_CALL_COST)
        return self._join(True, first, second)

    def either(self, first: int, second: int) -> int:
        self._budget.spend(_CALL_COST)
        return self._join(False, first, second)

    def new_leaves(self, diagram: int) -> list[int]:
        """The leaves of a diagram that no earlier call has given."""
        found, waiting = [], [diagram]
        while waiting:
            node = waiting.pop()
            if node not in self._visited:
                self._visited.add(node)
                atom, *children = self._nodes[node]
                if atom == _LEAF:
                    found.append(node)
                else:
                    waiting += children
        return found

    def tabulate(self, diagrams: list[int], atoms: int) -> NDArray[np.intp]:
        """The leaf that each diagram gives for each label, as (len(diagrams), 2^atoms)."""
        nodes = np.array(self._nodes)
        table = np.array(diagrams)[:, None]
        for atom in reversed(range(atoms)):
            node = nodes[table]
            children = np.where(node[..., :1] == atom, node[..., 1:], table[..., None])
            table = children.reshape(len(diagrams), -1)
        return table

    def _join(self, is_and: bool, first: int, second: int) -> int:
        if first > second:
            first, second = second, first
        if first == second:
            return first
        if first <= TRUE:
            return second if first == is_and else first
        key = (is_and, first, second)
        joined = self._joined.get(key)
        if joined is None:
            self._budget.spend(_NODE_COST)
            atom, false_1, true_1 = self._nodes[first]
            other, false_2, true_2 = self._nodes[second]
            if atom == other == _LEAF:
                joined = self.leaf(self._join_leaves(is_and, self.remainders[first], self.remainders[second]))
            else:
                if atom < other:
                    atom, false_1, true_1 = other, first, first
                elif other < atom:
                    false_2 = true_2 = second
                if_false = self._join(is_and, false_1, false_2)
                joined = self.branch(atom, if_false, self._join(is_and, true_1, true_2))
            self._joined[key] = joined
        return joined

    def _join_leaves(self, is_and: bool, first: Remainder, second: Remainder) -> Remainder:
        size = len(first) * len(second) if is_and else len(first) + len(second)
        # Without a common obligation, no and-set can contain another.
        disjoint = not reduce(or_, first) & reduce(or_, second)
        if not (disjoint and size > MAX_AND_SETS):
            self._budget.spend(_NODE_COST + _AND_SET_COST * size)
            joined = frozenset([a | b for a in first for b in second]) if is_and else first | second
            if not disjoint and len(joined) > 1:
                joined = self._without_supersets(joined)
            if len(joined) <= MAX_AND_SETS:
                return joined
        raise too_large(MAX_AND_SETS, "and-sets in one state")

    def _without_supersets(self, and_sets: Remainder) -> Remainder:
        kept: list[int] = []
        for _, group in groupby(sorted(and_sets, key=int.bit_count), int.bit_count):
            equally_large = list(group)
            self._budget.spend(_NODE_COST + len(equally_large) * (len(kept) + _AND_SET_COST))
            kept += [large for large in equally_large if large not in map(large.__or__, kept)]
        return frozenset(kept)
