"""`Recording`: episodes as plain data, which become the replay page, a GIF or a notebook's output."""

import base64
import gzip
import html
import json
import math
import os
from collections.abc import Hashable, Mapping, Sequence
from importlib import resources
from pathlib import Path
from typing import Any

import numpy as np

from gridfolk._base.errors import InputError
from gridfolk._base.files import atomic_write
from gridfolk.engine import AGENT_COLORS, FieldOfView, Scene, Sprite
from gridfolk.rendering.drawing import PAPER, arrange
from gridfolk.rendering.gif import frame_rate, save_gif
from gridfolk.rendering.legend import Still, annotated_frames, has_map, legend_of
from gridfolk.rendering.sprites import outlines

PAGE_SUFFIXES = (".html", ".htm")
_SCRIPTS = ("elements.js", "map.js", "charts.js", "objective.js", "agent.js", "player.js")


class Recording:
    """Some episodes of one world, from `gridfolk.record`. As a notebook cell's value it shows its page."""

    def __init__(self, data: dict[str, Any], stills: Sequence[Still]) -> None:
        self.data = data
        """All that the page shows, as dicts and lists. Its layout may change between releases."""
        self._stills = stills

    def save(self, path: str | os.PathLike[str], fps: float = 8) -> None:
        """Write the page to an `.html` file, or the typical episode to a `.gif`, at `fps` steps a second."""
        if Path(path).suffix.lower() in PAGE_SUFFIXES:
            atomic_write(Path(path), self._page(fps))
        elif Path(path).suffix.lower() == ".gif":
            self.save_gif(path, fps)
        else:
            raise InputError(f"{path}: a recording is saved as .html or .gif")

    def save_gif(self, path: str | os.PathLike[str], fps: float = 8) -> None:
        """The same GIF under any name."""
        save_gif(annotated_frames(self._stills, [agent["name"] for agent in self.data["agents"]]), path, fps)

    def _page(self, fps: float = 8) -> str:
        style = {"fps": frame_rate(fps), "outlines": outlines(), "paper": PAPER, "colors": AGENT_COLORS}
        text = json.dumps(self.data | style, separators=(",", ":"), allow_nan=False)
        folder = resources.files(__package__) / "page"
        # Users' names reach the page only inside the packed data, so none can become markup.
        parts = {
            "/* style */": (folder / "replay.css").read_text("utf-8"),
            "/* scripts */": "\n".join((folder / name).read_text("utf-8") for name in _SCRIPTS),
            "/* recording */": base64.b64encode(gzip.compress(text.encode(), 6, mtime=0)).decode(),
        }
        page = (folder / "replay.html").read_text("utf-8")
        for mark, part in parts.items():
            page = page.replace(mark, part, 1)
        return page

    def _repr_html_(self) -> str:
        frame = 'title="Replay" sandbox="allow-scripts" style="width: 100%; height: 760px; border: 0"'
        return f'<iframe {frame} srcdoc="{html.escape(self._page())}"></iframe>'

    def __repr__(self) -> str:
        episodes = "; ".join(f"{one['label']}: {one['verdict']}" for one in self.data["episodes"])
        return f"<Recording of {self.data['title']}. {episodes}>"


class SceneEncoder:
    """Turns scenes into numbers that point into tables, since most of a scene recurs at every step."""

    def __init__(self) -> None:
        self._looks: dict[Hashable, int] = {}
        self._samples: list[tuple[Sprite, float, float, float]] = []
        self._grounds: dict[bytes, int] = {}
        self._masks: dict[bytes, int] = {}
        self._ground_names: dict[str, Any] = {}
        self.cells = 0
        """How many cells the tables hold."""

    def map(self, scene: Scene) -> dict[str, Any]:
        """`sprites` runs look, row, column, look, row, column... from the bottom up."""
        if not has_map(scene):
            return {}
        sprites: list[int] = []
        for placed in arrange(scene):
            one = placed[0]
            key = (one.shape, *one.color, one.label, one.facing, one.agent, one.name, one.index, placed[1:])
            if (look := self._looks.setdefault(key, len(self._looks))) == len(self._samples):
                self._samples.append(placed)
            sprites += look, int(one.row), int(one.col)
        self._ground_names |= scene.legend
        ground = None if scene.ground is None else self._place(self._grounds, scene.ground, np.uint8)
        return {"size": [int(scene.height), int(scene.width)], "sprites": sprites, "ground": ground}

    def view(self, view: FieldOfView | None) -> list[int | None] | None:
        if view is None:
            return None
        mask = None if view.mask is None else self._place(self._masks, view.mask, bool)
        return [int(view.top), int(view.left), int(view.height), int(view.width), mask]

    def tables(self) -> dict[str, Any]:
        everything = Scene(1, 1, [sprite for sprite, *_ in self._samples], legend=self._ground_names)
        return {
            "looks": [_look(*placed) for placed in self._samples],
            "legend": [[name, _look(sprite)] for name, sprite in legend_of([everything]).items()],
            "grounds": [base64.b64encode(ground).decode() for ground in self._grounds],
            "masks": [base64.b64encode(mask).decode() for mask in self._masks],
        }

    def _place(self, table: dict[bytes, int], array: Any, dtype: type) -> int:
        if (key := np.asarray(array).astype(dtype).tobytes()) not in table:
            self.cells += math.prod(np.shape(array)[:2])
        return table.setdefault(key, len(table))


def _look(sprite: Sprite, x: float = 0.5, y: float = 0.5, size: float = 1) -> dict[str, Any]:
    return {
        "shape": sprite.shape,
        "color": [int(part) for part in sprite.color],
        "label": str(sprite.label),
        "name": str(sprite.name),
        "facing": plain(sprite.facing),
        "agent": plain(sprite.index) if sprite.agent else None,
        "x": x,
        "y": y,
        "size": float(size),
    }


def plain(value: Any) -> Any:
    """A value as JSON holds it, a number in six digits. One that is not finite becomes a gap."""
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, float):
        return float(f"{value:.6g}") if math.isfinite(value) else None
    return value if value is None or isinstance(value, int) else str(value)


def columns(rows: Sequence[Mapping[Any, Any]]) -> list[tuple[str, list[Any]]]:
    """A dict for each step as a list for each key, which packs far smaller. None fills the gaps."""
    keys = dict.fromkeys(key for row in rows for key in row)
    return [(str(key), [row.get(key) for row in rows]) for key in keys]
