"""Makes the manual's pictures.

Give it the episode.gif of one run of each family, in the order below, and then the replay.html of a run of
examples/foraging_objective.yaml. Or give it the `runs` folder that the tutorial leaves. It needs Chromium.
"""

import shutil
import sys
from pathlib import Path

import numpy as np
from PIL import Image, ImageSequence
from playwright.sync_api import sync_playwright

from gridfolk.rendering import save_gif

FAMILIES = ("foraging", "predator_prey", "chemistry", "economy")
PICTURES = Path(__file__).with_name("pictures")
HEIGHT, GAP, MOST_FRAMES = 420, 16, 48


def frames_of(path: str) -> list[Image.Image]:
    with Image.open(path) as gif:
        frames = [frame.convert("RGB") for frame in ImageSequence.Iterator(gif)]
    size = (round(frames[0].width * HEIGHT / frames[0].height), HEIGHT)
    kept = frames[:: -(-len(frames) // MOST_FRAMES)]
    return [frame.resize(size, Image.Resampling.LANCZOS) for frame in kept]


def photograph(path: str | Path, name: str, keys: list[str]) -> None:
    """The page after some keys are pressed, with the first agent singled out."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1180, "height": 800})
        page.goto(Path(path).resolve().as_uri())
        page.locator("#agents button").first.click()
        for key in keys:
            page.keyboard.press(key)
        page.screenshot(path=PICTURES / name)


def draw_tutorial(runs: Path) -> None:
    shutil.copy(runs / "hunt/curve.png", PICTURES / "tutorial_curve.png")
    shutil.copy(runs / "compare/report/figures/evaluation.png", PICTURES / "tutorial_report.png")
    photograph(runs / "hunt/replay.html", "tutorial_replay.png", ["ArrowRight"] * 5)


def draw_worlds(paths: list[str]) -> None:
    photograph(paths.pop(), "replay.png", ["]"])
    stills = []
    for family, path in zip(FAMILIES, paths, strict=True):
        frames = [np.asarray(frame) for frame in frames_of(path)]
        save_gif(frames, PICTURES / f"{family}.gif", fps=4)
        stills.append(Image.fromarray(frames[len(frames) // 3]))
    left, right = (max(still.width for still in stills[side::2]) for side in range(2))
    sheet = Image.new("RGB", (left + GAP + right, 2 * HEIGHT + GAP), "white")
    for place, still in enumerate(stills):
        sheet.paste(still, (place % 2 * (left + GAP), place // 2 * (HEIGHT + GAP)))
    sheet.save(PICTURES / "worlds.png", optimize=True)


if __name__ == "__main__":
    if len(sys.argv) == 2:
        draw_tutorial(Path(sys.argv[1]))
    else:
        draw_worlds(sys.argv[1:])
