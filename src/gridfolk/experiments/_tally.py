"""Sums over training episodes, cheap enough to keep at every step."""

import numpy as np

from gridfolk._base.trees import Tree
from gridfolk.assembly._batch import Batch
from gridfolk.engine._arrays import Array
from gridfolk.engine._kernels import kernel
from gridfolk.learners._transition import Transition

_EPISODES, _COUNTED, _LENGTH, _JOINT, _DESIGNER = range(5)


def episodes_in(state: Tree) -> int:
    """The episodes that a tally had counted when it gave this `state_dict`."""
    return int(state["sums"][-1][_EPISODES])


class Tally:
    """Means over the episodes that have ended since the last `drain`, leaving out altered ones."""

    def __init__(self, batch: Batch) -> None:
        arrays, worlds, agents = batch.arrays, batch.num_envs, len(batch.spec.agents)
        self._batch, self._step = batch, batch.latest
        self._terms = list(self._step.terms)
        self._term_reward = arrays.term_reward if "term_reward" in arrays else arrays.reward[:, None]
        self._judged = np.zeros(agents, bool) if batch.objective is None else batch.objective.judged
        # Along the axis of rewards, the world's own comes first, and then each term.
        self._open_returns = np.zeros((worlds, 1 + len(self._terms), agents))
        self._open_lengths = np.zeros(worlds)
        self._returns = np.zeros(self._open_returns.shape[1:])
        self._satisfied = np.zeros(agents)
        self._totals = np.zeros(5)
        self._metrics: dict[str, Array] = {}
        self._finished = np.zeros(worlds, bool)

    @property
    def episodes(self) -> int:
        """All that have ended so far."""
        return int(self._totals[_EPISODES])

    def add(self, transition: Transition) -> None:
        step, ends = self._step, (transition.ended, transition.altered)
        rewards = (step.world_reward.all, self._term_reward)
        sums = (self._open_returns, self._open_lengths, self._returns, self._totals)
        if not _add_step(*ends, step.terminated, step.truncated, *rewards, *sums, self._finished):
            return
        for name, values in step.metrics.items():
            if name not in self._metrics:
                self._metrics[name] = np.zeros(2)
            _add_finite(self._finished, values, self._metrics[name])
        if step.satisfied is not None and step.final.satisfied is not None:
            verdicts = (step.satisfied.all, step.final.satisfied.all, self._judged)
            _add_verdicts(*ends, self._finished, *verdicts, self._satisfied, self._totals)
        if step.designer_satisfied is not None and step.final.designer_satisfied is not None:
            met = np.where(self._finished, step.final.designer_satisfied, step.designer_satisfied)
            self._totals[_DESIGNER] += np.count_nonzero(met & transition.ended & ~transition.altered)

    def drain(self) -> dict[str, float]:
        means = self._means() if self._totals[_COUNTED] else {}
        for sums in (self._returns, self._satisfied, self._totals[_COUNTED:], *self._metrics.values()):
            sums[...] = 0
        return means

    def state_dict(self) -> Tree:
        metrics = {name: sums.copy() for name, sums in self._metrics.items()}
        return {"sums": [sums.copy() for sums in self._sums()], "metrics": metrics}

    def load_state_dict(self, state: Tree) -> None:
        for sums, saved in zip(self._sums(), state["sums"], strict=True):
            sums[...] = saved
        self._metrics = {name: sums.copy() for name, sums in state["metrics"].items()}

    def _sums(self) -> list[Array]:
        return [self._open_returns, self._open_lengths, self._returns, self._satisfied, self._totals]

    def _means(self) -> dict[str, float]:
        spec, sums = self._batch.spec, {"length": self._totals[_LENGTH]}
        sums |= {f"return/{agent}": total for agent, total in zip(spec.agents, self._returns[0], strict=True)}
        for prefix, returns in zip(
            ("group_return", *(f"reward/{term}" for term in self._terms)), self._returns, strict=True
        ):
            sums |= {f"{prefix}/{group.name}": returns[group.members].sum() for group in spec.groups}
        for index in np.flatnonzero(self._judged):
            sums[f"satisfaction/{spec.agents[index]}"] = self._satisfied[index]
        if self._judged.any():
            sums["satisfaction/joint"] = self._totals[_JOINT]
        if self._step.designer_satisfied is not None:
            sums["satisfaction/designer"] = self._totals[_DESIGNER]
        means = {name: float(total / self._totals[_COUNTED]) for name, total in sums.items()}
        for name, (total, count) in self._metrics.items():
            if count:
                means[f"metrics/{name}"] = float(total / count)
                if count < self._totals[_COUNTED]:
                    means[f"metric_episodes/{name}"] = int(count)
        return means


@kernel
def _add_step(
    ended: Array,
    altered: Array,
    terminated: Array,
    truncated: Array,
    world_reward: Array,
    term_reward: Array,
    open_returns: Array,
    open_lengths: Array,
    returns: Array,
    totals: Array,
    finished: Array,
) -> bool:
    """Marks in `finished` the counted episodes that were played to their end. True if any was counted."""
    counted_before = totals[_COUNTED]
    for world in range(len(ended)):
        open_lengths[world] += 1
        for agent in range(world_reward.shape[1]):
            open_returns[world, 0, agent] += world_reward[world, agent]
            for term in range(term_reward.shape[1]):
                open_returns[world, 1 + term, agent] += term_reward[world, term, agent]
        counts = ended[world] and not altered[world]
        finished[world] = counts and (terminated[world] or truncated[world])
        if ended[world]:
            totals[_EPISODES] += 1
            totals[_COUNTED] += counts
            totals[_LENGTH] += open_lengths[world] if counts else 0
            open_lengths[world] = 0
            for kind in range(returns.shape[0]):
                for agent in range(returns.shape[1]):
                    returns[kind, agent] += open_returns[world, kind, agent] if counts else 0
                    open_returns[world, kind, agent] = 0
    return bool(totals[_COUNTED] > counted_before)


@kernel
def _add_verdicts(
    ended: Array,
    altered: Array,
    finished: Array,
    running: Array,
    final: Array,
    judged: Array,
    satisfied: Array,
    totals: Array,
) -> None:
    for world in range(len(ended)):
        if ended[world] and not altered[world]:
            everyone = True
            for agent in range(len(judged)):
                met = final[world, agent] if finished[world] else running[world, agent]
                satisfied[agent] += met
                everyone = everyone and (met or not judged[agent])
            totals[_JOINT] += everyone


@kernel
def _add_finite(chosen: Array, values: Array, total_and_count: Array) -> None:
    for world in range(len(chosen)):
        if chosen[world] and np.isfinite(values[world]):
            total_and_count[0] += values[world]
            total_and_count[1] += 1
