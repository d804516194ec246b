"""What a batch does for passes written in Python: their own random numbers, timing, and clear errors."""

import random
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from gridfolk._base.errors import GridfolkError, PluginError
from gridfolk._base.trees import Tree, from_tree, to_tree
from gridfolk.engine import Arrays, BoundPass, Pass, Rows, bind, derive_seed, is_python, pass_name


class PythonPasses:
    def __init__(self, seed: int) -> None:
        self.seconds: dict[str, float] = {}
        self._numpy = np.random.RandomState(0)
        self._states: tuple[Any, Any]
        self.seed(seed)

    def seed(self, seed: int) -> None:
        self._numpy.seed(derive_seed(seed, "np.random") % 2**32)
        self._states = (self._numpy.get_state(), random.Random(derive_seed(seed, "random")).getstate())

    def bind(self, step: Pass, arrays: Arrays) -> BoundPass:
        run = bind(step, arrays)
        if not is_python(step):
            return run
        name = pass_name(step)
        self.seconds[name] = 0.0

        def watched(rows: Rows) -> None:
            start = time.perf_counter()
            try:
                run(rows)
            except GridfolkError:
                raise
            except Exception as error:
                raise PluginError.caused_by(name, error) from error
            self.seconds[name] += time.perf_counter() - start

        return watched

    @contextmanager
    def own_random_numbers(self) -> Iterator[None]:
        """Put the batch's states into `np.random` and `random`, and the caller's back afterwards."""
        callers = _swap_global_states(self._states)
        try:
            yield
        finally:
            self._states = _swap_global_states(callers)

    def state_dict(self) -> Tree:
        numpy_state, (version, words, gauss) = self._states
        return to_tree([numpy_state, version, np.array(words, np.uint32), gauss])

    def load_state_dict(self, state: Tree) -> None:
        numpy_state, version, words, gauss = from_tree(state)
        self._states = (numpy_state, (version, tuple(words.tolist()), gauss))


def _swap_global_states(states: tuple[Any, Any]) -> tuple[Any, Any]:
    previous = (np.random.get_state(), random.getstate())
    np.random.set_state(states[0])
    random.setstate(states[1])
    return previous
