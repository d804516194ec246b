"""When a learner has reached its goal, decided in the same way for every learner."""

from collections import deque

import numpy as np

_EPISODES_PER_WORLD = 2
_STEP_LIMIT = 5_000_000


class TeamReturns:
    """The team returns of the latest training episodes: two for each world."""

    def __init__(self, num_envs: int, goal: float) -> None:
        self.steps = 0
        self._goal = goal
        self._running = np.zeros(num_envs)
        self._latest: deque[float] = deque(maxlen=_EPISODES_PER_WORLD * num_envs)

    def add(self, rewards: np.ndarray, done: np.ndarray) -> None:
        """One step: the rewards (worlds, agents), and bool (worlds,)."""
        self.steps += len(done)
        self._running += rewards.sum(axis=1)
        self._latest.extend(self._running[done].tolist())
        self._running[done] = 0

    def reached_goal(self) -> bool:
        if self.steps > _STEP_LIMIT:
            raise RuntimeError(f"the return is still {np.mean(self._latest):.2f} after {self.steps:,} steps")
        return len(self._latest) == self._latest.maxlen and np.mean(self._latest) >= self._goal
