"""A batch's observations: their layout, their spaces, and the stages that write them."""

import math
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
from gymnasium import spaces

from gridfolk._base.errors import GridfolkError, PluginError
from gridfolk.engine import Array, Arrays, Calls, Rows, run_calls
from gridfolk.worlds.economy.api.built_in import observes_in_place
from gridfolk.worlds.economy.api.contract import (
    AGENTS,
    PLANNER,
    PLANNER_VIEWS,
    Structure,
    batch_array,
    by_receiver,
    method_error,
    require_structure,
    structure_of,
)
from gridfolk.worlds.economy.api.environment import BaseEnvironment
from gridfolk.worlds.economy.api.module import call_reading
from gridfolk.worlds.economy.presets import ScenarioConfig
from gridfolk.worlds.economy.runtime.instances import Instances
from gridfolk.worlds.economy.runtime.layout import (
    TIME,
    FieldSpec,
    FieldSpecs,
    ObservationLayout,
    OutputBuffers,
    declare_time,
    observing_time,
)
from gridfolk.worlds.economy.runtime.nearby import Nearby
from gridfolk.worlds.economy.runtime.observer import (
    by_prefix,
    observations_of,
    receiver_names,
    require_numbers,
    time_unit,
)
from gridfolk.worlds.economy.runtime.stages import Stage, own_stage, stage

_TIME_PREFIX, _NEARBY_PREFIX = "", "~"
_LARGEST = float(np.finfo(np.float32).max)


