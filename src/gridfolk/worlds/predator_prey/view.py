"""The `env` that plug-ins get inside a batch."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NoReturn

import numpy as np

from gridfolk._base.errors import StateError
from gridfolk.engine import Arrays
from gridfolk.worlds.predator_prey.core.agent import Agent
from gridfolk.worlds.predator_prey.core.gridworld import GridWorldEnv
from gridfolk.worlds.predator_prey.core.sync import load_layout, load_step


class WorldView(GridWorldEnv):
    """A copy of one of a batch's worlds at a time. Nothing written to it reaches the batch."""

    def __init__(self, agents: Sequence[Agent], **arguments: Any) -> None:
        super().__init__(agents, **arguments)
        self._roster = tuple(agents)

    def show(self, arrays: Arrays, row: int) -> None:
        # A plug-in that sorts the list in place must not mix up the agents' cells.
        self.agents = list(self._roster)
        load_layout(self, arrays, row)
        load_step(self, arrays, row)
        self._episode_steps = arrays.step_count.item(row)
        self._stream = arrays.rng.item(row)
        vars(self).pop("rng", None)

    @cached_property
    def rng(self) -> np.random.Generator:  # type: ignore[override]
        """A stream of this world and this step, which leaves the world's own alone."""
        return np.random.default_rng([self._stream, self._episode_steps])

    def reset(self, seed: int | None = None, options: Any = None) -> NoReturn:
        raise StateError("a plug-in must not call env.reset()")

    def step(self, actions: Any) -> NoReturn:
        raise StateError("a plug-in must not call env.step()")
