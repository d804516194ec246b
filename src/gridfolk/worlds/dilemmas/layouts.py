"""The layout that fixes the start of one episode, checked."""

from typing import Any, Literal

import numpy as np

from gridfolk._base.errors import InputError
from gridfolk._base.settings import Settings, section
from gridfolk.engine import Array, read_cells, tile_numbers
from gridfolk.worlds.dilemmas.maps import LEGEND

FACINGS = "NESW"


class PlayerStart(Settings):
    position: Any
    facing: Literal["N", "E", "S", "W"] = "N"


class Layout(Settings):
    players: list[PlayerStart] | None = None
    apples: Any = None
    dirt: Any = None


def read_layout(layout: object, characters: Array, num_players: int) -> dict[str, Array]:
    """The constants of `start_from_layout`, for the map with these characters."""
    with section("layout"):
        parsed = Layout.parse(layout)
    drawn = characters.copy()

    def cells(key: str, listed: Any, count: int | None = None) -> list[tuple[int, int]]:
        return read_cells({key: listed}, {key: count}, drawn.shape, "[row, col]")[key]

    for key, empty, full, place in (
        ("apples", "a", "A", "an apple site"),
        ("dirt", "o", "x", "in the river"),
    ):
        if (listed := getattr(parsed, key)) is not None:
            drawn[drawn == full] = empty
            for index, cell in enumerate(cells(key, listed)):
                if drawn[cell] != empty:
                    raise InputError(f"cell {cell} is not {place}", ["layout", key, index])
                drawn[cell] = full
    players = []
    if parsed.players is not None:
        positions = cells("players", [player.position for player in parsed.players], num_players)
        for index, (cell, player) in enumerate(zip(positions, parsed.players, strict=True)):
            if obstacle := {"#": "a wall", "A": "an apple"}.get(drawn[cell]):
                raise InputError(f"cell {cell} holds {obstacle}", ["layout", "players", index])
            players.append((*cell, FACINGS.index(player.facing)))
    ground = np.vectorize(tile_numbers(LEGEND).get, otypes=[np.uint8])(drawn)
    return {"players": np.array(players, np.int64).reshape(-1, 3), "ground": ground}
