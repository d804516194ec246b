"""The layout that fixes the start of one episode, checked."""

from typing import Annotated, Any

import numpy as np
from pydantic import Field

from gridfolk._base.errors import InputError
from gridfolk._base.settings import Settings, Whole, section
from gridfolk.engine import Array, read_cells
from gridfolk.worlds.warehouse.observations import DIRECTION
from gridfolk.worlds.warehouse.options import WarehouseOptions
from gridfolk.worlds.warehouse.rules import REQUESTED, SHELF


class Layout(Settings):
    players: list[
        tuple[Whole, Whole, Annotated[Whole, Field(ge=0, le=3)], Annotated[Whole, Field(ge=0, le=1)]]
    ]
    shelves: Any = None
    requests: Any


def read_layout(layout: object, options: WarehouseOptions, racks: Array) -> dict[str, Array]:
    """The constants of `start_from_layout`. `racks` is a bool map."""
    with section("layout"):
        parsed = Layout.parse(layout)

    def cells(key: str, listed: Any, count: int) -> list[tuple[int, int]]:
        return read_cells({key: listed}, {key: count}, racks.shape, "[row, col]")[key]

    robots = cells("players", [player[:2] for player in parsed.players], options.n_agents)
    carried = [cell for cell, player in zip(robots, parsed.players, strict=True) if player[3]]
    shelves = np.zeros(racks.shape, np.uint8)
    listed = np.argwhere(racks) if parsed.shelves is None else parsed.shelves
    for index, cell in enumerate(cells("shelves", listed, int(racks.sum()))):
        if not racks[cell] and cell not in carried:
            raise InputError(f"the shelf at {cell} is on corridor, uncarried", ["layout", "shelves", index])
        shelves[cell] = SHELF
    for cell in carried:
        if not shelves[cell]:
            raise InputError(
                f"is loaded, but {cell} holds no shelf", ["layout", "players", robots.index(cell)]
            )
    for index, cell in enumerate(cells("requests", parsed.requests, options.request_queue_size)):
        if not shelves[cell]:
            raise InputError(f"cell {cell} holds no shelf", ["layout", "requests", index])
        shelves[cell] = REQUESTED
    players = np.array(parsed.players, np.int64)
    players[:, 2] = np.argsort(DIRECTION)[players[:, 2]]
    return {"players": players, "shelves": shelves}
