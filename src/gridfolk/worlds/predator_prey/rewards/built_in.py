"""The built-in rewards as plug-ins. One kernel serves both `compute` and `compute_batch`."""

from abc import abstractmethod
from typing import Any

import numpy as np

from gridfolk._base.settings import Settings
from gridfolk.engine import Array, Arrays, Rows
from gridfolk.plugins import read_params
from gridfolk.rewards import RewardFunction
from gridfolk.worlds.predator_prey.rewards.kernels import (
    BaseAmounts,
    base_rewards,
    distance_rewards,
    survival_rewards,
)
from gridfolk.worlds.predator_prey.state import FAMILY, ONLY_ROW


class _KernelReward(RewardFunction):
    family = FAMILY
    thread_safe = True

    def compute(self, env: Any) -> dict[str, float]:
        row = env._as_row()
        reward = np.zeros(row.role.shape)
        self._add_payments(row, ONLY_ROW, reward)
        return dict(zip(row.names, reward[0].tolist(), strict=True))

    def compute_batch(self, state: Arrays, rows: Rows) -> Array:
        reward = np.empty(state.role.shape)
        # Clearing or gathering more than a thread's own slice would keep the other threads waiting.
        span = reward[rows.item(0) : rows.item(-1) + 1] if len(rows) else reward[:0]
        span.fill(0)
        self._add_payments(state, rows, reward)
        return span if len(span) == len(rows) else reward[rows]

    @abstractmethod
    def _add_payments(self, state: Any, rows: Rows, reward: Array) -> None: ...


class BaseReward(_KernelReward):
    """The world's own reward. Its params are `capture_reward`, `step_cost` and `obstacle_penalty`."""

    _Params = BaseAmounts

    def _add_payments(self, state: Any, rows: Rows, reward: Array) -> None:
        amounts = read_params(self).scaled(self.weight)
        records = state.captured, state.just_captured, state.capturing
        base_rewards(rows, state.role, state.board, state.position, *records, amounts, reward)


class PredatorDistanceReward(_KernelReward):
    """Charges each predator its Manhattan distance to the nearest prey."""

    _Params = Settings

    def _add_payments(self, state: Any, rows: Rows, reward: Array) -> None:
        records = state.captured, state.just_captured
        distance_rewards(
            rows, state.predators[0], state.prey[0], state.position, *records, float(self.weight), reward
        )


class SurvivalReward(_KernelReward):
    """Pays each prey 1 for every sub-step up to and including that of its capture."""

    _Params = Settings

    def _add_payments(self, state: Any, rows: Rows, reward: Array) -> None:
        survival_rewards(rows, state.prey[0], state.captured, state.just_captured, float(self.weight), reward)
