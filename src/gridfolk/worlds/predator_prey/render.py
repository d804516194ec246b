"""Pictures: predators are red diamonds and prey green discs, each with its number on its side."""

import functools
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from PIL import Image

from gridfolk.engine import Array, Color, FieldOfView, Scene, Shape, Sprite
from gridfolk.rendering import draw
from gridfolk.worlds.predator_prey.state import BYSTANDER, PREDATOR, PREY, role_of

MAX_WINDOW = 8192
_LARGEST_CELL = 512
# The red and the green are Okabe and Ito's, which colour-blind readers can tell apart.
_LOOKS: dict[int, tuple[Shape, Color, str, float]] = {
    PREDATOR: ("diamond", (213, 94, 0), "P", 0.96),
    PREY: ("circle", (0, 158, 115), "Y", 0.8),
    BYSTANDER: ("triangle", (0, 114, 178), "B", 0.9),
}
_CAPTURED = (200, 212, 206)
_ROCK = (72, 74, 79)
_WHITE = 255


def scene_of(agents: Sequence[Any], state: Any, row: int) -> Scene:
    rocks = state.obstacles[row].tolist()
    sprites = [Sprite(y, x, "square", _ROCK, glyph="#", size=1.0, name="obstacle") for x, y in rocks]
    numbers: Counter[int] = Counter()
    for index, (agent, (x, y)) in enumerate(zip(agents, state.position[row].tolist(), strict=True)):
        shape, color, glyph, width = _LOOKS[role := role_of(agent.agent_type)]
        numbers[role] += 1
        sprite = Sprite(y, x, shape, color, str(numbers[role]), glyph, width, agent=True, index=index)
        if state.captured[row, index]:
            sprite = replace(sprite, color=_CAPTURED, glyph="x", name="captured")
        sprites.append(sprite)
    size = state.board.shape[1]
    return Scene(size, size, sprites, np.full((size, size, 3), _WHITE, np.uint8))


def view_of(x: int, y: int, radius: float | None, size: int) -> FieldOfView | None:
    """The cells within a Manhattan distance, if that is known."""
    if radius is None:
        return None
    if radius >= 2 * (size - 1):
        return FieldOfView(0, 0, size, size)
    return FieldOfView.around(y, x, int(radius), _diamond(int(radius)))


@functools.lru_cache(maxsize=4)
def _diamond(radius: int) -> Array:
    gaps = np.abs(np.arange(-radius, radius + 1))
    return gaps[:, None] + gaps <= radius


def square_picture(scene: Scene, pixels: int) -> Array:
    picture = draw(scene, min(max(pixels // scene.width, 1), _LARGEST_CELL))
    return np.array(Image.fromarray(picture).resize((pixels, pixels), Image.Resampling.LANCZOS))
