"""The frames of an episode's GIF: the map, who is who, what is what, the step and the verdict."""

import functools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw

from gridfolk.engine import Array, Scene, Sprite
from gridfolk.rendering.drawing import SMALLEST_RULED_CELL, draw
from gridfolk.rendering.sprites import INK, font, sprite_image

_TEXT, _PITCH, _ICON, _MARGIN = 14, 24, 20, 12
_FAINT = (96, 102, 110)
_MAP_SIDE, _LARGEST_CELL = 640, 56
_MOST_AGENTS, _MOST_THINGS, _MOST_LETTERS = 12, 20, 32


class Still(NamedTuple):
    scene: Scene
    lines: Sequence[str]
    """What stands under the map."""
    standings: Sequence[str]
    """What stands beside each agent's name."""


def has_map(scene: Scene) -> bool:
    return scene.height * scene.width > 1


def legend_of(scenes: Iterable[Scene]) -> dict[str, Sprite]:
    """One sprite for each name in some scenes. A colour of the ground is a square that fills its cell."""
    things: dict[str, Sprite] = {}
    grounds: dict[str, Sprite] = {}
    for scene in scenes:
        for sprite in scene.sprites:
            if sprite.name:
                first = things.setdefault(str(sprite.name), sprite)
                if first.label and (first.agent or first.label != sprite.label):
                    things[str(sprite.name)] = replace(first, label="")
        for name in scene.legend.keys() - grounds.keys():
            grounds[name] = Sprite(0, 0, "square", scene.legend[name], size=1)
    return dict(sorted(things.items())) | {str(name): grounds[name] for name in sorted(grounds, key=str)}


def annotated_frames(stills: Sequence[Still], agents: Sequence[str]) -> Iterator[Array]:
    """Images of one size."""
    first, shown = stills[0].scene, range(min(len(agents), _MOST_AGENTS))
    things = list(legend_of(still.scene for still in stills).items()) if has_map(first) else []
    names = [*_listed(agents, _MOST_AGENTS), "", *_listed([name for name, _ in things], _MOST_THINGS)]
    gap = len(_listed(agents, _MOST_AGENTS))
    cell = min(max(_MAP_SIDE // max(first.height, first.width), 1), _LARGEST_CELL) if has_map(first) else 0
    left = _MARGIN + (first.width * cell + 2 * _MARGIN if cell else 0)
    name_at = left + (_ICON + 8 if cell else 0)
    standing_at = name_at + _widest(names[: len(shown)]) + _MARGIN
    width = _MARGIN + max(
        standing_at + _widest(still.standings[agent] for still in stills for agent in shown),
        name_at + _widest(names),
        _MARGIN + _widest(line for still in stills for line in still.lines),
    )
    foot = 2 * _MARGIN + max(first.height * cell, _PITCH * (len(names) - (not things)))
    blank = Image.new("RGB", (width, foot + _PITCH * max(len(still.lines) for still in stills) + 6), "white")
    if 0 < cell < SMALLEST_RULED_CELL:
        corner = (_MARGIN + first.width * cell, _MARGIN + first.height * cell)
        ImageDraw.Draw(blank).rectangle((_MARGIN - 1, _MARGIN - 1, *corner), outline=_FAINT)
    for line, name in enumerate(names):
        _write(blank, name, name_at, _MARGIN + _PITCH * line)
    for line, (_, sprite) in enumerate(things[:_MOST_THINGS], gap + 1):
        _put_icon(blank, sprite, left, line)
    for scene, lines, standings in stills:
        image = blank.copy()
        if cell:
            image.paste(Image.fromarray(draw(replace(scene, caption=""), cell)), (_MARGIN, _MARGIN))
            for sprite in scene.sprites:
                if sprite.agent and sprite.index is not None and sprite.index in shown:
                    _put_icon(image, sprite, left, sprite.index)
        for agent in shown:
            _write(image, standings[agent], standing_at, _MARGIN + _PITCH * agent, _FAINT)
        for line, text in enumerate(lines):
            _write(image, text, _MARGIN, foot + _PITCH * line - 4)
        yield np.asarray(image)


def _listed(names: Sequence[str], most: int) -> list[str]:
    short = [name if len(name) <= _MOST_LETTERS else f"{name[: _MOST_LETTERS - 1]}…" for name in names[:most]]
    return short + [f"and {len(names) - most} more"] * (len(names) > most)


def _put_icon(image: Image.Image, sprite: Sprite, left: int, line: int) -> None:
    icon = sprite_image(sprite.shape, tuple(map(int, sprite.color)), str(sprite.label), None, _ICON)
    image.paste(icon, (left, _MARGIN + _PITCH * line + (_PITCH - _ICON) // 2), icon)


@functools.lru_cache(maxsize=1024)
def _lettering(text: str) -> Image.Image:
    """A mask of one line. Setting type is slow, and most lines recur in every frame."""
    text = text.replace("\n", " ")
    mask = Image.new("L", (int(font(_TEXT).getlength(text)) + 2, _PITCH))
    ImageDraw.Draw(mask).text((0, _PITCH / 2), text, fill=255, font=font(_TEXT), anchor="lm")
    return mask


def _widest(texts: Iterable[str]) -> int:
    return max((_lettering(text).width for text in texts), default=0)


def _write(image: Image.Image, text: str, left: int, top: int, ink: tuple[int, int, int] = INK) -> None:
    image.paste(ink, (left, top), _lettering(text))
