"""How an episode starts: from the substrate's map and random spawns, or from a user's layout."""

from typing import Literal

import numpy as np
from pydantic import Field

from gridfolk._base.errors import InputError
from gridfolk._base.settings import Settings, section
from gridfolk.engine import NOBODY, Array, Compiled, Rows, kernel, random_below
from gridfolk.worlds.chemistry.state import (
    COL,
    COOLDOWN,
    FACING,
    MOLECULES,
    NO_REACTION,
    REACTION,
    ROW,
    list_molecules,
)
from gridfolk.worlds.chemistry.substrate import EMPTY, Cell, Substrate, take_cell

_FACINGS = "NESW"


class PlayerStart(Settings):
    position: Cell
    facing: Literal["N", "E", "S", "W"] = "N"
    held: str = "empty"


class Layout(Settings):
    molecules: dict[str, list[Cell]] | None = Field(None, description="replaces the whole map")
    players: list[PlayerStart] | None = Field(None, description="one for each player, in order")


def start_pass(substrate: Substrate, num_players: int, layout: object = None) -> Compiled:
    """Check a layout, and give the pass that starts an episode from it. Without one, the usual start."""
    with section("layout"):
        parsed = Layout.parse(layout)
        ground = substrate.draw_map(substrate.molecules if parsed.molecules is None else parsed.molecules)
        with section("players"):
            players = [] if parsed.players is None else _placed(parsed.players, substrate, num_players)
    return Compiled(_start, given_ground=ground, given_players=np.array(players, np.int64).reshape(-1, 4))


def _placed(players: list[PlayerStart], substrate: Substrate, num_players: int) -> list[tuple[int, ...]]:
    if len(players) != num_players:
        raise InputError(f"must list all {num_players} players, not {len(players)}")
    placed: list[tuple[int, ...]] = []
    used: set[tuple[int, int]] = set()
    for index, player in enumerate(players):
        with section(index, "position"):
            take_cell(player.position, substrate.size, used, "players")
        with section(index, "held"):
            placed.append(
                (*player.position, _FACINGS.index(player.facing), substrate.compound_id(player.held))
            )
    return placed


@kernel(vectorize=False)
def _start(
    rows: Rows,
    rng: Array,
    ground: Array,
    held: Array,
    players: Array,
    score: Array,
    occupant: Array,
    written: Array,
    owed: Array,
    paid: Array,
    molecules: Array,
    counters: Array,
    given_ground: Array,
    given_players: Array,
) -> None:
    height, width = given_ground.shape
    for world in rows:
        occupant[world].fill(NOBODY)
        written[world].fill(-1)
        counters[world].fill(0)
        for row in range(height):
            for col in range(width):
                ground[world, row, col] = given_ground[row, col]
        counters[world, MOLECULES] = list_molecules(ground[world], molecules[world])
        for player in range(held.shape[1]):
            if len(given_players):
                row, col, facing, compound = given_players[player]
            else:
                row, col = divmod(_random_vacancy(rng, world, occupant[world]), width)
                facing, compound = random_below(rng, world, 4), EMPTY
            record = players[world, player]
            record[ROW], record[COL], record[FACING], record[COOLDOWN] = row, col, facing, 0
            occupant[world, row * width + col] = player
            held[world, player], score[world, player] = compound, 0
            owed[world, player, REACTION] = paid[world, player, REACTION] = NO_REACTION


@kernel(inline=True, vectorize=False)
def _random_vacancy(rng: Array, world: int, occupant: Array) -> int:
    while True:
        cell = random_below(rng, world, len(occupant))
        if occupant[cell] == NOBODY:
            return cell
