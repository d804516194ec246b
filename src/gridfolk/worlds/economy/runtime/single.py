"""A single environment: the driver's stages on one world, with dicts going in and out, and its logs."""

import copy
import itertools
import warnings
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from gridfolk._base.errors import InputError, InputTypeError, StateError
from gridfolk.engine import Array, Arrays
from gridfolk.worlds.economy.api import logs
from gridfolk.worlds.economy.api.agents import PLANNER_IDX, BaseAgent
from gridfolk.worlds.economy.api.contract import PLANNER_VIEWS, RECEIVERS
from gridfolk.worlds.economy.api.module import METHODS, ONE_ROW, Route
from gridfolk.worlds.economy.runtime import driver
from gridfolk.worlds.economy.runtime.layout import Buffers
from gridfolk.worlds.economy.runtime.observer import (
    TIME,
    Observations,
    Observer,
    ask,
    places_of,
    time_unit,
    undeclared,
)

_FRAMES_TO_THE_CALLER_OF_STEP = 7
Steps = list[Callable[[], Any]]


class DictObserver(Observer):
    """Gives dicts of fresh values. What a user's method returned keeps its type, unless it joins `flat`."""

    def __init__(self, env: Any, first: Mapping[str, Observations]) -> None:
        super().__init__(env, first, compact=False, numeric=env.flatten_observations)
        self.pending: dict[str, Observations] = {}
        """Answers that were asked for already, since each method is called once in a reset."""
        self._returned: dict[str, dict[str, Any]] = {name: {} for name in self.places}
        returned = {(name, f"{p}{key}") for p in first for name in first[p] for key in first[p][name]}
        short = [(name, key) for name, key in returned if self.flat and len(self.fields[name][key].shape) < 2]
        kept = returned - set(short)
        self._kept = {
            prefix: [
                (name, k, f"{prefix}{k}")
                for name in found
                for k in found[name]
                if (name, f"{prefix}{k}") in kept
            ]
            for prefix, found in first.items()
        }
        stored = [(self.places[name][0], key, self.fields[name][key]) for name, key in short]
        self.lay_out(env.n_agents, stored, np.float32 if self.flat else np.float64)
        self._buffers = buffers = self.layout.allocate(1)
        self._vectors = {receiver: self.layout.vectors(buffers, receiver)[0] for receiver in RECEIVERS}
        self._entries: dict[Any, Array] = {}
        self._recipes = []
        for name, (receiver, line) in self.places.items():
            specs, keys = self.fields[name], []
            for key, spec in specs.items():
                slot = None if key == TIME or (name, key) in returned else (receiver, key, spec.shape)
                if not self.flat or (receiver != PLANNER_VIEWS and (key == TIME or len(spec.shape) > 1)):
                    keys.append((key, slot))
                    if slot:
                        self._entries[slot] = np.asarray(self.layout.entry(buffers, *slot))[0]
            columns: Any = self.layout.columns(receiver, specs if self.flat else {})
            is_whole = len(columns) == self.layout.sizes[receiver]
            self._recipes.append(
                (name, receiver, line, keys, len(columns) and (slice(None) if is_whole else columns,))
            )

    def buffers(self, state: Arrays) -> Buffers:
        return self._buffers

    def ask(self, prefix: str, module: Any) -> Observations:
        observations = self.pending.pop(prefix) if prefix in self.pending else super().ask(prefix, module)
        for name, key, full_key in self._kept[prefix]:
            value = _copied(observations[name][key])
            self._returned[name][full_key] = np.asarray(value) if self.flat else value
        return observations

    def observe_rows(self, prefix: str, module: Any, state: Arrays, rows: Any) -> None:
        module.world._sync.to_objects()
        self.observe_one_world(prefix, module, state, 0)
        module.world._sync.to_arrays()

    def as_dicts(self, env: Any) -> Observations:
        entries = {
            slot: view.tolist() if view.ndim == 1 else view.copy() for slot, view in self._entries.items()
        }
        vectors = {receiver: vector.copy() for receiver, vector in self._vectors.items()}
        time, observations = env.world.timestep / time_unit(env), {}
        for name, receiver, line, keys, columns in self._recipes:
            returned = self._returned[name]
            returned[TIME] = np.array([time])
            values = {key: entries[slot][line] if slot else returned[key] for key, slot in keys}
            if columns:
                values["flat"] = vectors[receiver][line][columns]
            if receiver != PLANNER_VIEWS:
                observations[name] = values
            elif values:
                observations[PLANNER_IDX][name] = values["flat"] if self.flat else values
        masks = env.world.arrays.mask[0].astype(np.float32 if env.flatten_masks else np.int64)
        for agent, mask, values in zip(env.all_agents, masks, observations.values(), strict=True):
            if env.flatten_masks:
                values["action_mask"] = mask[: sum(agent._table.heads)]
            else:
                values["action_mask"] = {
                    name: mask[span].tolist() for name, span in agent._table.mask_spans.items()
                }
        return observations


