"""Pictures of any world: images, text, GIFs and a window."""

from gridfolk.rendering._gif import save_gif
from gridfolk.rendering._picture import draw
from gridfolk.rendering._text import to_text
from gridfolk.rendering._viewer import RENDER_MODES, Viewer

__all__ = ["RENDER_MODES", "Viewer", "draw", "save_gif", "to_text"]
