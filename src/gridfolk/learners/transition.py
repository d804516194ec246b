"""One step of a batch, in the terms that learning needs."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from gridfolk.assembly import Percept, Step
from gridfolk.engine import Array


@dataclass(frozen=True)
class Transition:
    """B worlds and all N of their agents; a group's part is `[:, group.members]`. Copy what you keep."""

    step: Step
    actions: Array
    """int32 (B, N, most heads): what was really played."""
    reward: Array
    """float32 (B, N): what to learn from, with any novelty bonus, and shared under `team_reward`."""
    other_reward: Array
    """float32 (B, N): an agent's own reward that does not come from its monitor, never shared."""
    bootstrap: Array
    """float32 (B, N): 1 where the next state's value adds to the return, and 0 where the return ends."""
    present: Array
    """bool (B, N): the agent was in play, and its learner chose its action."""
    counted: Array
    """bool (B, N): present, and not yet done with its objective. Only these belong in a loss."""
    ended: Array
    """bool (B,): the episode finished, or is cut short because every monitor is decided."""
    altered: Array
    """bool (B,): the episode had a counterfactual start, so no reported figure may include it."""

    def after(self, read: Callable[[Percept], Any], worlds: Array | None = None) -> Any:
        """A copy of what `read` gives for what the step led to: the final percept where a world finished.

        `read` returns an array, or a dict of arrays, whose first axis is the world. `worlds` picks some.
        """
        finished = np.flatnonzero(self.step.done if worlds is None else self.step.done[worlds])
        return _patched(read(self.step), read(self.step.final) if len(finished) else None, worlds, finished)


def _patched(running: Any, final: Any, worlds: Array | None, finished: Array) -> Any:
    if isinstance(running, dict):
        return {key: _patched(part, final and final[key], worlds, finished) for key, part in running.items()}
    merged = running.copy() if worlds is None else running[worlds]
    if len(finished):
        merged[finished] = final[finished if worlds is None else worlds[finished]]
    return merged
