"""From percepts to the float vectors that networks read."""

import math
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from gridfolk._base.errors import StateError
from gridfolk.assembly import Batch, Percept
from gridfolk.engine import Array, Group, leaves

Fields = dict[str, Array]
"""Raw arrays with equal leading axes, in their own compact types: what a replay stores."""
BAD_ID = "an observation holds an id that is outside its space"
_WIDEST_LINEAR_RANGE = 1000
_SHARE = spaces.Box(0, 1, (1,))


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


class Numbers:
    """Brings a box's numbers to about [-1, 1] with no running statistics, so stored samples never go stale.

    Numbers with narrow bounds are scaled by them. Others are `wide`, and squashed by a signed logarithm.
    """

    def __init__(self, box: spaces.Box) -> None:
        self.size = math.prod(box.shape)
        low, high = box.low.astype(np.float64).ravel(), box.high.astype(np.float64).ravel()
        self.wide = wide = ~(high - low <= _WIDEST_LINEAR_RANGE)
        low, high = np.where(wide, -1, low), np.where(wide, 1, high)
        reach = np.maximum(np.maximum(-low, high), 1)
        # Maps are mostly zeros, and learn faster if they stay so.
        centred = (reach > 1) & (high > low) & (len(box.shape) == 1)
        self.shift = np.where(centred, (low + high) / 2, 0).astype(np.float32)
        self.scale = (1 / np.where(centred, (high - low) / 2, reach)).astype(np.float32)
        self._plain = bool((reach == 1).all())
        self._wide: Any = slice(None) if wide.all() else np.flatnonzero(wide) if wide.any() else None

    def write(self, raw: Array, out: Array) -> None:
        if self._plain:
            out[...] = raw
        else:
            np.subtract(raw, self.shift, out=out, casting="unsafe")
            out *= self.scale
        if self._wide is not None:
            wide = out[..., self._wide]
            out[..., self._wide] = np.copysign(np.log1p(np.abs(wide)), wide)


class OneHot(NamedTuple):
    """`count` ids, each as a flag for every one of `classes`. An id of -1 gives no flag."""

    count: int  # type: ignore[assignment]
    classes: int
    planes: bool = False
    """Whether the flags form a plane for each class. Ids then count from 1, and it is 0 that gives none."""

    @property
    def size(self) -> int:
        return self.count * self.classes

    def write(self, raw: Array, out: Array) -> None:
        classes = np.arange(self.classes)
        if self.planes and not 0 <= raw.min(initial=0) <= raw.max(initial=0) <= self.classes:
            raise StateError(BAD_ID)
        flags = raw[..., None, :] == classes[:, None] + 1 if self.planes else raw[..., None] == classes
        out[...] = flags.reshape(*raw.shape[:-1], self.size)


class Inputs:
    """A vector made of `parts`, which read the `sources` of their names.

    A source is (..., n, k) for n agents, or (..., 1, k) if they all have the same.
    """

    name = "inputs"
    """What a rollout calls the whole vectors, if it keeps them."""
    has_id_planes = False

    def __init__(self) -> None:
        self.parts: dict[str, tuple[int, Numbers | OneHot]] = {}
        self.layout = Layout(0)

    def add(self, name: str, part: Numbers | OneHot, late: bool = False) -> None:
        layout = self.layout
        self.parts[name] = layout.size, part
        self.layout = layout._replace(size=layout.size + part.size, late=layout.late + late * part.size)

    def sources(self, fields: Fields) -> Fields:
        return fields

    def vectors(self, sources: Fields, out: Array | None = None) -> Array:
        """float32 (..., n, size)."""
        if out is None:
            out = np.empty((*sources[next(iter(self.parts))].shape[:-1], self.layout.size), np.float32)
        for name, (start, part) in self.parts.items():
            part.write(sources[name], out[..., start : start + part.size])
        return out


