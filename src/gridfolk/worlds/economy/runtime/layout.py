"""Where each observation lies in a few contiguous arrays, so that kernels can write it in its final place."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from gridfolk._base.limits import check_memory
from gridfolk.engine import Array, Arrays, Calls, Rows, kernel
from gridfolk.worlds.economy.api.contract import AGENTS, PLANNER, PLANNER_VIEWS, RECEIVERS

TIME = "time"
Buffers = Mapping[str, Array] | Arrays


class FieldSpec(NamedTuple):
    """One key of an observation."""

    shape: tuple[int, ...] = ()
    dtype: Any = np.float32
    """Counts only for a key of two or more dimensions, which has an array of its own."""
    channel_last: bool = False
    """Whether that array stores the first axis last."""


FieldSpecs = dict[str, dict[str, FieldSpec]]
"""By receiver and key."""


class OutputBuffers(NamedTuple):
    """Where one scenario's or component's keys go. Columns follow the order in which it declared them."""

    agents: Array
    """(worlds, n, size)."""
    agent_at: Array
    planner: Array
    """(worlds, size): the planner's own keys, then its view of each agent."""
    planner_at: Array
    view_at: Array
    """(n, keys)."""
    images: dict[tuple[str, str], Array]
    """By receiver and key, as they are stored."""
    compact: bool


class ObservationLayout:
    """`declared` is by key prefix. With `compact`, keys of any shape join the vectors."""

    def __init__(
        self, n: int, declared: Mapping[str, FieldSpecs], dtype: Any = np.float32, compact: bool = False
    ) -> None:
        self.n, self.declared, self.dtype, self.compact = n, declared, dtype, compact
        self.keys: dict[str, dict[str, FieldSpec]] = {}
        self.starts: dict[str, dict[str, int]] = {}
        """The first column of each key that lies in a vector."""
        self.sizes: dict[str, int] = {}
        for receiver in RECEIVERS:
            parts = ((prefix, keys.get(receiver, {})) for prefix, keys in declared.items())
            self.keys[receiver] = dict(
                sorted((prefix + k, seen) for prefix, keys in parts for k, seen in keys.items())
            )
            self.starts[receiver], size = {}, 0
            for key, seen in self.keys[receiver].items():
                if compact or len(seen.shape) < 2 or receiver == PLANNER_VIEWS:
                    self.starts[receiver][key] = size
                    size += math.prod(seen.shape)
            self.sizes[receiver] = size
        self._images = {r: [key for key in self.keys[r] if key not in self.starts[r]] for r in RECEIVERS}
        floats = sum(
            self._members(r) * math.prod(seen.shape) for r in RECEIVERS for seen in self.keys[r].values()
        )
        check_memory(floats * 4, "one world's observations", "Use a smaller map, view or number of agents")

    def images(self, receiver: str) -> list[str]:
        return self._images[receiver]

    def allocate(self, count: int) -> dict[str, Array]:
        planner_size = self.sizes[PLANNER] + self.n * self.sizes[PLANNER_VIEWS]
        buffers = {
            "agent_vector": np.zeros((count, self.n, self.sizes[AGENTS]), self.dtype),
            "planner_vector": np.zeros((count, planner_size), self.dtype),
        }
        for receiver in RECEIVERS:
            for key in self.images(receiver):
                shape, dtype, channel_last = self.keys[receiver][key]
                stored = (*shape[1:], shape[0]) if channel_last else shape
                buffers[f"{receiver}.{key}"] = np.zeros((count, self._members(receiver), *stored), dtype)
        return buffers

    def vectors(self, buffers: Buffers, receiver: str) -> Array:
        """A view (worlds, members, size)."""
        if receiver == AGENTS:
            return buffers["agent_vector"]
        whole, own = buffers["planner_vector"], self.sizes[PLANNER]
        if receiver == PLANNER:
            return whole[:, None, :own]
        return whole[:, own:].reshape(len(whole), self.n, self.sizes[PLANNER_VIEWS])

    def entry(self, buffers: Buffers, receiver: str, key: str) -> Array:
        """A view (worlds, members, *shape) of one key."""
        seen, start = self.keys[receiver][key], self.starts[receiver].get(key)
        if start is None:
            stored = buffers[f"{receiver}.{key}"]
            return stored.transpose(0, 1, 4, 2, 3) if seen.channel_last else stored
        columns = self.vectors(buffers, receiver)[:, :, start : start + math.prod(seen.shape)]
        return columns.reshape(*columns.shape[:2], *seen.shape)

    def target(self, buffers: Buffers, prefix: str) -> OutputBuffers:
        columns: dict[str, Array] = {}
        images: dict[tuple[str, str], Array] = {}
        for receiver in RECEIVERS:
            starts, keys = self.starts[receiver], self.declared[prefix].get(receiver, {})
            columns[receiver] = np.array(
                [starts[prefix + k] for k in keys if prefix + k in starts], np.uint32
            )
            images |= {
                (receiver, k): buffers[f"{receiver}.{prefix}{k}"] for k in keys if prefix + k not in starts
            }
        views = self.sizes[PLANNER] + self.sizes[PLANNER_VIEWS] * np.arange(self.n, dtype=np.uint32)
        return OutputBuffers(
            buffers["agent_vector"],
            columns[AGENTS],
            buffers["planner_vector"],
            columns[PLANNER],
            views[:, None] + columns[PLANNER_VIEWS],
            images,
            self.compact,
        )

    def _members(self, receiver: str) -> int:
        return 1 if receiver == PLANNER else self.n


def declare_time(*receivers: str) -> FieldSpecs:
    return {receiver: {TIME: FieldSpec((1,))} for receiver in receivers}


def observing_time(state: Arrays, target: OutputBuffers, unit: int) -> Calls:
    yield (_observe_time, state.step_count, unit, *target[:4])


@kernel(vectorize=False)
def _observe_time(
    rows: Rows,
    step_count: Array,
    unit: int,
    agents: Array,
    agent_at: Array,
    planner: Array,
    planner_at: Array,
) -> None:
    for world in rows:
        for column in agent_at:
            for agent in range(agents.shape[1]):
                agents[world, agent, column] = step_count[world] / unit
        for column in planner_at:
            planner[world, column] = step_count[world] / unit


@kernel(vectorize=False)
def observe_field(rows: Rows, values: Array, unit: float, agents: Array, column: int) -> None:
    """Show each agent its own entry of `values`, as a share of `unit`; 0 if that is 0."""
    for world in rows:
        for agent in range(values.shape[1]):
            agents[world, agent, column] = values[world, agent] / unit if unit else 0.0
