"""The React phase: which slots start a reaction, and which slots each reaction claims."""

import math
from typing import Any

import numpy as np

from gridfolk.engine import NOBODY, Array, Rows, kernel, random_below, random_uniform
from gridfolk.worlds.chemistry.state import (
    ALL_FIRED,
    CELL,
    COL,
    FIRED,
    INITIATORS,
    LAST_CHANGE,
    MOLECULES,
    NO_REACTION,
    PLACE,
    REACTION,
    ROW,
)
from gridfolk.worlds.chemistry.substrate import EMPTY
from gridfolk.worlds.chemistry.tables import END, IN_VESICLE, ON_GROUND, ReactionTables

_AGE_TO_START = 2
_SLOT, _COMPOUND = range(2)
_TAKEN = -1


@kernel(vectorize=False)
def draw_initiators(
    rows: Rows,
    rng: Array,
    step_count: Array,
    ground: Array,
    held: Array,
    players: Array,
    occupant: Array,
    written: Array,
    molecules: Array,
    initiators: Array,
    counters: Array,
    tables: ReactionTables,
) -> None:
    """List the slots that try to react, less those that lack a reactant before any is claimed."""
    cells, width = occupant.shape[1], ground.shape[2]
    flat = ground.reshape((len(ground), cells))
    background = tables.chance[EMPTY, ON_GROUND]
    rate = -np.log1p(-background)
    for world in rows:
        dish, found = (flat[world], held[world], occupant[world]), initiators[world]
        latest, count = int(step_count[world]) - _AGE_TO_START, 0
        for index in range(counters[world, MOLECULES]):
            cell: Any = molecules[world, index, CELL]
            compound = flat[world, cell]
            if random_uniform(rng, world) < tables.chance[compound, ON_GROUND]:
                if _could_react(dish, cell, compound, tables) and written[world, cell] <= latest:
                    count = _append(found, count, cell, compound)
        for player in range(held.shape[1]):
            compound = held[world, player]
            if random_uniform(rng, world) < tables.chance[compound, IN_VESICLE]:
                cell = np.uint16(players[world, player, ROW] * width + players[world, player, COL])
                if _could_react(dish, cell, compound, tables) and written[world, cells + player] <= latest:
                    count = _append(found, count, cell, compound)
        # Empty cells are many and seldom start anything, so jump from one that does to the next.
        spot = _failures(rng, world, rate, cells) if background else cells
        while spot < cells:
            if flat[world, spot] == EMPTY and written[world, spot] <= latest:
                count = _append(found, count, spot, EMPTY)
            spot += 1 + _failures(rng, world, rate, cells)
        counters[world, INITIATORS] = count


@kernel(inline=True)
def _failures(rng: Array, world: int, rate: float, most: int) -> int:
    """A geometric draw: the trials before the first success, where each fails with chance exp(-rate)."""
    return int(min(-math.log(1.0 - random_uniform(rng, world)) / rate, most))


@kernel(inline=True)
def _append(pairs: Array, count: int, first: int, second: int) -> int:
    pairs[count, 0], pairs[count, 1] = first, second
    return count + 1


@kernel(inline=True, vectorize=False)
def _could_react(dish: tuple[Array, Array, Array], cell: int, compound: int, tables: ReactionTables) -> bool:
    """Whether, for some reaction of this compound, each kind of reactant is within reach of the cell."""
    present = _compounds_on(dish, cell)
    for side in range(4):
        present |= _compounds_on(dish, tables.neighbours[cell, side])
    index = 0
    while tables.uses[compound, index] != END:
        if tables.needs[np.uint32(tables.uses[compound, index])] & ~present == 0:
            return True
        index += 1
    return False


@kernel(inline=True)
def _compounds_on(dish: tuple[Array, Array, Array], cell: int) -> int:
    ground, held, occupant = dish
    bits = 1 << int(np.int64(ground[cell]))
    if occupant[cell] != NOBODY:
        bits |= 1 << int(np.int64(held[occupant[cell]]))
    return bits


