"""The three render modes behind one object."""

import os
from typing import Any

from gridfolk._base.errors import InputError, MissingExtraError, StateError, suggest
from gridfolk.engine import Array, Scene
from gridfolk.rendering.drawing import draw, to_text
from gridfolk.rendering.gif import frame_rate

RENDER_MODES = ("rgb_array", "ansi", "human")


def checked_mode(render_mode: object) -> str:
    if (mode := str(render_mode).lower()) not in RENDER_MODES:
        raise InputError(
            f"{render_mode!r} is not valid; {suggest(render_mode, RENDER_MODES)}", ["render_mode"]
        )
    return mode


class Viewer:
    """Shows scenes as images (`rgb_array`), as text (`ansi`), or in a window (`human`).

    The window opens at the first `show`, which then waits as long as keeps it to `fps` frames a second.
    """

    def __init__(self, render_mode: str, fps: float = 8, title: str = "gridfolk") -> None:
        self.render_mode = checked_mode(render_mode)
        self.fps = frame_rate(fps)
        self.title = title
        self.quit_requested = False
        """Whether the user has closed the window. It then stays closed until `close` is called."""
        self._clock: Any = None
        self._keys: list[str] = []
        if self.render_mode == "human":
            _pygame()

    def show(self, scene: Scene) -> Array | str | None:
        if self.render_mode == "ansi":
            return to_text(scene)
        if self.render_mode == "rgb_array":
            return draw(scene)
        self.show_image(draw(scene))
        return None

    def show_image(self, picture: Array) -> None:
        """Put any uint8 (height, width, 3) image in the window."""
        self._read_events()
        if self.quit_requested:
            return
        pygame = _pygame()
        size = picture.shape[1::-1]
        try:
            pygame.display.init()
            window = pygame.display.get_surface()
            if window is None or window.get_size() != size:
                window = pygame.display.set_mode(size)
                pygame.display.set_caption(self.title)
        except pygame.error as error:
            raise StateError(f"no window can be opened ({error}); use render_mode='rgb_array'") from None
        self._clock = self._clock or pygame.time.Clock()
        pygame.surfarray.blit_array(window, picture.swapaxes(0, 1))
        pygame.display.flip()
        self._clock.tick(self.fps)

    def keys(self, wait: bool = False) -> list[str]:
        """The keys pressed since the last call, by pygame's names: `up`, `space`, `a`, `1`, `escape`...

        With `wait`, it returns only once there is one, or the window is closed.
        """
        self._read_events()
        while wait and not self._keys and self._is_open():
            _pygame().time.wait(10)
            self._read_events()
        pressed, self._keys = self._keys, []
        return pressed

    def close(self) -> None:
        """Close the window, if there is one. Another `show` opens it again."""
        if self._clock is not None:
            _pygame().display.quit()
        self._clock, self._keys, self.quit_requested = None, [], False

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.render_mode, self.fps, self.title)

    def _is_open(self) -> bool:
        return self._clock is not None and _pygame().display.get_init()

    def _read_events(self) -> None:
        if not self._is_open():
            return
        pygame = _pygame()
        for event in pygame.event.get():
            if event.type == pygame.KEYDOWN:
                self._keys.append(pygame.key.name(event.key))
            elif event.type == pygame.QUIT:
                self.close()
                self.quit_requested = True
                return


def _pygame() -> Any:
    os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
    try:
        import pygame
    except ImportError:
        raise MissingExtraError.naming("play", "a window (render_mode='human')") from None
    return pygame
