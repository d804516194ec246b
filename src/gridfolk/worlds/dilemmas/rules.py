"""The dilemmas' rules. What is eaten, cleaned or zapped is only marked, and goes when the step settles.

Sites and river cells go by their number, counted row by row.
"""

import numpy as np

from gridfolk.engine import (
    AGENTS,
    NOBODY,
    NOWHERE,
    Array,
    WorldState,
    cell_of,
    fill,
    fire_beam,
    is_present,
    kernel,
    move_in_turn,
    on_map,
    put_agent,
    put_players,
    remove_agent,
    rule,
    simd,
    spawn_agent,
)

LANES, BEAM_LENGTH, ZAP_MARK, CLEANING_MARK, CLEANING_COOLDOWN = 3, 3, 1, 2, 2
_FIRST_POLLUTION, _POLLUTION_CHANCE, _GROWTH_CHANCE, _BARREN_DIRT = 51, 0.5, 0.05, 0.4 * 147
# By the number of apples on a site's neighbours.
_REGROWTH_CHANCE = np.array([0, 0.0025, 0.005, 0.025])
_NEIGHBOURS = np.array([(y, x) for y in range(-2, 3) for x in range(-2, 3) if 0 < y * y + x * x <= 4])


@rule
def seat_insiders(world: WorldState) -> None:
    first = world.random_below(2)
    for player in range(min(len(world.position), 2)):
        put_agent(
            world, player, divmod(np.int64(world.constants.inside[first ^ player]), world.ground.shape[1])
        )
        world.facing[player] = world.random_below(4)


@rule
def take_stock(world: WorldState) -> None:
    world.apples, world.dirt, world.near = 0, 0, 0
    for cell, tile in enumerate(world.ground.flat):
        world.dirt += tile == world.legend.dirt
        if tile == world.legend.apple:
            _count_apple(world, cell, 1)
    if world.constants.regrows:
        survey_sites(world)


@rule
def start_from_layout(world: WorldState) -> None:
    put_players(world)
    for cell in np.ndindex(world.ground.shape):
        world.ground[cell] = world.constants.ground[cell]
    take_stock(world)


@rule
def pollute_and_grow(world: WorldState) -> None:
    chance, ground, river = (
        _GROWTH_CHANCE * (1 - world.dirt / _BARREN_DIRT),
        world.ground.flat,
        world.constants.river,
    )
    if (
        world.step_count >= _FIRST_POLLUTION
        and world.dirt < len(river)
        and world.random_uniform() < _POLLUTION_CHANCE
    ):
        cell = river[world.random_below(len(river))]
        while ground[cell] == world.legend.dirt:
            cell = river[world.random_below(len(river))]
        ground[cell] = world.legend.dirt
        world.dirt += 1
    if chance > 0:
        for cell in world.constants.sites:
            if world.random_uniform() < chance and ground[cell] != world.legend.apple:
                _grow(world, cell)


@rule
def survey_sites(world: WorldState) -> None:
    """Regrowth reads the neighbours of two steps ago. A bare site with none looks like floor."""
    ground, near, is_site = world.ground.flat, world.near.flat, world.constants.is_site
    for cell in simd(len(is_site)):
        world.near_earlier[cell], world.near_before[cell] = world.near_before[cell], near[cell]
        bare = is_site[cell] & (ground[cell] != world.legend.apple)
        world.barren[cell] = bare & (near[cell] == 0)
        shown = np.uint8(world.legend.floor) if world.barren[cell] else np.uint8(world.legend.site)
        ground[cell] = shown if bare else ground[cell]


@rule
def regrow(world: WorldState) -> None:
    for cell in world.constants.sites:
        if world.random_uniform() < _REGROWTH_CHANCE[min(world.near_earlier[cell], 3)]:
            if world.ground.flat[cell] != world.legend.apple and world.eaten_at[cell] <= world.step_count - 2:
                _grow(world, cell)


@rule
def _grow(world: WorldState, cell: int) -> None:
    world.ground.flat[cell] = world.legend.apple
    _count_apple(world, cell, 1)
    if world.occupant.flat[cell] != NOBODY:
        _eat(world, world.occupant.flat[cell], cell)


