"""An economy's scene: its map, what each agent holds and sees, and taxes, prices and equality."""

import functools
import itertools
from typing import Any

import numpy as np

from gridfolk.engine import AGENT_COLORS, Array, Arrays, Color, FieldOfView, Scene, Shape, Sprite
from gridfolk.worlds.economy.api.entities import COIN, landmark_registry, resource_registry
from gridfolk.worlds.economy.social_metrics import get_equality

_BARE = (247, 245, 238)
_NO_COLOR = (0.5, 0.5, 0.5)
_OPEN_LANDMARK_TINT = 0.2
_SHAPES: dict[str, Shape] = {COIN: "star", "Wood": "triangle"}


def scene_of(env: Any, state: Arrays, row: int) -> Scene:
    world = env.world
    ground, legend = _ground(world, state.layers[row])
    sprites, cells = _things(world, state, row), state.loc[row].tolist()
    for idx, (r, c) in enumerate(cells):
        if world.is_valid(r, c):
            sprites.append(
                Sprite(r, c, "circle", _agent_color(idx), str(idx), "A", 0.95, agent=True, index=idx)
            )
    series = _series(env, state, row)
    caption = f"step {state.step_count[row]}   productivity {series['productivity']:.0f}"
    caption += f"   equality {series['equality']:.2f}"
    for tax in _taxes(env):
        caption += "\ntax rates " + " ".join(f"{rate:.0%}" for rate in tax._own(state).tax_rates[row])
    facts, views = _facts(env, state, row), [_view(env, r, c) for r, c in cells]
    return Scene(len(ground), ground.shape[1], sprites, ground, caption, legend, facts, views, series)


def action_labels(env: Any) -> dict[str, str]:
    """By the actions' names, which count from 1: the price of each order, and the rate of each tax."""
    labels = {}
    for market in _markets(env):
        for side, good in itertools.product(("Buy", "Sell"), market.commodities):
            for price in range(market.max_bid_ask + 1):
                name = f"{market.name}.{side}_{good}:{price + 1}"
                labels[name] = f"{side.lower()} {good}: at {price}"
    for tax in _taxes(env):
        for label, cutoff in zip(tax._labels, tax.bracket_cutoffs, strict=True):
            name, title = f"{tax.name}.TaxIndexBracket_{label}", f"tax from {cutoff:.4g}"
            labels[f"{name}:noop"] = f"{title}: keep"
            labels |= {f"{name}:{k}": f"{title}: {100 * rate:.3g}%" for k, rate in enumerate(tax._grid, 1)}
    return labels


def _ground(world: Any, health: Array) -> tuple[Array, dict[str, Color]]:
    """The landmarks that nobody owns, as colours of the ground, and the legend of those on the map."""
    ground, legend = np.full((*world.world_size, 3), _BARE, np.uint8), {}
    for name in world._layers.landmarks:
        kind, present = landmark_registry.get(name), health[:, :, world._layers.channel[name]] > 0
        if name not in world._layers.private and present.any():
            color = _rgb(kind.color, 1 if kind.solid else _OPEN_LANDMARK_TINT)
            ground[present] = legend[name.replace("SourceBlock", " source")] = color
    return ground, legend


def _things(world: Any, state: Arrays, row: int) -> list[Sprite]:
    layers, health, sprites = world._layers, state.layers[row], []
    for name, plane in layers.private.items():
        owners, title = state.owners[row, plane], f"{name}, in its owner's colour"
        for r, c in _cells(health[:, :, layers.channel[name]] > 0):
            sprites.append(_thing(r, c, "house", _agent_color(owners[r, c]), "H", 0.8, title))
    for name in layers.on_map:
        shape, color = _SHAPES.get(name, "diamond"), _rgb(resource_registry.get(name).color)
        for r, c in _cells(health[:, :, layers.channel[name]] >= 1):
            sprites.append(_thing(r, c, shape, color, "$" if name == COIN else name[0], 0.7, name))
    return sprites


@functools.lru_cache(maxsize=4096)
def _thing(row: int, col: int, shape: Shape, color: Color, glyph: str, size: float, name: str) -> Sprite:
    """Kept, since a recording asks for nearly the same few hundred at every step."""
    return Sprite(row, col, shape, color, glyph=glyph, size=size, name=name)


def _view(env: Any, row: int, col: int) -> FieldOfView | None:
    if getattr(env, "full_observability", False):
        return FieldOfView(0, 0, *env.world.world_size)
    radius = getattr(env, "mobile_agent_observation_range", None)
    return None if radius is None else FieldOfView.around(row, col, radius)


def _facts(env: Any, state: Arrays, row: int) -> list[dict[str, float]]:
    world = env.world
    columns = dict(zip(world.resources, state.inventory[row, :-1].T, strict=True))
    if _markets(env):
        offered = zip(world.resources, state.escrow[row, :-1].T, strict=True)
        columns |= {f"{name} in escrow": amounts for name, amounts in offered}
    columns |= dict(zip(world.endogenous, state.endogenous[row].T, strict=True))
    columns |= {name: state[name][row] for name in world._fields}
    lines = np.transpose(list(columns.values())).tolist()
    return [dict(zip(columns, line, strict=True)) for line in lines]


def _series(env: Any, state: Arrays, row: int) -> dict[str, float]:
    series = {}
    for tax in _taxes(env):
        for cutoff, rate in zip(tax.bracket_cutoffs, tax._own(state).tax_rates[row].tolist(), strict=True):
            series[f"tax rate, by income/from {cutoff:.4g}"] = rate
    for market in _markets(env):
        for name, trades in zip(market.commodities, market._own(state).price_history[row], strict=True):
            mean = trades @ np.arange(len(trades)) / trades.sum() if trades.any() else np.nan
            series[f"recent price/{name}"] = mean
    coin = (state.inventory[row] + state.escrow[row])[:-1, env.world._coin]
    series |= {"equality": get_equality(coin), "productivity": coin.sum()}
    if len(coin) <= len(AGENT_COLORS):
        series |= {f"coin/agent {idx}": amount for idx, amount in enumerate(coin.tolist())}
    return series


def _taxes(env: Any) -> list[Any]:
    return [part for part in env.components if hasattr(part, "bracket_cutoffs") and hasattr(part, "_own")]


def _markets(env: Any) -> list[Any]:
    return [part for part in env.components if hasattr(part, "commodities") and hasattr(part, "_own")]


def _cells(present: Array) -> list[list[int]]:
    return np.argwhere(present).tolist()


def _agent_color(idx: int) -> Color:
    return AGENT_COLORS[idx % len(AGENT_COLORS)]


def _rgb(color: Any, strength: float = 1) -> Color:
    """An entity's colour, laid on bare ground."""
    shares = [min(max(float(share), 0), 1) for share in (_NO_COLOR if color is None else color)]
    red, green, blue = (
        round(bare + (255 * share - bare) * strength) for bare, share in zip(_BARE, shares, strict=False)
    )
    return red, green, blue
