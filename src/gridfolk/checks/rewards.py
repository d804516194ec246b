"""The checklist for a reward, tried on random episodes of a real world."""

import random
import re
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NoReturn

import numpy as np

from gridfolk._base.errors import InputError, PluginError
from gridfolk.assembly import Batch
from gridfolk.checks.writes import contents_of, first_change
from gridfolk.engine import Array, Rows, agent_name, as_rows, read_only
from gridfolk.plugins import Method, build_plugin, contract_error, failure, not_finite
from gridfolk.rewards import RewardFunction, batch_rewards, checked_rewards, has_compute_batch, reset_method

_STEPS = 200
_LONGEST_WAIT = 2000
_WORLDS = 5
# With gaps, so that a batch method which ignores its `rows` is found out.
_ROWS = as_rows([1, 3, 4])
_WEIGHTS = (1.0, -2.5, 0.5)
_FORBIDDEN_CALLS = ("step", "reset")


def check_reward(
    cls: type[RewardFunction], world_id: str, options: Mapping[str, Any], params: Mapping[str, Any]
) -> list[str]:
    """One message for each kind of violation, with the file and the line. `params` go to the constructor."""
    batch = Batch(world_id, _WORLDS, seed=0, auto_reset=False, **options)
    if cls.family not in (None, batch.spec.family):
        raise InputError(f"{cls.__name__} works only in {cls.family} worlds, not in {world_id}", ["world"])
    states = np.random.get_state(), random.getstate()
    try:
        trial = _Trial(cls, batch, params)
    except (InputError, PluginError) as error:
        return [f"{cls.__name__} cannot be built: {error}"]
    try:
        return trial.run()
    finally:
        np.random.set_state(states[0])
        random.setstate(states[1])


