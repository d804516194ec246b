"""An economy's atoms: the built-in ones, and those of `atoms` and `generate_labels`."""

import re
import reprlib
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from gridfolk._base.errors import InputError, suggest
from gridfolk.engine import Arrays, Rows
from gridfolk.worlds.economy.api.agents import PLANNER_IDX
from gridfolk.worlds.economy.api.contract import batch_array, by_agent, method_error
from gridfolk.worlds.economy.api.environment import BaseEnvironment
from gridfolk.worlds.economy.api.module import call_reading
from gridfolk.worlds.economy.runtime.driver import modules_of

OWN_PREFIX = "player_i_"
_NAME = re.compile(r"[a-z][A-Za-z0-9_]*")
_NUMBERED = re.compile(r"player_(\d+)_(.+)")


class Atoms:
    """The built-in columns come first, in the order that the kernels write them."""

    def __init__(self, env: BaseEnvironment) -> None:
        self._agents = [agent.agent_name for agent in env.world.agents]
        self.of_world = ["tax_day"]
        self.of_agent = [
            "traded",
            "built",
            *(f"gathered_{re.sub(r'[^a-z0-9]', '_', r.lower())}" for r in env.resources),
        ]
        for part in modules_of(env):
            if isinstance(part.atoms, str):
                raise InputError(f"{type(part).__name__}.atoms must be a list of names, not {part.atoms!r}")
            for atom in part.atoms:
                if not isinstance(atom, str) or not _NAME.fullmatch(atom):
                    rule = "a lower-case letter followed by letters, digits and underscores"
                    raise InputError(
                        f"{type(part).__name__}.atoms: an atom's name is {rule}, unlike {atom!r}"
                    )
                own = self._own_name(atom)
                names, name = (self.of_world, atom) if own is None else (self.of_agent, own)
                if name not in names:
                    names.append(name)

    def _own_name(self, atom: str) -> str | None:
        numbered = _NUMBERED.fullmatch(atom)
        return (
            numbered[2]
            if numbered
            else atom.removeprefix(OWN_PREFIX)
            if atom.startswith(OWN_PREFIX)
            else None
        )

    def _column(self, part: Any, method: str, atom: Any) -> int:
        own = self._own_name(str(atom))
        names, name = (self.of_world, atom) if own is None else (self.of_agent, own)
        if name not in names:
            raise method_error(
                part, method, f"gave {atom!r}, which is not among its atoms; {suggest(atom, part.atoms)}"
            )
        return names.index(name)

    def _by_atom(self, part: Any, labels: Any) -> Iterator[tuple[Any, Any]]:
        """From `{atom: truth}` or the names of the true atoms, either of which may stand under an idx."""
        for key, value in _entries(part, labels):
            if str(key) not in (*self._agents, PLANNER_IDX) or key in self.of_world:
                yield key, value
                continue
            for atom, truth in _entries(part, value):
                own = f"{atom}".removeprefix(OWN_PREFIX)
                yield (OWN_PREFIX + own, {key: truth}) if own in self.of_agent else (atom, truth)

    def label_one_world(self, part: Any, state: Arrays, row: int) -> None:
        method = "generate_labels"
        for atom, truth in self._by_atom(part, part.generate_labels() or {}):
            column, numbered = self._column(part, method, atom), _NUMBERED.fullmatch(atom)
            if numbered or (atom.startswith(OWN_PREFIX) and isinstance(truth, Mapping)):
                given = by_agent(
                    part, method, {numbered[1]: truth} if numbered else truth, [*self._agents, PLANNER_IDX]
                )
                truth = [bool(given.get(name)) for name in self._agents]
            if numbered or atom.startswith(OWN_PREFIX):
                truths = batch_array(part, method, repr(atom), truth, (len(self._agents),))
                state.agent_labels[row, : len(truths), column] |= truths.astype(bool)
            else:
                state.labels[row, column] |= bool(batch_array(part, method, repr(atom), truth, ()))

    def label_rows(self, part: Any, state: Arrays, rows: Rows) -> None:
        method, n = "generate_labels_batch", len(self._agents)
        for atom, truth in call_reading(part, method, state, rows).items():
            column, own = self._column(part, method, atom), self._own_name(atom) is not None
            truths = batch_array(part, method, repr(atom), truth, (len(rows), n) if own else (len(rows),))
            if own:
                state.agent_labels[rows, :n, column] |= truths.astype(np.bool_)
            else:
                state.labels[rows, column] |= truths.astype(np.bool_)


def _entries(part: Any, labels: Any) -> Iterable[tuple[Any, Any]]:
    if isinstance(labels, str) or not isinstance(labels, Iterable):
        found = reprlib.repr(labels)
        raise method_error(part, "generate_labels", f"must return a dict from atoms to bools, not {found}")
    return labels.items() if isinstance(labels, Mapping) else ((name, True) for name in labels)
