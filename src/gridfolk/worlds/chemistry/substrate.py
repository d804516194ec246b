"""A substrate as data: its compounds, its reactions and its map."""

import re
import reprlib
from collections.abc import Iterable, Mapping, Sequence
from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator

from gridfolk._base.errors import InputError, suggest
from gridfolk._base.settings import Real, Settings, Whole, section
from gridfolk.engine import LIFECYCLE_ATOMS, Array, Shape

EMPTY, ACTIVATED = 0, 1
MAX_SIDE = 128
MAX_COMPOUNDS = 60  # a set of compounds must fit in the bits of one integer
MAX_REACTIONS = 250
MAX_REACTANTS = 10  # the five cells of a neighbourhood, and a vesicle on each
RANDOM_END_ATOM = "stochastic_termination"
_TAKEN_PREFIXES = ("player_", "holds_", "reaction_")
_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_]{0,63}")

Cell = tuple[Whole, Whole]
Chance = Annotated[Real, Field(ge=0, le=1)]
Channel = Annotated[Whole, Field(ge=0, le=255)]
Side = Annotated[Whole, Field(ge=1, le=MAX_SIDE)]


class Compound(Settings):
    """A kind of molecule."""

    ground: Chance = Field(0.0, description="chance per step that it starts a reaction on the ground")
    vesicle: Chance = Field(0.0, description="the same in a player's vesicle")
    color: tuple[Channel, Channel, Channel] | None = Field(
        None, description="RGB; by default a hue of its own"
    )
    shape: Shape = Field("circle", description="how pictures draw it")

    @model_validator(mode="before")
    @classmethod
    def _empty_section_is_inert(cls, values: object) -> object:
        return {} if values is None else values


class Reaction(Settings):
    """The slot that gives the i-th reactant receives the i-th product."""

    reactants: tuple[str, ...] = Field(description="compounds; `empty` is one too")
    products: tuple[str, ...] = Field(description="one for each reactant")
    reward: Real = Field(0.0, description="paid in full to each player whose vesicle takes part")
    atoms: tuple[str, ...] = Field((), description="atoms that are true when any player's vesicle took part")
    agent_atoms: tuple[str, ...] = Field((), description="that player's own atoms, without `player_i_`")

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        count = len(self.reactants)
        if not 1 <= count <= MAX_REACTANTS:
            raise InputError(f"must list from 1 to {MAX_REACTANTS} compounds, not {count}", ["reactants"])
        if len(self.products) != count:
            raise InputError(
                f"must list one compound for each of the {count} reactants, not {len(self.products)}; "
                "fill up either side with empty",
                ["products"],
            )
        for key, atoms in (("atoms", self.atoms), ("agent_atoms", self.agent_atoms)):
            with section(key):
                _check_names(atoms)
                for atom in atoms:
                    if atom != atom.lower():
                        raise InputError(f"{atom!r} must be in lower case")
                    if atom in (*LIFECYCLE_ATOMS, RANDOM_END_ATOM):
                        raise InputError(f"{atom!r} is an atom of every substrate; choose another name")
                    if atom.startswith(_TAKEN_PREFIXES):
                        raise InputError(f"{atom!r} must not start with {' or '.join(_TAKEN_PREFIXES)}")
        return self


class Substrate(Settings):
    """A reaction graph and the map that it starts from. Build one from plain data with `parse`."""

    compounds: dict[str, Compound] = Field(
        description="by name, in the order of their ids from 2; list `empty` only to let it start reactions"
    )
    reactions: dict[str, Reaction] = Field(description="by name")
    molecules: dict[str, list[Cell]] = Field(
        default_factory=dict, description="each compound's starting cells, as [row, col]"
    )
    size: tuple[Side, Side] = Field((14, 25), description="rows and columns")

    @property
    def names(self) -> tuple[str, ...]:
        """The compounds by id."""
        return ("empty", "activated", *(name for name in self.compounds if name.lower() != "empty"))

    def compound_id(self, name: str) -> int:
        """The id of a compound that a slot can be given, which `activated` cannot."""
        ids = {known.lower(): index for index, known in enumerate(self.names) if index != ACTIVATED}
        if name.lower() == "activated":
            raise InputError("activated only marks a slot in mid-reaction, and cannot be used here")
        if name.lower() not in ids:
            raise InputError(f"this substrate has no compound {reprlib.repr(name)}; {suggest(name, ids)}")
        return ids[name.lower()]

    def draw_map(self, molecules: Mapping[str, Sequence[tuple[int, int]]]) -> Array:
        """uint8 (rows, cols): the ids of these molecules, with `empty` everywhere else."""
        ground = np.full(self.size, EMPTY, np.uint8)
        used: set[tuple[int, int]] = set()
        for name, cells in molecules.items():
            with section("molecules", name):
                compound = self.compound_id(name)
                for cell in cells:
                    take_cell(cell, self.size, used, "molecules")
                    ground[cell] = compound
        return ground

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        tables = (("compounds", self.compounds, MAX_COMPOUNDS), ("reactions", self.reactions, MAX_REACTIONS))
        for key, table, most in tables:
            with section(key):
                if not 1 <= len(table) <= most:
                    raise InputError(f"must have from 1 to {most} entries, not {len(table)}")
                _check_names(table)
        for name in self.compounds:
            with section("compounds", name):
                self.compound_id(name)
        for name, reaction in self.reactions.items():
            for key, compounds in (("reactants", reaction.reactants), ("products", reaction.products)):
                with section("reactions", name, key):
                    for compound in compounds:
                        self.compound_id(compound)
        self.draw_map(self.molecules)
        return self


def take_cell(cell: tuple[int, int], size: tuple[int, int], used: set[tuple[int, int]], things: str) -> None:
    """Add a cell to `used`, unless it is off the map or there already."""
    if not (0 <= cell[0] < size[0] and 0 <= cell[1] < size[1]):
        raise InputError(f"cell {reprlib.repr(cell)} is off the {size[0]} x {size[1]} map")
    if cell in used:
        raise InputError(f"two {things} are on cell {cell}")
    used.add(cell)


def _check_names(names: Iterable[str]) -> None:
    """Names become parts of atoms, in lower case."""
    visited = set()
    for name in names:
        if not _NAME.fullmatch(name) or f"_{name.lower()}".endswith("_ever"):
            raise InputError(
                f"{reprlib.repr(name)} is not a valid name: start with a letter, go on with at most 63 "
                "letters, digits and _, and do not end with _ever"
            )
        if name.lower() in visited:
            raise InputError(f"{name!r} is given twice; names ignore case")
        visited.add(name.lower())
