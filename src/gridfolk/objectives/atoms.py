"""Atoms: those that users register, those that a world offers, and where in a batch each is found."""

import inspect
import re
import reprlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from gridfolk._base.errors import InputError, InputTypeError, UnknownNameError, suggest
from gridfolk.engine import LIFECYCLE_ATOMS, WorldSpec
from gridfolk.objectives.parser import is_atom
from gridfolk.plugins import record_entry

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

    The plain form, `function(env)`, gets one world as reward plug-ins see it, and gives a bool, or for a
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
    record_entry(PLUGIN_ATOMS, (name, family), PluginAtom(name, function, family, batched, thread_safe))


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


TIMEOUT, TERMINAL, WORLD_LABELS, AGENT_LABELS, PLUGIN_LABELS = range(5)
Place = tuple[int, int, int]
"""One of the sources above, an agent, and a column."""


def atom_names(spec: WorldSpec) -> list[str]:
    """The world's atoms and those of plug-ins, as formulas write them. Each also has an `_ever` form."""
    per_agent = (OWN_PREFIX + atom for atom in spec.agent_atoms)
    return list(dict.fromkeys([*LIFECYCLE_ATOMS, *spec.atoms, *per_agent, *plugin_atoms(spec.family)]))


def is_own(atom: str) -> bool:
    return atom.lower().startswith(OWN_PREFIX)


def is_per_agent(atom: str) -> bool:
    return is_own(atom) or NUMBERED_PREFIX.match(atom.lower()) is not None


class Vocabulary:
    """Finds one world's atoms, whatever their letter case, and notes which of the plug-ins' are used."""

    def __init__(self, spec: WorldSpec) -> None:
        self.used_plugins: list[PluginAtom] = []
        """In the order of the columns of `plugin_labels`."""
        self._spec, self._plugins = spec, plugin_atoms(spec.family)
        self._names = atom_names(spec)
        self._spellings = {name.lower(): name for name in self._names} | {name: name for name in self._names}
        self._columns = {
            "timeout": (TIMEOUT, 0),
            "terminal": (TERMINAL, 0),
            **{atom: (WORLD_LABELS, column) for column, atom in enumerate(spec.atoms)},
            **{OWN_PREFIX + atom: (AGENT_LABELS, column) for column, atom in enumerate(spec.agent_atoms)},
        }

    def plain(self, atom: str, where: str = "") -> str:
        """The atom without a sticky suffix. Raises if the world lacks it."""
        for name in (atom, atom.removesuffix(EVER_SUFFIX)):
            template, agent = self._template(name)
            if template in self._names:
                if agent is not None and agent >= len(self._spec.agents):
                    last = len(self._spec.agents) - 1
                    raise UnknownNameError(
                        f"atom {atom!r}{where} names no agent; they count from 0 to {last}"
                    )
                return name
        raise UnknownNameError(f"unknown atom {atom!r}{where}; {self._hint(atom)}")

    def places(self, atoms: Iterable[str], reader: int) -> list[Place]:
        """Where plain atoms are found, when `player_i_` means the agent `reader`."""
        found = []
        for template, agent in map(self._template, atoms):
            source, column = self._column(template)
            found.append((source, reader if agent is None else agent, column))
        return found

    def _template(self, atom: str) -> tuple[str, int | None]:
        """The atom as `atom_names` writes it, and the agent that it names by number, if any."""
        numbered = NUMBERED_PREFIX.match(atom.lower())
        agent = None
        if numbered is not None and atom not in self._names:
            atom, agent = OWN_PREFIX + atom[numbered.end() :], int(numbered[1])
        return self._spellings.get(atom) or self._spellings.get(atom.lower(), atom), agent

    def _column(self, template: str) -> tuple[int, int]:
        plugin = self._plugins.get(template)
        if plugin is None:
            return self._columns[template]
        if template in self._columns:
            raise InputError(f"a plug-in registers the atom {template!r}, which this world has; rename it")
        if plugin not in self.used_plugins:
            self.used_plugins.append(plugin)
        return PLUGIN_LABELS, self.used_plugins.index(plugin)

    def _hint(self, atom: str) -> str:
        template = self._template(atom)[0].removesuffix(EVER_SUFFIX)
        for name, family in PLUGIN_ATOMS:
            if name == template:
                return (
                    f"it is registered for the family {family!r}, and this world's is {self._spec.family!r}"
                )
        suffix = EVER_SUFFIX if atom.endswith(EVER_SUFFIX) else ""
        return suggest(template + suffix, (name + suffix for name in self._names))
