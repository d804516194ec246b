"""The scripted policy `greedy`. It sees the whole field, whatever the players observe."""

import numpy as np

from gridfolk.engine import Array, Arrays, Rows, kernel, mix_bits
from gridfolk.policies import ScriptedPolicy
from gridfolk.worlds.foraging.rules import is_valid_action
from gridfolk.worlds.foraging.state import COL, COL_MOVE, LEVEL, LOAD, NONE, ROW, ROW_MOVE

_FAR = 2**20


class Greedy(ScriptedPolicy):
    """Loads the nearest food that it can load alone. If there is none, the one nearest to all players."""

    family = "foraging"
    thread_safe = True

    def act_batch(self, state: Arrays, rows: Rows, agents: Array) -> Array:
        chosen = np.empty((len(rows), len(agents)), np.int32)
        _choose(rows, agents, state.rng, state.step_count, state.board, state.players, state.foods, chosen)
        return chosen


@kernel(vectorize=False)
def _choose(
    rows: Rows,
    agents: Array,
    rng: Array,
    step_count: Array,
    board: Array,
    players: Array,
    foods: Array,
    chosen: Array,
) -> None:
    for line, world in enumerate(rows):
        for column, agent in enumerate(agents):
            # The world's stream is only read, so that the episodes are the same with any other policy.
            noise = mix_bits(rng[world] + np.uint64(step_count[world] * players.shape[1] + agent))
            food = foods[world, _target(players[world], foods[world], agent)]
            row, col = players[world, agent, ROW], players[world, agent, COL]
            if _distance(food, row, col) == 1:
                chosen[line, column] = LOAD
                continue
            chosen[line, column], best = NONE, np.inf
            for move in range(NONE + 1, LOAD):
                to_row, to_col, gap = row + ROW_MOVE[move], col + COL_MOVE[move], _FAR
                for other in range(players.shape[1]):
                    if other != agent:
                        gap = min(gap, _distance(players[world, other], to_row, to_col))
                noise = mix_bits(noise + np.uint64(1))
                # Two players who keep claiming one cell both stay, so one must sometimes give way.
                gives_way = gap == 1 and noise & np.uint64(7) == 0
                cost = _distance(food, to_row, to_col) + float(noise >> np.uint64(54)) / 1024
                if gap and not gives_way and cost < best and is_valid_action(board, world, row, col, move):
                    chosen[line, column], best = move, cost


@kernel(inline=True, vectorize=False)
def _target(players: Array, foods: Array, agent: int) -> int:
    best, lowest = 0, 2 * _FAR
    for slot in range(len(foods)):
        cost = _distance(foods[slot], players[agent, ROW], players[agent, COL])
        if foods[slot, LEVEL] > players[agent, LEVEL]:
            cost = _FAR
            for player in range(len(players)):
                cost += _distance(foods[slot], players[player, ROW], players[player, COL])
        if foods[slot, LEVEL] and cost < lowest:
            best, lowest = slot, cost
    return best


@kernel(inline=True)
def _distance(thing: Array, row: int, col: int) -> int:
    return int(abs(thing[ROW] - row) + abs(thing[COL] - col))
