"""Assembling observations, for a single environment and for a batch: who has which keys, and where."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from gridfolk.engine import Array, Arrays, Calls, Rows, kernel
from gridfolk.worlds.economy.api.agents import PLANNER_IDX
from gridfolk.worlds.economy.api.contract import (
    AGENTS,
    PLANNER,
    PLANNER_VIEWS,
    batch_array,
    by_agent,
    by_receiver,
    method_error,
    require_structure,
    structure_of,
)
from gridfolk.worlds.economy.api.module import Route, call_reading, leading_shape, route_of, viewers
from gridfolk.worlds.economy.runtime.calls import bound_calls
from gridfolk.worlds.economy.runtime.layout import (
    Buffers,
    Field,
    FieldSpec,
    FieldSpecs,
    ObservationLayout,
    fields_of,
)

Observations = dict[str, dict[str, Any]]
TIME, SCENARIO_PREFIX = "time", "world-"
TIME_SPEC = FieldSpec((1,))
_METHOD = "generate_observations"


def by_prefix(env: Any) -> dict[str, Any]:
    """The scenario and the components, by what their keys start with."""
    return {SCENARIO_PREFIX: env, **{f"{component.name}-": component for component in env.components}}


def undeclared(env: Any) -> dict[str, Any]:
    """Those whose keys are known only once they have been asked."""
    return {prefix: m for prefix, m in by_prefix(env).items() if route_of(m, _METHOD) is not Route.KERNELS}


def places_of(n: int) -> dict[str, tuple[str, int]]:
    """Each name in `generate_observations`, with its receiver and its line there."""
    agents = {str(idx): (AGENTS, idx) for idx in range(n)}
    views = {f"{PLANNER_IDX}{idx}": (PLANNER_VIEWS, idx) for idx in range(n)}
    return {**agents, PLANNER_IDX: (PLANNER, 0), **views}


def ask(module: Any, names: Iterable[str]) -> Observations:
    returned = module.generate_observations()
    return by_agent(module, _METHOD, {} if returned is None else returned, list(names))


def time_unit(env: Any) -> int:
    return int(env.episode_length) if env.allow_observation_scaling else 1


class Observer:
    """`first` holds, by prefix, what the undeclared modules observed at a first reset."""

    def __init__(self, env: Any, first: Mapping[str, Observations], compact: bool, numeric: bool) -> None:
        self.places, self.compact, self.flat = places_of(env.n_agents), compact, env.flatten_observations
        self.fields: dict[str, dict[str, FieldSpec]] = {name: {} for name in self.places}
        """The keys of each name in `places`, in full."""
        self.declared: dict[str, FieldSpecs] = {}
        self._structures = {prefix: structure_of(by_prefix(env)[prefix], first[prefix]) for prefix in first}
        self._cells: dict[str, dict[tuple[str, str], Array]] = {}
        self._batch_keys: dict[str, set[tuple[str, str]]] = {}
        for prefix, module in by_prefix(env).items():
            found = (
                self._learn(prefix, module, first[prefix], numeric)
                if prefix in first
                else self._read(prefix, module)
            )
            for name, specs in found.items():
                self.fields[name] |= {f"{prefix}{key}": spec for key, spec in specs.items()}
                if module is env and self.places[name][0] != PLANNER_VIEWS:
                    self.fields[name][TIME] = TIME_SPEC

    def _read(self, prefix: str, module: Any) -> dict[str, dict[str, FieldSpec]]:
        declared = dict(by_receiver(module, "observation_fields", module.observation_fields(self.compact)))
        self.declared[prefix], found = declared, {}  # type: ignore[var-annotated]
        for receiver, specs in declared.items():
            for name in viewers(module, receiver):
                found[name] = {**found.get(name, {}), **specs}
        return found

    def _learn(
        self, prefix: str, module: Any, first: Observations, numeric: bool
    ) -> dict[str, dict[str, Any]]:
        omitted, found = getattr(module, "_compact_omits", ()) if self.compact else (), {}
        for name, shapes in self._structures[prefix].items():
            for key in (key for key, shape in shapes.items() if numeric and shape is None):
                what = (
                    f"gave agent {name} something under key {key!r} that is not a number or an array of them"
                )
                raise method_error(module, _METHOD, what)
            whole = {key for key in shapes if getattr(first[name][key], "dtype", None) == np.int16}
            found[name] = {
                key: FieldSpec(shape or (), np.int16 if key in whole else np.float32)
                for key, shape in shapes.items()
                if key not in omitted
            }
        return found

    def lay_out(self, n: int, stored: list[Field], dtype: Any = np.float32) -> None:
        """Make room for the declared keys, the time, and these."""
        timed = {self.places[name][0] for name, specs in self.fields.items() if TIME in specs}
        self._time: FieldSpecs = {
            receiver: {TIME: TIME_SPEC} for receiver in (AGENTS, PLANNER) if receiver in timed
        }
        declared = [field for prefix, specs in self.declared.items() for field in fields_of(specs, prefix)]
        self.layout = ObservationLayout(n, [*declared, *fields_of(self._time), *stored], dtype, self.compact)

    def buffers(self, state: Arrays) -> Buffers:
        return state

    def ask(self, prefix: str, module: Any) -> Observations:
        observations = ask(module, self.places)
        require_structure(module, observations, self._structures[prefix])
        return observations

    def cells(self, prefix: str, state: Arrays) -> dict[tuple[str, str], Array]:
        """For each name and key of an undeclared module that has a place: a view (worlds, *shape)."""
        if prefix not in self._cells:
            cells = {}
            for name, shapes in self._structures[prefix].items():
                receiver, line = self.places[name]
                for key, shape in shapes.items():
                    entry = self.layout.entry(self.buffers(state), receiver, f"{prefix}{key}", shape or ())
                    if entry is not None:
                        cells[name, key] = entry[:, line]
            self._cells[prefix] = cells
        return self._cells[prefix]

    def observe_one_world(self, prefix: str, module: Any, state: Arrays, row: int) -> None:
        observations = self.ask(prefix, module)
        for (name, key), cell in self.cells(prefix, state).items():
            cell[row] = observations[name][key]

    def observe_rows(self, prefix: str, module: Any, state: Arrays, rows: Rows) -> None:
        method, world = f"{_METHOD}_batch", module.world
        returned = by_receiver(module, method, call_reading(module, method, state, rows))
        keys = {(receiver, key) for receiver, entries in returned.items() for key in entries}
        for receiver, key in keys ^ self._batch_keys.setdefault(prefix, keys):
            raise method_error(module, method, f"must give {receiver} the key {key!r} always or never")
        for receiver, key in keys:
            for name in list(viewers(module, receiver))[:1]:
                if key not in self._structures[prefix].get(name, ()):
                    raise method_error(
                        module, method, f"must give {receiver} the key {key!r} always or never"
                    )
                shape, stored = self._structures[prefix][name][key] or (), self.places[name][0]
                if (entry := self.layout.entry(state, stored, f"{prefix}{key}", shape)) is not None:
                    lines = 0 if receiver == PLANNER else world._classes.get(receiver, slice(None))
                    shape = (*leading_shape(world, receiver, len(rows)), *shape)
                    entry[rows, lines] = batch_array(
                        module, method, f"{receiver} {key!r}", returned[receiver][key], shape
                    )

    def observing(self, prefix: str, module: Any, state: Arrays) -> Calls:
        outputs = self.layout.outputs(self.buffers(state), self.declared[prefix], prefix)
        yield from bound_calls(module, type(module).generate_observations_kernels, state, outputs)

    def finishing(self, env: Any, state: Arrays) -> Calls:
        """The keys that come from no scenario or component."""
        outputs = self.layout.outputs(self.buffers(state), self._time)
        places = (outputs[name] for name in ("agents", "agent_at", "planner", "planner_at"))
        yield _observe_time, state.step_count, time_unit(env), *places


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
