"""What a world hands to the renderer."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, Self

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
    """Agents that share a cell are drawn side by side. What none holds lies under them, in order."""
    name: str = ""
    """What the legend calls it, such as `food` or `captured`. Agents are listed anyway."""
    index: int | None = None
    """The agent that it shows or, if it is no `agent`, that holds it. By default agents come in order."""


@dataclass(frozen=True)
class FieldOfView:
    """The rectangle of cells that an agent sees. It may reach past the edges of the map."""

    top: int
    left: int
    height: int
    width: int
    mask: Array | None = None
    """bool (height, width), where the agent sees only some of those cells."""

    @classmethod
    def around(cls, row: int, col: int, radius: int, mask: Array | None = None) -> Self:
        return cls(row - radius, col - radius, 2 * radius + 1, 2 * radius + 1, mask)

    @classmethod
    def facing(cls, row: int, col: int, direction: int, ahead: int, behind: int, aside: int) -> Self:
        """A window that turns with an agent who faces `NORTH`, `EAST`, `SOUTH` or `WEST`."""
        reach = (ahead, aside, behind, aside)
        up, right, down, left = (reach[(side - direction) % 4] for side in range(4))
        return cls(row - up, col - left, up + 1 + down, left + 1 + right)


@dataclass(frozen=True)
class Scene:
    """One world at one moment. A world without a map gives a scene of one cell."""

    height: int
    width: int
    sprites: Sequence[Sprite] = ()
    ground: Array | None = None
    """uint8 (height, width, 3): the colour of each cell. By default near white."""
    caption: str = ""
    legend: Mapping[str, Color] = field(default_factory=dict, hash=False)
    """What colours of the ground mean, as in `{"water": (150, 200, 235)}`."""
    facts: Sequence[Mapping[str, float | str]] = ()
    """For each agent in order, what the replay page tells of it, such as its level. By default, its infos."""
    views: Sequence[FieldOfView | None] = ()
    """For each agent in order, what it sees."""
    series: Mapping[str, float] = field(default_factory=dict, hash=False)
    """Numbers about the whole world, to chart over time. `price/Wood` and `price/Stone` share a chart."""
