"""What players see: layers of ids, and the flat, compact and pixel forms that are made from them."""

import colorsys

import numpy as np
from gymnasium import spaces

from gridfolk.adapters import Palette
from gridfolk.engine import (
    AGENT_COLORS,
    BEAM_COLORS,
    NORTH,
    Array,
    Cell,
    Color,
    Window,
    WorldState,
    cell_of,
    copy_turned,
    fill,
    is_open,
    is_present,
    kernel,
    neighbour,
    put_offset,
    rule,
    simd,
    turned,
)
from gridfolk.worlds.dilemmas.maps import LEGEND
from gridfolk.worlds.dilemmas.rules import BEAM_LENGTH, CLEANING_COOLDOWN, LANES

WINDOW = Window(ahead=9, behind=1, aside=5)
MARGIN, _EYE, (_LINES, _SPAN) = max(WINDOW), (WINDOW.ahead, WINDOW.aside), WINDOW.shape
# The 16 bits of a packed cell.
_TILE_BITS, _RICH_BIT, _BEAMS_AT, _IDENTITY_AT, _OTHER_BIT, _ONESELF_BIT, _FACING_AT = (
    7,
    8,
    4,
    8,
    2**12,
    2**13,
    14,
)
_OTHER, _ONESELF = 1, 5
"""In the `players` layer. Another player's facing in the picture is added to _OTHER."""
_SELF_SIZE, _PLANES = 11, len(LEGEND) + 4
_OFFSETS, _COUNTS, _MOVES, _AIMS, _COMPACT_SELF = 0, 16, 19, 31, 33
_RICH, _NEIGHBOURS, _HALF_COUNT = 3, 12, 8
_FAR, _CELL_BITS = np.int32(2**30), 16
_PIXELS = 8


def layer_boxes(view: tuple[int, ...], players: int) -> dict[str, spaces.Box]:
    tops = {"beams": 3, "ground": len(LEGEND), "identity": players, "players": _ONESELF}
    layers = {key: spaces.Box(0, top, view, np.uint8) for key, top in tops.items()}
    return {**layers, "self": spaces.Box(0, 1, (_SELF_SIZE,), np.float32)}


def flat_space(view: tuple[int, ...]) -> spaces.Box:
    return spaces.Box(0, 1, (_PLANES * view[0] * view[1] + _SELF_SIZE,), np.float32)


def compact_space() -> spaces.Box:
    return spaces.Box(-1, 2, (_COMPACT_SELF + _SELF_SIZE,), np.float32)


@rule
def _viewpoint(world: WorldState, player: int) -> tuple[int, Cell]:
    """The direction that is up in a player's picture, and the player's cell in it."""
    if world.options.global_observations:
        return NORTH, cell_of(world, player)
    return int(world.facing[player]), _EYE


@rule
def pack_views(world: WorldState) -> None:
    """Turning is the slow part, so all that is seen of a cell is turned as one number."""
    (height, width), packed = world.ground.shape, world.packed[MARGIN:, MARGIN:]
    for row in range(height):
        line = world.packed[MARGIN + row, MARGIN:]
        for col in simd(width):
            tile = world.ground[row, col]
            rich = (tile == np.uint8(world.legend.apple)) & (world.near[row, col] >= np.uint8(_RICH))
            line[col] = np.uint16(tile | rich * _RICH_BIT | world.beams[row, col] << _BEAMS_AT)
    for player in world.agents:
        if is_present(world, player):
            marks = (player + 1) << _IDENTITY_AT | _OTHER_BIT | world.facing[player] << _FACING_AT
            packed[cell_of(world, player)] |= marks
    for player in world.agents:
        view, (row, col), (up, eye) = world.views[player], cell_of(world, player), _viewpoint(world, player)
        if row < 0:
            fill(view, 0)
            continue
        if world.options.global_observations:
            copy_turned(world.packed, MARGIN + row, MARGIN + col, up, eye, view)
        else:
            _copy_window(world.packed, MARGIN + row, MARGIN + col, up, view)
        view[eye] ^= _OTHER_BIT | _ONESELF_BIT