class BatchObserver:
    def __init__(self, instances: Instances, config: ScenarioConfig) -> None:
        model, self._compact = instances.prototype, config.options.observation == "compact"
        self._instances, self._flat = instances, model.flatten_observations
        self._names = receiver_names(model.n_agents)
        self._places = {
            name: (r, line) for r, names in self._names.items() for line, name in enumerate(names)
        }
        parts = by_prefix(model)
        first = {} if all(map(observes_in_place, parts.values())) else _trial(config)
        self._structures: dict[str, Structure] = {}
        declared = {
            prefix: self._learn(prefix, part, first[prefix])
            if prefix in first
            else part._observed(self._compact)
            for prefix, part in parts.items()
        }
        silent = [r for r in (AGENTS, PLANNER) if not any(keys.get(r) for keys in declared.values())]
        timed = [r for r in (AGENTS, PLANNER) if self._compact or r in silent or r in declared["world-"]]
        declared[_TIME_PREFIX] = declare_time(*timed)
        self._nearby = Nearby(model) if self._compact and math.prod(model.world_size) > 1 else None
        if self._nearby is not None:
            declared[_NEARBY_PREFIX] = self._nearby.declared
        self.layout = ObservationLayout(model.n_agents, declared, compact=self._compact)
        self._targets: dict[str, OutputBuffers] = {}
        self._entries: dict[tuple[str, str], Array] = {}

    def _learn(self, prefix: str, part: Any, seen: Mapping[str, Any]) -> FieldSpecs:
        """The keys of a user's method. A key that only some agents have is zero for the others."""
        structure = self._structures[prefix] = structure_of(part, seen)
        require_numbers(part, structure)
        omitted = getattr(part, "_compact_omits", ()) if self._compact else ()
        declared: FieldSpecs = {}
        for name, shapes in structure.items():
            keys = declared.setdefault(self._places[name][0], {})
            for key, shape in shapes.items():
                dtype = np.int16 if getattr(seen[name][key], "dtype", None) == np.int16 else np.float32
                if (
                    key not in omitted
                    and keys.setdefault(str(key), FieldSpec(shape or (), dtype)).shape != shape
                ):
                    what = f"gives key {key!r} the shape {shape} for agent {name}, unlike for the others"
                    raise method_error(part, "generate_observations", f"{what}; in a batch they must agree")
        return declared

    def stages(self) -> list[Stage]:
        instances, stages = self._instances, []
        for index, (prefix, part) in enumerate(by_prefix(instances.prototype).items()):
            fast = self._in_place if observes_in_place(part) else self._from_batch_method
            slow = partial(self._from_method, prefix)
            routes = (slow, partial(fast, prefix), partial(self._observing, prefix))
            stages.append(stage(instances, index, "generate_observations", *routes))
        return stages

    def last_stage(self) -> Stage:
        """The keys that come from no scenario or component."""

        def calls(env: BaseEnvironment, state: Arrays) -> Calls:
            yield from observing_time(state, self._target(state, _TIME_PREFIX), time_unit(env))
            if self._nearby is not None:
                yield from self._nearby.observing(state, self._target(state, _NEARBY_PREFIX))

        return own_stage("Economy.observe", calls)

    def _target(self, state: Arrays, prefix: str) -> OutputBuffers:
        if prefix not in self._targets:
            self._targets[prefix] = self.layout.target(state, prefix)
        return self._targets[prefix]

    def _entry(self, state: Arrays, receiver: str, key: str) -> Array | None:
        if (receiver, key) not in self._entries and key in self.layout.keys[receiver]:
            self._entries[receiver, key] = self.layout.entry(state, receiver, key)
        return self._entries.get((receiver, key))

    def _in_place(self, prefix: str, part: Any, state: Arrays, rows: Rows) -> None:
        run_calls(self._observing(prefix, part, state), rows)

    def _observing(self, prefix: str, part: Any, state: Arrays) -> Calls:
        yield from part._observing(state, self._target(state, prefix))

    def _from_method(self, prefix: str, part: Any, state: Arrays, row: int) -> None:
        seen = observations_of(part, list(self._places))
        require_structure(part, seen, self._structures[prefix])
        for name, values in seen.items():
            receiver, line = self._places[name]
            for key, value in values.items():
                if (entry := self._entry(state, receiver, f"{prefix}{key}")) is not None:
                    entry[row, line] = value

    def _from_batch_method(self, prefix: str, part: Any, state: Arrays, rows: Rows) -> None:
        method = "generate_observations_batch"
        seen = by_receiver(part, method, call_reading(part, method, state, rows))
        for receiver, names in self._names.items():
            given, first = seen.get(receiver, {}), self._structures[prefix].get(names[0], {})
            for changed in given.keys() ^ first.keys():
                raise method_error(part, method, f"must give {receiver} the key {changed!r} always or never")
            for key, values in given.items():
                if (entry := self._entry(state, receiver, f"{prefix}{key}")) is not None:
                    entry = entry[:, 0] if receiver == PLANNER else entry
                    entry[rows] = batch_array(
                        part, method, f"{receiver} {key!r}", values, (len(rows), *entry.shape[1:])
                    )

    def views(self, buffers: Any, receiver: str) -> Array | dict[str, Array]:
        """A group's observations, as views of shape (worlds, agents, ...)."""
        layout = self.layout
        if self._compact:
            return buffers["agent_vector"] if receiver == AGENTS else buffers["planner_vector"][:, None]
        keys = [
            key
            for key in layout.keys[receiver]
            if not self._flat or key == TIME or key in layout.images(receiver)
        ]
        seen = {key: layout.entry(buffers, receiver, key) for key in keys}
        if self._flat:
            seen["flat"] = layout.vectors(buffers, receiver)
        for line, name in enumerate(self._names[PLANNER_VIEWS] if receiver == PLANNER else ()):
            if self._flat:
                seen[name] = layout.vectors(buffers, PLANNER_VIEWS)[:, line : line + 1]
            else:
                for key in layout.keys[PLANNER_VIEWS]:
                    seen[f"{name}-{key}"] = layout.entry(buffers, PLANNER_VIEWS, key)[:, line : line + 1]
        return {
            key: view if view.ndim > 2 else view[..., None] for key, view in sorted(seen.items()) if view.size
        }

    def space(self, receiver: str) -> spaces.Space:
        def box(view: Array) -> spaces.Box:
            whole = view.dtype == np.int16
            low, high = (np.iinfo(np.int16).min, np.iinfo(np.int16).max) if whole else (-_LARGEST, _LARGEST)
            return spaces.Box(low, high, view.shape[2:], view.dtype.type)

        seen = self.views(self.layout.allocate(1), receiver)
        return (
            spaces.Dict([(key, box(view)) for key, view in seen.items()])
            if isinstance(seen, dict)
            else box(seen)
        )


def _trial(config: ScenarioConfig) -> dict[str, dict[str, Any]]:
    """What users' methods observe at the reset of a spare instance, by prefix."""
    spare: Any = config.build()
    spare.collate_agent_step_and_reset_data = False
    try:
        spare._driver.reset(None, False)
    except GridfolkError:
        raise
    except Exception as error:
        raise PluginError.caused_by(f"resetting {type(spare).__name__}", error) from error
    return spare._driver.observer.first
