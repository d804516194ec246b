"""A batch's observations: the same keys for a whole group, as views of the arrays, and their spaces."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces

from gridfolk.engine import Array, Arrays, Calls
from gridfolk.worlds.economy.api.agents import PLANNER_IDX
from gridfolk.worlds.economy.api.contract import AGENTS, PLANNER, PLANNER_VIEWS, method_error
from gridfolk.worlds.economy.runtime.layout import Buffers, FieldSpec, select_columns
from gridfolk.worlds.economy.runtime.nearby import Nearby
from gridfolk.worlds.economy.runtime.observer import TIME, TIME_SPEC, Observations, Observer, by_prefix

_NEARBY_PREFIX = "~"
_LARGEST = float(np.finfo(np.float32).max)


class BatchObserver(Observer):
    def __init__(self, env: Any, first: Mapping[str, Observations], compact: bool) -> None:
        super().__init__(env, first, compact, numeric=True)
        self._world = world = env.world
        self._nearby = Nearby(env) if compact and math.prod(env.world_size) > 1 else None
        if self._nearby is not None:
            self.declared[_NEARBY_PREFIX] = {AGENTS: {"view": self._nearby.spec}}
        self._specs: dict[str, dict[str, FieldSpec]] = {}
        stored = []
        for group, agents in world._groups.items():
            specs = self._specs[group] = self._share(env, [agent.agent_name for agent in agents])
            if compact or not specs:
                specs[TIME] = TIME_SPEC
            stored += [(PLANNER if group == PLANNER else AGENTS, *field) for field in specs.items()]
            if group != PLANNER:
                views = self._share(env, [f"{PLANNER_IDX}{agent.idx}" for agent in agents])
                stored += [(PLANNER_VIEWS, *field) for field in views.items()]
                specs |= {f"{_NEARBY_PREFIX}view": self._nearby.spec} if self._nearby else {}
        self.lay_out(env.n_agents, stored)
        mobile = [group for group in world._groups if group != PLANNER]
        apart = mobile if len(mobile) > 1 and (compact or self.flat) else []
        self._columns = {group: self.layout.columns(AGENTS, self._specs[group]) for group in apart}
        """With several classes, the part of the agents' vector that each gets."""

    def _share(self, env: Any, names: list[str]) -> dict[str, FieldSpec]:
        """Give them all the same keys. One that only some have is zero for the others."""
        specs: dict[str, FieldSpec] = {}
        for name in names:
            for key, spec in self.fields[name].items():
                if specs.setdefault(key, spec).shape != spec.shape:
                    prefix, module = next(pair for pair in by_prefix(env).items() if key.startswith(pair[0]))
                    what = f"gives key {key.removeprefix(prefix)!r} the shape {spec.shape} for agent {name}"
                    rule = "unlike for the others of its class; in a batch they must agree"
                    raise method_error(module, "generate_observations", f"{what}, {rule}")
        self.fields |= dict.fromkeys(names, specs)
        return specs

    def allocate(self, count: int) -> dict[str, Array]:
        vectors = {
            f"{group}.vector": np.zeros((count, len(self._world._groups[group]), len(columns)), np.float32)
            for group, columns in self._columns.items()
        }
        return self.layout.allocate(count) | vectors

    def finishing(self, env: Any, state: Arrays) -> Calls:
        yield from super().finishing(env, state)
        if self._nearby is not None:
            outputs = self.layout.outputs(state, self.declared[_NEARBY_PREFIX], _NEARBY_PREFIX)
            yield from self._nearby.observing(state, outputs["agents"], outputs["agent_at"][0])
        for group, columns in self._columns.items():
            target, first = state[f"{group}.vector"], self._world._classes[group].start
            yield select_columns, state.agent_vector, first, np.tile(columns, (target.shape[1], 1)), target

    def views(self, buffers: Buffers, group: str) -> Array | dict[str, Array]:
        """A group's observations, as views of shape (worlds, agents, ...)."""
        layout, receiver = self.layout, PLANNER if group == PLANNER else AGENTS
        vector = buffers[f"{group}.vector"] if group in self._columns else layout.vectors(buffers, receiver)
        if self.compact:
            return buffers["planner_vector"][:, None] if group == PLANNER else vector

        def entry(receiver: str, key: str, spec: FieldSpec, lines: slice) -> Array:
            return np.asarray(layout.entry(buffers, receiver, key, spec.shape))[:, lines]

        views = {
            key: entry(receiver, key, spec, self._world._classes.get(group, slice(None)))
            for key, spec in self._specs[group].items()
            if not self.flat or key == TIME or len(spec.shape) > 1
        }
        if self.flat:
            views["flat"] = vector
        for idx in range(layout.n if group == PLANNER else 0):
            name, line = f"{PLANNER_IDX}{idx}", slice(idx, idx + 1)
            if self.flat:
                views[name] = layout.vectors(buffers, PLANNER_VIEWS)[:, line]
            else:
                views |= {
                    f"{name}-{k}": entry(PLANNER_VIEWS, k, spec, line)
                    for k, spec in self.fields[name].items()
                }
        return {
            key: view if view.ndim > 2 else view[..., None]
            for key, view in sorted(views.items())
            if view.size
        }

    def space(self, group: str) -> spaces.Space:
        def box(view: Array) -> spaces.Box:
            whole = view.dtype == np.int16
            low, high = (np.iinfo(np.int16).min, np.iinfo(np.int16).max) if whole else (-_LARGEST, _LARGEST)
            return spaces.Box(low, high, view.shape[2:], view.dtype.type)

        views = self.views(self.allocate(1), group)
        return (
            spaces.Dict([(key, box(view)) for key, view in views.items()])
            if isinstance(views, dict)
            else box(views)
        )
