"""A scene, checked, as an RGB image or as text."""

import math
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from numbers import Real
from typing import Any, get_args

import numpy as np
from PIL import Image, ImageDraw

from gridfolk._base.errors import InputError, InputTypeError, suggest
from gridfolk._base.settings import whole_in_range
from gridfolk.engine import Array, FieldOfView, Scene, Shape, Sprite, WorldSpec
from gridfolk.rendering.sprites import INK, brightness, font, sprite_image

PAPER = (250, 250, 247)
_FRAME = (150, 152, 156)
_USUAL_SIDE = 800
_LARGEST_USUAL_CELL = 56
_LARGEST_SIDE = 8192
SMALLEST_RULED_CELL = 8
_NARROWEST_CAPTION = 160
_RULE_SHADE = 0.9
_HELD_OFFSET, _LARGEST_HELD = 0.27, 0.6

Placed = tuple[Sprite, float, float, float]
"""A sprite with the x and y of its centre and its width, all as shares of its cell."""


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
    for sprite, x, y, size in arrange(scene):
        _place(image, sprite, cell, (x, y), size)
    if cell >= SMALLEST_RULED_CELL:
        ImageDraw.Draw(image).rectangle((0, 0, image.width - 1, image.height - 1), outline=_FRAME)
    picture = np.array(image)
    if not scene.caption:
        return picture
    width = max(image.width, _NARROWEST_CAPTION)
    picture = np.pad(picture, ((0, 0), (0, width - image.width), (0, 0)), constant_values=255)
    return np.concatenate([picture, _caption(scene.caption, width)])


def arrange(scene: Scene) -> list[Placed]:
    """From the bottom up: things, then agents side by side, each with what it holds at its corner."""
    placed: list[Placed] = []
    crowds: dict[tuple[int, int], list[Sprite]] = defaultdict(list)
    held = _held(scene)
    for sprite in scene.sprites:
        if sprite.agent:
            crowds[sprite.row, sprite.col].append(sprite)
        elif sprite.index not in held:
            placed.append((sprite, 0.5, 0.5, sprite.size))
    for crowd in crowds.values():
        room = _seat_width(len(crowd))
        for sprite, (x, y) in zip(crowd, _seats(len(crowd)), strict=True):
            placed.append((sprite, x, y, sprite.size if len(crowd) == 1 else min(sprite.size, room)))
            offset = _HELD_OFFSET * room
            for thing in held.get(sprite.index, ()):
                placed.append((thing, x + offset, y + offset, min(thing.size, _LARGEST_HELD) * room))
    return placed


def _held(scene: Scene) -> dict[int | None, list[Sprite]]:
    """What each agent on the map holds."""
    indexed = [sprite for sprite in scene.sprites if sprite.index is not None]
    held: dict[int | None, list[Sprite]] = {sprite.index: [] for sprite in indexed if sprite.agent}
    for sprite in indexed:
        if not sprite.agent and sprite.index in held:
            held[sprite.index].append(sprite)
    return held


def with_indices(scene: Scene, spec: WorldSpec) -> Scene:
    """A checked scene whose agents have an `index`, where the world gives it or their number tells it.

    Those without a label get that index as one, so that they can be told apart.
    """
    validate_scene(scene)
    everyone, sprites = range(len(spec.agents)), list(scene.sprites)
    indices = [sprite.index for sprite in sprites if sprite.index is not None]
    for stated in indices:
        if stated not in everyone:
            raise InputError(f"a sprite's index is an agent's, from 0 to {everyone[-1]}, not {stated!r}")
    places = [place for place, sprite in enumerate(sprites) if sprite.agent]
    players = [index for group in spec.groups if not group.planner for index in everyone[group.members]]
    order = everyone if len(places) == len(everyone) else players
    for number, place in enumerate(places):
        sprite = sprites[place]
        index = order[number] if not indices and len(places) == len(order) else sprite.index
        if index is not None and (sprite.index is None or sprite.label == ""):
            sprites[place] = replace(sprite, index=index, label=str(sprite.label) or str(index))
    return replace(scene, sprites=sprites)


def _ground(scene: Scene, cell: int) -> Array:
    colors = np.empty((scene.height, scene.width, 3), np.uint8)
    colors[...] = PAPER if scene.ground is None else scene.ground
    pixels = colors.repeat(cell, axis=1).repeat(cell, axis=0)
    if cell >= SMALLEST_RULED_CELL:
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
    if cell >= SMALLEST_RULED_CELL and width % 2 == cell % 2:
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


_DARK = 0.4


def to_text(scene: Scene) -> str:
    """The map in columns, then the caption.

    A cell shows the glyph and label of its agents, joined by `+` and each followed by what it holds, or
    else those of its topmost sprite. An empty cell is `.`, or `#` where the ground is dark.
    """
    validate_scene(scene)
    dark = np.zeros((scene.height, scene.width), bool)
    if scene.ground is not None:
        dark = brightness(*np.moveaxis(scene.ground, -1, 0)) < _DARK
    cells = np.where(dark, "#", ".").tolist()
    occupied = set()
    for sprite, *_ in arrange(scene):
        text = f"{sprite.glyph or sprite.shape[0]}{sprite.label}"
        if (sprite.row, sprite.col) in occupied:
            text = f"{cells[sprite.row][sprite.col]}{'+' * sprite.agent}{text}"
        elif sprite.agent:
            occupied.add((sprite.row, sprite.col))
        cells[sprite.row][sprite.col] = text
    width = max(len(text) for line in cells for text in line)
    lines = [" ".join(text.ljust(width) for text in line).rstrip() for line in cells]
    return "\n".join([*lines, scene.caption] if scene.caption else lines)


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
        _check_color(sprite.color)
        if sprite.shape not in _SHAPES:
            raise InputError(f"unknown shape {sprite.shape!r}; {suggest(sprite.shape, _SHAPES)}")
        if not (0 <= sprite.row < scene.height and 0 <= sprite.col < scene.width):
            raise InputError(
                f"a {sprite.shape} at ({sprite.row}, {sprite.col}) is off the {shape[0]}x{shape[1]} map"
            )
        if sprite.facing not in (None, 0, 1, 2, 3):
            raise InputError(f"a sprite faces NORTH, EAST, SOUTH or WEST, not {sprite.facing!r}")
    _validate_details(scene)


def _check_color(color: Any) -> None:
    if isinstance(color, str) or len(color) != 3 or min(color) < 0 or max(color) > 255:
        raise InputError(f"a color is three numbers from 0 to 255, not {color!r}")


def _validate_details(scene: Scene) -> None:
    if not all(isinstance(part, Mapping) for part in (scene.legend, scene.series, *scene.facts)):
        raise InputTypeError("a scene's legend and series are dicts, and its facts a list of dicts")
    for color in scene.legend.values():
        _check_color(color)
    for name, value in scene.series.items():
        if not isinstance(value, Real | np.bool_):
            raise InputTypeError(f"a scene's series {name!r} must be a number, not {type(value).__name__}")
    for view in scene.views:
        if not isinstance(view, FieldOfView | None):
            raise InputTypeError(f"a scene's views are FieldOfView or None, not {type(view).__name__}")
        if view and view.mask is not None and np.shape(view.mask) != (view.height, view.width):
            shapes = f"{(view.height, view.width)}, not {np.shape(view.mask)}"
            raise InputError(f"the mask of a field of view must have shape {shapes}")
