"""A scenario's methods as the engine's passes, each by the fastest route that its class allows."""

import itertools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from gridfolk._base.errors import GridfolkError, PluginError
from gridfolk.engine import Arrays, Calls, Pass, Rows, chain, run_calls
from gridfolk.worlds.economy.api.environment import parts_of
from gridfolk.worlds.economy.api.module import is_batched, is_ours
from gridfolk.worlds.economy.runtime.instances import Instances

SCENARIO = 0
"""The scenario's index in `parts_of`. The components follow."""
Run = Callable[[Any, Arrays, Any], object]
Plan = Callable[[Any, Arrays], Calls]


class Stage(NamedTuple):
    """One method of one part."""

    part: int
    name: str
    run: Run
    """Takes the part, the arrays, and the rows if `batched`, or else one row."""
    batched: bool = True
    built_in: bool = True
    thread_safe: bool = True
    calls: Plan | None = None
    """Takes a built-in part and the arrays, and yields the kernel calls that `run` would make."""


def stage(
    instances: Instances,
    part: int,
    method: str,
    slow: Run | None = None,
    fast: Run | None = None,
    calls: Plan | None = None,
) -> Stage:
    """`slow` and `fast` call a method that returns something, and put that in the arrays."""
    owner, twin = parts_of(instances.prototype)[part], f"{method}_batch"
    name = f"{type(owner).__name__}.{method}"
    if not is_batched(owner, method):
        return Stage(
            part, name, slow or (lambda own, state, row: getattr(own, method)()), False, False, False
        )
    built_in = is_ours(getattr(owner, twin))
    run = fast or (lambda own, state, rows: getattr(own, twin)(state, rows))
    return Stage(part, f"{name}_batch", run, True, built_in, built_in or owner.thread_safe, calls)


def own_stage(name: str, calls: Plan) -> Stage:
    """Work that belongs to no scenario or component."""
    return Stage(SCENARIO, name, lambda env, state, rows: run_calls(calls(env, state), rows), calls=calls)


def passes_of(stages: Sequence[Stage], instances: Instances) -> list[Pass]:
    """Neighbouring Python methods share a pass, so that a world's objects are brought up to date once."""
    passes: list[Pass] = []
    instances.sealed &= all(each.built_in for each in stages)
    for kind, run in itertools.groupby(stages, key=lambda each: _pass_class(each, instances)):
        instances.per_world |= kind is _PythonPass
        some = list(run)
        passes += (
            [_BatchPass(each, instances) for each in some] if kind is _BatchPass else [kind(some, instances)]
        )
    return passes


def _pass_class(own: Stage, instances: Instances) -> Any:
    return _PythonPass if not own.batched else _ChainPass if instances.sealed and own.calls else _BatchPass


class _BatchPass:
    def __init__(self, own: Stage, instances: Instances) -> None:
        self._stage, self._instances = own, instances
        self.__name__, self.thread_safe = own.name, own.thread_safe

    def __call__(self, arrays: Arrays, rows: Rows) -> None:
        own = self._stage
        for env, chosen in self._instances.by_settings(rows):
            _run(own, env, arrays, chosen)
        if not own.built_in:
            arrays.map_edited[rows] = True


class _ChainPass:
    """Built-in methods as one chain of kernel calls, while nobody can change the settings that they read."""

    thread_safe = True

    def __init__(self, stages: Sequence[Stage], instances: Instances) -> None:
        self._stages, self._instances = stages, instances
        self._one_by_one = [_BatchPass(each, instances) for each in stages]
        self.__name__ = " + ".join(each.name for each in stages)
        self._chain, self._revision = chain(()), -1

    def __call__(self, arrays: Arrays, rows: Rows) -> None:
        instances = self._instances
        if not instances.sealed:
            for run in self._one_by_one:
                run(arrays, rows)
            return
        if self._revision != instances.revision:
            parts = parts_of(instances.prototype)
            plans = (each.calls(parts[each.part], arrays) for each in self._stages if each.calls)
            self._chain, self._revision = chain(itertools.chain(*plans)), instances.revision
        self._chain(rows)


class _PythonPass:
    def __init__(self, stages: Sequence[Stage], instances: Instances) -> None:
        self._stages, self._instances = stages, instances
        self.__name__ = " + ".join(each.name for each in stages)

    def __call__(self, arrays: Arrays, rows: Rows) -> None:
        for row in rows.tolist():
            env = self._instances.view(arrays, row)
            for each in self._stages:
                _run(each, env, arrays, row)
            self._instances.release(row)


def _run(own: Stage, env: Any, arrays: Arrays, where: Any) -> None:
    try:
        own.run(env if own.part == SCENARIO else env.components[own.part - 1], arrays, where)
    except GridfolkError:
        raise
    except Exception as error:
        if own.built_in:
            raise
        raise PluginError.caused_by(own.name, error) from error