@kernel(inline=True, vectorize=False)
def _copy_window(packed: Array, row: int, col: int, up: int, view: Array) -> None:
    """`copy_turned`, which also turns the facings. With a margin and a known size, it needs no branch."""
    source, target, width = packed.flat, view.flat, packed.shape[1]
    forward, sideways = turned(width, 1, up)
    for line in range(_LINES):
        start = row * width + col + (_EYE[0] - line) * forward - _EYE[1] * sideways
        for place in range(_SPAN):
            target[line * _SPAN + place] = source[np.uint64(start + place * sideways)] - (up << _FACING_AT)


@rule
def see_layers(world: WorldState) -> None:
    layers = world.obs_ground, world.obs_beams, world.obs_players, world.obs_identity
    _unpack(world.views, *layers, world.constants.shows_own_facing)


@kernel(inline=True)
def _unpack(
    views: Array, ground: Array, beams: Array, players: Array, identity: Array, own_facing: bool
) -> None:
    packed, tiles, marks, facings, names = views.flat, ground.flat, beams.flat, players.flat, identity.flat
    for cell in range(views.size):
        bits = packed[cell]
        tiles[cell], marks[cell], names[cell] = (
            bits & _TILE_BITS,
            bits >> _BEAMS_AT & 3,
            bits >> _IDENTITY_AT & 15,
        )
        oneself = _ONESELF + (bits >> _FACING_AT if own_facing else 0) if bits & _ONESELF_BIT else 0
        facings[cell] = _OTHER + (bits >> _FACING_AT) if bits & _OTHER_BIT else oneself


@rule
def see_self(world: WorldState) -> None:
    (height, width), cleaners = world.ground.shape, 0
    fill(world.obs_self, 0)
    for player in world.agents:
        cleaners += world.cleaned_before[player]
    for player in world.agents:
        vector, (row, col) = world.obs_self[player], cell_of(world, player)
        if is_present(world, player):
            vector[0], vector[1], vector[2 + world.facing[player]] = row / (height - 1), col / (width - 1), 1
            vector[6] = 1 - world.zap_cooldown[player] / world.constants.zap_cooldown
        vector[7] = world.cleaning_cooldown[player] / CLEANING_COOLDOWN
        vector[8] = (cleaners - world.cleaned_before[player]) / len(world.position)
        vector[9], vector[10] = (
            not is_present(world, player),
            world.step_count / world.options.max_episode_steps,
        )


@rule
def flatten(world: WorldState) -> None:
    """A plane for each tile; then another player, oneself, a zap and a cleaning beam; and then `self`."""
    area = world.obs_ground[0].size
    for player in world.agents:
        vector, players = world.obs[player], world.obs_players[player].flat
        ground, beams = world.obs_ground[player].flat, world.obs_beams[player].flat
        for tile in range(_PLANES - 4):
            for cell in simd(area):
                vector[np.uint32(tile * area + cell)] = ground[cell] == tile + 1
        rest = vector[(_PLANES - 4) * area :]
        for cell in simd(area):
            rest[cell], rest[np.uint32(area + cell)] = 0 < players[cell] < _ONESELF, players[cell] == _ONESELF
            rest[np.uint32(2 * area + cell)], rest[np.uint32(3 * area + cell)] = (
                beams[cell] & 1,
                beams[cell] >> 1,
            )
        for index in range(_SELF_SIZE):
            rest[4 * area + index] = world.obs_self[player, index]


def sighting_keys(view: tuple[int, ...]) -> Array:
    """int32: a key for each offset in a picture, with (0, 0) in the middle, that sorts the nearest first."""
    lines, places = np.indices((2 * view[0] - 1, 2 * view[1] - 1))
    distance = abs(lines - view[0] + 1) + abs(places - view[1] + 1)
    keys: Array = (distance << _CELL_BITS | lines << 8 | places).astype(np.int32)
    return keys


@kernel(inline=True, vectorize=False)
def _nearest(view: Array, mask: int, value: int, keys: Array) -> tuple[int, int]:
    """The least key among the cells whose bits under `mask` are `value`, and how many they are."""
    cells, flat_keys, least, count = view.flat, keys.flat, _FAR, np.int32(0)
    for cell in simd(view.size):
        found, key = np.uint16(cells[cell] & mask) == np.uint16(value), flat_keys[cell]
        least, count = min(least, key if found else _FAR), np.int32(count + found)
    return int(np.int64(least)), int(np.int64(count))


