"""What a batch does for passes written in Python: compiling, their own random numbers, timing and errors."""

import random
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Literal

import numpy as np

from gridfolk._base.errors import GridfolkError, InputError, PluginError
from gridfolk._base.trees import Tree, from_tree, to_tree
from gridfolk.engine import Arrays, BoundPass, Pass, Rows, bind, derive_seed, is_python, pass_name
from gridfolk.plugins import Program

Compiling = Literal["auto", True, False]
STEPS_WORTH_COMPILING = 50_000
"""About as many steps of single worlds as Python makes in the time that compiling takes."""


class PythonPasses:
    """With `auto`, compiling begins after a count of steps since the last seed, so that results repeat."""

    def __init__(self, seed: int, compiling: Compiling = False) -> None:
        if not (isinstance(compiling, bool) or (isinstance(compiling, str) and compiling == "auto")):
            raise InputError(f"must be True, False or 'auto', not {compiling!r}", ["compile_plugins"])
        self.compiling = compiling
        self.programs: list[Program] = []
        self.in_steps = self.in_resets = False
        """Whether anything runs in Python there, as of the last `refresh`."""
        self._passes: list[_Timed] = []
        self._has_started = False
        self._numpy = np.random.RandomState(0)
        self._states: tuple[Any, Any]
        self.seed(seed)

    def seed(self, seed: int) -> None:
        self._numpy.seed(derive_seed(seed, "np.random") % 2**32)
        self._states = (self._numpy.get_state(), random.Random(derive_seed(seed, "random")).getstate())
        self._steps = 0

    def bind(self, step: Pass, arrays: Arrays, is_reset: bool = False) -> BoundPass:
        if not is_python(step):
            return bind(step, arrays)
        self._passes.append(timed := _Timed(step, arrays, is_reset))
        self.in_resets, self.in_steps = True, self.in_steps or not is_reset
        return timed

    @property
    def seconds(self) -> dict[str, float]:
        """The time so far of each pass that runs in Python now."""
        seconds: dict[str, float] = {}
        for timed in self._passes:
            if name := timed.name:
                seconds[name] = seconds.get(name, 0.0) + timed.seconds.get(name, 0.0)
        return seconds

    @property
    def sources(self) -> dict[str, str]:
        """The kernel of each method that is compiled now."""
        return {name: source for program in self.programs for name, source in program.sources().items()}

    @property
    def reasons(self) -> dict[str, str]:
        """Why each method that was tried is not compiled."""
        methods = (pair for program in self.programs for pair in program.methods.items())
        return {name: method.reason for name, method in methods if method.reason}

    @property
    def outcomes(self) -> dict[str, str]:
        """The reasons, and an empty one for each method that is compiled."""
        return dict.fromkeys(self.sources, "") | self.reasons

    def refresh(self, worlds: int = 0, check: bool = True) -> None:
        """Call this before a step of so many worlds. `check` needs worlds that have been reset."""
        if not (self.compiling and self._passes):
            return
        self._start_if_due()
        self._steps += worlds
        if self.programs:
            for program in self.programs if check else ():
                program.refresh()
            left = [timed.is_reset for timed in self._passes if timed.name]
            self.in_steps, self.in_resets = not all(left), bool(left)

    def _start_if_due(self) -> None:
        is_due = self.compiling is True or (self.compiling == "auto" and self._steps >= STEPS_WORTH_COMPILING)
        if is_due and not self._has_started:
            self._has_started = True
            able = [timed for timed in self._passes if hasattr(timed.step, "start_compiling")]
            programs = (timed.step.start_compiling(timed.arrays) for timed in able)  # type: ignore[attr-defined]
            self.programs = [program for program in dict.fromkeys(programs) if program is not None]
            for program in self.programs:
                program.other_plugins = [getattr(timed.step, "plugin", None) for timed in able]
        for program in self.programs:
            program.activate(is_due)

    def routes(self) -> Tree:
        """What a snapshot needs, to go on with the same random draws."""
        return {"steps": self._steps, "programs": [program.state_dict() for program in self.programs]}

    def load_routes(self, state: Tree) -> None:
        """Call this before the plug-ins' own state is loaded. Snapshots of release 1 give None."""
        self._steps, saved = (state["steps"], state["programs"]) if state else (0, [])
        self._start_if_due()
        for place, program in enumerate(self.programs):
            program.load_state_dict(saved[place] if place < len(saved) else {})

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


class _Timed:
    def __init__(self, step: Pass, arrays: Arrays, is_reset: bool) -> None:
        self.step, self.arrays, self.is_reset = step, arrays, is_reset
        self.seconds: dict[str, float] = {}
        self._run = bind(step, arrays)

    @property
    def name(self) -> str:
        """Empty while all of it is compiled."""
        return self.step.python_name() if hasattr(self.step, "python_name") else pass_name(self.step)

    def __call__(self, rows: Rows) -> None:
        start, program = time.perf_counter(), getattr(self.step, "program", None)
        compiling = program.compiling_seconds if program else 0.0
        try:
            self._run(rows)
        except GridfolkError:
            raise
        except Exception as error:
            raise PluginError.caused_by(pass_name(self.step), error) from error
        if name := self.name:
            start += program.compiling_seconds - compiling if program else 0.0
            self.seconds[name] = self.seconds.get(name, 0.0) + time.perf_counter() - start


def _swap_global_states(states: tuple[Any, Any]) -> tuple[Any, Any]:
    previous = (np.random.get_state(), random.getstate())
    np.random.set_state(states[0])
    random.setstate(states[1])
    return previous
