"""What is compiled for each plain method of a step: the call, and the storing of its result.

Where one of these functions would raise, Python runs the stage itself, and has the error for the user.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np

from gridfolk.engine import Arrays
from gridfolk.plugins import Entries, Entry, Field, ObjectMap, Program, Unrolled, agent_columns
from gridfolk.worlds.economy.api.module import Route
from gridfolk.worlds.economy.runtime.atoms import OWN_PREFIX, Atoms
from gridfolk.worlds.economy.runtime.driver import Stage, modules_of
from gridfolk.worlds.economy.runtime.instances import Instances
from gridfolk.worlds.economy.runtime.object_map import holders_of, map_economy
from gridfolk.worlds.economy.runtime.observer import Observer, by_prefix
from gridfolk.worlds.economy.runtime.passes import name_of, run_stages

_PER_STEP = (
    "component_step",
    "scenario_step",
    "generate_observations",
    "generate_masks",
    "generate_labels",
    "compute_reward",
)


def economy_program(
    stages: list[Stage], instances: Instances, observer: Observer, atoms: Atoms, arrays: Arrays
) -> Program | None:
    """One for the scenario and all components, since any of them may use another's state."""
    plain = [stage for stage in stages if stage.route is Route.PYTHON and stage.method in _PER_STEP]
    named = {name_of(stage, instances.prototype): stage for stage in plain}
    if not named or len(named) < len(plain):
        return None

    def describe(objects: ObjectMap) -> dict[str, Entry]:
        env = instances.view(arrays, 0)
        map_economy(env, objects, writable=True)
        objects.settings |= {
            (f"module {at}", name) for at, names in enumerate(instances.settings) for name in names
        }
        if not env.dense_log_frequency:
            objects.log_readers.add("get_dense_log")
        entries = _Entries(env, arrays, objects, observer, atoms)
        return {name: getattr(entries, stage.method)(stage.module) for name, stage in named.items()}

    methods = {name: partial(run_stages, [stage], instances, arrays) for name, stage in named.items()}
    return Program(arrays, methods, describe, lambda row: holders_of(instances.envs[row]))


class _Entries:
    """Each method gives the entry for the plain method of its name, of the module with that index."""

    def __init__(
        self, env: Any, arrays: Arrays, objects: ObjectMap, observer: Observer, atoms: Atoms
    ) -> None:
        self._env, self._modules, self._arrays = env, modules_of(env), arrays
        self._objects, self._observer, self._atoms = objects, observer, atoms
        self._columns = agent_columns([agent.agent_name for agent in env.all_agents])

    def component_step(self, index: int) -> Entry:
        return _step, self._modules[index], "component_step"

    def scenario_step(self, index: int) -> Entry:
        return _step, self._env, "scenario_step"

    def generate_observations(self, index: int) -> Entry:
        prefix = list(by_prefix(self._env))[index]
        cells, structure = self._observer.cells(prefix, self._arrays), self._observer._structures[prefix]
        groups = defaultdict(list)
        for name, shapes in structure.items():
            by_shape = defaultdict(list)
            for key, shape in shapes.items():
                by_shape[shape, (name, key) in cells].append(key)
            targets = {key: self._objects.output(cells[name, key]) for key in shapes if (name, key) in cells}
            layout = Unrolled((*kind, tuple(keys)) for kind, keys in by_shape.items())
            groups[self._observer.places[name][0], layout].append((*_keys(name), Entries(targets)))
        alike = Unrolled((members, layout) for (_, layout), members in groups.items())
        return _observe, self._modules[index], alike, len(structure)

    def generate_masks(self, index: int) -> Entry:
        component, world, groups = self._modules[index], self._env.world, []
        for agents in world._groups.values():
            spans, members = agents[0]._table.spans_by_component.get(component.name, {}), []
            for agent in agents if spans else ():
                line = self._arrays[world._mask_array][:, self._columns[agent.agent_name]]
                targets = {sub: self._objects.output(line[:, span]) for sub, span in spans.items()}
                members.append((*_keys(agent.agent_name), Entries(targets)))
            by_size = defaultdict(list)
            for sub, span in spans.items():
                by_size[span.stop - span.start].append(sub)
            groups.append((members, Unrolled(by_size.items())))
        return _mask, component, Unrolled(groups), self._columns

    def compute_reward(self, index: int) -> Entry:
        keys = [_keys(agent.agent_name) for agent in self._env.all_agents]
        return _reward, self._env, keys, Field("reward", writable=True)

    def generate_labels(self, index: int) -> Entry:
        atoms, agents = self._atoms, self._env.world.agents
        of_world = {atom: column for column, atom in enumerate(atoms.of_world)}
        of_agent = {OWN_PREFIX + atom: column for column, atom in enumerate(atoms.of_agent)}
        numbered = {
            f"player_{agent.idx}_{atom}": (agent.idx, column)
            for agent in agents
            for column, atom in enumerate(atoms.of_agent)
        }
        tables = (of_world, of_agent, numbered, self._columns, len(agents))
        return (
            _label,
            self._modules[index],
            *tables,
            *(Field(a, writable=True) for a in ("labels", "agent_labels")),
        )