@rule
def _count_apple(world: WorldState, cell: int, change: int) -> None:
    world.apples += change
    row, col = divmod(np.int64(cell), world.ground.shape[1])
    for down, across in _NEIGHBOURS:
        if on_map(world, (row + down, col + across)):
            world.near[row + down, col + across] += change


@rule
def _eat(world: WorldState, player: int, cell: int) -> None:
    world.reward[player] += 1
    world.agent_atoms.ate[player] = True
    if world.eaten_at[cell] != world.step_count:
        world.eaten_at[cell], world.eaten[world.num_eaten] = world.step_count, cell
        world.num_eaten += 1


@rule
def move_and_zap(world: WorldState) -> None:
    move_in_turn(world)
    fill(world.zapped, NOBODY)
    for player in world.agents:
        if is_present(world, player):
            action, cell = world.action[player], cell_of(world, player)
            if (
                world.ground[cell] == world.legend.apple
                and world.actions.forward <= action <= world.actions.step_right
            ):
                _eat(world, player, cell[0] * world.ground.shape[1] + cell[1])
            if _fires(world.zap_cooldown, player, action == world.actions.zap, world.constants.zap_cooldown):
                for lane in range(LANES):
                    hit = fire_beam(world, player, BEAM_LENGTH, AGENTS, lane - 1, ZAP_MARK)
                    if hit != NOWHERE:
                        world.zapped[player, lane] = target = world.occupant[hit]
                        world.agent_atoms.zapped[player] = world.agent_atoms.was_zapped[target] = True
                        world.counters.zaps += 1


@kernel(inline=True)
def _fires(cooldowns: Array, player: int, asked: bool, cooldown: int) -> bool:
    fires = asked & bool(cooldowns[player] == 0)
    cooldowns[player] = cooldown if fires else max(cooldowns[player] - 1, 0)
    return fires


@rule
def clean(world: WorldState) -> None:
    """Cleaning ignores players and nothing else reads dirt, so it settles here, once all have fired."""
    hits = 0
    for player in world.agents:
        world.cleaned_before[player], world.cleaned[player] = world.cleaned[player] > 0, 0
        asked = world.action[player] == world.actions.clean
        if is_present(world, player) and _fires(world.cleaning_cooldown, player, asked, CLEANING_COOLDOWN):
            for lane in range(LANES):
                hit = fire_beam(world, player, BEAM_LENGTH, world.legend.dirt, lane - 1, CLEANING_MARK)
                if hit != NOWHERE:
                    world.hits[hits, 0], world.hits[hits, 1] = hit
                    hits += 1
                    world.cleaned[player] += 1
                    world.agent_atoms.cleaned[player] = True
    for row, col in world.hits[:hits]:
        world.dirt -= world.ground[row, col] == world.legend.dirt
        world.ground[row, col] = world.legend.water
    world.counters.cleanings += hits
    world.atoms.river_clean = world.dirt < _BARREN_DIRT


@rule
def bring_back(world: WorldState) -> None:
    for player in world.agents:
        if world.returns_at[player] == world.step_count:
            spawn_agent(world, player)


@rule
def settle_apples(world: WorldState) -> None:
    for cell in world.eaten[: world.num_eaten]:
        world.ground.flat[cell] = world.legend.floor if world.barren[cell] else world.legend.site
        _count_apple(world, cell, -1)
    world.num_eaten = 0
    world.atoms.apples_gone = world.apples == 0


@rule
def label_last_apples(world: WorldState) -> None:
    for player in world.agents:
        if world.agent_atoms.ate[player]:
            world.agent_atoms.ate_last_apple[player] = world.near[cell_of(world, player)] == 0


@rule
def settle_players(world: WorldState) -> None:
    for player in world.agents:
        if world.agent_atoms.was_zapped[player]:
            remove_agent(world, player)
            world.returns_at[player] = world.step_count + world.constants.steps_removed
        world.agent_atoms.removed[player] = not is_present(world, player)
        world.steps_removed += not is_present(world, player)
        world.score[player] += world.reward[player]
        world.paid_steps[player] += world.agent_atoms.ate[player]
        world.paid_step_total[player] += world.agent_atoms.ate[player] * world.step_count
