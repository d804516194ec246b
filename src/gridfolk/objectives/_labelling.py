"""A plug-in's atom as a pass: at the speed of Python through `(env)`, or at full speed."""

import inspect
import reprlib
from collections.abc import Mapping
from typing import Any

import numpy as np

from gridfolk._base.errors import PluginError, suggest
from gridfolk.engine._arrays import Array, Arrays, Rows, read_only
from gridfolk.engine._kernels import kernel
from gridfolk.engine._roster import agent_name, for_all_agents
from gridfolk.engine._world import World
from gridfolk.objectives._plugins import PluginAtom


class AtomPass:
    """Fills one column of `plugin_labels`, bool (B, N, atoms). An atom holds if it did in any sub-step."""

    def __init__(self, atom: PluginAtom, world: World, column: int) -> None:
        self._atom, self._world, self._column = atom, world, column
        self._agents = world.spec.agents
        self._shape = (len(self._agents),) if atom.per_agent else ()
        self.plugin, self.thread_safe = atom.function, atom.thread_safe
        self.__name__ = f"atom {atom.name}"

    def __call__(self, arrays: Arrays, rows: Rows) -> None:
        if self._atom.batched:
            truth = self.plugin(arrays.read_only(), read_only(rows))
            truth = self._checked(truth, (len(rows), *self._shape))
        else:
            truth = np.array([self._of_one(self._world.view(arrays, row)) for row in rows.tolist()])
        _keep_truth(rows, truth.reshape(len(rows), -1), self._column, arrays.substep, arrays.plugin_labels)

    def _of_one(self, env: Any) -> Array:
        given = self._atom.function(env)
        if self._atom.per_agent and isinstance(given, Mapping):
            given = {agent_name(key): truth for key, truth in given.items()}
            for unknown in given.keys() - {*self._agents, *self._world.spec.spectators}:
                raise self._breach(f"named {unknown!r}, which is no agent; {suggest(unknown, self._agents)}")
            given = [given.get(agent, False) for agent in self._agents]
        return self._checked(given, self._shape)

    def _checked(self, given: Any, shape: tuple[int, ...]) -> Array:
        try:
            truth = np.asarray(given)
        except ValueError:
            truth = np.asarray(None)
        if self._atom.per_agent:
            truth = for_all_agents(self._world.spec, truth)
        if truth.shape != shape or truth.dtype.kind not in "biu":
            found = f"{truth.dtype} of shape {truth.shape}" if truth.ndim else reprlib.repr(given)
            raise self._breach(f"gave {found}, not {f'bools of shape {shape}' if shape else 'a bool'}")
        return truth.astype(bool, order="C")

    def _breach(self, what: str) -> PluginError:
        code = getattr(inspect.unwrap(self._atom.function), "__code__", None)
        place = f"{code.co_filename}, line {code.co_firstlineno}: " if code else ""
        return PluginError(f"{place}{self.__name__} {what}")


@kernel
def _keep_truth(rows: Rows, truth: Array, column: int, substep: Array, plugin_labels: Array) -> None:
    for line, world in enumerate(rows):
        for agent in range(plugin_labels.shape[1]):
            earlier = substep[world] > 0 and plugin_labels[world, agent, column]
            plugin_labels[world, agent, column] = earlier or truth[line, min(agent, truth.shape[1] - 1)]
