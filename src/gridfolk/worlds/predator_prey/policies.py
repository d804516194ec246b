"""The scripted policies `chase` and `flee`. They see the whole board, whatever the agents observe."""

from typing import ClassVar

import numpy as np

from gridfolk.engine import Array, Arrays, Rows, World, kernel, mix_bits
from gridfolk.policies import ScriptedPolicy
from gridfolk.worlds.predator_prey.actions.moves import direction_table
from gridfolk.worlds.predator_prey.hooks import action_space
from gridfolk.worlds.predator_prey.state import FAMILY, OBSTACLE, X, Y

_FAR = 2**20


class Chase(ScriptedPolicy):
    """Takes the move that ends nearest to an agent of the other side, breaking ties at random."""

    family = FAMILY
    thread_safe = True
    flees: ClassVar[bool] = False

    def setup(self, world: World) -> None:
        self._directions = direction_table(action_space(world.options))

    def act_batch(self, state: Arrays, rows: Rows, agents: Array) -> Array:
        chosen = np.empty((len(rows), len(agents)), np.int32)
        board = state.role, state.board, state.position, state.captured
        _choose(rows, agents, state.rng, state.step_count, *board, self._directions, self.flees, chosen)
        return chosen


class Flee(Chase):
    """Takes the move that ends farthest from the nearest agent of the other side."""

    flees = True


@kernel(vectorize=False)
def _choose(
    rows: Rows,
    agents: Array,
    rng: Array,
    step_count: Array,
    role: Array,
    board: Array,
    position: Array,
    captured: Array,
    directions: Array,
    flees: bool,
    chosen: Array,
) -> None:
    edge = board.shape[1] - 1
    for line, world in enumerate(rows):
        for column, agent in enumerate(agents):
            # The world's stream is only read, so that the episodes are the same with any other policy.
            noise = mix_bits(rng[world] + np.uint64(step_count[world] * role.shape[1] + agent))
            old_x, old_y, best = position[world, agent, X], position[world, agent, Y], -np.inf
            for action in range(len(directions)):
                x = min(max(old_x + directions[action, X], 0), edge)
                y = min(max(old_y + directions[action, Y], 0), edge)
                nearest = _FAR
                for other in range(role.shape[1]):
                    if role[world, other] != role[world, agent] and not captured[world, other]:
                        gap = abs(position[world, other, X] - x) + abs(position[world, other, Y] - y)
                        nearest = min(nearest, gap)
                # A chaser that waited behind an obstacle would never get round it.
                waits = x == old_x and y == old_y and not flees
                noise = mix_bits(noise + np.uint64(1))
                score = (nearest if flees else -nearest) + float(noise >> np.uint64(54)) / 1024
                score -= 2 * _FAR * (waits or board[world, x, y] & OBSTACLE != 0)
                if score > best:
                    best, chosen[line, column] = score, action
