"""The mistakes that a world's `tiles` can make, named before anything is drawn."""

from typing import get_args

import numpy as np

from gridfolk._base.errors import InputError, InputTypeError, suggest
from gridfolk.engine._scene import Scene, Shape, Sprite

_SHAPES = get_args(Shape)


def validate_scene(scene: Scene) -> None:
    if not isinstance(scene, Scene):
        raise InputTypeError(f"only a Scene can be drawn, not {type(scene).__name__}")
    if scene.height < 1 or scene.width < 1:
        raise InputError(f"a scene needs at least one cell, not {scene.height}x{scene.width}")
    shape = (scene.height, scene.width, 3)
    if scene.ground is not None and np.shape(scene.ground) != shape:
        raise InputError(f"a scene's ground must have shape {shape}, not {np.shape(scene.ground)}")
    for sprite in scene.sprites:
        if not isinstance(sprite, Sprite):
            raise InputTypeError(f"a scene holds only Sprite objects, not {type(sprite).__name__}")
        if (
            isinstance(sprite.color, str)
            or len(sprite.color) != 3
            or not all(0 <= c <= 255 for c in sprite.color)
        ):
            raise InputError(f"a sprite's color is three numbers from 0 to 255, not {sprite.color!r}")
        if sprite.shape not in _SHAPES:
            raise InputError(f"unknown shape {sprite.shape!r}; {suggest(sprite.shape, _SHAPES)}")
        if not (0 <= sprite.row < scene.height and 0 <= sprite.col < scene.width):
            raise InputError(
                f"a {sprite.shape} at ({sprite.row}, {sprite.col}) is off the {shape[0]}x{shape[1]} map"
            )
        if sprite.facing not in (None, 0, 1, 2, 3):
            raise InputError(f"a sprite faces NORTH, EAST, SOUTH or WEST, not {sprite.facing!r}")
