"""Lengths, returns, verdicts and metrics of episodes, for training and evaluation alike."""

from typing import Any

import numpy as np

from gridfolk._base.trees import Tree
from gridfolk.assembly import Batch
from gridfolk.engine import Array, as_rows, kernel
from gridfolk.learners import Transition

_EPISODES, _COUNTED, _LENGTH, _JOINT, _DESIGNER = range(5)


def episodes_in(state: Tree) -> int:
    """The episodes that had ended when `EpisodeStatistics.state_dict` gave this."""
    return int(state["sums"][-1][_EPISODES])


class EpisodeStatistics:
    """Training calls `add` and `drain`, which keep only sums, and leave out counterfactual starts.

    Evaluation plays one episode in each world, and calls `add_step` and `by_episode`.
    """

    def __init__(self, batch: Batch) -> None:
        arrays, worlds, agents = batch.arrays, batch.num_envs, len(batch.spec.agents)
        self._batch, self._step = batch, batch.latest
        self.terms = list(self._step.terms)
        self._term_reward = arrays.term_reward if "term_reward" in arrays else arrays.reward[:, None]
        self._judged = np.zeros(agents, bool) if batch.objective is None else batch.objective.judged
        # Along the axis of rewards, the world's own comes first, and then each term.
        self._open_returns = np.zeros((worlds, 1 + len(self.terms), agents))
        self._open_lengths = np.zeros(worlds)
        self._returns = np.zeros(self._open_returns.shape[1:])
        self._satisfied = np.zeros(agents)
        self._totals = np.zeros(5)
        self._metrics: dict[str, Array] = {}
        self._finished, self._every_world = np.zeros(worlds, bool), np.ones(worlds, bool)

    @property
    def episodes(self) -> int:
        """All that have ended so far."""
        return int(self._totals[_EPISODES])

    def add_step(self, playing: Array) -> None:
        """Add the batch's last step to the open episodes of the worlds that are `playing`, bool (B,)."""
        rewards = (self._step.world_reward.all, self._term_reward)
        _add_step(playing, *rewards, self._open_returns, self._open_lengths)

    def add(self, transition: Transition) -> None:
        """Add a step of training, and move the episodes that it ends into the sums."""
        self.add_step(self._every_world)
        step, ends = self._step, (transition.ended, transition.altered)
        sums = (self._open_returns, self._open_lengths, self._returns, self._totals)
        if not _close_episodes(*ends, step.terminated, step.truncated, *sums, self._finished):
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

    def by_episode(self) -> dict[str, Array]:
        """Each world's open episode as it stands, whether it has ended or is cut off."""
        batch, step = self._batch, self._step
        satisfied = np.zeros(self._open_returns[:, 0].shape) if step.satisfied is None else step.satisfied.all
        verdicts = (satisfied, satisfied[:, self._judged].all(axis=1), step.designer_satisfied)
        metrics = dict(step.metrics)
        if len(cut_off := as_rows(np.flatnonzero(~step.done))):
            for name, values in batch.world.metrics(batch.arrays, cut_off).items():
                metrics.setdefault(name, np.full(batch.num_envs, np.nan))[cut_off] = values
        columns = self._columns(self._open_lengths, self._open_returns[:, 0], *verdicts)
        return columns | {f"metrics/{name}": values for name, values in metrics.items()}

    def _columns(
        self, length: Any, returns: Array, satisfied: Array, joint: Any, designer: Any
    ) -> dict[str, Any]:
        """Sums, or arrays by episode, under their names. The last axis of the two arrays is the agent."""
        spec, columns = self._batch.spec, {"length": length}
        columns |= {f"return/{agent}": returns[..., index] for index, agent in enumerate(spec.agents)}
        columns |= self._by_group("group_return", returns)
        for index in np.flatnonzero(self._judged):
            columns[f"satisfaction/{spec.agents[index]}"] = satisfied[..., index]
        if self._judged.any():
            columns["satisfaction/joint"] = joint
        if self._step.designer_satisfied is not None:
            columns["satisfaction/designer"] = designer
        return columns

    def _by_group(self, prefix: str, returns: Array) -> dict[str, Any]:
        groups = self._batch.spec.groups
        return {f"{prefix}/{group.name}": returns[..., group.members].sum(axis=-1) for group in groups}

    def _means(self) -> dict[str, float]:
        totals = self._totals
        sums = self._columns(
            totals[_LENGTH], self._returns[0], self._satisfied, totals[_JOINT], totals[_DESIGNER]
        )
        for term, returns in zip(self.terms, self._returns[1:], strict=True):
            sums |= self._by_group(f"reward/{term}", returns)
        means = {name: float(total / totals[_COUNTED]) for name, total in sums.items()}
        for name, (total, count) in self._metrics.items():
            if count:
                means[f"metrics/{name}"] = float(total / count)
                if count < self._totals[_COUNTED]:
                    means[f"metric_episodes/{name}"] = int(count)
        return means


@kernel
def _add_step(
    playing: Array, world_reward: Array, term_reward: Array, open_returns: Array, open_lengths: Array
) -> None:
    for world in range(len(playing)):
        open_lengths[world] += playing[world]
        for agent in range(world_reward.shape[1] if playing[world] else 0):
            open_returns[world, 0, agent] += world_reward[world, agent]
            for term in range(term_reward.shape[1]):
                open_returns[world, 1 + term, agent] += term_reward[world, term, agent]


@kernel
def _close_episodes(
    ended: Array,
    altered: Array,
    terminated: Array,
    truncated: Array,
    open_returns: Array,
    open_lengths: Array,
    returns: Array,
    totals: Array,
    finished: Array,
) -> bool:
    """Marks in `finished` the counted episodes that were played to their end. True if any was counted."""
    counted_before = totals[_COUNTED]
    for world in range(len(ended)):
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
