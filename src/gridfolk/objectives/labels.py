"""Labels: the truth of users' atoms in a batch, and of all atoms by name in a single env."""

import reprlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from gridfolk._base.errors import suggest
from gridfolk.engine import Array, Arrays, Rows, World, WorldSpec, agent_name, for_all_agents, kernel
from gridfolk.objectives.atoms import EVER_SUFFIX, OWN_PREFIX, PluginAtom
from gridfolk.plugins import Entry, Holders, PluginPass, agent_columns, contract_error


class AtomPass(PluginPass):
    """Fills one column of `plugin_labels`, bool (B, N, atoms). An atom holds if it did in any sub-step."""

    def __init__(self, atom: PluginAtom, world: World, column: int) -> None:
        super().__init__(lambda: atom.function, world.view)
        self.choose_route(atom.function, atom.batched, atom.thread_safe, f"atom {atom.name}")
        self.plugin, self._per_agent, self._spec, self._column = (
            atom.function,
            atom.per_agent,
            world.spec,
            column,
        )
        self._shape = (len(world.spec.agents),) if atom.per_agent else ()
        self.result = self._shape or (1,), np.bool_

    def entry(self, instance: Any, env: Any, out: Any) -> Entry:
        if not self._per_agent:
            return _label_world, instance, env, out
        spec, last = self._spec, self._spec.groups[-1]
        lengths = (len(spec.agents), len(spec.agents + spec.spectators), *[last.first] * last.planner)
        return _label_agents, instance, env, agent_columns(spec.agents + spec.spectators), lengths, out

    def holders(self, row: int) -> Holders:
        return {}

    def call_one(self, instance: Any, env: Any) -> Array:
        truth, agents = instance(env), self._spec.agents
        if self._per_agent and isinstance(truth, Mapping):
            truth = {agent_name(key): holds for key, holds in truth.items()}
            for unknown in truth.keys() - {*agents, *self._spec.spectators}:
                cause = f"named {unknown!r}, which is no agent; {suggest(unknown, agents)}"
                raise contract_error(self.method, cause, self.__name__)
            truth = [truth.get(agent, False) for agent in agents]
        return self._checked(truth, self._shape)

    def call_batch(self, instance: Any, state: Arrays, rows: Rows) -> Array:
        return self._checked(instance(state, rows), (len(rows), *self._shape))

    def store(self, arrays: Arrays, rows: Rows, values: Array) -> None:
        _keep_truth(rows, values.reshape(len(rows), -1), self._column, arrays.substep, arrays.plugin_labels)

    def _checked(self, returned: Any, shape: tuple[int, ...]) -> Array:
        try:
            truth = np.asarray(returned)
        except ValueError:
            truth = np.asarray(None)
        if self._per_agent:
            truth = for_all_agents(self._spec, truth)
        if truth.shape != shape or truth.dtype.kind not in "biu":
            found = f"{truth.dtype} of shape {truth.shape}" if truth.ndim else reprlib.repr(returned)
            wanted = f"bools of shape {shape}" if shape else "a bool"
            raise contract_error(self.method, f"gave {found}, not {wanted}", self.__name__)
        return truth.astype(bool, order="C")


def _label_world(atom: Any, env: Any, out: Array) -> None:
    truth = atom(env)
    assert isinstance(truth, int | np.integer | np.bool_)
    out[0] = truth


def _label_agents(
    atom: Any, env: Any, columns: Mapping[Any, int], lengths: tuple[int, ...], out: Array
) -> None:
    truths = atom(env)
    out[:] = False
    assert isinstance(truths, dict) or (
        isinstance(truths, list | tuple | np.ndarray) and len(truths) in lengths
    )
    for key, truth in truths.items() if isinstance(truths, dict) else enumerate(truths):
        assert isinstance(truth, int | np.integer | np.bool_)
        column = columns[key] if isinstance(truths, dict) else key
        if column < len(out):
            out[column] = truth


@kernel
def _keep_truth(rows: Rows, truth: Array, column: int, substep: Array, plugin_labels: Array) -> None:
    for line, world in enumerate(rows):
        for agent in range(plugin_labels.shape[1]):
            earlier = substep[world] > 0 and plugin_labels[world, agent, column]
            plugin_labels[world, agent, column] = earlier or truth[line, min(agent, truth.shape[1] - 1)]


class LabelHistory:
    """Follows the only world of a batch. Call `read` after every reset and step."""

    def __init__(self, spec: WorldSpec, plugin_atoms: Sequence[str]) -> None:
        by_agent = (
            f"player_{agent}_{atom.removeprefix(OWN_PREFIX)}" if atom.startswith(OWN_PREFIX) else atom
            for agent in range(len(spec.agents))
            for atom in plugin_atoms
        )
        self._names = (*spec.label_names, *by_agent)
        self._sticky_names = tuple(name + EVER_SUFFIX for name in self._names)
        self._all_false = dict.fromkeys(self._names + self._sticky_names, False)
        self._sticky = self._all_false.copy()

    def read(self, arrays: Arrays) -> dict[str, bool]:
        """A new dict of every atom's truth in the last step. All are false at reset."""
        if not arrays.step_count.item():
            self._sticky = self._all_false.copy()
            return self._sticky.copy()
        # Joining and searching bytes is several times quicker than NumPy at this size.
        timeout = arrays.truncated.item()
        ends = bytes((timeout, timeout or arrays.terminated.item()))
        truth = (
            ends + arrays.labels.tobytes() + arrays.agent_labels.tobytes() + arrays.plugin_labels.tobytes()
        )
        labels, column = self._sticky.copy(), truth.find(1)
        while column >= 0:
            name, sticky = self._names[column], self._sticky_names[column]
            labels[name] = labels[sticky] = self._sticky[sticky] = True
            column = truth.find(1, column + 1)
        return labels
