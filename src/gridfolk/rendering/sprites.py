"""Sprites as small antialiased images. Each is drawn once, large, then scaled down and kept."""

import functools
import importlib.util
import math
from pathlib import Path
from typing import Any

from PIL import Image, ImageDraw, ImageFont

from gridfolk.engine import Color

Point = tuple[float, float]

INK = (33, 37, 41)
_OVERSAMPLING = 4
_SMALLEST_LABEL = 7
_SMALLEST_OUTLINED = 8


def _ring(radii: list[float], centre: Point = (0, 0)) -> list[Point]:
    """Points at equal angles, clockwise from the top."""
    turn = 2 * math.pi / len(radii)
    return [
        (centre[0] + radius * math.sin(k * turn), centre[1] - radius * math.cos(k * turn))
        for k, radius in enumerate(radii)
    ]


def _apple() -> list[Point]:
    """A disc with a deep dent at the top and a shallow one below."""
    dents = [0.24 * math.exp(-min(k, 96 - k) / 3.5) + 0.1 * math.exp(-abs(k - 48) / 3) for k in range(96)]
    return _ring([0.92 - dent for dent in dents], (0, 0.1))


# Outlines lie within -1..1, x rightwards and y downwards. With each go the label's y and its height.
_FIGURES: dict[str, tuple[list[Point], float, float]] = {
    "circle": (_ring([1.0] * 96), 0.0, 1.2),
    "square": ([(-1, -1), (1, -1), (1, 1), (-1, 1)], 0.0, 1.2),
    "triangle": ([(0, -0.95), (1, 0.85), (-1, 0.85)], 0.3, 0.9),
    "diamond": (_ring([1.0] * 4), 0.0, 0.95),
    "star": (_ring([1.05, 0.56] * 5, (0, 0.08)), 0.1, 0.85),
    "apple": (_apple(), 0.17, 1.1),
    "house": (
        [(0, -1), (1, -0.1), (0.76, -0.1), (0.76, 0.92), (-0.76, 0.92), (-0.76, -0.1), (-1, -0.1)],
        0.24,
        1.0,
    ),
}
_STEM = [(-0.06, -0.5), (-0.16, -0.96), (-0.02, -1.0), (0.07, -0.5)]
_LEAF = [(0.04, -0.7), (0.14, -0.94), (0.36, -1.02), (0.6, -0.98), (0.48, -0.78), (0.26, -0.68)]
_POINTER = [(0, -1.0), (0.36, -0.6), (-0.36, -0.6)]
_BODY_BEHIND_POINTER = 0.8


def outlines() -> dict[str, Any]:
    """The figures above, for the replay page to draw the same ones."""

    def short(points: list[Point]) -> list[Point]:
        return [(round(x, 3), round(y, 3)) for x, y in points]

    shapes = {name: [short(points), *label] for name, (points, *label) in _FIGURES.items()}
    return {"shapes": shapes, "stem": _STEM, "leaf": _LEAF, "pointer": _POINTER}


@functools.lru_cache(maxsize=128)
def font(size: int, bold: bool = False) -> Any:
    """Matplotlib's DejaVu Sans, which is the same on every machine, found without importing it."""
    package = importlib.util.find_spec("matplotlib")
    name = "DejaVuSans-Bold.ttf" if bold else "DejaVuSans.ttf"
    if package is not None and package.origin is not None:
        path = Path(package.origin).parent / "mpl-data" / "fonts" / "ttf" / name
        if path.is_file():
            return ImageFont.truetype(path, size)
    return ImageFont.load_default(size)


def brightness(red: Any, green: Any, blue: Any) -> Any:
    """From 0 to 1, as the eye sees it."""
    return (0.299 * red + 0.587 * green + 0.114 * blue) / 255


@functools.lru_cache(maxsize=4096)
def sprite_image(shape: str, color: Color, label: str, facing: int | None, width: int) -> Image.Image:
    """An RGBA image, `width` pixels square."""
    side = width * _OVERSAMPLING
    image = Image.new("RGBA", (side, side))
    pen = ImageDraw.Draw(image)
    edge = tuple(int(part * 0.62) for part in color)
    line = max(_OVERSAMPLING, side // 28) if width >= _SMALLEST_OUTLINED else 0
    radius = (side - line) / 2
    body = radius if facing is None else radius * _BODY_BEHIND_POINTER

    def placed(points: list[Point], scale: float) -> list[Point]:
        return [((side - 1) / 2 + x * scale, (side - 1) / 2 + y * scale) for x, y in points]

    if facing is not None:
        pointer = _POINTER
        for _ in range(facing):
            pointer = [(-y, x) for x, y in pointer]
        pen.polygon(placed(pointer, side / 2), fill=INK)
    if shape == "apple":
        pen.polygon(placed(_STEM, body), fill=(101, 67, 33))
    outline, label_y, label_height = _FIGURES[shape]
    points = placed(outline, body)
    pen.polygon(points, fill=color)
    if line:
        pen.line([*points, *points[:2]], fill=edge, width=line, joint="curve")
    if shape == "apple":
        pen.polygon(placed(_LEAF, body), fill=(58, 140, 60))
    if label:
        ink = INK if brightness(*color) > 0.55 else (255, 255, 255)
        _write(pen, label, placed([(0, label_y)], body)[0], label_height * body, ink)
    return image.resize((width, width), Image.Resampling.BOX)


def _write(pen: ImageDraw.ImageDraw, label: str, centre: Point, height: float, ink: Color) -> None:
    """Centre a label, shrunk to fit. One too small to read is left out."""
    label = " ".join(label.split())
    span = font(100, bold=True).getlength(label) / 100
    size = int(height * min(1.0, 1.3 / max(span, 0.1)))
    if size >= _SMALLEST_LABEL * _OVERSAMPLING * 0.8:
        left, top, right, bottom = font(size, bold=True).getbbox(label)
        corner = (centre[0] - (left + right) / 2, centre[1] - (top + bottom) / 2)
        pen.text(corner, label, fill=ink, font=font(size, bold=True))
