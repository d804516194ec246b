"""Pictures: predators red and prey green, with the team's number choosing the shade and the shape."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from PIL import Image

from gridfolk.engine import Array, Color, Scene, Shape, Sprite
from gridfolk.rendering import draw
from gridfolk.worlds.predator_prey.observations.base import ObservationBuilder
from gridfolk.worlds.predator_prey.state import BYSTANDER, PREDATOR, PREY, role_of

MAX_WINDOW = 8192
_LARGEST_CELL = 512
_SHAPES: tuple[Shape, ...] = ("circle", "square", "triangle", "star", "diamond")
_SHADES: dict[int, tuple[Color, ...]] = {
    PREDATOR: ((214, 40, 40), (160, 20, 35), (240, 105, 85)),
    PREY: ((45, 165, 75), (20, 115, 65), (115, 200, 95)),
    BYSTANDER: ((0, 114, 178), (20, 70, 130), (86, 180, 233)),
}
_GLYPHS = {PREDATOR: "P", PREY: "Y", BYSTANDER: "B"}
_CAPTURED = (185, 205, 185)
_ROCK = (58, 58, 64)
_WHITE = 255


def scene_of(agents: Sequence[Any], state: Any, row: int, caption: str = "") -> Scene:
    sprites = [Sprite(y, x, "square", _ROCK, glyph="#", size=1.0) for x, y in state.obstacles[row].tolist()]
    for agent, (x, y), captured in zip(
        agents, state.position[row].tolist(), state.captured[row], strict=True
    ):
        role, team = (
            role_of(agent.agent_type),
            int(ObservationBuilder._team_features(agent.agent_team)[1]) - 1,
        )
        color = _CAPTURED if captured else _SHADES[role][team % len(_SHADES[role])]
        glyph = "x" if captured else _GLYPHS[role]
        sprites.append(Sprite(y, x, _SHAPES[team % len(_SHAPES)], color, glyph=glyph, agent=True))
    size = state.board.shape[1]
    return Scene(size, size, sprites, np.full((size, size, 3), _WHITE, np.uint8), caption)


def square_picture(scene: Scene, pixels: int) -> Array:
    picture = draw(scene, min(max(pixels // scene.width, 1), _LARGEST_CELL))
    return np.array(Image.fromarray(picture).resize((pixels, pixels), Image.Resampling.LANCZOS))
