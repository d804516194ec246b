"""Holding the batch methods of a scenario or component to the plain methods that they stand for."""

import functools
import random
import warnings
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple

import numpy as np

from gridfolk._base.errors import GridfolkError, is_users_file
from gridfolk.assembly import Batch
from gridfolk.checks.compiled import Findings
from gridfolk.checks.traces import Frame, play
from gridfolk.engine import as_rows
from gridfolk.plugins import Method, contract_error
from gridfolk.worlds.economy import BaseComponent, BaseEnvironment

_WORLDS, _STEPS = 3, 60
_ARRAYS = ("inventory", "escrow", "endogenous", "loc", "layers", "agent_labels")


class _Twins(NamedTuple):
    home: type
    """The class that defines the batch method."""
    plain: Method
    batch: Method


def compare_twins(cls: type, world_id: str, options: Mapping[str, Any], findings: Findings) -> None:
    """Play with the batch methods and with the plain ones. Methods that draw random numbers must differ."""
    if not (twins := _twins_of(cls)):
        return

    @functools.cache
    def played(plain: frozenset[str], seed: int, varied: frozenset[str] = frozenset()) -> list[Frame] | str:
        with _using(twins, plain, {name: seed * (name in varied) for name in twins}):
            return _frames(world_id, options)

    def draws(names: frozenset[str]) -> bool:
        return any(_difference(played(plain, 0), played(plain, 1, names)) for plain in (names, frozenset()))

    def difference(names: frozenset[str]) -> str | None:
        return _difference(played(frozenset(), 0), played(names, 0))

    if isinstance(played(frozenset(), 0), str) or not difference(frozenset(twins)):
        return
    for name, pair in twins.items():
        if found := difference(only := frozenset({name})):
            if draws(only):
                findings.notes.append(
                    f"{pair.batch.__qualname__} is not compared, as it draws random numbers"
                )
            else:
                what = f"disagrees with {pair.plain.__qualname__}: {found}"
                findings.problems.append(
                    str(contract_error(pair.batch, what, f"{cls.__name__}.{name}_batch"))
                )


def _twins_of(cls: type) -> dict[str, _Twins]:
    """A batch method that replaces another one is meant to change something, and so has no twin."""
    twins, base = {}, BaseEnvironment if issubclass(cls, BaseEnvironment) else BaseComponent
    for name in (name for name in dir(base) if hasattr(cls, f"{name}_batch")):
        homes = [home for home in cls.__mro__ if vars(home).keys() & {name, f"{name}_batch"}]
        if batch := vars(homes[0]).get(f"{name}_batch"):
            # A class with only the batch method is given a plain one that calls it.
            is_made = getattr(vars(homes[0]).get(name), "__wrapped__", None) is batch
            owner = homes[1] if is_made and len(homes) > 1 else homes[0]
            plain: Any = vars(owner).get(name)
            is_replaced = is_made and f"{name}_batch" in vars(owner)
            if not is_replaced and hasattr(plain, "__code__") and is_users_file(plain.__code__.co_filename):
                twins[name] = _Twins(homes[0], plain, batch)
    return twins


@contextmanager
def _using(twins: Mapping[str, _Twins], plain: Collection[str], seeds: Mapping[str, int]) -> Iterator[None]:
    with ExitStack() as stack:
        for name, pair in twins.items():
            stack.callback(setattr, pair.home, f"{name}_batch", pair.batch)
            if name in plain:
                stack.callback(setattr, pair.home, name, vars(pair.home)[name])
                setattr(pair.home, name, _drawing_apart(pair.plain, seeds[name], False))
                delattr(pair.home, f"{name}_batch")
            else:
                setattr(pair.home, f"{name}_batch", _drawing_apart(pair.batch, seeds[name], True))
        yield


def _drawing_apart(method: Method, seed: int, is_batch: bool) -> Callable[..., Any]:
    """With random numbers of its own, so that all else draws the same whichever form runs."""
    seeds = np.random.default_rng(seed)

    @functools.wraps(method, updated=())
    def apart(self: Any, *arguments: Any, **keywords: Any) -> Any:
        rng = (arguments[0] if is_batch else self.world.arrays).rng
        saved = rng.copy(), np.random.get_state(), random.getstate()
        rng[...] = seeds.integers(2**63, size=rng.shape)
        np.random.seed(seeds.integers(2**32))
        random.seed(int(seeds.integers(2**32)))
        try:
            return method(self, *arguments, **keywords)
        finally:
            rng[...] = saved[0]
            np.random.set_state(saved[1])
            random.setstate(saved[2])

    return apart


def _frames(world_id: str, options: Mapping[str, Any]) -> list[Frame] | str:
    """Or the error."""
    try:
        with warnings.catch_warnings(action="ignore"):
            batch = Batch(world_id, _WORLDS, **{**options, "compile_plugins": False})
            batch.reset()
            frames = [
                frame | {f"the array {name!r}": batch.arrays[name].copy() for name in _ARRAYS}
                for frame in play(batch, _STEPS)
            ]
            metrics = batch.world.metrics(batch.arrays, as_rows(range(_WORLDS)))
    except GridfolkError as error:
        return str(error)
    return [*frames[:-1], frames[-1] | {f"the metric {name!r}": values for name, values in metrics.items()}]


def _difference(ours: list[Frame] | str, theirs: list[Frame] | str) -> str | None:
    if isinstance(ours, str) or isinstance(theirs, str):
        return None if ours == theirs else f"in its place, {theirs}"
    for number, (one, other) in enumerate(zip(ours, theirs, strict=True)):
        for name in one | other:
            # The tolerance lets a batch method work in float32.
            is_comparable = name in one and name in other and one[name].shape == other[name].shape
            if not (is_comparable and np.allclose(one[name], other[name], 1e-4, 1e-5, equal_nan=True)):
                return f"they differ in {name} after {number} steps"
    return None
