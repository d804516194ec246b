"""The numbering of joint actions: one choice from each head, with the last head varying fastest."""

import math
from typing import NamedTuple

import numpy as np

from gridfolk._base.errors import InputError
from gridfolk.engine import Array, kernel


class JointActions(NamedTuple):
    """H heads, which have A actions end to end and J combinations."""

    bounds: Array
    """(H + 1,): where each head's actions start."""
    strides: Array
    """(H,): how far a joint action's number moves when that head's choice rises by one."""
    parts: Array
    """(J, H): each joint action as indices into the A actions."""

    def number(self, actions: Array) -> Array:
        """The joint action that each row of `actions` (..., H) makes."""
        numbers: Array = (actions - self.bounds[:-1]) @ self.strides
        return numbers


def count_joint(heads: tuple[int, ...]) -> float:
    return math.prod(map(float, heads))


def require_few(heads: tuple[int, ...], limit: int, remedy: str) -> None:
    if (count := count_joint(heads)) > limit:
        raise InputError(f"there are {count:,.0f} joint actions, and the limit is {limit:,}. {remedy}")


def joint_actions(heads: tuple[int, ...], limit: int, remedy: str) -> JointActions:
    require_few(heads, limit, remedy)
    bounds = np.cumsum([0, *heads])
    strides = np.array([math.prod(heads[head + 1 :]) for head in range(len(heads))])
    parts = np.arange(math.prod(heads))[:, None] // strides % heads + bounds[:-1]
    return JointActions(bounds, strides, parts.astype(np.uint32))


@kernel(inline=True)
def is_legal(joint: JointActions, number: int, legal: Array) -> bool:
    allowed = True
    for head in range(len(joint.strides)):
        allowed &= legal[joint.parts[number, head]]
    return allowed
