"""Pictures of any world: images, text, GIFs and a window."""

from gridfolk.rendering.drawing import draw, to_text
from gridfolk.rendering.gif import save_gif
from gridfolk.rendering.viewer import RENDER_MODES, Viewer, checked_mode

__all__ = ["RENDER_MODES", "Viewer", "draw", "save_gif", "to_text"]
