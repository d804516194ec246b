"""An economy's picture: landmarks as ground, resources, Coin, houses in their owners' colours, agents."""

from typing import Any

import numpy as np

from gridfolk.engine import AGENT_COLORS, Array, Arrays, Color, Scene, Shape, Sprite
from gridfolk.worlds.economy.api.entities import COIN, landmark_registry, resource_registry

_BARE = (247, 245, 238)
_NO_COLOR = (0.5, 0.5, 0.5)
_OPEN_LANDMARK_TINT = 0.2
_SHAPES: dict[str, Shape] = {COIN: "star", "Wood": "triangle"}


def scene_of(env: Any, state: Arrays, row: int) -> Scene:
    world = env.world
    layers, health = world._layers, state.layers[row]
    ground = np.full((*world.world_size, 3), _BARE, np.float64)
    sprites: list[Sprite] = []
    for name in layers.landmarks:
        kind, present = landmark_registry.get(name), health[:, :, layers.channel[name]] > 0
        if name in layers.private:
            owners = state.owners[row, layers.private[name]]
            sprites += [
                Sprite(r, c, "house", _agent_color(owners[r, c]), glyph="H") for r, c in _cells(present)
            ]
        else:
            ground[present] += (_rgb(kind.color) - ground[present]) * (
                1 if kind.solid else _OPEN_LANDMARK_TINT
            )
    for name in layers.on_map:
        shape, color = _SHAPES.get(name, "diamond"), _rgb(resource_registry.get(name).color)
        for r, c in _cells(health[:, :, layers.channel[name]] >= 1):
            sprites.append(Sprite(r, c, shape, color, glyph="$" if name == COIN else name[0], size=0.7))
    for idx, (r, c) in enumerate(state.loc[row].tolist()):
        if world.is_valid(r, c):
            sprites.append(
                Sprite(r, c, "circle", _agent_color(idx), str(idx), str(idx % 10), 0.95, agent=True)
            )
    coin = (state.inventory[row] + state.escrow[row])[:-1, world._coin]
    held = " ".join(f"{amount:.0f}" for amount in coin) if len(coin) <= 6 else f"{coin.sum():.0f} in all"
    caption = f"step {state.step_count[row]}   coin {held}"
    return Scene(len(ground), ground.shape[1], sprites, ground.round().astype(np.uint8), caption)


def _cells(present: Array) -> list[list[int]]:
    return np.argwhere(present).tolist()


def _agent_color(idx: int) -> Color:
    return AGENT_COLORS[idx % len(AGENT_COLORS)]


def _rgb(color: Any) -> Color:
    shares = np.clip(_NO_COLOR if color is None else color, 0, 1)
    red, green, blue = (round(255 * float(share)) for share in shares[:3])
    return red, green, blue