def _keys(name: str) -> tuple[str, Any]:
    """The two ways to write an agent's key."""
    return name, int(name) if name.isdecimal() else name


def _step(module: Any, method: str) -> None:
    getattr(module, method)()


def _by_agent(returned: Any) -> Any:
    assert returned is None or isinstance(returned, dict)
    return {} if returned is None else returned


def _observe(module: Any, groups: Any, count: int) -> None:
    observations = _by_agent(module.generate_observations())
    assert len(observations) == count
    for members, layout in groups:
        for name, number, targets in members:
            values = observations[number if number in observations else name]
            assert len(values) == sum(len(keys) for _, _, keys in layout)
            for shape, is_shown, keys in layout:
                for key in keys:
                    if is_shown:
                        targets[key] = values[key]
                    else:
                        assert np.shape(values[key]) == shape


def _mask(component: Any, groups: Any, columns: Mapping[Any, int]) -> None:
    masks = _by_agent(component.generate_masks(completions=component.world.arrays.completions.item()))
    assert all(key in columns for key in masks)
    for members, sizes in groups:
        for name, number, targets in members:
            allowed = masks[name if name in masks else number]
            for _, subspaces in sizes:
                for sub in subspaces:
                    targets[sub] = np.asarray(allowed[sub] if sub else allowed).reshape(-1)


def _reward(env: Any, keys: list[tuple[str, Any]], reward: Any) -> None:
    rewards = env.compute_reward()
    assert isinstance(rewards, dict) and len(rewards) == len(keys)
    for line, (name, number) in enumerate(keys):
        given = rewards[number if number in rewards else name]
        value: Any = given if np.isscalar(given) else given.item()
        assert math.isfinite(value)
        if line < len(reward):
            reward[line] += float(value)


def _label(
    module: Any,
    of_world: Mapping[str, int],
    of_agent: Mapping[str, int],
    numbered: Mapping[str, tuple[int, int]],
    columns: Mapping[Any, int],
    n: int,
    labels: Any,
    agent_labels: Any,
) -> None:
    def mark(line: int, column: int, truth: Any) -> None:
        if truth and line < n:
            agent_labels[line, column] = True

    def read(returned: Any, take: Callable[[Any, Any], None]) -> None:
        assert not isinstance(returned, str)
        for key, truth in returned.items() if isinstance(returned, dict) else [(k, True) for k in returned]:
            take(key, truth)

    def take(atom: Any, truth: Any) -> None:
        if atom in of_world:
            assert np.isscalar(truth) and not isinstance(truth, str)
            labels[of_world[atom]] |= bool(truth)
        elif atom in numbered:
            mark(*numbered[atom], truth)
        elif atom in of_agent:
            assert isinstance(truth, dict) or len(truth) == n
            for key, holds in truth.items() if isinstance(truth, dict) else enumerate(truth):
                mark(columns[key] if isinstance(truth, dict) else key, of_agent[atom], holds)
        else:
            line = columns[atom]
            read(
                truth,
                lambda name, holds: mark(line, of_agent[OWN_PREFIX + name.removeprefix(OWN_PREFIX)], holds),
            )

    read(module.generate_labels() or {}, take)
