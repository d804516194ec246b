"""What a world hands to the renderer."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from gridfolk.engine.arrays import Array

Color = tuple[int, int, int]
Shape = Literal["circle", "square", "triangle", "diamond", "star", "apple", "house"]

AGENT_COLORS: tuple[Color, ...] = (
    (0, 114, 178),
    (230, 159, 0),
    (0, 158, 115),
    (204, 121, 167),
    (86, 180, 233),
    (213, 94, 0),
    (110, 80, 170),
    (120, 120, 120),
)
"""Mostly Okabe and Ito's palette, which colour-blind readers can tell apart."""


@dataclass(frozen=True)
class Sprite:
    """One thing on a cell."""

    row: int
    col: int
    shape: Shape
    color: Color
    label: str = ""
    """A few characters drawn on it, such as a level."""
    glyph: str = ""
    """The character for it in text pictures. By default the shape's initial."""
    size: float = 0.8
    """Its width, as a share of the cell's."""
    facing: int | None = None
    """`NORTH`, `EAST`, `SOUTH` or `WEST`, drawn as a pointer."""
    agent: bool = False
    """Agents that share a cell are drawn side by side. Other sprites lie under them, in order."""


@dataclass(frozen=True)
class Scene:
    """One world at one moment."""

    height: int
    width: int
    sprites: Sequence[Sprite] = ()
    ground: Array | None = None
    """uint8 (height, width, 3): the colour of each cell. By default near white."""
    caption: str = ""
