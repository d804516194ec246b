"""Map layouts: users' files, and the bundled ones, which are drawn from the recipes below."""

import functools
import math
import os
import random
import warnings
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gridfolk._base.errors import InputError, suggest
from gridfolk._base.files import read_text
from gridfolk.engine import Array

WOOD, STONE, WATER, BARE = "W", "S", "@", " "
_SUFFIX = ".txt"
_EXPECTED = f"{WOOD}{STONE}{WATER}{BARE};.-_0"


class _Recipe(NamedTuple):
    side: int
    wood: tuple[int, int, int, int]
    """Sources in the top left, top right, bottom left and bottom right quarter."""
    stone: tuple[int, int, int, int]
    row_gaps: tuple[int, ...] | None = None
    """Where the water across the middle is crossed. None means no water."""
    column_gaps: tuple[int, ...] | None = None


def _gaps(*spans: tuple[int, int]) -> tuple[tuple[int, ...], tuple[int, ...]]:
    gaps = tuple(index for first, last in spans for index in range(first, last + 1))
    return gaps, gaps


_SMALL = (25, (11, 9, 0, 0), (8, 0, 12, 0))
_LARGE = (40, (27, 22, 0, 0), (20, 0, 31, 0))
BUNDLED = {
    "quadrant_25x25_20each_30clump": _Recipe(*_SMALL, *_gaps((5, 8), (16, 19))),
    "quadrant_25x25_20each_30clump_no_water": _Recipe(*_SMALL),
    "closed_quadrant_25x25_20each_30clump": _Recipe(*_SMALL, *_gaps()),
    "quadrant_40x40_50each": _Recipe(*_LARGE, *_gaps((8, 13), (26, 31))),
    "quadrant_40x40_50each_no_water": _Recipe(*_LARGE),
    "env-pure_and_mixed-15x15": _Recipe(15, (12, 0, 11, 0), (6, 0, 0, 6), *_gaps((4, 5), (10, 11))),
    "env-pure_and_mixed-25x25": _Recipe(25, (22, 0, 21, 0), (15, 0, 0, 30), *_gaps((4, 6), (19, 21))),
    "env-pure_and_mixed-40x40": _Recipe(40, (17, 4, 0, 6), (0, 5, 25, 6)),
    "uniform_25x25_25each_65clump": _Recipe(25, (0, 0, 11, 16), (0, 24, 0, 0)),
    "top_wood_bottom_stone_14x14": _Recipe(14, (6, 3, 0, 0), (0, 0, 4, 5)),
    "quadrant_8x8_4each_8clump": _Recipe(9, (7, 6, 0, 0), (3, 1, 5, 0), (2, 6), ()),
}


def load_layout(name_or_path: str | os.PathLike[str], height: int, width: int) -> Array:
    """An array of characters (height, width), with the layout at its top left."""
    name = os.fspath(name_or_path)
    recipe = BUNDLED.get(name.lower().removesuffix(_SUFFIX))
    if recipe is None and not os.path.exists(name):
        hint = suggest(Path(name).name, (known + _SUFFIX for known in BUNDLED))
        raise InputError(f"{name!r} is neither a file nor a bundled layout; {hint}")
    lines = parse_layout(read_text(name), name) if recipe is None else _draw(recipe)
    size = len(lines), max(map(len, lines), default=0)
    if size[0] > height or size[1] > width:
        raise InputError(
            f"{name} is {size[0]} x {size[1]}, which does not fit a world_size of {height} x {width}"
        )
    cells = np.full((height, width), BARE)
    for row, line in enumerate(lines):
        cells[row, : len(line)] = list(line)
    return cells


def parse_layout(text: str, name: str) -> list[str]:
    """Rows end with ";", or with line breaks if there is none."""
    if not text.strip():
        warnings.warn(f"{name} is empty, so the map is bare", stacklevel=1)
    lines = dict(enumerate(text.rstrip().split("\n"), 1))
    for number, line in lines.items():
        if strange := [char for char in line.rstrip() if char not in _EXPECTED]:
            warnings.warn(
                f"{name}, line {number}: {strange[0]!r} is read as one bare cell. The others are "
                f"{WOOD} (wood), {STONE} (stone) and {WATER} (water), in upper case",
                stacklevel=1,
            )
            break
    if ";" not in text:
        return [line.rstrip() for line in lines.values()]
    filled = {number: line for number, line in lines.items() if line.strip()}
    for number in [number for number, line in filled.items() if not line.rstrip().endswith(";")][:1]:
        if number != max(filled):
            warnings.warn(
                f"{name}, line {number}: without a ';' the row runs on to the next line", stacklevel=1
            )
    joined = "".join(line.rstrip() if line.rstrip().endswith(";") else line for line in filled.values())
    return joined.removesuffix(";").split(";")


@functools.cache
def _draw(recipe: _Recipe) -> list[str]:
    side = recipe.side
    cells = np.full((side, side), BARE)
    if recipe.row_gaps is not None:
        middle = slice((side - 1) // 2, side // 2 + 1)
        cells[middle, [index not in recipe.row_gaps for index in range(side)]] = WATER
        cells[[index not in (recipe.column_gaps or ()) for index in range(side)], middle] = WATER
    # Python promises that `random()` gives the same numbers in every version.
    stream = random.Random(side)
    span = (side - 1) // 2
    quarters = (cells, cells[:, ::-1], cells[::-1], cells[::-1, ::-1])
    for quarter, wood, stone in zip(quarters, recipe.wood, recipe.stone, strict=True):
        _clump(quarter[:span, :span], WOOD, wood, (0.15, 0.45) if stone else (0.25, 0.3), stream)
        _clump(quarter[:span, :span], STONE, stone, (0.45, 0.15) if wood else (0.3, 0.25), stream)
    return ["".join(line) for line in cells]


def _clump(quarter: Array, kind: str, count: int, centre: tuple[float, float], stream: random.Random) -> None:
    """Take the free cells nearest to `centre`, give or take some noise. The outer corner is (0, 0)."""
    span, looseness = len(quarter), 1.5 * math.sqrt(count)
    row, col = (share * span for share in centre)
    distances = {
        (r, c): math.sqrt((r - row) ** 2 + (c - col) ** 2) + looseness * stream.random()
        for r, c in np.argwhere(quarter == BARE).tolist()
    }
    for cell in sorted(distances, key=distances.__getitem__)[:count]:
        quarter[cell] = kind
