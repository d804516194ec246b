import sys

import numpy as np
import pygame
import pytest

import gridfolk
from gridfolk.engine import Scene, Sprite
from gridfolk.rendering import Viewer, draw

SCENE = Scene(2, 3, [Sprite(0, 1, "star", (200, 0, 0))])


@pytest.fixture
def window(monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    viewer = Viewer("human", fps=1000)
    assert viewer.show(SCENE) is None
    yield viewer
    viewer.close()


def test_the_window_shows_the_picture(window):
    np.testing.assert_array_equal(
        pygame.surfarray.array3d(pygame.display.get_surface()).swapaxes(0, 1), draw(SCENE)
    )


def test_each_key_is_reported_once(window):
    pygame.event.post(pygame.event.Event(pygame.KEYDOWN, key=pygame.K_UP))
    assert (window.keys(wait=True), window.keys()) == (["up"], [])


def test_a_window_that_the_user_closed_stays_closed(window):
    pygame.event.post(pygame.event.Event(pygame.QUIT))
    window.show(SCENE)
    assert window.quit_requested and window.keys(wait=True) == [] and not pygame.display.get_init()


def test_an_unknown_mode_gets_the_nearest():
    with pytest.raises(gridfolk.InputError, match="render_mode.*did you mean 'rgb_array'"):
        Viewer("rgb")


def test_only_the_window_needs_pygame(monkeypatch):
    monkeypatch.setitem(sys.modules, "pygame", None)
    assert Viewer("rgb_array").show(SCENE).dtype == np.uint8
    with pytest.raises(ImportError, match=r"\[play\]"):
        Viewer("human")
