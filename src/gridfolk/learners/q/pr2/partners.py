"""The others whose answers a PR2 agent models, and how their actions are numbered."""

import math
from typing import NamedTuple

import numpy as np

from gridfolk.engine import Array, Group
from gridfolk.learners.contract import Task
from gridfolk.learners.q.joint_actions import count_joint, require_few
from gridfolk.learners.q.sizes import MOST_TABULAR_ACTIONS, PAIRWISE_ABOVE

_NEAREST = 4
_MOST_VALUES_WITH_OTHER_GROUPS = 4096


class _Role(NamedTuple):
    group: Group
    modelled: int
    """How many of its members one agent attends to."""

    @property
    def heads(self) -> tuple[int, ...]:
        return self.group.heads * self.modelled


class Partners:
    """The others' actions b form F factors, and one factor's lie on a grid `shape` (F, O, S).

    The full form has one factor: O numbers the other groups' actions, and S those of the agent's own group.
    The pairwise form has a factor for each partner, with O = 1. Only S can be tilted towards what is good.
    """

    def __init__(self, task: Task, pairwise: bool | None) -> None:
        self._task, learning_group = task, task.group
        strangers = [
            _Role(group, len(group.agents)) for group in task.batch.spec.groups if group is not learning_group
        ]
        roles = [*strangers, _Role(learning_group, len(learning_group.agents) - 1)]
        count = count_joint(learning_group.heads + _heads_of(roles))
        self.pairwise = (count > PAIRWISE_ABOVE if pairwise is None else pairwise) and bool(_heads_of(roles))
        if self.pairwise:
            roles = [role._replace(modelled=min(role.modelled, _NEAREST)) for role in roles]
            sizes = _heads_of(roles)
            if sum(learning_group.heads) * len(sizes) * max(sizes) > _MOST_VALUES_WITH_OTHER_GROUPS:
                # Nobody leans towards other groups, so leaving them in the world's noise gives the same M.
                roles = roles[-1:]
                self.pairwise = bool(roles[0].heads)
        self._roles = [role for role in roles if role.modelled]
        self._sizes, friends = _heads_of(roles), len(roles[-1].heads)
        if self.pairwise:
            self.shape = (len(self._sizes), 1, max(self._sizes))
            self.tilted = np.arange(len(self._sizes)) >= len(self._sizes) - friends
        else:
            require_few(self._sizes, MOST_TABULAR_ACTIONS, "Use pairwise: true")
            self.shape = (1, math.prod(_heads_of(roles[:-1])), math.prod(roles[-1].heads))
            self.tilted = np.ones(1, bool)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def prior(self) -> Array:
        """float32 (size,): one pseudo-count for each factor, spread evenly over the answers that exist."""
        if not self.pairwise:
            return np.full(self.size, 1 / self.size, np.float32)
        sizes = np.array(self._sizes)[:, None]
        return np.ravel((np.arange(self.shape[2]) < sizes) / sizes).astype(np.float32)

    def choose(self, active: Array) -> list[Array]:
        """For each role, (B, n, modelled): whom each agent attends to, given who is in play (B, N)."""
        batch = self._task.batch
        positions = batch.world.positions(batch.arrays) if self.pairwise else None
        return [self._chosen(role, active, positions) for role in self._roles]

    def answers(self, chosen: list[Array], actions: Array, active: Array) -> Array:
        """int32 (B, n, F): where in `shape`, flattened, each factor's actions lie. The absent play 0."""
        actions, shape = actions * active[..., None], (len(actions), len(self._task.agents))
        worlds = np.arange(len(actions))[:, None, None]
        parts = [
            actions[worlds, whom, : len(role.group.heads)].reshape(*shape, -1)
            for role, whom in zip(self._roles, chosen, strict=True)
        ]
        if not parts:
            return np.zeros((*shape, 1), np.int32)
        choices = np.concatenate(parts, axis=-1)
        if self.pairwise:
            return np.asarray(choices + np.arange(self.shape[0]) * self.shape[2], np.int32)
        return np.asarray(
            np.ravel_multi_index(tuple(choices.T), self._sizes).T[..., None], np.int32, order="C"
        )

    def _chosen(self, role: _Role, active: Array, positions: Array | None) -> Array:
        """All in a fixed order if they are few, else the nearest first; without a map, the next by index."""
        agents, members = self._task.agents, np.arange(active.shape[1])[role.group.members]
        turn = (np.arange(len(members)) + np.arange(len(agents))[:, None] + 1) % len(members)
        candidates = members[turn[:, :-1] if role.group is self._task.group else turn]
        candidates = np.broadcast_to(candidates, (len(active), *candidates.shape))
        if positions is None or role.modelled == candidates.shape[2]:
            return candidates[..., : role.modelled]
        cells = positions.astype(np.int64)
        distance = np.abs(cells[:, candidates[0]] - cells[:, agents, None]).sum(axis=-1)
        order = np.argsort(np.where(active[:, candidates[0]], distance, np.inf), axis=-1, kind="stable")
        return np.take_along_axis(candidates, order[..., : role.modelled], axis=-1)


def _heads_of(roles: list[_Role]) -> tuple[int, ...]:
    return tuple(size for role in roles for size in role.heads)
