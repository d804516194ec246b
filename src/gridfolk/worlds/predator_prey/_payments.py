"""The three built-in rewards, as kernels that add to `reward` (B, N)."""

import numpy as np
from pydantic import Field

from gridfolk.engine import Array, Real, Rows, Settings, kernel
from gridfolk.worlds.predator_prey._rules import cell_of
from gridfolk.worlds.predator_prey._state import PREDATOR, PREY, X, Y


class BaseAmounts(Settings):
    capture_reward: Real = Field(100.0, description="paid to a capturing predator, and by a captured prey")
    step_cost: Real = Field(5.0, description="what a predator pays for each sub-step")
    obstacle_penalty: Real = Field(200.0, description="what standing on an obstacle costs for each sub-step")

    def scaled(self, weight: float = 1.0) -> tuple[float, float, float]:
        return weight * self.capture_reward, weight * self.step_cost, weight * self.obstacle_penalty


@kernel(inline=True)
def _in_play(captured: Array, just_captured: Array, world: int, agent: int) -> bool:
    """A prey still counts in the sub-step of its capture, and not afterwards."""
    return bool(just_captured[world, agent] | (not captured[world, agent]))


@kernel
def pay_base(
    rows: Rows,
    role: Array,
    board: Array,
    position: Array,
    captured: Array,
    just_captured: Array,
    capturing: Array,
    amounts: tuple[float, float, float],
    reward: Array,
) -> None:
    capture_reward, step_cost, obstacle_penalty = amounts
    for world in rows:
        for agent in range(role.shape[1]):
            paid = -step_cost if role[world, agent] == PREDATOR else 0.0
            if capturing[world, agent]:
                paid += capture_reward
            if just_captured[world, agent]:
                paid -= capture_reward
            if board[cell_of(position, world, agent)] and _in_play(captured, just_captured, world, agent):
                paid -= obstacle_penalty
            reward[world, agent] += paid


@kernel
def pay_distance(
    rows: Rows,
    role: Array,
    position: Array,
    captured: Array,
    just_captured: Array,
    weight: float,
    reward: Array,
) -> None:
    for world in rows:
        for agent in range(role.shape[1]):
            if role[world, agent] != PREDATOR:
                continue
            # Floats, because the compiler turns a minimum of integers into branches that mispredict.
            x, y, nearest = float(position[world, agent, X]), float(position[world, agent, Y]), np.inf
            for other in range(role.shape[1]):
                if role[world, other] == PREY and _in_play(captured, just_captured, world, other):
                    gap = abs(position[world, other, X] - x) + abs(position[world, other, Y] - y)
                    nearest = gap if gap < nearest else nearest
            if nearest < np.inf:
                reward[world, agent] -= weight * nearest


@kernel
def pay_survival(
    rows: Rows, role: Array, captured: Array, just_captured: Array, weight: float, reward: Array
) -> None:
    for world in rows:
        for agent in range(role.shape[1]):
            if role[world, agent] == PREY and _in_play(captured, just_captured, world, agent):
                reward[world, agent] += weight
