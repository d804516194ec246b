"""Predator-prey's arrays, and the constants that index them. A cell is (x, y), with y growing downwards."""

from collections.abc import Sequence

import numpy as np

from gridfolk._base.limits import MAX_HORIZON
from gridfolk.engine import Array

FAMILY = "predator_prey"
ONLY_ROW = np.zeros(1, np.uint32)
"""The `rows` of a single env."""

X, Y = 0, 1
PREDATOR, PREY, BYSTANDER = range(3)
OBSTACLE = 1
"""The only bit of `board` that is set between passes."""
UNLIMITED = MAX_HORIZON + 1
"""A stamina that outlasts any episode."""

ATOMS = ("capture",)
CAPTURE = 0
AGENT_ATOMS = ("caught_prey", "was_caught")
CAUGHT_PREY, WAS_CAUGHT = range(2)


def role_of(agent_type: object) -> int:
    name = str(agent_type)
    return PREDATOR if name.startswith("predator") else PREY if name.startswith("prey") else BYSTANDER


def as_moves(amount: float | None) -> int:
    """A speed or a stamina as the rules take it. None and infinity stand for no limit."""
    return UNLIMITED if amount is None else int(min(max(amount, 0), UNLIMITED))


def allocate_state(count: int, size: int, roles: Sequence[int], obstacles: int) -> dict[str, Array]:
    """All that the rules read and write, for a batch and for a single `GridWorldEnv` alike."""
    agents = len(roles)
    return {
        "role": np.tile(np.array(roles, np.int8), (count, 1)),
        # The indices of the agents of two of those roles.
        "predators": np.tile(np.flatnonzero(np.equal(roles, PREDATOR)).astype(np.uint32), (count, 1)),
        "prey": np.tile(np.flatnonzero(np.equal(roles, PREY)).astype(np.uint32), (count, 1)),
        "position": np.zeros((count, agents, 2), np.int32),
        "start": np.zeros((count, agents, 2), np.int32),
        "obstacles": np.zeros((count, obstacles, 2), np.int32),
        # The same obstacles as a map, indexed [x, y].
        "board": np.zeros((count, size, size), np.uint8),
        # The (dx, dy) that each agent is about to try.
        "move": np.zeros((count, agents, 2), np.int32),
        "captured": np.zeros((count, agents), bool),
        # The value of `captures` just after each prey was taken, which gives their order.
        "capture_rank": np.zeros((count, agents), np.int32),
        "captures": np.zeros(count, np.int32),
        # These two describe the latest sub-step.
        "just_captured": np.zeros((count, agents), bool),
        "capturing": np.zeros((count, agents), bool),
    }