@kernel(vectorize=False)
def fire_reactions(
    rows: Rows,
    rng: Array,
    step_count: Array,
    ground: Array,
    held: Array,
    occupant: Array,
    written: Array,
    product: Array,
    owed: Array,
    initiators: Array,
    candidates: Array,
    fired: Array,
    counters: Array,
    tables: ReactionTables,
) -> None:
    """Give each initiator its turn, in random order."""
    cells = occupant.shape[1]
    flat = ground.reshape((len(ground), cells))
    for world in rows:
        now, count = int(step_count[world]), 0
        for waiting in range(counters[world, INITIATORS], 0, -1):
            chosen = random_below(rng, world, waiting)
            cell, compound = initiators[world, chosen]
            initiators[world, chosen, 0], initiators[world, chosen, 1] = initiators[world, waiting - 1]
            dish = (flat[world], held[world], occupant[world])
            free = candidates[world]
            free = free[: _list_free_slots(dish, written[world], now, cell, tables.neighbours, free)]
            reaction = _choose_reaction(rng, world, compound, free, tables)
            if reaction == NO_REACTION:
                continue
            for place, reactant in enumerate(tables.reactants[reaction]):
                if reactant == END:
                    break
                slot = _take_slot(rng, world, free, reactant, cells)
                written[world, slot], product[world, slot] = now + 1, tables.products[reaction, place]
                if slot >= cells:
                    owed[world, slot - cells, REACTION], owed[world, slot - cells, PLACE] = reaction, place
            fired[world, count] = reaction
            count += 1
            counters[world, LAST_CHANGE] = now + 1
        counters[world, FIRED] = count
        counters[world, ALL_FIRED] += count


@kernel(vectorize=False)
def _list_free_slots(
    dish: tuple[Array, Array, Array], written: Array, now: int, centre: int, neighbours: Array, found: Array
) -> int:
    """List the (slot, compound) of each slot around a cell that is in no reaction. Returns their number."""
    ground, held, occupant = dish
    count = 0
    for side in range(-1, 4):
        cell = centre if side < 0 else neighbours[centre, side]
        if side >= 0 and cell == centre:
            continue
        if written[cell] < now:
            count = _append(found, count, cell, ground[cell])
        vesicle = len(ground) + int(occupant[cell])
        if occupant[cell] != NOBODY and written[vesicle] < now:
            count = _append(found, count, vesicle, held[occupant[cell]])
    return count


@kernel(vectorize=False)
def _choose_reaction(rng: Array, world: int, compound: int, free: Array, tables: ReactionTables) -> int:
    """A uniform choice among the compound's reactions for which there are enough free slots."""
    chosen, possible = NO_REACTION, 0
    for reaction in tables.uses[compound]:
        if reaction != END and _has_reactants(free, tables.reactants[reaction]):
            possible += 1
            if random_below(rng, world, possible) == 0:
                chosen = reaction
    return chosen


@kernel(inline=True, vectorize=False)
def _has_reactants(free: Array, reactants: Array) -> bool:
    for reactant in reactants:
        if reactant != END and _count(free[:, _COMPOUND], reactant) < _count(reactants, reactant):
            return False
    return True


@kernel(inline=True, vectorize=False)
def _count(values: Array, wanted: int) -> int:
    count = 0
    for value in values:
        count += value == wanted
    return count


@kernel(vectorize=False)
def _take_slot(rng: Array, world: int, free: Array, compound: int, cells: int) -> int:
    """Draw a slot that holds the compound: on the ground if one is left, and a vesicle only otherwise."""
    chosen = matches = 0
    for in_vesicle in (False, True):
        for index in range(len(free)):
            if free[index, _COMPOUND] == compound and (free[index, _SLOT] >= cells) == in_vesicle:
                matches += 1
                if random_below(rng, world, matches) == 0:
                    chosen = index
        if matches:
            break
    free[chosen, _COMPOUND] = _TAKEN
    return int(free[chosen, _SLOT])
