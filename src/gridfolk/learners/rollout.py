"""The steps between two updates: their storage, their advantages, and minibatches of them."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from gridfolk._base.limits import check_memory
from gridfolk._base.trees import Tree
from gridfolk.engine import Array, kernel
from gridfolk.learners.contract import NO_SAMPLES, Learner, never_updated


class Rollout:
    """Named arrays (steps, B, n, ...), each made when it is first written."""

    def __init__(self, steps: int) -> None:
        self.steps, self.filled = steps, 0
        self.arrays: dict[str, Array] = {}
        self.bound: dict[Any, Any] = {}
        """What a model has made for these very arrays."""

    def slot(self, name: str, shape: tuple[int, ...], dtype: Any) -> Array:
        """The present step's part of an array, to write into."""
        if name not in self.arrays:
            size = self.steps * np.prod(shape, dtype=float) * np.dtype(dtype).itemsize
            size += sum(array.nbytes for array in self.arrays.values())
            check_memory(size, "a rollout", "Lower num_envs or n_steps, or use observation: compact")
            self.arrays[name] = np.zeros((self.steps, *shape), dtype)
        return self.arrays[name][self.filled]

    def put(self, **values: Array) -> None:
        """Write the present step."""
        for name, value in values.items():
            if name not in self.arrays:
                self.slot(name, value.shape, value.dtype)
            self.arrays[name][self.filled] = value

    def looking_ahead(self, ended: Array, bootstrap: Array) -> Array:
        """The worlds whose return goes on from the present step, though the rollout does not."""
        worlds = np.empty(len(ended), np.int64)
        return worlds[: _looking_ahead(ended, bootstrap, self.filled + 1 == self.steps, worlds)]

    def put_all(self, **values: Array) -> None:
        """Write every step."""
        for name, value in values.items():
            self.slot(name, value.shape[1:], value.dtype)
            self.arrays[name][...] = value

    def by_sample(self, width: int) -> dict[str, Array]:
        """Views (samples, width, ...), or (samples, 1, ...) of what a world's agents share."""
        return {
            name: array.reshape(-1, min(width, array.shape[2]), *array.shape[3:])
            for name, array in self.arrays.items()
        }

    def share(self, counted: str, samples: Array, width: int) -> float:
        """One over the number of these samples' values that count. `mask` says how many samples there are."""
        by_sample = self.arrays[counted].reshape(self.arrays["mask"][..., 0].size // width, -1)
        return 1 / max(int(np.count_nonzero(by_sample.take(samples, axis=0))), 1)

    def state_dict(self) -> Tree:
        return {name: array[: self.filled].copy() for name, array in self.arrays.items()}

    def load_state_dict(self, state: Tree) -> None:
        self.arrays, self.bound, self.filled = {}, {}, 0
        for name, saved in state.items():
            self.slot(name, saved.shape[1:], saved.dtype)
            self.arrays[name][: len(saved)] = saved
        self.filled = len(state.get("reward", ()))


@kernel(vectorize=False)
def _looking_ahead(ended: Array, bootstrap: Array, is_last: bool, worlds: Array) -> int:
    count = 0
    for world in range(len(ended)):
        goes_on = False
        for agent in range(bootstrap.shape[1] if is_last or ended[world] else 0):
            goes_on |= bootstrap[world, agent] != 0
        worlds[count] = world
        count += goes_on
    return count


def notes_without_update(learner: Learner) -> list[str]:
    steps = learner.task.batch.num_envs * learner.settings.n_steps
    if learner.steps_done >= steps:
        return never_updated(NO_SAMPLES)
    return never_updated(
        f"one rollout takes num_envs * n_steps = {steps:,} steps, and the run had {learner.steps_done:,}"
    )


def advantages(steps: dict[str, Array], gamma: float, lam: float) -> Array:
    """Generalised advantage estimates (Schulman et al. 2016), for arrays (steps, B, n).

    `last_value` is the value of what a step led to, and is read only where `ended` and at the last step.
    A step that is not `valued` has no value or advantage: it hands its reward and discount to the one before.
    """
    result = np.zeros_like(steps["reward"])
    valued = steps["valued"] if "valued" in steps else np.ones(result.shape, bool)
    arrays = steps["reward"], steps["value"], steps["last_value"], steps["bootstrap"], steps["ended"]
    _advantages(*arrays, valued, np.float32(gamma), np.float32(lam), np.zeros_like(result[0]), result)
    return result


@kernel(vectorize=False)
def _advantages(
    reward: Array,
    value: Array,
    last_value: Array,
    bootstrap: Array,
    ended: Array,
    valued: Array,
    gamma: np.float32,
    lam: np.float32,
    future: Array,
    result: Array,
) -> None:
    for step in range(len(reward) - 1, -1, -1):
        for world in range(reward.shape[1]):
            is_last = ended[step, world, 0] | (step == len(reward) - 1)
            for agent in range(reward.shape[2]):
                at = step, world, agent
                following = last_value[at] if is_last else future[world, agent]
                future[world, agent] = total = reward[at] + gamma * bootstrap[at] * following
                if valued[at]:
                    result[at] = total - value[at]
                    future[world, agent] = value[at] + lam * result[at]


def minibatches(
    useful: Array, chunk: int, width: int, size: int, random: np.random.Generator, equal: bool
) -> Iterator[Array]:
    """One shuffled pass over the sequences that hold a `useful` step, as numbers (chunk, M) of samples.

    A sample is one step of `width` agents, and a sequence `chunk` steps. Matrix libraries plan anew for each
    shape, so for them minibatches are `equal` in size, and the last is filled up from the first.
    """
    holds = useful.reshape(len(useful) // chunk, chunk, -1, width)
    holds = holds[:, 0, :, 0] if chunk == width == 1 else np.asarray(holds.any(axis=(1, 3)))
    columns = holds.shape[1]
    count = min(max(size // (chunk * width), 1), holds.size)
    order = random.permutation(np.flatnonzero(holds))
    parts = -(-len(order) // count)
    for sequences in np.resize(order, (parts, count)) if equal else np.array_split(order, parts):
        if chunk == 1:
            yield sequences[None]
        else:
            yield (
                sequences + sequences // columns * (chunk - 1) * columns + columns * np.arange(chunk)[:, None]
            )
