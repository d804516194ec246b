"""A reward plug-in as a pass: at the speed of Python through `compute`, or at full speed."""

import copy
import inspect
import math
import numbers
import reprlib
from collections.abc import Mapping

import numpy as np

from gridfolk._base.errors import GridfolkError, InputError, PluginError, suggest
from gridfolk._base.settings import section
from gridfolk._base.trees import Tree, capture_plugin, restore_plugin
from gridfolk.engine._arrays import Array, Arrays, Rows
from gridfolk.engine._kernels import kernel
from gridfolk.engine._world import World
from gridfolk.rewards._function import REWARDS, RewardFunction, has_batch_method
from gridfolk.rewards._settings import ShapingTerm


class TermPass:
    """Adds one term's payments to its column of `term_reward`."""

    def __init__(self, settings: ShapingTerm, world: World, column: int) -> None:
        self._settings, self._world, self._column = settings, world, column
        with section("name"):
            self._class = REWARDS.get(settings.name)
            if self._class.family not in (None, world.spec.family):
                raise InputError(f"{settings.name!r} works only in {self._class.family} worlds")
        self._paid = np.full(len(world.spec.agents), settings.applies_to is None)
        with section("applies_to"):
            for name in settings.applies_to or ():
                self._paid[world.spec.select(name)] = True
        self._batched = has_batch_method(self._class)
        self._method = self._class.compute_batch if self._batched else self._class.compute
        self._instances = [self._build()]
        self.thread_safe = self._batched and self._class.thread_safe
        self.__name__ = f"{self._class.__name__}.{self._method.__name__}"

    def prepare(self, count: int) -> None:
        """Give each of `count` worlds an instance of its own, unless one serves them all."""
        if not self._batched:
            self._instances += [self._build() for _ in range(count - len(self._instances))]

    def __call__(self, arrays: Arrays, rows: Rows) -> None:
        values = self._compute_batch(arrays, rows) if self._batched else self._compute_each(arrays, rows)
        agent = _add_term(rows, values, self._paid, self._column, arrays.term_reward)
        if agent >= 0:
            bad = next(value for value in values[:, agent] if not math.isfinite(value))
            raise self._breach(f"gave {arrays.spec.agents[agent]} {bad}, which is not a finite number")

    def state_dict(self) -> Tree:
        return [capture_plugin(instance) for instance in self._instances]

    def load_state_dict(self, state: Tree) -> None:
        for instance, saved in zip(self._instances, state, strict=True):
            restore_plugin(instance, saved)

    def _build(self) -> RewardFunction:
        arguments = {"weight": self._settings.weight, **copy.deepcopy(self._settings.arguments)}
        signature = inspect.signature(self._class)
        try:
            signature.bind(**arguments)
        except TypeError as error:
            unknown = sorted(arguments.keys() - signature.parameters.keys())[:1]
            hint = f"; {suggest(unknown[0], signature.parameters)}" if unknown else ""
            raise InputError(f"{self._class.__name__}: {error}{hint}", unknown) from None
        try:
            return self._class(**arguments)
        except GridfolkError:
            raise
        except Exception as error:
            raise PluginError.caused_by(f"building {self._class.__name__}", error) from error

    def _compute_batch(self, arrays: Arrays, rows: Rows) -> Array:
        values = np.asarray(self._instances[0].compute_batch(arrays, rows))
        wanted = (len(rows), len(self._paid))
        if values.shape != wanted or values.dtype.kind not in "biuf":
            raise self._breach(f"gave {values.dtype} of shape {values.shape}, not numbers of shape {wanted}")
        return np.ascontiguousarray(values, np.float64)

    def _compute_each(self, arrays: Arrays, rows: Rows) -> Array:
        columns = {name: index for index, name in enumerate(arrays.spec.agents)}
        values = np.zeros((len(rows), len(columns)))
        for line, row in zip(values, rows.tolist(), strict=True):
            paid = self._instances[row].compute(self._world.view(arrays, row))
            if type(paid) is not dict and not isinstance(paid, Mapping):
                raise self._breach(f"gave {reprlib.repr(paid)}, not a dict from agents' names to numbers")
            for name, value in paid.items():
                if name not in columns:
                    raise self._breach(f"paid {name!r}, which is no agent; {suggest(name, columns)}")
                if type(value) is not float and not isinstance(value, numbers.Real | np.bool_):
                    raise self._breach(f"gave {name} {reprlib.repr(value)}, which is not a finite number")
                line[columns[name]] = value
        return values

    def _breach(self, what: str) -> PluginError:
        code = inspect.unwrap(self._method).__code__
        return PluginError(f"{code.co_filename}, line {code.co_firstlineno}: {self.__name__} {what}")


@kernel
def _add_term(rows: Rows, values: Array, paid: Array, column: int, term_reward: Array) -> int:
    """Returns the first agent whose value is not finite, or -1."""
    for line in range(len(rows)):
        for agent in range(len(paid)):
            if paid[agent]:
                if not math.isfinite(values[line, agent]):
                    return agent
                term_reward[rows[line], column, agent] += values[line, agent]
    return -1
