"""Stopping at the first reward or observation that is NaN, or too large to learn from."""

from collections.abc import Iterator

import numpy as np

from gridfolk._base.errors import PluginError
from gridfolk.assembly import Batch, Percept
from gridfolk.engine import Array, kernel, leaves
from gridfolk.experiments.config.failures import place_of
from gridfolk.experiments.config.resolve import Experiment
from gridfolk.learners import Collector, Transition

LARGEST_REWARD = 1e30
"""Learners sum rewards in float32, which ends at 3e38."""
_LARGEST_OBSERVATION = float(np.finfo(np.float32).max)


class FiniteCheck:
    """Made after a batch's first reset, which it checks. Call it after each step."""

    def __init__(self, batch: Batch, experiment: Experiment) -> None:
        self._batch, self._step, arrays = batch, batch.latest, batch.arrays
        place = place_of(type(batch.world), experiment.files.values())
        self._world = f"the world {experiment.config.world}" + (f" ({place})" if place else "")
        observed = [part for _, _, part in self._observations(self._step)]
        # Whole arrays, as a kernel is slow on strided views.
        limits = {
            name: _LARGEST_OBSERVATION
            for name in arrays
            if any(np.may_share_memory(arrays[name], part) for part in observed)
        }
        limits |= {name: LARGEST_REWARD for name in ("reward", "term_reward") if name in arrays}
        self._watched = [(arrays[name].reshape(-1), limit) for name, limit in limits.items()]
        self._finals = [part for _, _, part in self._observations(self._step.final)]
        self()

    def __call__(self) -> None:
        for numbers, limit in self._watched:
            if not _are_within(numbers, limit):
                self._find_reward()
                self._find_observation(self._step, slice(None))
        ended = self._step.done.nonzero()[0]
        for part in self._finals if len(ended) else ():
            if not _are_within(part[ended].reshape(-1), _LARGEST_OBSERVATION):
                self._find_observation(self._step.final, ended)

    def step(self, collector: Collector) -> Transition:
        """A learner may fail on a bad number before it is checked, and must not take the blame."""
        before = collector.steps_done
        try:
            return collector.step()
        finally:
            if collector.steps_done > before:
                self()

    def _observations(self, percept: Percept) -> Iterator[tuple[str, tuple[str, ...], Array]]:
        for group in self._batch.spec.groups:
            for part in leaves(percept.obs[group.name]):
                if part.dtype.kind == "f":
                    yield "an observation", group.agents, part
        if percept.state is not None:
            yield "a global state", ("the critics",), percept.state[:, None]

    def _find_reward(self) -> None:
        raws = {self._world: self._step.world_reward}
        raws |= {f"the reward term {name!r}": paid for name, paid in self._step.terms.items()}
        for raw, rewards in raws.items():
            for world, agent in np.argwhere(~(np.abs(rewards.all) <= LARGEST_REWARD))[:1]:
                raise PluginError(
                    f"{raw} gave {self._batch.spec.agents[agent]} a reward of "
                    f"{rewards.all[world, agent]:g}; rewards must be numbers within {LARGEST_REWARD:g} of 0"
                )

    def _find_observation(self, percept: Percept, worlds: Array | slice) -> None:
        for what, agents, part in self._observations(percept):
            numbers = part[worlds].astype(np.float64)
            for index in np.argwhere(~(np.abs(numbers) <= _LARGEST_OBSERVATION))[:1]:
                raise PluginError(
                    f"{self._world} gave {agents[index[1]]} {what} that holds {numbers[tuple(index)]:g}; "
                    "observations must be finite as float32"
                )


def _are_within(numbers: Array, limit: float) -> bool:
    """False also for a type that Numba lacks, which leaves the question to NumPy."""
    return numbers.dtype.char in "fd" and _all_within(numbers, numbers.dtype.type(limit))


@kernel
def _all_within(numbers: Array, limit: float) -> bool:
    # No early exit, so that the loop is vectorised.
    within = True
    for index in range(len(numbers)):
        within &= abs(numbers[index]) <= limit
    return within
