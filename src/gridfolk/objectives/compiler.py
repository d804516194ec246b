"""From a formula to its monitor, by progression: a state is what the rest of the trace still owes."""

import functools
from collections.abc import Iterator

import numpy as np

from gridfolk.objectives.atoms import EVER_SUFFIX
from gridfolk.objectives.diagrams import FALSE, TRUE, Diagrams
from gridfolk.objectives.limits import Budget, require_table_fits
from gridfolk.objectives.monitor import UNDECIDED, Monitor, minimal_monitor
from gridfolk.objectives.parser import Node, Syntax, parse

_DUALS = {"&": "|", "|": "&", "X": "WX", "WX": "X", "U": "R", "R": "U"}
_HOLD_WHEN_EMPTY = ("true", "!atom", "WX", "R")


def compile(formula: str) -> Monitor:
    """The minimal deterministic automaton of an LTLf formula. Results are cached by the text.

    `player_i_` and `_ever` mean nothing here; they get their meaning when a world binds the formula.
    Raises `InputError`, a `ValueError`, with the column of a syntax error or the limit that was passed.
    """
    if not isinstance(formula, str):
        parse(formula)
    return _compile(formula)


@functools.lru_cache(maxsize=128)
def _compile(formula: str) -> Monitor:
    syntax, budget = parse(formula), Budget()
    atoms = tuple(sorted(syntax.columns))
    diagrams = Diagrams(budget)
    progression = _Progression(_NormalForm(syntax), atoms, diagrams)
    states = diagrams.new_leaves(progression.start)
    successors = []
    for state in states:
        successors.append(progression.successors(state))
        states += diagrams.new_leaves(successors[-1])
        require_table_fits(len(states), len(atoms))
    numbers = np.zeros(max(states) + 1, np.int16)
    numbers[states] = np.arange(len(states))
    accepting = np.array([progression.accepts(state) for state in states])
    return minimal_monitor(
        formula, atoms, numbers[diagrams.tabulate(successors, len(atoms))], accepting, budget
    )


class _NormalForm:
    """A formula with negations on atoms only, over & | X WX U R. Equal subformulas are one node."""

    def __init__(self, syntax: Syntax) -> None:
        self._indices: dict[Node, int] = {}
        self._negations: dict[int, int] = {}
        self._true = self._pair(Node("true"), Node("false"))
        self._false = self._negations[self._true]
        rewritten: list[int] = []
        for node in syntax.nodes:
            rewritten.append(self._rewrite(node, [rewritten[operand] for operand in node.operands]))
        self.root = rewritten[-1]
        self.nodes = list(self._indices)

    def used(self) -> Iterator[tuple[int, Node]]:
        """The subformulas of the root, each after its operands."""
        used = {self.root}
        for index in reversed(range(len(self.nodes))):
            if index in used:
                used.update(self.nodes[index].operands)
        return ((index, self.nodes[index]) for index in sorted(used))

    def _rewrite(self, node: Node, operands: list[int]) -> int:
        add, negation = self._add, self._negations
        match node.kind, operands:
            case "atom", _:
                return self._pair(node, Node("!atom", atom=node.atom))
            case "true", _:
                return self._true
            case "false", _:
                return self._false
            case "last", _:
                return add("WX", self._false)
            case "!", [p]:
                return negation[p]
            case "F", [p]:
                return add("U", self._true, p)
            case "G", [p]:
                return add("R", self._false, p)
            case "W", [p, q]:
                return add("R", q, add("|", p, q))
            case "->", [p, q]:
                return add("|", negation[p], q)
            case "<->", [p, q]:
                return add("|", add("&", p, q), add("&", negation[p], negation[q]))
        return add(node.kind, *operands)

    def _add(self, kind: str, *operands: int) -> int:
        negated = tuple(self._negations[operand] for operand in operands)
        return self._pair(Node(kind, operands), Node(_DUALS[kind], negated))

    def _pair(self, node: Node, negation: Node) -> int:
        first, second = (self._indices.setdefault(member, len(self._indices)) for member in (node, negation))
        self._negations |= {first: second, second: first}
        return first


class _Progression:
    """Reads a label: each obligation on a subformula becomes what that subformula asks from here on.

    A strong obligation needs another step, at which its subformula holds. A weak one is also met if the
    trace ends.
    """

    def __init__(self, formula: _NormalForm, atoms: tuple[str, ...], diagrams: Diagrams) -> None:
        self._diagrams, self._atoms = diagrams, atoms
        self._obligations: dict[tuple[int, bool], int] = {}
        self._subformula_of_bit: list[int] = []
        self._strong_bits = 0
        self._progressed: dict[int, int] = {}
        self._progressed_sets: dict[int, int] = {}
        when_empty: dict[int, bool] = {}
        for index, node in formula.used():
            self._progressed[index] = self._progress(index, node)
            values = [when_empty[operand] for operand in node.operands]
            connectives = {"&": all(values), "|": any(values)}
            when_empty[index] = connectives.get(node.kind, node.kind in _HOLD_WHEN_EMPTY)
        self.start = self._owe(formula.root, strong=not when_empty[formula.root])

    def successors(self, state: int) -> int:
        """The diagram that gives the next state for each label."""
        and_sets = sorted(self._diagrams.remainders[state])
        return functools.reduce(self._diagrams.either, map(self._progress_set, and_sets), FALSE)

    def accepts(self, state: int) -> bool:
        return any(not and_set & self._strong_bits for and_set in self._diagrams.remainders[state])

    def _progress_set(self, and_set: int) -> int:
        if and_set not in self._progressed_sets:
            diagram, rest = TRUE, and_set
            while rest:
                bit = rest.bit_length() - 1
                diagram = self._diagrams.both(diagram, self._progressed[self._subformula_of_bit[bit]])
                rest ^= 1 << bit
            self._progressed_sets[and_set] = diagram
        return self._progressed_sets[and_set]

    def _progress(self, index: int, node: Node) -> int:
        both, either = self._diagrams.both, self._diagrams.either
        match node.kind, [self._progressed[operand] for operand in node.operands]:
            case "atom", _:
                return self._diagrams.branch(self._atoms.index(node.atom), FALSE, TRUE)
            case "!atom", _:
                return self._diagrams.branch(self._atoms.index(node.atom), TRUE, FALSE)
            case "&", [p, q]:
                return both(p, q)
            case "|", [p, q]:
                return either(p, q)
            case "X" | "WX", _:
                return self._owe(node.operands[0], strong=node.kind == "X")
            case "U", [p, q]:
                return either(q, both(p, self._owe(index, strong=True)))
            case "R", [p, q]:
                return both(q, either(p, self._owe(index, strong=False)))
        return TRUE if node.kind == "true" else FALSE

    def _owe(self, subformula: int, strong: bool) -> int:
        bit = self._obligations.setdefault((subformula, strong), len(self._obligations))
        if bit == len(self._subformula_of_bit):
            self._subformula_of_bit.append(subformula)
            self._strong_bits |= strong << bit
        return self._diagrams.leaf(frozenset([1 << bit]))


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
