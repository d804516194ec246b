"""A scene as an RGB image."""

import math
from collections import defaultdict

import numpy as np
from PIL import Image, ImageDraw

from gridfolk._base.settings import whole_in_range
from gridfolk.engine._arrays import Array
from gridfolk.engine._scene import Scene, Sprite
from gridfolk.rendering._sprites import INK, font, sprite_image
from gridfolk.rendering._validation import validate_scene

_PAPER = (250, 250, 247)
_FRAME = (150, 152, 156)
_USUAL_SIDE = 800
_LARGEST_USUAL_CELL = 56
_LARGEST_SIDE = 8192
_SMALLEST_RULED_CELL = 8
_NARROWEST_CAPTION = 160
_RULE_SHADE = 0.9


def draw(scene: Scene, cell: int | None = None) -> Array:
    """A new uint8 (height, width, 3) image, with `cell` pixels a cell and the caption under the map.

    By default a cell is as large as keeps the map within about 800 pixels, and at most 56.
    """
    validate_scene(scene)
    longest = max(scene.height, scene.width)
    if cell is None:
        cell = min(max(_USUAL_SIDE // longest, 1), _LARGEST_USUAL_CELL)
    cell = whole_in_range("cell", cell, 1, max(1, min(512, _LARGEST_SIDE // longest)))
    image = Image.fromarray(_ground(scene, cell))
    crowds: dict[tuple[int, int], list[Sprite]] = defaultdict(list)
    for sprite in scene.sprites:
        if sprite.agent:
            crowds[sprite.row, sprite.col].append(sprite)
        else:
            _place(image, sprite, cell, (0.5, 0.5), sprite.size)
    for crowd in crowds.values():
        for sprite, centre in zip(crowd, _seats(len(crowd)), strict=True):
            size = sprite.size if len(crowd) == 1 else min(sprite.size, _seat_width(len(crowd)))
            _place(image, sprite, cell, centre, size)
    if cell >= _SMALLEST_RULED_CELL:
        ImageDraw.Draw(image).rectangle((0, 0, image.width - 1, image.height - 1), outline=_FRAME)
    picture = np.array(image)
    if not scene.caption:
        return picture
    width = max(image.width, _NARROWEST_CAPTION)
    picture = np.pad(picture, ((0, 0), (0, width - image.width), (0, 0)), constant_values=255)
    return np.concatenate([picture, _caption(scene.caption, width)])


def _ground(scene: Scene, cell: int) -> Array:
    colors = np.empty((scene.height, scene.width, 3), np.uint8)
    colors[...] = _PAPER if scene.ground is None else scene.ground
    pixels = colors.repeat(cell, axis=1).repeat(cell, axis=0)
    if cell >= _SMALLEST_RULED_CELL:
        ruled = (colors * _RULE_SHADE).astype(np.uint8)
        pixels[::cell] = ruled.repeat(cell, axis=1)
        pixels[:, ::cell] = ruled.repeat(cell, axis=0)
    return pixels


def _seat_width(count: int) -> float:
    # Two sit on the diagonal, where each has more room than in a row.
    return 0.58 if count == 2 else 1 / math.ceil(math.sqrt(count))


def _seats(count: int) -> list[tuple[float, float]]:
    """The (x, y) centres of agents that share a cell, as shares of the cell."""
    if count == 2:
        return [(0.3, 0.3), (0.7, 0.7)]
    across = math.ceil(math.sqrt(count))
    top = (1 - math.ceil(count / across) / across) / 2
    return [((k % across + 0.5) / across, top + (k // across + 0.5) / across) for k in range(count)]


def _place(image: Image.Image, sprite: Sprite, cell: int, centre: tuple[float, float], size: float) -> None:
    # On a very large map a sprite fills its cell, or it would fade from sight.
    width = cell if cell < 4 else max(2, round(cell * min(size, 2.0)))
    if cell >= _SMALLEST_RULED_CELL and width % 2 == cell % 2:
        width -= 1  # so that it is centred between the rules
    red, green, blue = (int(part) for part in sprite.color)
    stamp = sprite_image(sprite.shape, (red, green, blue), str(sprite.label), sprite.facing, width)
    left = int((int(sprite.col) + centre[0]) * cell - width / 2 + 0.5)
    top = int((int(sprite.row) + centre[1]) * cell - width / 2 + 0.5)
    image.paste(stamp, (left, top), stamp)


def _caption(text: str, width: int) -> Array:
    """A strip whose height depends only on the number of lines, so that frames keep their size."""
    lines = text.splitlines()
    usual = min(max(width // 30, 11), 18)
    pitch = 2 * round(usual * 0.7)
    strip = Image.new("RGB", (width, pitch * len(lines) + 6), (255, 255, 255))
    pen = ImageDraw.Draw(strip)
    longest = max(font(usual).getlength(line) for line in lines)
    size = min(usual, max(7, int(usual * (width - 12) / max(longest, 1))))
    for number, line in enumerate(lines):
        pen.text((6, 3 + pitch * (number + 0.5)), line, fill=INK, font=font(size), anchor="lm")
    return np.asarray(strip)
