"""An economy as a PettingZoo environment, which can keep dense logs."""

from typing import Any

from gridfolk._base.errors import StateError
from gridfolk.adapters import GridfolkParallelEnv


class EconomyParallelEnv(GridfolkParallelEnv):
    @property
    def scenario(self) -> Any:
        """The world as AI Economist's objects show it, for reading."""
        return self.batch.world.view(self.batch.arrays, 0)

    @property
    def previous_episode_dense_log(self) -> dict[str, Any]:
        """The last finished episode of those that `dense_log_frequency` chose."""
        if not self.scenario.dense_log_frequency:
            raise StateError("this env keeps no dense logs; make or load it with dense_log_frequency=1")
        return self.scenario.previous_episode_dense_log
