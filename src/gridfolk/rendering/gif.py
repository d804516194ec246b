"""Frames as an animated GIF."""

import io
import os
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from PIL import Image

from gridfolk._base.errors import InputError
from gridfolk._base.files import atomic_write
from gridfolk._base.settings import as_real, section
from gridfolk.engine import Array

_PALETTE_FRAMES = 12
_NEARLY_WHITE = 247
_LAST_FRAME_MS = 1000
_SHORTEST_FRAME_MS = 20


def frame_rate(fps: float) -> float:
    with section("fps"):
        if (rate := as_real(fps)) < 0.1:
            raise InputError(f"must be at least 0.1, not {fps}")
    return rate


def save_gif(frames: Iterable[Array], path: str | os.PathLike[str], fps: float = 8) -> None:
    """Write uint8 (height, width, 3) frames as a GIF that loops, resting a moment on the last.

    The file is written whole or not at all. Frames smaller than the largest are padded with white.
    """
    # A GIF counts in hundredths of a second, and Pillow rounds down.
    duration = max(_SHORTEST_FRAME_MS, 10 * round(100 / frame_rate(fps)))
    pictures = [np.asarray(frame) for frame in frames]
    if not pictures:
        raise InputError("a GIF needs at least one frame")
    for index, picture in enumerate(pictures):
        if picture.dtype != np.uint8 or picture.shape[2:] != (3,) or not picture.size:
            raise InputError(
                f"frame {index} must be uint8 (height, width, 3), not {picture.dtype} {picture.shape}"
            )
    height, width, _ = np.max([picture.shape for picture in pictures], axis=0)
    pictures = [_padded(picture, height, width) for picture in pictures]
    # One palette for all frames keeps colours from flickering, and lets unchanged pixels compress away.
    chosen = np.unique(np.linspace(0, len(pictures) - 1, _PALETTE_FRAMES).astype(int))
    changed = (pictures[index][(pictures[index] != pictures[0]).any(axis=(1, 2))] for index in chosen)
    sample = Image.fromarray(np.concatenate([pictures[0], *changed]))
    palette = sample.quantize(255, Image.Quantize.FASTOCTREE)
    # Quantising blends white with what is nearly white, which would show as a box on a white page.
    colors = np.array(palette.getpalette()).reshape(-1, 3)
    colors[colors.min(axis=1) >= _NEARLY_WHITE] = 255
    palette.putpalette(colors.ravel().tolist())
    first, *rest = (
        Image.fromarray(picture).quantize(palette=palette, dither=Image.Dither.NONE) for picture in pictures
    )
    durations = [duration] * len(rest) + [max(duration, _LAST_FRAME_MS)]
    data = io.BytesIO()
    first.save(
        data,
        "GIF",
        save_all=True,
        append_images=rest,
        duration=durations if rest else durations[0],
        loop=0,
        optimize=False,
    )
    atomic_write(Path(path), data.getvalue())


def _padded(picture: Array, height: int, width: int) -> Array:
    if picture.shape[:2] == (height, width):
        return picture
    margins = ((0, height - picture.shape[0]), (0, width - picture.shape[1]), (0, 0))
    return np.pad(picture, margins, constant_values=255)
