"""The structured observation, and the flat one and the global state that are made from its layers."""

import numpy as np
from gymnasium import spaces

from gridfolk.engine import NORTH, Array, Arrays, Rows, copy_turned, fill, kernel, turned
from gridfolk.worlds.chemistry.state import AHEAD, ASIDE, COL, COOLDOWN_STEPS, FACING, ROW
from gridfolk.worlds.chemistry.substrate import EMPTY

OTHER, ONESELF = 1, 5
"""In the `players` layer. Another player's facing in the picture is added to OTHER."""
OWN_FACING = slice(2, 6)
_OWN_HELD = 6


def structured_space(compounds: int, view: tuple[int, int]) -> spaces.Dict:
    tops = {"ground": compounds, "held": compounds - 1, "players": ONESELF}
    layers = {key: spaces.Box(0, top, view, np.uint8) for key, top in tops.items()}
    return spaces.Dict({**layers, "self": spaces.Box(0, 1, (_self_size(compounds),), np.float32)})


def flat_space(compounds: int, view: tuple[int, int], players: int = 1) -> spaces.Box:
    """The space of the planes, followed by the `self` of so many players."""
    size = (2 * compounds + 1) * view[0] * view[1] + players * _self_size(compounds)
    return spaces.Box(0, 1, (size,), np.float32)


def _self_size(compounds: int) -> int:
    return _OWN_HELD + compounds + 2


def map_layers(arrays: Arrays, rows: Rows) -> dict[str, Array]:
    """New layers (len(rows), 1, height, width) of the whole map, as seen by none of the players."""
    ground = arrays.ground[rows, None]
    held, players = np.zeros_like(ground), np.zeros_like(ground)
    placed = arrays.players[rows]
    cells = (np.arange(len(rows))[:, None], 0, placed[..., ROW], placed[..., COL])
    held[cells], players[cells] = arrays.held[rows], OTHER + placed[..., FACING]
    return {"ground": ground, "held": held, "players": players}


def flat_state(arrays: Arrays, rows: Rows, size: int, compounds: int) -> Array:
    state = np.empty((len(rows), 1, size), np.float32)
    selves = arrays.seen_self[rows].reshape(len(rows), 1, arrays.seen_self[0].size)
    ground, held, players = map_layers(arrays, rows).values()
    flatten(np.arange(len(rows), dtype=np.uint32), ground, held, players, selves, state, compounds)
    return state[:, 0]


@kernel(vectorize=False)
def observe_layers(
    rows: Rows,
    ground: Array,
    held: Array,
    players: Array,
    seen_ground: Array,
    seen_held: Array,
    seen_players: Array,
    off_map: int,
    whole_map: bool,
    own_facing: bool,
) -> None:
    """With `own_facing`, which pixels need, one's own facing in the picture is added to ONESELF."""
    for world in rows:
        fill(seen_ground[world], off_map)
        fill(seen_held[world], EMPTY)
        fill(seen_players[world], 0)
        for observer in range(held.shape[1]):
            viewer = players[world, observer]
            row, col, facing, _ = viewer
            up, eye = (NORTH, (int(row), int(col))) if whole_map else (int(facing), (AHEAD, ASIDE))
            copy_turned(ground[world], row, col, up, eye, seen_ground[world, observer])
            marks = (seen_held[world, observer], seen_players[world, observer])
            _mark_players(players[world], held[world], viewer, up, eye, marks)
            seen_held[world, observer, eye[0], eye[1]] = held[world, observer]
            seen_players[world, observer, eye[0], eye[1]] = ONESELF + own_facing * ((facing - up) & 3)


@kernel(inline=True, vectorize=False)
def _mark_players(
    players: Array, held: Array, viewer: Array, up: int, eye: tuple[int, int], marks: tuple[Array, Array]
) -> None:
    """Players out of view go on the observer's own cell, to be overwritten: that needs no branch."""
    (lines, span), seen_held, seen_players = marks[0].shape, marks[0].flat, marks[1].flat
    # Both coordinates in the window are linear in those on the map.
    own_ahead, own_right = turned(viewer[ROW], viewer[COL], up)
    top, left, eye_cell = eye[0] + own_ahead, eye[1] - own_right, eye[0] * span + eye[1]
    for player in range(len(players)):
        ahead, right = turned(players[player, ROW], players[player, COL], up)
        line, place = top - ahead, left + right
        visible = (np.uint64(line) < np.uint64(lines)) & (np.uint64(place) < np.uint64(span))
        cell = np.uint64(line * span + place if visible else eye_cell)
        seen_held[cell], seen_players[cell] = held[player], OTHER + ((players[player, FACING] - up) & 3)


@kernel(vectorize=False)
def observe_self(
    rows: Rows,
    step_count: Array,
    held: Array,
    players: Array,
    seen_self: Array,
    size: tuple[int, int],
    horizon: int,
) -> None:
    for world in rows:
        fill(seen_self[world], 0)
        for player in range(held.shape[1]):
            vector = seen_self[world, player]
            row, col, facing, cooldown = players[world, player]
            vector[0], vector[1] = row / max(size[0] - 1, 1), col / max(size[1] - 1, 1)
            vector[2 + facing] = vector[_OWN_HELD + int(held[world, player])] = 1
            vector[-2], vector[-1] = cooldown / COOLDOWN_STEPS, step_count[world] / horizon


@kernel(vectorize=False)
def flatten(
    rows: Rows,
    seen_ground: Array,
    seen_held: Array,
    seen_players: Array,
    seen_self: Array,
    obs: Array,
    compounds: int,
) -> None:
    """Planes of ground == 1..K, held == 1..K-1, another player and oneself, and then `self`."""
    area = seen_ground.shape[2] * seen_ground.shape[3]
    for world in rows:
        fill(obs[world], 0)
        for observer in range(obs.shape[1]):
            vector, at = obs[world, observer], (world, observer)
            ground, held, players = seen_ground[at].flat, seen_held[at].flat, seen_players[at].flat
            for cell in range(area):
                if ground[cell]:
                    vector[(int(ground[cell]) - 1) * area + cell] = 1
                if players[cell]:
                    vector[(2 * compounds - 1 + (players[cell] == ONESELF)) * area + cell] = 1
                    if held[cell]:
                        vector[(compounds + int(held[cell]) - 1) * area + cell] = 1
            for index in range(seen_self.shape[2]):
                vector[(2 * compounds + 1) * area + index] = seen_self[world, observer, index]