class Encoder(Inputs):
    """One group's vectors: observation, agent index, and with an objective time, milestones and monitor."""

    def __init__(self, batch: Batch, group: Group, indexed: bool = True, one_hot_ids: bool = False) -> None:
        super().__init__()
        self._group, self._objective = group, batch.objective
        self._axes = {f"obs{index}": len(box.shape) for index, box in enumerate(group.boxes.values())}
        self.has_id_planes, maps = bool(group.id_fields), []
        for name, (key, box) in zip(self._axes, group.boxes.items(), strict=True):
            start, is_ids = self.layout.size, one_hot_ids and key in group.id_fields
            self.add(
                name, OneHot(math.prod(box.shape), int(box.high.max()), True) if is_ids else Numbers(box)
            )
            if is_ids and len(box.shape) == 2:
                maps.append(Map(start, (int(box.high.max()), *box.shape), False, False))
            elif not is_ids and len(box.shape) == 3:
                maps.append(_as_map(start, box))
        self.layout = self.layout._replace(maps=tuple(maps))
        self._index = np.arange(len(group.agents), dtype=np.int16)[:, None]
        if indexed and len(group.agents) > 1:
            self.add("index", OneHot(1, len(group.agents)))
        if (objective := batch.objective) is not None:
            self.add("time_left", Numbers(_SHARE), late=True)
            if shown := len(objective.shown_milestones):
                self.add("milestones", Numbers(spaces.Box(0, 1, (shown,))), late=True)
            self.add("monitor", OneHot(1, objective.num_states), late=True)

    def fields(self, percept: Percept) -> Fields:
        """Views (B, n, ...) of all that `sources` reads. `monitor` may be replaced by imagined states."""
        name = self._group.name
        fields = dict(zip(self._axes, leaves(percept.obs[name]), strict=True))
        if percept.monitor is not None and percept.milestones is not None:
            fields["monitor"] = percept.monitor[name]
            fields["milestones"] = percept.milestones[name]
            fields["time_left"] = percept.time_left[:, None].repeat(len(self._index), axis=1)
        return fields

    def sources(self, fields: Fields) -> Fields:
        """For fields with any leading axes."""
        sources = {}
        for name, axes in self._axes.items():
            shape = fields[name].shape
            sources[name] = fields[name].reshape(*shape[: len(shape) - axes], -1)
        if "index" in self.parts:
            sources["index"] = self._index
        if self._objective is not None:
            sources["time_left"], sources["monitor"] = (
                fields["time_left"][..., None],
                fields["monitor"][..., None],
            )
            if "milestones" in self.parts:
                sources["milestones"] = self._objective.milestone_flags(fields["milestones"])
        return sources

    def set_monitor(self, vectors: Array, states: Array) -> None:
        """Change the monitor states in encoded vectors."""
        start, part = self.parts["monitor"]
        part.write(states[..., None], vectors[..., start : start + part.size])


class StateEncoder(Inputs):
    """What centralised training sees: the global state, and with an objective time and all monitors."""

    name = "state_inputs"

    def __init__(self, batch: Batch) -> None:
        super().__init__()
        self.add("state", Numbers(batch.state_space))
        if batch.objective is not None:
            self.add("time", Numbers(_SHARE), late=True)
            self.add("monitors", OneHot(len(batch.spec.agents), batch.objective.num_states), late=True)

    def fields(self, percept: Percept) -> Fields:
        """Views (B, ...) of all that `sources` reads. The batch must be made `with_state`."""
        assert percept.state is not None
        if percept.monitor is None:
            return {"state": percept.state}
        return {"state": percept.state, "monitors": percept.monitor.all, "time": percept.time_left}

    def sources(self, fields: Fields) -> Fields:
        """For fields with any leading axes."""
        sources = {"state": fields["state"][..., None, :]}
        if "monitors" in self.parts:
            sources |= {"time": fields["time"][..., None, None], "monitors": fields["monitors"][..., None, :]}
        return sources


class CriticEncoder(Encoder):
    """An agent's vector, followed by what centralised training sees."""

    def __init__(self, batch: Batch, group: Group, indexed: bool, one_hot_ids: bool) -> None:
        super().__init__(batch, group, indexed, one_hot_ids)
        self._state = StateEncoder(batch)
        self._is_self = np.eye(len(batch.spec.agents), dtype=bool)[group.members]
        for name, (_, part) in self._state.parts.items():
            self.add(name, part, late=True)

    def fields(self, percept: Percept) -> Fields:
        return super().fields(percept) | self._state.fields(percept)

    def sources(self, fields: Fields) -> Fields:
        sources = super().sources(fields) | self._state.sources(fields)
        if "monitors" in sources:
            # An agent's own monitor stays in its own vector alone, where counterfactual replay swaps it.
            sources["monitors"] = np.where(self._is_self, -1, sources["monitors"])
        return sources


def _as_map(start: int, box: spaces.Box) -> Map:
    first, middle, last = box.shape
    pixels = box.dtype == np.uint8 and last == 3 and int(box.high.max()) == 255
    return Map(start, box.shape, pixels or first == middle != last, pixels)
