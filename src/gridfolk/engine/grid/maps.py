"""Maps written as text, and the tiles that their characters stand for."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from gridfolk._base.errors import InputError
from gridfolk._base.limits import MAX_MAP_SIDE
from gridfolk.engine.arrays import Array
from gridfolk.engine.scene import Color, Shape

MAX_TILES = 255


@dataclass(frozen=True)
class Tile:
    """A kind of cell. Tiles are numbered from 1 in the legend's order, and 0 stands for off the map."""

    name: str
    color: Color = (250, 250, 247)
    shape: Shape | None = None
    """With a shape, it is drawn as a thing that lies on the legend's first tile."""
    solid: bool = False
    """Whether it stops agents and beams."""


def read_map(text: str, known: Iterable[str]) -> Array:
    """The characters of a map, (rows, cols). Spaces, and blank lines at both ends, do not count."""
    lines, known = text.strip().replace(" ", "").splitlines(), list(known)
    if not lines:
        raise InputError("is empty")
    if max(len(lines), len(lines[0])) > MAX_MAP_SIDE:
        raise InputError(f"is {len(lines)} x {len(lines[0])}, and a side has at most {MAX_MAP_SIDE} cells")
    for row, line in enumerate(lines):
        for character in sorted(set(line).difference(known), key=line.index):
            raise InputError(f"row {row} has the unknown character {character!r}; choices: {' '.join(known)}")
        if len(line) != len(lines[0]):
            raise InputError(f"is ragged: row {row} has {len(line)} cells, and row 0 has {len(lines[0])}")
    return np.array([list(line) for line in lines])


def tile_numbers(legend: Mapping[str, Tile]) -> dict[str, int]:
    """The number of each character's tile. A key of the legend may list several characters."""
    if not 1 <= len(legend) <= MAX_TILES or not all(isinstance(tile, Tile) for tile in legend.values()):
        raise InputError(f"must map characters to between 1 and {MAX_TILES} Tile objects")
    characters, names = "".join(legend), [tile.name for tile in legend.values()]
    for kind, entries in (("character", characters), ("name", names)):
        for repeated in (entry for entry in entries if entries.count(entry) > 1):
            raise InputError(f"the {kind} {repeated!r} is used twice")
    return {character: number for number, key in enumerate(legend, 1) for character in key}
