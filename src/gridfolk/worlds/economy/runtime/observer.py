"""A single environment's observations, as the dicts of fresh values that `reset` and `step` return."""

import copy
from typing import TYPE_CHECKING, Any

import numpy as np

from gridfolk.engine import Array, run_calls
from gridfolk.worlds.economy.api.agents import PLANNER_IDX
from gridfolk.worlds.economy.api.built_in import observes_in_place
from gridfolk.worlds.economy.api.contract import (
    AGENTS,
    PLANNER,
    PLANNER_VIEWS,
    Structure,
    by_agent,
    method_error,
    require_structure,
    shape_of,
    structure_of,
)
from gridfolk.worlds.economy.api.module import ONE_ROW, call, is_batched, observations_by_idx
from gridfolk.worlds.economy.runtime.layout import (
    TIME,
    ObservationLayout,
    OutputBuffers,
    declare_time,
    observing_time,
)
from gridfolk.worlds.economy.runtime.masks import mask_one_world, mask_rows

if TYPE_CHECKING:
    from gridfolk.worlds.economy.api.environment import BaseEnvironment

Observations = dict[str, dict[str, Any]]


def by_prefix(env: "BaseEnvironment") -> dict[str, Any]:
    """The scenario and the components, by what their keys start with."""
    return {"world-": env, **{f"{component.name}-": component for component in env.components}}


def time_unit(env: "BaseEnvironment") -> int:
    return int(env.episode_length) if env.allow_observation_scaling else 1


def receiver_names(n: int) -> dict[str, list[str]]:
    return {
        AGENTS: [str(idx) for idx in range(n)],
        PLANNER: [PLANNER_IDX],
        PLANNER_VIEWS: [f"{PLANNER_IDX}{idx}" for idx in range(n)],
    }


class Observer:
    def __init__(self, env: "BaseEnvironment") -> None:
        self._env, self._parts = env, by_prefix(env)
        self._names = receiver_names(env.n_agents)
        self._all_names = [name for names in self._names.values() for name in names]
        self.first: dict[str, dict[str, Any]] = {}
        """By prefix: what each user's `generate_observations` gave at its first call."""
        self._structures: dict[str, Structure] = {}
        self._in_place: tuple[ObservationLayout, dict[str, Array], dict[str, OutputBuffers]] | None = None

    def observe(self) -> Observations:
        env = self._env
        in_place = env.flatten_observations and all(map(observes_in_place, self._parts.values()))
        seen = self._from_kernels() if in_place else self._from_methods()
        for component in env.components:
            if is_batched(component, "generate_masks"):
                env.world._sync.to_arrays()
                mask_rows(component, env.world.arrays, ONE_ROW)
            else:
                env.world._sync.to_objects()
                mask_one_world(component)
        masks = env.world.arrays.mask[0].astype(np.float32 if env.flatten_masks else np.int64)
        for agent, mask, own in zip(env.all_agents, masks, seen.values(), strict=True):
            table = agent._table
            if env.flatten_masks:
                own["action_mask"] = mask[: sum(table.heads)]
            else:
                own["action_mask"] = {name: mask[span].tolist() for name, span in table.mask_spans.items()}
        return seen

    def _time(self) -> Array:
        return np.array([self._env.world.timestep / time_unit(self._env)])

    def _from_kernels(self) -> Observations:
        """The quick way, for flat observations that built-in parts alone produce."""
        env = self._env
        if self._in_place is None:
            declared = {prefix: part._observed(False) for prefix, part in self._parts.items()}
            layout = ObservationLayout(env.n_agents, {**declared, "": declare_time(AGENTS, PLANNER)})
            buffers = layout.allocate(1)
            self._in_place = (
                layout,
                buffers,
                {prefix: layout.target(buffers, prefix) for prefix in layout.declared},
            )
        layout, buffers, targets = self._in_place
        env.world._sync.to_arrays()
        for prefix, part in self._parts.items():
            run_calls(part._observing(env.world.arrays, targets[prefix]), ONE_ROW)
        run_calls(observing_time(env.world.arrays, targets[""], time_unit(env)), ONE_ROW)

        seen: Observations = {}
        time = self._time().item()
        for receiver in (AGENTS, PLANNER):
            names = self._names[receiver]
            whole = {key: layout.entry(buffers, receiver, key)[0].copy() for key in layout.images(receiver)}
            whole[TIME] = np.array([[time]] * len(names))
            whole["flat"] = layout.vectors(buffers, receiver)[0].copy()
            for name, values in zip(names, zip(*whole.values(), strict=True), strict=True):
                seen[name] = dict(zip(whole, values, strict=True))
        if layout.sizes[PLANNER_VIEWS]:
            views = layout.vectors(buffers, PLANNER_VIEWS)[0].copy()
            seen[PLANNER_IDX].update(zip(self._names[PLANNER_VIEWS], views, strict=True))
        return seen

    def _from_methods(self) -> Observations:
        env, views = self._env, self._names[PLANNER_VIEWS]
        merged: Observations = {name: {} for name in self._all_names}
        for prefix, part in self._parts.items():
            for name, values in self._ask(prefix, part).items():
                merged[name].update({f"{prefix}{key}": value for key, value in values.items()})
                if part is env and name not in views:
                    merged[name][TIME] = self._time()
        for name in views:
            if view := merged.pop(name):
                merged[PLANNER_IDX][name] = _flattened(view)["flat"] if env.flatten_observations else view
        if not env.flatten_observations:
            return merged
        kept = {name: merged[PLANNER_IDX].pop(name) for name in views if name in merged[PLANNER_IDX]}
        merged = {name: _flattened(values) for name, values in merged.items()}
        merged[PLANNER_IDX].update(kept)
        return merged

    def _ask(self, prefix: str, part: Any) -> Observations:
        """One part's observations, checked, and sharing nothing with it."""
        if observes_in_place(part):
            return observations_by_idx(part, call(part, "generate_observations"))
        self._env.world._sync.to_objects()
        seen = observations_of(part, self._all_names)
        if prefix in self._structures:
            require_structure(part, seen, self._structures[prefix])
        else:
            structure = structure_of(part, seen)
            if self._env.flatten_observations:
                require_numbers(part, structure)
            self._structures[prefix], self.first[prefix] = structure, copy.deepcopy(seen)
        return {name: {key: _copied(value) for key, value in values.items()} for name, values in seen.items()}


def observations_of(part: Any, names: list[str]) -> Observations:
    returned = part.generate_observations()
    return by_agent(part, "generate_observations", {} if returned is None else returned, names)


def require_numbers(part: Any, structure: Structure) -> None:
    for name, shapes in structure.items():
        for key in (key for key, shape in shapes.items() if shape is None):
            what = (
                f"gave agent {name} something under key {key!r} that is not a number or an array of numbers"
            )
            raise method_error(part, "generate_observations", what)


def _copied(value: Any) -> Any:
    if type(value) in (float, int, bool):
        return value
    return value.copy() if isinstance(value, np.ndarray) else copy.deepcopy(value)


def _flattened(values: dict[str, Any]) -> dict[str, Any]:
    kept: dict[str, Any] = {}
    numbers: list[float] = []
    for key in sorted(values):
        value, rank = values[key], len(shape_of(values[key]) or ())
        if rank == 0:
            numbers.append(value)
        elif rank == 1:
            numbers += value.tolist() if isinstance(value, np.ndarray) else value
        if rank > 1 or key == TIME:
            kept[key] = np.asarray(value)
    return {**kept, "flat": np.array(numbers, np.float32)}
