"""A scene as text."""

import numpy as np

from gridfolk.engine._scene import Scene
from gridfolk.rendering._sprites import brightness
from gridfolk.rendering._validation import validate_scene

_DARK = 0.4


def to_text(scene: Scene) -> str:
    """The map in columns, then the caption.

    A cell shows the glyph and label of its agents, joined by `+`, or else those of its topmost sprite.
    An empty cell is `.`, or `#` where the ground is dark.
    """
    validate_scene(scene)
    dark = np.zeros((scene.height, scene.width), bool)
    if scene.ground is not None:
        dark = brightness(*np.moveaxis(scene.ground, -1, 0)) < _DARK
    cells = np.where(dark, "#", ".").tolist()
    occupied = set()
    for sprite in sorted(scene.sprites, key=lambda sprite: sprite.agent):
        text = f"{sprite.glyph or sprite.shape[0]}{sprite.label}"
        if (sprite.row, sprite.col) in occupied:
            text = f"{cells[sprite.row][sprite.col]}+{text}"
        elif sprite.agent:
            occupied.add((sprite.row, sprite.col))
        cells[sprite.row][sprite.col] = text
    width = max(len(text) for line in cells for text in line)
    lines = [" ".join(text.ljust(width) for text in line).rstrip() for line in cells]
    return "\n".join([*lines, scene.caption] if scene.caption else lines)