class _Trial:
    def __init__(self, cls: type[RewardFunction], batch: Batch, params: Mapping[str, Any]) -> None:
        def at_each_weight() -> list[RewardFunction]:
            return [build_plugin(cls, {**params, "weight": weight}) for weight in _WEIGHTS]

        self._batch, self._agents = batch, batch.spec.agents
        self._each = {row: at_each_weight() for row in _ROWS.tolist()}
        self._batched = at_each_weight() if has_compute_batch(cls) else []
        self._problems: dict[str, str] = {}
        self._step = 0
        self._resets_batch = bool(self._batched and reset_method(cls, batched=True))
        with warnings.catch_warnings(action="ignore" if self._batched else None):
            self._resets = bool(reset_method(cls, batched=False))

    def run(self) -> list[str]:
        batch = self._batch
        self._reset(np.ones(_WORLDS, bool))
        for self._step in range(_STEPS):
            ended = batch.step(batch.sample_actions()).done
            paid = np.stack([self._try_compute(row) for row in self._each], axis=1)
            self._compare_weights(self._each[_ROWS[0]][0].compute, paid)
            if self._batched:
                self._compare_batch_method(paid)
            if "raises" in self._problems:
                break
            self._reset(ended)
        else:
            self._reach_step_limit()
        return list(self._problems.values())

    def _reset(self, where: Array) -> None:
        """Begin new episodes, and tell the terms as a batch does."""
        rows: Rows = _ROWS[where[_ROWS]]
        self._batch.reset(where=None if where.all() else where)
        for row in rows.tolist() if self._resets else ():
            for term in self._each[row]:
                with self._watching(term.reset, None, for_writes=True):
                    term.reset()
        for term in self._batched if self._resets_batch and len(rows) else ():
            with self._watching(term.reset_batch, None, for_writes=True):
                term.reset_batch(self._batch.arrays.read_only(), read_only(rows))

    def _reach_step_limit(self) -> None:
        """Follow one world to the end of a long episode, which agents that repeat a move seldom cut short."""
        batch, row = self._batch, int(_ROWS[0])
        term, actions = self._each[row][0], batch.sample_actions()
        for _ in range(_LONGEST_WAIT if _STEPS < (batch.spec.horizon or 0) <= _LONGEST_WAIT else 0):
            step = batch.step(actions)
            self._pay(term, row, for_writes=bool(step.done[row]))
            if step.truncated[row] or "raises" in self._problems:
                return
            if step.done[row]:
                self._reset(step.done)
                actions = batch.sample_actions()

    def _report(self, kind: str, error: PluginError) -> None:
        self._problems.setdefault(kind, str(error))

    def _try_compute(self, row: int) -> Array:
        """(weights, agents), with NaN where there is no valid reward to compare."""
        return np.array([self._pay(term, row, index == 0) for index, term in enumerate(self._each[row])])

    def _pay(self, term: RewardFunction, row: int, for_writes: bool) -> list[float]:
        env = self._batch.world.view(self._batch.arrays, row)
        with self._watching(term.compute, env, for_writes):
            return self._read(term.compute, term.compute(env))
        return [np.nan] * len(self._agents)

    def _read(self, method: Method, returned: Any) -> list[float]:
        """Each agent's reward, or NaN. One bad entry must not hide the violations in the others."""
        paid: dict[str, float] = {}
        if not isinstance(returned, Mapping):
            with self._reporting("form"):
                checked_rewards(method, returned, self._agents)
        else:
            returned = {agent_name(key): value for key, value in returned.items()}
            if missing := ", ".join(agent for agent in self._agents if agent not in returned):
                self._report(
                    "missing", contract_error(method, f"left out {missing}; start every agent at 0.0")
                )
            for name, value in returned.items():
                known = name in self._agents + self._batch.spec.spectators
                with self._reporting("value" if known else "stranger"):
                    paid |= checked_rewards(method, {name: value}, [name] if known else self._agents)
        return [paid.get(agent, np.nan) for agent in self._agents]

    @contextmanager
    def _reporting(self, kind: str) -> Iterator[None]:
        try:
            yield
        except PluginError as error:
            self._report(kind, error)

    def _compare_weights(self, method: Method, paid: Array) -> None:
        """`paid` is (weights, worlds, agents)."""
        expected = np.multiply.outer(_WEIGHTS, paid[0])
        for weight, line, agent in _disagreements(paid, expected):
            plain, scaled = paid[[0, weight], line, agent]
            found = f"{self._agents[agent]} got {plain:g} at 1 and {scaled:g} at {_WEIGHTS[weight]:g}"
            self._report("weight", contract_error(method, f"does not scale with self.weight: {found}"))

    def _compare_batch_method(self, wanted: Array) -> None:
        method, paid = self._batched[0].compute_batch, np.full(wanted.shape, np.nan)
        for index, term in enumerate(self._batched):
            with self._watching(method, None, for_writes=index == 0):
                paid[index] = batch_rewards(term, self._batch.arrays.read_only(), read_only(_ROWS))
                for line, agent in np.argwhere(~np.isfinite(paid[index]))[:1]:
                    self._report(
                        "batch value", not_finite(method, self._agents[agent], paid[index, line, agent])
                    )
        for weight, line, agent in _disagreements(paid, wanted):
            fast, slow = paid[weight, line, agent], wanted[weight, line, agent]
            found = f"{self._agents[agent]} got {fast:g} and not {slow:g}, at weight {_WEIGHTS[weight]:g}"
            self._report("batch", contract_error(method, f"disagrees with compute: {found}"))

    @contextmanager
    def _watching(self, method: Method, env: Any, for_writes: bool) -> Iterator[None]:
        """Report what the call inside raises, calls or changes. Every call draws the same random numbers."""
        np.random.seed(self._step)
        random.seed(self._step)
        arrays = self._batch.arrays
        with self._forbidding_calls(method, env):
            before = contents_of(env, arrays) if for_writes else {}
            saved = {name: arrays[name].copy() for name in arrays}
            try:
                yield
            except _Stopped:
                pass
            except (Exception, SystemExit) as error:
                failed = error if isinstance(error, PluginError) else failure(method, error, self._agents)
                if re.search(r"read-only|(?s:setitem.*readonly array)|modify readonly", str(error)):
                    self._report("write", PluginError(f"{failed}; a reward must not write to the world"))
                else:
                    self._report("raises", failed)
            if for_writes and (changed := first_change(before, contents_of(env, arrays))):
                self._report(
                    "write",
                    contract_error(method, f"writes to the world or its agents: it changed {changed}"),
                )
        # Kernels must never meet what a plug-in has written.
        for name, array in saved.items():
            arrays[name][...] = array

    @contextmanager
    def _forbidding_calls(self, method: Method, env: Any) -> Iterator[None]:
        def trap(name: str) -> Method:
            def called(*arguments: Any, **keywords: Any) -> NoReturn:
                self._report(
                    name, contract_error(method, f"calls env.{name}(), which a reward must never do")
                )
                raise _Stopped

            return called

        attributes = getattr(env, "__dict__", {})
        attributes.update({name: trap(name) for name in _FORBIDDEN_CALLS})
        try:
            yield
        finally:
            for name in _FORBIDDEN_CALLS:
                attributes.pop(name, None)


class _Stopped(Exception):
    """Ends a call whose violation is already reported."""


def _disagreements(found: Array, expected: Array) -> Array:
    """The index of the first pair of finite numbers that differ, if there is one."""
    # The tolerance lets a batch method work in float32.
    differ = ~np.isclose(found, expected, rtol=1e-4, atol=1e-5)
    return np.argwhere(differ & np.isfinite(found) & np.isfinite(expected))[:1]
