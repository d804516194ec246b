"""The three built-in rewards, as kernels that add to `reward` (B, N)."""

from pydantic import Field

from gridfolk._base.settings import Real, Settings
from gridfolk.engine import Array, Rows, kernel
from gridfolk.worlds.predator_prey.rules import cell_of
from gridfolk.worlds.predator_prey.state import PREDATOR, X, Y

_NO_PREY = 2**20
"""Farther than any two cells are apart."""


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


@kernel(vectorize=False)
def base_rewards(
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


@kernel(vectorize=False)
def distance_rewards(
    rows: Rows,
    predators: Array,
    prey: Array,
    position: Array,
    captured: Array,
    just_captured: Array,
    weight: float,
    reward: Array,
) -> None:
    for world in rows:
        for hunter in predators:
            x, y, nearest = position[world, hunter, X], position[world, hunter, Y], _NO_PREY
            for hunted in prey:
                if _in_play(captured, just_captured, world, hunted):
                    gap = abs(position[world, hunted, X] - x) + abs(position[world, hunted, Y] - y)
                    nearest = min(nearest, gap)
            if nearest < _NO_PREY:
                reward[world, hunter] -= weight * nearest


@kernel(vectorize=False)
def survival_rewards(
    rows: Rows, prey: Array, captured: Array, just_captured: Array, weight: float, reward: Array
) -> None:
    for world in rows:
        for agent in prey:
            if _in_play(captured, just_captured, world, agent):
                reward[world, agent] += weight
