"""From percepts to the float vectors that networks read."""

import math
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from gridfolk.assembly import Batch, Percept
from gridfolk.engine import Array, Group, leaves

Fields = dict[str, Array]
"""Raw arrays with equal leading axes, in their own compact types: what a replay stores."""
_WIDEST_LINEAR_RANGE = 1000


class Map(NamedTuple):
    """A part of the vector that is a flattened picture or stack of planes."""

    start: int
    shape: tuple[int, ...]
    channels_last: bool
    pixels: bool


class Layout(NamedTuple):
    size: int
    maps: tuple[Map, ...] = ()
    late: int = 0
    """How many of the last numbers enter after a GRU, so that replay can swap them."""


class Encoder:
    """One group's vectors: observation, agent index, and with an objective time, milestones and monitor."""

    def __init__(self, batch: Batch, group: Group, indexed: bool = True) -> None:
        self._group = group
        boxes = list(group.boxes.values())
        self._scalers = [_Scaler(box) for box in boxes]
        count = len(group.agents)
        self._index = np.eye(count, count if indexed and count > 1 else 0, dtype=np.float32)
        self._objective = objective = batch.objective
        starts = np.cumsum([0, *(scaler.size for scaler in self._scalers)]).tolist()
        late = 0 if objective is None else 1 + objective.num_features
        maps = [_as_map(start, box) for start, box in zip(starts, boxes, strict=False) if len(box.shape) == 3]
        self.layout = Layout(starts[-1] + self._index.shape[1] + late, tuple(maps), late)

    def fields(self, percept: Percept) -> Fields:
        """Views (B, n, ...) of all that `encode` reads. `monitor` may be replaced by imagined states."""
        name = self._group.name
        fields = {f"obs{index}": part for index, part in enumerate(leaves(percept.obs[name]))}
        if percept.monitor is not None and percept.milestones is not None:
            fields["monitor"] = percept.monitor[name]
            fields["milestones"] = percept.milestones[name]
            fields["time_left"] = np.broadcast_to(percept.time_left[:, None], fields["monitor"].shape)
        return fields

    def encode(self, fields: Fields, out: Array | None = None) -> Array:
        """float32 (..., n, size), for fields with any leading axes."""
        first = fields["obs0"]
        lead = first.shape[: first.ndim - len(self._scalers[0].shape)]
        out = np.empty((*lead, self.layout.size), np.float32) if out is None else out
        at = 0
        for index, scaler in enumerate(self._scalers):
            scaler.write(fields[f"obs{index}"].reshape(*lead, scaler.size), out[..., at : at + scaler.size])
            at += scaler.size
        out[..., at : at + self._index.shape[1]] = self._index
        if self._objective is not None:
            late = out[..., self.layout.size - self.layout.late : self.layout.size]
            late[..., 0] = fields["time_left"]
            late[..., 1 : -self._objective.num_states] = self._objective.milestone_flags(fields["milestones"])
            self.set_monitor(out, fields["monitor"])
        return out

    def set_monitor(self, vectors: Array, states: Array) -> None:
        """Change the monitor states in encoded vectors."""
        assert self._objective is not None
        size = self.layout.size
        vectors[..., size - self._objective.num_states : size] = self._objective.one_hot(states)


class StateEncoder:
    """What centralised training sees: the global state, and with an objective time and all monitors."""

    def __init__(self, batch: Batch) -> None:
        self._scaler = _Scaler(batch.state_space)
        self._objective = objective = batch.objective
        late = 0 if objective is None else 1 + objective.num_states * len(batch.spec.agents)
        self.layout = Layout(self._scaler.size + late, late=late)

    def fields(self, percept: Percept) -> Fields:
        """Views (B, ...) of all that `encode` reads. The batch must be made `with_state`."""
        assert percept.state is not None
        if percept.monitor is None:
            return {"state": percept.state}
        return {"state": percept.state, "monitors": percept.monitor.all, "time": percept.time_left}

    def encode(self, fields: Fields) -> Array:
        """float32 (..., size), for fields with any leading axes."""
        state, size = fields["state"], self._scaler.size
        out = np.empty((*state.shape[:-1], self.layout.size), np.float32)
        self._scaler.write(state, out[..., :size])
        if self._objective is not None:
            out[..., size] = fields["time"]
            one_hot = self._objective.one_hot(fields["monitors"])
            out[..., size + 1 :] = one_hot.reshape(*state.shape[:-1], -1)
        return out


class _Scaler:
    """Brings a box's numbers to about [-1, 1] with no running statistics, so stored samples never go stale.

    Numbers with narrow bounds are scaled by them. Others are squashed by a signed logarithm.
    """

    def __init__(self, box: spaces.Box) -> None:
        self.shape, self.size = box.shape, math.prod(box.shape)
        low, high = box.low.astype(np.float64).ravel(), box.high.astype(np.float64).ravel()
        wide = ~(high - low <= _WIDEST_LINEAR_RANGE)
        low, high = np.where(wide, -1, low), np.where(wide, 1, high)
        reach = np.maximum(np.maximum(-low, high), 1)
        # Maps are mostly zeros, and learn faster if they stay so.
        centred = (reach > 1) & (high > low) & (len(self.shape) == 1)
        self._shift = np.where(centred, (low + high) / 2, 0).astype(np.float32)
        self._scale = (1 / np.where(centred, (high - low) / 2, reach)).astype(np.float32)
        self._plain = bool((reach == 1).all())
        self._wide: Any = slice(None) if wide.all() else np.flatnonzero(wide) if wide.any() else None

    def write(self, raw: Array, out: Array) -> None:
        if self._plain:
            out[...] = raw
        else:
            np.subtract(raw, self._shift, out=out, casting="unsafe")
            out *= self._scale
        if self._wide is not None:
            wide = out[..., self._wide]
            out[..., self._wide] = np.copysign(np.log1p(np.abs(wide)), wide)


def _as_map(start: int, box: spaces.Box) -> Map:
    first, middle, last = box.shape
    pixels = box.dtype == np.uint8 and last == 3 and int(box.high.max()) == 255
    return Map(start, box.shape, pixels or first == middle != last, pixels)
