"""How chemistry looks: the tiles of its pixel observations, and the scenes of its pictures."""

import colorsys

import numpy as np

from gridfolk.adapters import Palette
from gridfolk.engine import Array, Arrays, Color, FieldOfView, Scene, Sprite
from gridfolk.worlds.chemistry.state import AHEAD, ALL_FIRED, ALL_PAID, ASIDE, BEHIND
from gridfolk.worlds.chemistry.substrate import ACTIVATED, EMPTY, Compound, Substrate

_EMPTY, _ACTIVATED, _OFF_MAP = (238, 245, 245), (255, 255, 255), (0, 0, 0)
_PLAYER, _DARK = (184, 61, 187), (40, 20, 40)
_GOLDEN_RATIO = 0.618
_LABELLED_SHAPES = ("circle", "square", "diamond")

# A player facing up. The rim shows the ground, `o` is the vesicle, and `+` the nose.
_FIGURE = np.array(
    [
        list("..++++.."),
        list(".##++##."),
        list(".#oooo#."),
        list(".#oooo#."),
        list(".#oooo#."),
        list(".#oooo#."),
        list("..####.."),
        list("........"),
    ]
)


def palette(substrate: Substrate) -> Palette:
    """Tiles for the layers of the structured observation. `players` has four facings of oneself."""
    colors = [color for _, color in _looks(substrate)]
    ground = [_tile(dict.fromkeys(".+#o", color)) for color in (*colors, _OFF_MAP)]
    held = [_tile({} if compound == EMPTY else {"o": color}) for compound, color in enumerate(colors)]
    other, oneself = {"+": _DARK, "#": _PLAYER}, {"+": _PLAYER, "#": _DARK}
    figures = [_tile({**inks, "o": colors[EMPTY]}) for inks in (other, oneself)]
    players = [_tile({}), *(np.rot90(figure, -facing) for figure in figures for facing in range(4))]
    return Palette({"ground": ground, "players": players, "held": held})


def scene(substrate: Substrate, arrays: Arrays, row: int, whole_map: bool) -> Scene:
    """A player's cell takes the colour of the molecule under it."""
    looks, names, ground = _looks(substrate), substrate.names, arrays.ground[row]
    colors = np.full((*ground.shape, 3), looks[EMPTY][1], np.uint8)

    def molecule(y: int, x: int, compound: int, holder: int | None = None) -> Sprite:
        (entry, color), name = looks[compound], "*" if compound == ACTIVATED else _short(names[compound])
        label = name if entry.shape in _LABELLED_SHAPES else ""
        glyph = ":" if label else f":{name}"
        return Sprite(y, x, entry.shape, color, label, glyph, name=names[compound], index=holder)

    sprites, facts, views = [molecule(y, x, ground[y, x]) for y, x in np.argwhere(ground).tolist()], [], []
    for index, (y, x, facing, cooldown) in enumerate(arrays.players[row].tolist()):
        colors[y, x], held = looks[ground[y, x]][1], arrays.held[row, index]
        sprites.append(Sprite(y, x, "circle", _PLAYER, str(index), "P", 1.1, facing, agent=True, index=index))
        sprites += [] if held == EMPTY else [molecule(y, x, held, index)]
        facts.append({"holds": names[held], "stands on": names[ground[y, x]], "cooldown": cooldown})
        window = FieldOfView.facing(y, x, facing, AHEAD, BEHIND, ASIDE)
        views.append(FieldOfView(0, 0, *substrate.size) if whole_map else window)
    fired, paid = arrays.counters[row, [ALL_FIRED, ALL_PAID]].tolist()
    caption = f"step {arrays.step_count[row]}   reactions {fired}"
    series = {"reactions so far/all": fired, "reactions so far/in vesicles": paid}
    return Scene(*substrate.size, sprites, colors, caption, facts=facts, views=views, series=series)


def _short(name: str) -> str:
    """Two characters: `en` for energy, and `f1` for food1."""
    return name[0] + name[-1] if name[-1].isdigit() else name[:2]


def _looks(substrate: Substrate) -> list[tuple[Compound, Color]]:
    """By id."""
    entries = [Compound.parse({})] * len(substrate.names)
    for name, entry in substrate.compounds.items():
        entries[substrate.compound_id(name)] = entry
    usual = [_EMPTY, _ACTIVATED, *map(_hue, range(len(entries) - 2))]
    return [(entry, entry.color or color) for entry, color in zip(entries, usual, strict=True)]


def _hue(index: int) -> Color:
    red, green, blue = colorsys.hsv_to_rgb(index * _GOLDEN_RATIO % 1, 0.7, 220)
    return round(red), round(green), round(blue)


def _tile(inks: dict[str, Color]) -> Array:
    tile = np.zeros((*_FIGURE.shape, 4), np.uint8)
    for mark, color in inks.items():
        tile[mark == _FIGURE] = (*color, 255)
    return tile