class SingleDriver:
    """It is apart from `BaseEnvironment` so that subclasses are free to use any private name."""

    def __init__(self, env: Any) -> None:
        self._env, self._world = env, env.world
        self.agents = {agent.agent_name: agent for agent in env.all_agents}
        self.recorder = logs.Recorder(env.world)
        self.first: dict[str, Observations] = {}
        """By prefix: what each user's `generate_observations` gave at its first call."""
        self._started = self.logging = self._warned_of_sizes = False

    def _plans(self) -> dict[str, Any]:
        """Dropped when something changes that the stages depend on, such as a method set on an instance."""
        env, modules = self._env, driver.modules_of(self._env)
        key = [
            env.world.arrays,
            env.flatten_observations,
            *map(id, modules),
            *(len(vars(m)) for m in modules),
        ]
        plans = self._world._cache.setdefault("single", {})
        if plans.get("key") != key:
            helpers = {
                helper for module in modules for names in module._relies_on.values() for helper in names
            }
            methods = {"reset", *helpers, *METHODS, *(f"{method}_batch" for method in METHODS)}
            routes = [*key[: -len(modules)], *(vars(module).keys() & methods for module in modules)]
            if plans.get("routes") != routes:
                plans.clear()
            plans.update(key=key, routes=routes)
        return plans

    def _bound(self, stages: Sequence[driver.Stage]) -> Steps:
        env, state, sync = self._env, self._world.arrays, self._world._sync
        modules, steps = driver.modules_of(env), []
        for route, neighbours in itertools.groupby(stages, key=lambda stage: stage.route):
            steps.append(sync.to_objects if route is Route.PYTHON else sync.to_arrays)
            if route is Route.KERNELS:
                steps.append(partial(driver.plan_of_stages(list(neighbours), env, state), ONE_ROW))
            else:
                where = 0 if route is Route.PYTHON else ONE_ROW
                steps += [partial(stage.run, modules[stage.module], state, where) for stage in neighbours]
        return steps

    def _run(self, steps: Steps) -> None:
        try:
            for step in steps:
                step()
        finally:
            self._world._sync.to_objects()

    def start(self) -> dict[str, Observations]:
        """Reset up to the observations. Returns those that had to be asked for, to learn their keys."""
        plans = self._plans()
        if "reset" not in plans:
            plans["reset"] = self._bound(driver.reset_stages(self._env))
        self._world.timestep = 0
        for component in self._env.components:
            component._clear_log()
        self._run(plans["reset"])
        self._clear_actions()
        return {} if "observer" in self._plans() else self._learn_keys()

    def _learn_keys(self) -> dict[str, Observations]:
        modules, names = undeclared(self._env), places_of(self._env.n_agents)
        asked = {
            prefix: _copied(ask(module, names))
            for prefix, module in modules.items()
            if prefix not in self.first
        }
        self.first = {prefix: _copied((self.first | asked)[prefix]) for prefix in modules}
        return asked

    def _step_plans(self) -> dict[str, Any]:
        env, plans = self._env, self._plans()
        if "observer" not in plans:
            self._learn_keys()
            observer = DictObserver(env, self.first)
            stages = driver.step_stages(env, observer, lambda index: lambda module, *_: module._log_step())
            plans["step"], plans["observe"] = map(
                self._bound, (stages, driver.observing_stages(env, observer))
            )
            plans["observer"], plans["user_code"] = observer, driver.steps_with_user_code(env)
        return plans

    def reset(self, seed_state: Any, force_dense_logging: bool) -> Observations:
        env = self._env
        if seed_state is not None:
            self.recorder.restore(seed_state)
        self.recorder.note_reset()
        self._world._unseeded = False
        self.begin_log(force_dense_logging)
        asked, plans = self.start(), self._step_plans()
        plans["observer"].pending = asked
        self._run(plans["observe"])
        self._started = True
        observations = plans["observer"].as_dicts(env)
        return env.collate_agent_obs(observations) if env.collate_agent_step_and_reset_data else observations

    def step(self, actions: Mapping[Any, Any] | None, seed_state: Any) -> tuple[Any, ...]:
        env, world = self._env, self._world
        if not self._started:
            raise StateError("no episode has started; call reset() first")
        plans = self._step_plans()
        self._load(actions, seed_state, plans["user_code"])
        self.log_before_step(world.timestep)
        world.timestep += 1
        world.arrays.reward[0] = 0
        try:
            self._run(plans["step"])
        finally:
            self._clear_actions()
        driver.require_finite_rewards(env, world.arrays, ONE_ROW)
        observations = plans["observer"].as_dicts(env)
        rewards = dict(zip(self.agents, world.arrays.reward[0].tolist(), strict=True))
        self.log_after_step(rewards)
        if done := world.timestep >= env.episode_length:
            env.previous_episode_replay_log = {**self.recorder.log, "step": list(self.recorder.log["step"])}
            env.previous_episode_metrics = env.metrics
            env._completions += 1
        infos: dict[str, Any] = {name: {} for name in rewards}
        if env.collate_agent_step_and_reset_data:
            observations, infos = env.collate_agent_obs(observations), env.collate_agent_info(infos)
            rewards = env.collate_agent_rew(rewards)
        return observations, rewards, {"__all__": done}, infos

    def begin_log(self, forced: bool = False) -> None:
        env, every = self._env, self._env.dense_log_frequency
        self.logging = bool(forced or (every and env._completions % every == 0))
        env.dense_log = logs.new_dense_log()

    def log_before_step(self, timestep: int) -> None:
        if self.logging:
            env = self._env
            logs.log_state(env.dense_log, self._world, with_map=timestep % env.world_dense_log_frequency == 0)
            env.dense_log["actions"].append(self._loaded_actions())

    def log_after_step(self, rewards: Mapping[str, float]) -> None:
        if self.logging:
            env = self._env
            env.dense_log["rewards"].append(dict(rewards))
            if self._world.timestep >= env.episode_length:
                env.previous_episode_dense_log, self.logging = (
                    logs.finish_dense_log(env.dense_log, env),
                    False,
                )

    def checked_actions(self, actions: Any) -> list[tuple[BaseAgent, dict[str, int]]]:
        if type(actions) is not dict and not isinstance(actions, Mapping):
            raise InputTypeError(f"must be a dict by agent, not {type(actions).__name__}", ["actions"])
        checked = []
        for idx, action in actions.items():
            agent = self._env.get_agent(idx)
            try:
                checked.append((agent, agent._table.parse(action)))
            except InputError as error:
                if not agent._table.is_own_size(action):
                    raise error.under(f"agent {idx}") from None
                self._warn_of_sizes()
        return checked

    def _warn_of_sizes(self) -> None:
        if not self._warned_of_sizes:
            self._warned_of_sizes = True
            warnings.warn(
                "agent.action_spaces is the number of actions, not an action, so it is taken as NO-OP. "
                "To sample one, use np.random.randint(agent.action_spaces) or agent.get_random_action()",
                stacklevel=_FRAMES_TO_THE_CALLER_OF_STEP,
            )

    def _load(self, actions: Mapping[Any, Any] | None, seed_state: Any, user_code: bool) -> None:
        loaded_earlier = any(any(agent.action.values()) for agent in self.agents.values())
        before = [dict(agent.action) for agent in self.agents.values()] if seed_state is not None else []
        if actions is not None:
            self._env.parse_actions(actions)
        try:
            if seed_state is not None:
                self.recorder.restore(seed_state)
        except InputError:
            for agent, action in zip(self.agents.values(), before, strict=True):
                agent.action.update(action)
            raise
        self.recorder.note_step(self._loaded_actions() if loaded_earlier else actions, user_code)

    def _loaded_actions(self) -> dict[str, dict[str, int]]:
        return {name: {sub: k for sub, k in a.action.items() if k} for name, a in self.agents.items()}

    def _clear_actions(self) -> None:
        for agent in self.agents.values():
            agent.reset_actions()


def _copied(value: Any) -> Any:
    if type(value) in (float, int, bool):
        return value
    if type(value) is dict:
        return {key: _copied(item) for key, item in value.items()}
    return value.copy() if isinstance(value, np.ndarray) else copy.deepcopy(value)
