"""Pictures of any world: images, text, GIFs, the replay page and a window."""

from gridfolk.rendering.drawing import draw, to_text, with_indices
from gridfolk.rendering.gif import save_gif
from gridfolk.rendering.legend import Still
from gridfolk.rendering.replay import PAGE_SUFFIXES, Recording, SceneEncoder, columns, plain
from gridfolk.rendering.viewer import RENDER_MODES, Viewer, checked_mode

__all__ = ["RENDER_MODES", "Viewer", "draw", "save_gif", "to_text"]
