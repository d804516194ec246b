"""What the compact observation adds: the resources near an agent, what it holds, and where it can go."""

from typing import Any

import numpy as np

from gridfolk.engine import Array, Arrays, Calls, Rows, kernel, on_grid
from gridfolk.worlds.economy.api.module import is_built_in
from gridfolk.worlds.economy.api.terrain import COL, ROW
from gridfolk.worlds.economy.builtin_components.gather import MOVES, open_moves
from gridfolk.worlds.economy.runtime.driver import steps_with_user_code
from gridfolk.worlds.economy.runtime.layout import FieldSpec

_DEFAULT_RADIUS = 5
_PER_RESOURCE = 8
_PLACE = 3 + len(MOVES)


class Nearby:
    """For each resource on the map: whether it lies here; the closeness and direction of the nearest other
    cell with some; and how much lies to the left, to the right, above and below, weighted by closeness.
    Then each holding as x / (x + 1), the row and column, whether the cell is bare, and the open moves.
    """

    def __init__(self, env: Any) -> None:
        self._layers = env.world._layers
        self._radius = int(getattr(env, "mobile_agent_observation_range", _DEFAULT_RADIUS))
        resets = ("reset_starting_layout", "reset_agent_states", "additional_reset_steps")
        ours = not steps_with_user_code(env) and all(is_built_in(env, method) for method in resets)
        # No built-in rule puts Coin on the map.
        self._channels = self._layers.pickups[1 if ours else 0 :, 0].copy()
        size = _PER_RESOURCE * len(self._channels) + len(env.resources) + _PLACE
        self.spec = FieldSpec((size,))

    def observing(self, state: Arrays, agents: Array, start: int) -> Calls:
        terrain = (state.layers, state.owners, state.loc, self._layers.solid)
        yield _observe, *terrain, state.inventory, self._channels, self._radius, agents, start


@kernel(inline=True, vectorize=False)
def _put_resource(seen: Array, layers: Array, channel: int, row: int, col: int, radius: int) -> None:
    nearest, left, right, above, below = 0, 0.0, 0.0, 0.0, 0.0
    seen[0] = seen[1] = seen[2] = seen[3] = 0
    for near_row in range(max(0, row - radius), min(layers.shape[0], row + radius + 1)):
        for near_col in range(max(0, col - radius), min(layers.shape[1], col + radius + 1)):
            if layers[np.uint64(near_row), np.uint64(near_col), np.uint64(channel)] < 1:
                continue
            down, across = near_row - row, near_col - col
            distance = abs(down) + abs(across)
            if distance == 0:
                seen[0] = 1
                continue
            if nearest == 0 or distance < nearest:
                nearest = distance
                seen[1], seen[2], seen[3] = 1 / distance, down / (abs(down) + 1), across / (abs(across) + 1)
            weight = 1 / distance**2
            left, right = left + weight * max(0, -across), right + weight * max(0, across)
            above, below = above + weight * max(0, -down), below + weight * max(0, down)
    seen[4], seen[5] = left / (left + 1), right / (right + 1)
    seen[6], seen[7] = above / (above + 1), below / (below + 1)


@kernel(vectorize=False)
def _observe(
    rows: Rows,
    layers: Array,
    owners: Array,
    loc: Array,
    solid: Array,
    inventory: Array,
    channels: Array,
    radius: int,
    agents: Array,
    start: int,
) -> None:
    height, width, depth = layers.shape[1:]
    for world in rows:
        for agent in range(loc.shape[1]):
            row, col, seen = loc[world, agent, ROW], loc[world, agent, COL], agents[world, agent, start:]
            for channel in channels:
                _put_resource(seen, layers[world], channel, row, col, radius)
                seen = seen[_PER_RESOURCE:]
            for resource in range(inventory.shape[2]):
                seen[resource] = inventory[world, agent, resource] / (
                    abs(inventory[world, agent, resource]) + 1
                )
            seen = seen[inventory.shape[2] :]
            bare = on_grid(row, col, height, width)
            for channel in range(depth):
                bare = bare and layers[world, row, col, channel] <= 0
            seen[0], seen[1], seen[2] = (2 * row + 1) / height - 1, (2 * col + 1) / width - 1, bare
            moves = open_moves(layers[world], owners[world], loc[world], solid, agent)
            for move in range(len(MOVES)):
                seen[3 + move] = moves >> move & 1