@rule
def summarise(world: WorldState) -> None:
    """The compact observation."""
    fill(world.obs, 0)
    for player in world.agents:
        vector = world.obs[player]
        for index in range(_SELF_SIZE):
            vector[_COMPACT_SELF + index] = world.obs_self[player, index]
        if is_present(world, player):
            _see_nearest(world, player, vector)
            cell, facing = cell_of(world, player), world.facing[player]
            for turn in range(4):
                there, at = neighbour(cell, facing + turn), _MOVES + 3 * turn
                vector[at] = not is_open(world, there)
                vector[at + 1] = world.ground[there] == world.legend.apple
                vector[at + 2] = world.near[there] / _NEIGHBOURS
            for lane in range(LANES):
                there = neighbour(cell, facing + lane - 1)
                for _ in range(BEAM_LENGTH):
                    if world.ground[there] == world.legend.wall:
                        break
                    if world.occupant[there] >= 0:
                        vector[_AIMS] = 1
                    if world.ground[there] == world.legend.dirt:
                        vector[_AIMS + 1] = 1
                    there = neighbour(there, facing)


@rule
def _see_nearest(world: WorldState, player: int, vector: Array) -> None:
    (up, eye), view, keys = _viewpoint(world, player), world.views[player], world.keys
    lines, span = view.shape
    if world.options.global_observations:
        copy_turned(world.constants.keys, lines - 1, span - 1, NORTH, eye, keys)
    apples = _nearest(view, _TILE_BITS, world.legend.apple, keys) if world.apples else (0, 0)
    found = (
        apples,
        _nearest(view, _TILE_BITS, world.legend.dirt, keys) if world.dirt else (0, 0),
        _nearest(view, _OTHER_BIT, _OTHER_BIT, keys),
        _nearest(view, _RICH_BIT, _RICH_BIT, keys) if apples[1] > 0 else (0, 0),
    )
    for kind, (key, count) in enumerate(found):
        if count:
            down, across = (key >> 8 & 255) - lines + 1, (key & 255) - span + 1
            ahead, right = turned(down, across, world.facing[player] - up)
            put_offset(vector, _OFFSETS + 4 * kind, ahead, right, 1 / (lines + span))
        if kind < _MOVES - _COUNTS:
            vector[_COUNTS + kind] = count / (count + _HALF_COUNT)


def player_color(player: int) -> Color:
    if player < len(AGENT_COLORS):
        return AGENT_COLORS[player]
    red, green, blue = colorsys.hsv_to_rgb((player - len(AGENT_COLORS) + 0.5) / 7, 0.9, 120)
    return round(red), round(green), round(blue)


def palette(players: int) -> Palette:
    """Tiles for the layers. A player is a square of its colour with a nose: white for oneself, else black."""

    def patch(color: Color, top: int = 0, bottom: int = _PIXELS, side: int = 0) -> Array:
        tile = np.zeros((_PIXELS, _PIXELS, 4), np.uint8)
        tile[top:bottom, side : _PIXELS - side] = (*color, 255)
        return tile

    blank, ground = patch((0, 0, 0), bottom=0), [patch(tile.color) for tile in LEGEND.values()]
    apple = patch(LEGEND["A"].color, 2, 6, 2)
    ground[-1] = np.where(apple[..., 3:], apple, ground[-2])
    zap, cleaning = patch(BEAM_COLORS[0], 0, 2), patch(BEAM_COLORS[1], 6, 8)
    noses = [
        np.rot90(patch(ink, 0, 3, 3), -facing) for ink in ((0, 0, 0), (255, 255, 255)) for facing in range(4)
    ]
    bodies = [patch(player_color(player), 1, 7, 1) for player in range(players)]
    beams = [blank, zap, cleaning, zap + cleaning]
    return Palette(
        {"ground": [blank, *ground], "beams": beams, "identity": [blank, *bodies], "players": [blank, *noses]}
    )
