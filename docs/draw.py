"""Makes the manual's pictures. Give it the episode.gif of one run of each family, in the order below."""

import sys
from pathlib import Path

import numpy as np
from PIL import Image, ImageSequence

from gridfolk.rendering import save_gif

FAMILIES = ("foraging", "predator_prey", "chemistry", "economy")
PICTURES = Path(__file__).with_name("pictures")
HEIGHT, GAP, MOST_FRAMES = 340, 16, 48


def frames_of(path: str) -> list[Image.Image]:
    with Image.open(path) as gif:
        frames = [frame.convert("RGB") for frame in ImageSequence.Iterator(gif)]
    size = (round(frames[0].width * HEIGHT / frames[0].height), HEIGHT)
    kept = frames[:: -(-len(frames) // MOST_FRAMES)]
    return [frame.resize(size, Image.Resampling.LANCZOS) for frame in kept]


def main(paths: list[str]) -> None:
    stills = []
    for family, path in zip(FAMILIES, paths, strict=True):
        frames = [np.asarray(frame) for frame in frames_of(path)]
        save_gif(frames, PICTURES / f"{family}.gif", fps=4)
        stills += [frames[len(frames) // 3], np.full((HEIGHT, GAP, 3), 255, np.uint8)]
    Image.fromarray(np.hstack(stills[:-1])).save(PICTURES / "worlds.png", optimize=True)


if __name__ == "__main__":
    main(sys.argv[1:])
