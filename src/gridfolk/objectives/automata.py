"""Users' own automata: as settings, which a run can store, and as monitors."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any, Self

import numpy as np
from pydantic import Field, model_validator

from gridfolk._base.errors import InputError
from gridfolk._base.settings import Settings, Whole
from gridfolk.objectives.compiler import compile
from gridfolk.objectives.limits import MAX_ATOMS, MAX_AUTOMATON_CELLS, MAX_STATES, Budget
from gridfolk.objectives.monitor import Monitor, minimal_monitor
from gridfolk.objectives.parser import is_atom

REFERENCE = "@"
"""In place of a formula, `@name` stands for the automaton of that name."""


class Automaton(Settings):
    atoms: list[str] = Field(max_length=MAX_ATOMS, description="atom j is bit j of a letter")
    transitions: list[list[Whole]] = Field(
        min_length=1, max_length=MAX_STATES, description="for each state from 0, the next state by letter"
    )
    accepting: list[bool] = Field(description="for each state, whether a trace may end there")

    def monitor(self, reference: str) -> Monitor:
        table, accepting = np.array(self.transitions, np.int16), np.array(self.accepting)
        return minimal_monitor(reference, tuple(self.atoms), table, accepting, Budget())

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        """Kernels follow the table without checking bounds."""
        states, letters = len(self.transitions), 1 << len(self.atoms)
        if not all(map(is_atom, self.atoms)) or len(set(self.atoms)) < len(self.atoms):
            raise InputError(f"must be distinct names of atoms, not {self.atoms}", ["atoms"])
        if states * letters > MAX_AUTOMATON_CELLS:
            raise InputError(f"is past the limit of {MAX_AUTOMATON_CELLS:,} entries", ["transitions"])
        for state, row in enumerate(self.transitions):
            if len(row) != letters:
                raise InputError(
                    f"needs an entry for each of {letters} letters, not {len(row)}", ["transitions", state]
                )
            if not 0 <= min(row) <= max(row) < states:
                raise InputError(
                    f"may lead only to the states from 0 to {states - 1}", ["transitions", state]
                )
        if len(self.accepting) != states:
            raise InputError(f"needs one entry for each of the {states} states", ["accepting"])
        return self


def with_automata(settings: Mapping[str, Any]) -> dict[str, Any]:
    """An objective's settings, with each `Monitor` as its formula or as a reference to `automata`."""
    automata: dict[str, Any] = {}

    def as_text(goal: Any) -> Any:
        if isinstance(goal, Mapping):
            return {
                owner: as_text(item) if isinstance(item, Monitor) else item for owner, item in goal.items()
            }
        if not isinstance(goal, Monitor):
            return goal
        fields = _fields_of(goal)
        with suppress(InputError):
            if fields == _fields_of(compile(goal.formula)):
                return goal.formula
        name = str(goal.formula).removeprefix(REFERENCE) or "automaton"
        if automata.get(name, fields) != fields:
            name = f"{name} {len(automata) + 1}"
        automata[name] = fields
        return REFERENCE + name

    goals = {
        key: as_text(value) for key, value in settings.items() if str(key).lower() in ("formula", "designer")
    }
    if automata and settings.get("automata"):
        raise InputError("cannot go with a Monitor of your own; give all in one form", ["automata"])
    return {**settings, **goals, **({"automata": automata} if automata else {})}


def _fields_of(monitor: Monitor) -> dict[str, Any]:
    fields = {"atoms": monitor.atoms, "transitions": monitor.table, "accepting": monitor.accepting}
    return {name: np.asarray(value, object).tolist() for name, value in fields.items()}
