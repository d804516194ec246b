"""The atoms that a world offers, and where in a batch's arrays each one is found."""

from collections.abc import Iterable

from gridfolk._base.errors import InputError, UnknownNameError, suggest
from gridfolk.engine._spec import LIFECYCLE_ATOMS, WorldSpec
from gridfolk.objectives._plugins import (
    EVER_SUFFIX,
    NUMBERED_PREFIX,
    OWN_PREFIX,
    PLUGIN_ATOMS,
    PluginAtom,
    plugin_atoms,
)

TIMEOUT, TERMINAL, WORLD_LABELS, AGENT_LABELS, PLUGIN_LABELS = range(5)
Place = tuple[int, int, int]
"""One of the sources above, an agent, and a column."""


def atom_names(spec: WorldSpec) -> list[str]:
    """The world's atoms and those of plug-ins, as formulas write them. Each also has an `_ever` form."""
    own = (OWN_PREFIX + atom for atom in spec.agent_atoms)
    return list(dict.fromkeys([*LIFECYCLE_ATOMS, *spec.atoms, *own, *plugin_atoms(spec.family)]))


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
