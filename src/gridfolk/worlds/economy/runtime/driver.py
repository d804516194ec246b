"""What a single environment does in `reset` and `step`: the order of calls, actions, and logs."""

import math
import warnings
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from gridfolk._base.errors import InputError, InputTypeError, StateError
from gridfolk.worlds.economy.api import logs
from gridfolk.worlds.economy.api.agents import PLANNER_IDX, BaseAgent
from gridfolk.worlds.economy.api.contract import number_for_each
from gridfolk.worlds.economy.api.module import EconomyModule, call, is_batched, is_built_in, rewards_by_idx
from gridfolk.worlds.economy.runtime.observer import Observations, Observer

if TYPE_CHECKING:
    from gridfolk.worlds.economy.api.environment import BaseEnvironment

COLLATED = "a"
_FRAMES_TO_THE_CALLER_OF_STEP = 6
_SCENARIO_STEP = ("scenario_step", "generate_observations", "compute_reward")
_COMPONENT_STEP = ("component_step", "generate_observations", "generate_masks")


def steps_with_user_code(env: "BaseEnvironment") -> bool:
    calls: list[tuple[EconomyModule, str]] = [(env, method) for method in _SCENARIO_STEP]
    calls += [(component, method) for component in env.components for method in _COMPONENT_STEP]
    return not all(is_built_in(part, method) for part, method in calls)


class Driver:
    """It is apart from `BaseEnvironment` so that subclasses are free to use any private name."""

    def __init__(self, env: "BaseEnvironment") -> None:
        self._env, self._world = env, env.world
        self.agents = {agent.agent_name: agent for agent in env.all_agents}
        self.observer, self.recorder = Observer(env), logs.Recorder(env.world)
        self._started = self._logging = self._warned_of_sizes = self._user_code = False

    def reset(self, seed_state: Any, force_dense_logging: bool) -> Observations:
        env, world = self._env, self._world
        if seed_state is not None:
            self.recorder.restore(seed_state)
        self.recorder.note_reset()
        world._unseeded = False
        every = env.dense_log_frequency
        self._logging = bool(force_dense_logging or (every and env._completions % every == 0))
        self._user_code = steps_with_user_code(env)
        env.dense_log, world._events, world.timestep = logs.new_dense_log(), {}, 0
        try:
            call(env, "reset_starting_layout")
            call(env, "reset_agent_states")
            world._sync.to_objects()
            for component in env.components:
                component.reset()
            call(env, "additional_reset_steps")
            self._clear_actions()
            seen = self.observer.observe()
        finally:
            world._sync.to_objects()
        self._started = True
        return _collated(seen, _stacked) if env.collate_agent_step_and_reset_data else seen

    def step(self, actions: Mapping[Any, Any] | None, seed_state: Any) -> tuple[Any, ...]:
        env, world = self._env, self._world
        self._load(actions, seed_state)
        if self._logging:
            logs.log_state(env.dense_log, world, with_map=world.timestep % env.world_dense_log_frequency == 0)
            env.dense_log["actions"].append(self._loaded_actions())
        world.timestep += 1
        try:
            for component in env.components:
                call(component, "component_step")
            call(env, "scenario_step")
            seen = self.observer.observe()
            rewards = self._rewards()
        finally:
            self._clear_actions()
        if self._logging:
            env.dense_log["rewards"].append(dict(rewards))
        done = world.timestep >= env.episode_length
        if done:
            self._finish_episode()
        infos: dict[str, Any] = {name: {} for name in rewards}
        if env.collate_agent_step_and_reset_data:
            seen, infos = _collated(seen, _stacked), _collated(infos, dict)
            rewards = _collated(rewards, lambda own: list(own.values()))
        return seen, rewards, {"__all__": done}, infos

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

    def _load(self, actions: Mapping[Any, Any] | None, seed_state: Any) -> None:
        if not self._started:
            raise StateError("no episode has started; call reset() first")
        checked = [] if actions is None else self.checked_actions(actions)
        if seed_state is not None:
            self.recorder.restore(seed_state)
        loaded_earlier = any(any(agent.action.values()) for agent in self.agents.values())
        for agent, choices in checked:
            agent.action.update(choices)
        self.recorder.note_step(self._loaded_actions() if loaded_earlier else actions, self._user_code)

    def _loaded_actions(self) -> dict[str, dict[str, int]]:
        return {name: {sub: k for sub, k in a.action.items() if k} for name, a in self.agents.items()}

    def _rewards(self) -> dict[str, Any]:
        env, names = self._env, list(self.agents)
        returned = call(env, "compute_reward")
        if is_batched(env, "compute_reward"):
            returned = rewards_by_idx(env, returned)
            if all(map(math.isfinite, returned.values())):
                return dict(zip(names, map(float, returned.values()), strict=True))
        return dict(zip(names, number_for_each(env, "compute_reward", returned, names), strict=True))

    def _clear_actions(self) -> None:
        self._world._sync.to_objects()
        for agent in self.agents.values():
            agent.reset_actions()

    def _finish_episode(self) -> None:
        env = self._env
        if self._logging:
            env.previous_episode_dense_log = logs.finish_dense_log(env.dense_log, env)
            self._logging = False
        env.previous_episode_replay_log = {**self.recorder.log, "step": list(self.recorder.log["step"])}
        env.previous_episode_metrics = env.metrics
        env._completions += 1


def _collated(by_idx: dict[str, Any], join: Callable[[dict[str, Any]], Any]) -> dict[str, Any]:
    mobile = {name: value for name, value in by_idx.items() if name != PLANNER_IDX}
    return {COLLATED: join(mobile), PLANNER_IDX: by_idx[PLANNER_IDX]}


def _stacked(by_idx: dict[str, Any]) -> Any:
    """The agents' values, or the leaves of their dicts, along a new last axis."""
    first = next(iter(by_idx.values()))
    if not isinstance(first, dict):
        return np.stack(list(by_idx.values()), axis=-1)
    if any(values.keys() != first.keys() for values in by_idx.values()):
        raise InputError("needs all agents to observe the same keys", ["collate_agent_step_and_reset_data"])
    return {key: _stacked({name: values[key] for name, values in by_idx.items()}) for key in first}
