"""The steps between two updates: their storage, their advantages, and minibatches of them."""

from collections.abc import Iterator

import numpy as np

from gridfolk._base.limits import check_memory
from gridfolk._base.trees import Tree
from gridfolk.engine import Array


class Rollout:
    """Named arrays (steps, B, n, ...), each made when it is first written."""

    def __init__(self, steps: int) -> None:
        self.steps, self.filled = steps, 0
        self.arrays: dict[str, Array] = {}

    def slot(self, name: str, shape: tuple[int, ...], dtype: np.dtype) -> Array:
        """The present step's part of an array, to write into."""
        if name not in self.arrays:
            size = self.steps * np.prod(shape, dtype=float) * dtype.itemsize
            size += sum(array.nbytes for array in self.arrays.values())
            check_memory(size, "a rollout", "Lower num_envs or n_steps, or use observation: compact")
            self.arrays[name] = np.zeros((self.steps, *shape), dtype)
        return self.arrays[name][self.filled]

    def put(self, **values: Array) -> None:
        for name, value in values.items():
            self.slot(name, value.shape, value.dtype)[...] = value

    def state_dict(self) -> Tree:
        return {name: array[: self.filled].copy() for name, array in self.arrays.items()}

    def load_state_dict(self, state: Tree) -> None:
        self.arrays, self.filled = {}, 0
        for name, saved in state.items():
            self.slot(name, saved.shape[1:], saved.dtype)
            self.arrays[name][: len(saved)] = saved
        self.filled = len(state.get("inputs", ()))


def advantages(
    reward: Array, value: Array, last_value: Array, bootstrap: Array, ended: Array, gamma: float, lam: float
) -> Array:
    """Generalised advantage estimates (Schulman et al. 2016). All arrays have the steps on their first axis.

    `last_value` is the value of what a step led to, and is read only where `ended` and at the last step.
    """
    result = np.empty_like(reward)
    following, next_value = np.zeros_like(reward[0]), last_value[-1]
    for step in reversed(range(len(reward))):
        future = np.where(ended[step], last_value[step], next_value + lam * following)
        result[step] = following = reward[step] + gamma * bootstrap[step] * future - value[step]
        next_value = value[step]
    return result


def minibatches(
    arrays: dict[str, Array], useful: Array, chunk: int, width: int, size: int, random: np.random.Generator
) -> Iterator[dict[str, Array]]:
    """One shuffled pass over the sequences that hold a `useful` step, as arrays (chunk, M, width, ...).

    A sequence is `chunk` steps of `width` agents. Every minibatch has the same size, since matrix
    libraries plan anew for each shape; the last is filled up from the first.
    """
    flat = {name: array.reshape(-1, width, *array.shape[3:]) for name, array in arrays.items()}
    holds = useful.reshape(len(useful) // chunk, chunk, -1, width).any(axis=(1, 3))
    columns = holds.shape[1]
    count = min(max(size // (chunk * width), 1), holds.size)
    order = random.permutation(np.flatnonzero(holds))
    for sequences in np.resize(order, (-(-len(order) // count), count)):
        first = sequences + sequences // columns * (chunk - 1) * columns
        rows = first + columns * np.arange(chunk)[:, None]
        yield {name: array.take(rows, axis=0) for name, array in flat.items()}
