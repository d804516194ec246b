"""Where each observation lies in a few contiguous arrays, so that kernels can write it in its final place."""

import math
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from gridfolk._base.limits import check_memory
from gridfolk.engine import Array, Arrays, Rows, kernel
from gridfolk.worlds.economy.api.contract import AGENTS, PLANNER, PLANNER_VIEWS, RECEIVERS

Buffers = Mapping[str, Array] | Arrays


class FieldSpec(NamedTuple):
    """One key of an observation."""

    shape: tuple[int, ...] = ()
    dtype: Any = np.float32
    """Counts only for a key of two or more dimensions, which has an array of its own."""
    channel_last: bool = False
    """Whether that array stores the first axis last."""


FieldSpecs = dict[str, dict[str, FieldSpec]]
"""By receiver and key. A class of agents may stand for `agents`."""
Field = tuple[str, str, FieldSpec]
"""A receiver, a key and its spec."""


def fields_of(declared: FieldSpecs, prefix: str = "") -> list[Field]:
    return [
        (receiver if receiver in RECEIVERS else AGENTS, prefix + key, spec)
        for receiver, specs in declared.items()
        for key, spec in specs.items()
    ]


class ObservationLayout:
    """All mobile agents have room for every key and shape. With `compact`, images join the vectors."""

    def __init__(
        self, n: int, fields: Iterable[Field], dtype: Any = np.float32, compact: bool = False
    ) -> None:
        self.n, self.dtype, self.compact = n, dtype, compact
        self.sizes = dict.fromkeys(RECEIVERS, 0)
        self._starts: dict[tuple[Any, ...], int] = {}
        self._images: dict[tuple[Any, ...], tuple[str, FieldSpec]] = {}
        distinct = {(receiver, key, spec.shape): spec for receiver, key, spec in reversed(list(fields))}
        names = set()
        for (receiver, key, shape), spec in sorted(distinct.items()):
            if compact or len(shape) < 2 or receiver == PLANNER_VIEWS:
                self._starts[receiver, key, shape] = self.sizes[receiver]
                self.sizes[receiver] += math.prod(shape)
            else:
                name = f"{receiver}.{key}"
                self._images[receiver, key, shape] = (f"{name}{shape}" if name in names else name), spec
                names.add(name)
        floats = sum((1 if receiver == PLANNER else n) * math.prod(shape) for receiver, _, shape in distinct)
        check_memory(floats * 4, "one world's observations", "Use a smaller map, view or number of agents")

    def allocate(self, count: int) -> dict[str, Array]:
        planner_size = self.sizes[PLANNER] + self.n * self.sizes[PLANNER_VIEWS]
        buffers = {
            "agent_vector": np.zeros((count, self.n, self.sizes[AGENTS]), self.dtype),
            "planner_vector": np.zeros((count, planner_size), self.dtype),
        }
        for (receiver, _, shape), (name, spec) in self._images.items():
            stored = (*shape[1:], shape[0]) if spec.channel_last else shape
            buffers[name] = np.zeros((count, 1 if receiver == PLANNER else self.n, *stored), spec.dtype)
        return buffers

    def vectors(self, buffers: Buffers, receiver: str) -> Array:
        """A view (worlds, members, size)."""
        if receiver == AGENTS:
            return buffers["agent_vector"]
        whole, size = buffers["planner_vector"], self.sizes[PLANNER]
        if receiver == PLANNER:
            return whole[:, None, :size]
        return whole[:, size:].reshape(len(whole), self.n, self.sizes[PLANNER_VIEWS])

    def entry(self, buffers: Buffers, receiver: str, key: str, shape: tuple[int, ...]) -> Array | None:
        """A view (worlds, members, *shape) of one key, if it has a place."""
        if (receiver, key, shape) in self._images:
            name, spec = self._images[receiver, key, shape]
            return np.moveaxis(buffers[name], -1, 2) if spec.channel_last else buffers[name]
        if (start := self._starts.get((receiver, key, shape))) is None:
            return None
        columns = self.vectors(buffers, receiver)[:, :, start : start + math.prod(shape)]
        return columns.reshape(*columns.shape[:2], *shape)

    def columns(self, receiver: str, specs: Mapping[str, FieldSpec]) -> Array:
        """The columns of the receiver's vector that hold these keys, in sorted order of key."""
        spans = [
            range(start, start + math.prod(spec.shape))
            for key, spec in sorted(specs.items())
            if (start := self._starts.get((receiver, key, spec.shape))) is not None
        ]
        return np.array([column for span in spans for column in span], np.uint32)

    def outputs(self, buffers: Buffers, declared: FieldSpecs, prefix: str = "") -> dict[str, Any]:
        """What kernels that write these keys may ask for by name."""
        starts: dict[str, list[int]] = {receiver: [] for receiver in RECEIVERS}
        images = {}
        for receiver, key, spec in fields_of(declared):
            if (slot := (receiver, prefix + key, spec.shape)) in self._starts:
                starts[receiver].append(self._starts[slot])
            else:
                images[f"{receiver}.{key}"] = buffers[self._images[slot][0]]
        agent_at, planner_at, view_at = (np.array(starts[receiver], np.uint32) for receiver in RECEIVERS)
        views = self.sizes[PLANNER] + self.sizes[PLANNER_VIEWS] * np.arange(self.n, dtype=np.uint32)
        return {
            "agents": buffers["agent_vector"],
            "agent_at": agent_at,
            "planner": buffers["planner_vector"],
            "planner_at": planner_at,
            "view_at": views[:, None] + view_at,
            "compact": self.compact,
            **images,
        }


@kernel(vectorize=False)
def observe_field(rows: Rows, values: Array, unit: float, agents: Array, column: int) -> None:
    """Show each agent its own entry of `values`, as a share of `unit`; 0 if that is 0."""
    for world in rows:
        for agent in range(values.shape[1]):
            agents[world, agent, column] = values[world, agent] / unit if unit else 0.0


@kernel(vectorize=False)
def select_columns(rows: Rows, source: Array, first: int, columns: Array, target: Array) -> None:
    """Give the agents from `first` on their own `columns` of an array that has room for all classes."""
    for world in rows:
        for agent in range(target.shape[1]):
            for index in range(target.shape[2]):
                target[world, agent, index] = source[world, first + agent, columns[agent, index]]
