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
    on_grid,
    put_offset,
    rule,
    simd,
    turned,
)
from gridfolk.worlds.dilemmas.maps import LEGEND
from gridfolk.worlds.dilemmas.rules import BEAM_LENGTH, CLEANING_COOLDOWN, LANES

WINDOW = Window(ahead=9, behind=1, aside=5)
_EYE = (WINDOW.ahead, WINDOW.aside)
_OTHER, _ONESELF = 1, 5
"""In the `players` layer. Another player's facing in the picture is added to _OTHER."""
_SELF_SIZE, _PLANES = 11, len(LEGEND) + 4
_OFFSETS, _COUNTS, _MOVES, _AIMS, _COMPACT_SELF = 0, 16, 19, 31, 33
_RICH, _NEIGHBOURS, _HALF_COUNT = 3, 12, 8
_FAR, _CELL_BITS = np.int32(2**30), 16
_PIXELS, _BEAM_SHIFT = 8, 4


def layers_space(view: tuple[int, ...], players: int) -> spaces.Dict:
    tops = {"beams": 3, "ground": len(LEGEND), "identity": players, "players": _ONESELF}
    layers = {key: spaces.Box(0, top, view, np.uint8) for key, top in tops.items()}
    return spaces.Dict({**layers, "self": spaces.Box(0, 1, (_SELF_SIZE,), np.float32)})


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
def see_layers(world: WorldState) -> None:
    # Turning is the slow part, so beams ride in the upper bits of the ground, and are split off at the end.
    ground, beams, both = world.ground.flat, world.beams.flat, world.in_sight.flat
    for index in simd(world.ground.size):
        both[index] = ground[index] | beams[index] << _BEAM_SHIFT
    fill(world.obs_ground, 0)
    fill(world.obs_players, 0)
    fill(world.obs_identity, 0)
    for player in world.agents:
        if not is_present(world, player):
            continue
        (row, col), (up, eye) = cell_of(world, player), _viewpoint(world, player)
        copy_turned(world.in_sight, row, col, up, eye, world.obs_ground[player])
        players, identity = world.obs_players[player], world.obs_identity[player]
        for other in world.agents:
            y, x = cell_of(world, other)
            ahead, right = turned(y - row, x - col, up)
            visible = (y >= 0) & on_grid(eye[0] - ahead, eye[1] + right, players.shape[0], players.shape[1])
            # Those out of view go on the player's own cell, to be overwritten: that needs no branch.
            cell = np.uint32(eye[0] - visible * ahead), np.uint32(eye[1] + visible * right)
            players[cell], identity[cell] = _OTHER + ((world.facing[other] - up) & 3), other + 1
        own_facing = world.constants.shows_own_facing * ((world.facing[player] - up) & 3)
        players[eye], identity[eye] = _ONESELF + own_facing, player + 1
    _split(world.obs_ground, world.obs_beams)


@kernel(inline=True)
def _split(ground: Array, beams: Array) -> None:
    tiles, marks = ground.flat, beams.flat
    for index in range(ground.size):
        both = tiles[index]
        tiles[index], marks[index] = both & (1 << _BEAM_SHIFT) - 1, both >> _BEAM_SHIFT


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
def _nearest(layer: Array, low: int, high: int, keys: Array) -> tuple[int, int]:
    """The least key among the cells whose values lie from `low` to `high`, and how many they are."""
    cells, flat_keys, least, count = layer.flat, keys.flat, _FAR, np.int32(0)
    for cell in simd(layer.size):
        found = np.uint8(cells[cell] - np.uint8(low)) <= np.uint8(high - low)
        key = flat_keys[cell]
        least, count = min(least, key if found else _FAR), np.int32(count + found)
    return int(least), int(count)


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
                    vector[_AIMS] = max(vector[_AIMS], world.occupant[there] >= 0)
                    vector[_AIMS + 1] = max(vector[_AIMS + 1], world.ground[there] == world.legend.dirt)
                    there = neighbour(there, facing)


@rule
def _see_nearest(world: WorldState, player: int, vector: Array) -> None:
    (row, col), (up, eye) = cell_of(world, player), _viewpoint(world, player)
    ground, rich, keys = world.obs_ground[player], world.rich, world.keys
    lines, span = ground.shape
    if player == 0 or world.options.global_observations or not is_present(world, player - 1):
        for line in range(lines):
            for place in simd(span):
                keys[line, place] = world.constants.keys[
                    lines - 1 - eye[0] + line, np.uint32(span - 1 - eye[1] + place)
                ]
    fill(rich, 0)
    if world.apples:
        copy_turned(world.near, row, col, up, eye, rich)
        counts, tiles = rich.flat, ground.flat
        for cell in simd(rich.size):
            counts[cell] *= tiles[cell] == world.legend.apple
    apple, dirt = world.legend.apple, world.legend.dirt
    found = (
        _nearest(ground, apple, apple, keys),
        _nearest(ground, dirt, dirt, keys),
        _nearest(world.obs_players[player], _OTHER, _ONESELF - 1, keys),
        _nearest(rich, _RICH, _NEIGHBOURS, keys),
    )
    for kind, (key, count) in enumerate(found):
        if count:
            ahead, right = turned(
                (key >> 8 & 255) - lines + 1, (key & 255) - span + 1, world.facing[player] - up
            )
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
