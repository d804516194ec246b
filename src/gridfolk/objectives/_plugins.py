"""Atoms that users define as functions of a world's state."""

import inspect
import re
import reprlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from gridfolk._base.errors import InputError, InputTypeError
from gridfolk.objectives._parser import is_atom

OWN_PREFIX = "player_i_"
EVER_SUFFIX = "_ever"
NUMBERED_PREFIX = re.compile(r"^player_([0-9]{1,9})_")


@dataclass(frozen=True)
class PluginAtom:
    name: str
    function: Callable[..., Any]
    family: str | None
    batched: bool
    """Whether the function takes `(state, rows)` rather than `(env)`."""
    thread_safe: bool

    @property
    def per_agent(self) -> bool:
        return self.name.startswith(OWN_PREFIX)


PLUGIN_ATOMS: dict[tuple[str, str | None], PluginAtom] = {}
"""By name and family."""


def register_atom(
    name: str, function: Callable[..., Any], *, family: str | None = None, thread_safe: bool = False
) -> None:
    """Add an atom to every world, or to one family of them. It runs only where a formula uses it.

    `function(state, rows)` gets the batch's arrays after a step, and gives a bool for each of the worlds
    `rows`. If the name starts with `player_i_`, it gives bools of shape (len(rows), agents). Say
    `thread_safe` if it keeps no state and draws no global random numbers.

    The slower `function(env)` gets one world as reward plug-ins see it, and gives a bool, or for a
    `player_i_` atom a list of them or a dict by agent name. Registering a name again replaces it.
    """
    if not is_atom(name) or name == OWN_PREFIX:
        raise InputError(
            f"{reprlib.repr(name)} cannot name an atom: start with a letter from a to z, go on with "
            "letters, digits and _, and avoid keywords"
        )
    if name.endswith(EVER_SUFFIX):
        raise InputError(f"register {name.removesuffix(EVER_SUFFIX)!r}; its {EVER_SUFFIX} form comes with it")
    if NUMBERED_PREFIX.match(name):
        raise InputError(
            f"register {NUMBERED_PREFIX.sub(OWN_PREFIX, name)!r}; each agent's form comes with it"
        )
    if family is not None and not (isinstance(family, str) and family):
        raise InputTypeError(
            f"must be the name of a family of worlds, not {reprlib.repr(family)}", ["family"]
        )
    one_world = _takes(function, 1)
    if not (one_world or _takes(function, 2)):
        raise InputTypeError(f"atom {name!r} needs a function of (state, rows) or of (env)")
    family = family and family.lower()
    batched = not one_world or "rows" in inspect.signature(function).parameters
    PLUGIN_ATOMS[name, family] = PluginAtom(name, function, family, batched, thread_safe and batched)


def plugin_atoms(family: str) -> dict[str, PluginAtom]:
    """The atoms that a family has, by name. One registered for the family hides one for every world."""
    scopes = (None, family.lower())
    return {atom.name: atom for scope in scopes for atom in PLUGIN_ATOMS.values() if atom.family == scope}


def _takes(function: Callable[..., Any], count: int) -> bool:
    try:
        inspect.signature(function).bind(*[None] * count)
    except (TypeError, ValueError):
        return False
    return True
