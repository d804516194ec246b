"""One step, but for its reactions: pay, (react,) exchange, move, settle, and perhaps end."""

import numpy as np

from gridfolk.engine import COL_STEP, ROW_STEP, Array, Rows, kernel, on_grid, random_order, random_uniform
from gridfolk.worlds.chemistry.state import (
    ALL_PAID,
    COL,
    COOLDOWN,
    COOLDOWN_STEPS,
    FACING,
    IO,
    LAST_CHANGE,
    MOLECULES,
    NO_REACTION,
    NOBODY,
    PLACE,
    REACTION,
    ROW,
    list_molecules,
)
from gridfolk.worlds.chemistry.substrate import ACTIVATED
from gridfolk.worlds.chemistry.tables import END

_AGE_TO_EXCHANGE = 3
# By action: whether it walks, and the quarter turns clockwise of that walk and of the facing.
_WALKS = np.array([0, 1, 1, 1, 1, 0, 0, 0])
_HEADING = np.array([0, 0, 2, 3, 1, 0, 0, 0])
_TURN = np.array([0, 0, 0, 0, 0, 3, 1, 0])
_FIRST_RANDOM_END, _RANDOM_END_EVERY, _RANDOM_END_CHANCE = 1099, 100, 0.2
_RANDOM_END_COLUMN = 0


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
    height, width = size
    for world in rows:
        random_order(rng, world, order[world])
        for turn in range(order.shape[1]):
            player = np.uint32(order[world, turn])
            chosen = np.uint32(action[world, player] * (held[world, player] != ACTIVATED))
            row, col, facing, _ = players[world, player]
            players[world, player, FACING] = (facing + _TURN[chosen]) & 3
            heading = (facing + _HEADING[chosen]) & 3
            down, across = _WALKS[chosen] * ROW_STEP[heading], _WALKS[chosen] * COL_STEP[heading]
            # Actions are hard to predict, so a player who stays runs the same code, with a step of zero.
            here = row * width + col
            there = here + on_grid(row + down, col + across, height, width) * (down * width + across)
            goes = int(occupant[world, np.uint32(there)] == NOBODY)
            occupant[world, np.uint32(here)] = NOBODY
            occupant[world, np.uint32(here + goes * (there - here))] = player
            players[world, player, ROW], players[world, player, COL] = row + goes * down, col + goes * across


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


@kernel(vectorize=False)
def end_at_random(
    rows: Rows, rng: Array, step_count: Array, labels: Array, terminated: Array, horizon: int
) -> None:
    for world in rows:
        now = int(step_count[world])
        if _FIRST_RANDOM_END <= now < horizon and (now - _FIRST_RANDOM_END) % _RANDOM_END_EVERY == 0:
            terminated[world] = labels[world, _RANDOM_END_COLUMN] = (
                random_uniform(rng, world) < _RANDOM_END_CHANCE
            )
