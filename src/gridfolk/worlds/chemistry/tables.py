"""A substrate as the arrays that kernels read, so that a new reaction graph compiles nothing."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gridfolk.engine import COL_STEP, ROW_STEP, Array
from gridfolk.worlds.chemistry.substrate import RANDOM_END_ATOM, Substrate

ON_GROUND, IN_VESICLE = range(2)
END = -1


class ReactionTables(NamedTuple):
    """With K compounds and R reactions. A row that is a list is closed by END."""

    chance: Array
    """(K, 2): of starting a reaction, ON_GROUND and IN_VESICLE."""
    uses: Array
    """(K, list): the reactions that have this compound as a reactant."""
    needs: Array
    """(R,): one bit for each compound among the reactants."""
    reactants: Array
    products: Array
    """(R, list)."""
    neighbours: Array
    """(cells, 4): the cells beside each, with the cell itself for those off the map."""


class AtomTables(NamedTuple):
    """The names of a substrate's atoms, and for each reaction the list of columns that it makes true."""

    atoms: tuple[str, ...]
    agent_atoms: tuple[str, ...]
    columns: Array
    agent_columns: Array


def reaction_tables(substrate: Substrate) -> ReactionTables:
    count, reactions = len(substrate.names), substrate.reactions.values()
    chance = np.zeros((count, 2))
    for name, compound in substrate.compounds.items():
        chance[substrate.compound_id(name)] = compound.ground, compound.vesicle
    reactants = [[substrate.compound_id(name) for name in reaction.reactants] for reaction in reactions]
    products = [[substrate.compound_id(name) for name in reaction.products] for reaction in reactions]
    uses = [[index for index, ids in enumerate(reactants) if compound in ids] for compound in range(count)]
    needs = np.array([sum(1 << compound for compound in set(ids)) for ids in reactants], np.int64)
    return ReactionTables(
        chance, _lists(uses), needs, _lists(reactants), _lists(products), _neighbours(*substrate.size)
    )


def atom_tables(substrate: Substrate) -> AtomTables:
    """The random end's atom comes first, and the agent atoms end with `holds_` each compound by id."""
    shared = [reaction.atoms for reaction in substrate.reactions.values()]
    per_agent = [
        (*entry.agent_atoms, f"reaction_{name.lower()}") for name, entry in substrate.reactions.items()
    ]
    atoms = (RANDOM_END_ATOM, *dict.fromkeys(atom for names in shared for atom in names))
    agent_atoms = (
        *dict.fromkeys(atom for names in per_agent for atom in names),
        *(f"holds_{name.lower()}" for name in substrate.names),
    )
    return AtomTables(atoms, agent_atoms, _columns(shared, atoms), _columns(per_agent, agent_atoms))


def partner_table(substrate: Substrate) -> Array:
    """(K, 2, list): the compounds that react with this one given only room, unpaid (0) and paid (1)."""
    partners: list[list[int]] = [[] for _ in range(2 * len(substrate.names))]
    for reaction in substrate.reactions.values():
        pair = [compound for name in reaction.reactants if (compound := substrate.compound_id(name))]
        if len(pair) == 2:
            for one, other in (pair, pair[::-1]):
                partners[2 * one + (reaction.reward > 0)].append(other)
    return _lists(partners).reshape(len(substrate.names), 2, -1)


def _columns(chosen: Sequence[Sequence[str]], atoms: Sequence[str]) -> Array:
    column = {atom: index for index, atom in enumerate(atoms)}
    return _lists([[column[atom] for atom in names] for names in chosen])


def _lists(lists: Sequence[Sequence[int]]) -> Array:
    table = np.full((len(lists), max(map(len, lists)) + 1), END, np.int32)
    for row, entries in zip(table, lists, strict=True):
        row[: len(entries)] = entries
    return table


def _neighbours(height: int, width: int) -> Array:
    row, col = np.divmod(np.arange(height * width)[:, None], width)
    beside = np.clip(row + ROW_STEP, 0, height - 1) * width + np.clip(col + COL_STEP, 0, width - 1)
    return beside.astype(np.uint16)
