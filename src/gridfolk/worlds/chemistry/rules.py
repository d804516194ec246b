"""One step, but for its reactions: pay, (react,) exchange, move and settle."""

import numpy as np

from gridfolk.engine import Array, Rows, kernel, move_table, random_order, walk
from gridfolk.worlds.chemistry.state import (
    ACTION_NAMES,
    ALL_PAID,
    COL,
    COOLDOWN,
    COOLDOWN_STEPS,
    FACING,
    IO,
    LAST_CHANGE,
    MOLECULES,
    NO_REACTION,
    PLACE,
    REACTION,
    ROW,
    list_molecules,
)
from gridfolk.worlds.chemistry.substrate import ACTIVATED
from gridfolk.worlds.chemistry.tables import END

_AGE_TO_EXCHANGE = 3
_MOVES = move_table(ACTION_NAMES)


@kernel(vectorize=False)
def add_rewards(
    rows: Rows,
    held: Array,
    owed: Array,
    paid: Array,
    score: Array,
    counters: Array,
    reward: Array,
    labels: Array,
    agent_labels: Array,
    amounts: Array,
    columns: Array,
    agent_columns: Array,
) -> None:
    """Reward and label the vesicles that received a product at the end of the last step."""
    for world in rows:
        for player in range(held.shape[1]):
            reaction = owed[world, player, REACTION]
            paid[world, player, REACTION] = NO_REACTION
            if reaction != NO_REACTION and held[world, player] != ACTIVATED:
                paid[world, player, REACTION], paid[world, player, PLACE] = owed[world, player]
                owed[world, player, REACTION] = NO_REACTION
                reward[world, player] += amounts[reaction]
                score[world, player] += amounts[reaction]
                counters[world, ALL_PAID] += 1
                _set_true(labels[world], columns[reaction])
                _set_true(agent_labels[world, player], agent_columns[reaction])


@kernel(inline=True, vectorize=False)
def _set_true(flags: Array, columns: Array) -> None:
    for column in columns:
        if column != END:
            flags[column] = True


@kernel(vectorize=False)
def exchange(
    rows: Rows,
    action: Array,
    step_count: Array,
    ground: Array,
    held: Array,
    players: Array,
    written: Array,
    counters: Array,
) -> None:
    """IO: swap the vesicle's compound with the one underfoot."""
    height, width = ground.shape[1:]
    for world in rows:
        now = int(step_count[world])
        for player in range(held.shape[1]):
            row, col, _, cooldown = players[world, player]
            tries = (cooldown == 0) & (action[world, player] == IO) & (held[world, player] != ACTIVATED)
            players[world, player, COOLDOWN] = COOLDOWN_STEPS if tries else max(cooldown - 1, 0)
            cell, vesicle = row * width + col, height * width + player
            if tries and written[world, vesicle] < now and now - written[world, cell] >= _AGE_TO_EXCHANGE:
                written[world, cell] = written[world, vesicle] = now
                if ground[world, row, col] != held[world, player]:
                    ground[world, row, col], held[world, player] = (
                        held[world, player],
                        ground[world, row, col],
                    )
                    counters[world, LAST_CHANGE] = max(now, counters[world, LAST_CHANGE])


@kernel(vectorize=False)
def move(
    rows: Rows,
    rng: Array,
    action: Array,
    held: Array,
    players: Array,
    occupant: Array,
    order: Array,
    size: tuple[int, int],
) -> None:
    """Players turn or walk one at a time, in random order. One whose vesicle is activated is frozen."""
    cells = occupant.reshape((len(occupant), *size))
    for world in rows:
        random_order(rng, world, order[world])
        for turn in range(order.shape[1]):
            player = np.uint32(order[world, turn])
            chosen = np.uint32(action[world, player] * (held[world, player] != ACTIVATED))
            row, col, facing, _ = players[world, player]
            down, across, players[world, player, FACING] = _MOVES[chosen, np.uint32(facing)]
            cell = walk(cells[world], player, row, col, down, across)
            players[world, player, ROW], players[world, player, COL] = cell


@kernel(vectorize=False)
def settle(
    rows: Rows,
    step_count: Array,
    ground: Array,
    held: Array,
    written: Array,
    product: Array,
    molecules: Array,
    counters: Array,
    agent_labels: Array,
    first_holds_atom: int,
) -> None:
    """Slots claimed in the last step get their products, and those claimed in this one show `activated`."""
    cells = molecules.shape[1]
    flat = ground.reshape((len(ground), cells))
    for world in rows:
        now = int(step_count[world])
        if counters[world, LAST_CHANGE] >= now:
            _settle_slots(flat[world], written[world, :cells], product[world, :cells], now)
            _settle_slots(held[world], written[world, cells:], product[world, cells:], now)
            counters[world, MOLECULES] = list_molecules(ground[world], molecules[world])
        for player in range(held.shape[1]):
            agent_labels[world, player, first_holds_atom + int(held[world, player])] = True


@kernel(inline=True, vectorize=False)
def _settle_slots(compounds: Array, written: Array, product: Array, now: int) -> None:
    for slot in range(len(compounds)):
        settled = product[slot] if compounds[slot] == ACTIVATED else compounds[slot]
        compounds[slot] = ACTIVATED if written[slot] > now else settled
