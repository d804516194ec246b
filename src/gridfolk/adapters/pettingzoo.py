"""Any world as a PettingZoo environment."""

import copy
from collections.abc import Mapping
from functools import cached_property
from typing import Any

from gymnasium import spaces
from pettingzoo import AECEnv, ParallelEnv
from pettingzoo.utils.conversions import parallel_to_aec

from gridfolk._base.errors import InputError, UnknownNameError, suggest
from gridfolk.adapters import conversion
from gridfolk.adapters.single_env import RENDER_METADATA, SingleWorld, checked_flag, numeric_info
from gridfolk.assembly import Step, canonical_id, world_class
from gridfolk.engine import Array, Group
from gridfolk.plugins import import_object

__all__ = ["GridfolkParallelEnv", "make", "make_aec"]

ByAgent = dict[str, Any]
_STEP_LIMIT_OPTIONS = ("max_steps", "max_episode_steps", "episode_length")


class ObservationsWithInfo(dict[str, Any]):
    """Observations by agent that bring along what else a loaded policy needs."""

    infos: ByAgent | None = None
    state: Array | None = None
    step: Step | None = None
    """The batch's own, for scripted policies."""

    def __getstate__(self) -> dict[str, Any]:
        # A copy must not take the whole batch along.
        return {"infos": self.infos, "state": self.state}


class GridfolkParallelEnv(ParallelEnv):
    """One world as a `ParallelEnv`. `batch` is the batch of one behind it.

    All agents end together. One whose action is missing takes its group's `idle_action`. `seed` seeds
    the first episode. `max_cycles` is PettingZoo's name for the world's own step limit option.
    With `numeric_infos`, infos hold only numbers and arrays, which tensor libraries can stack.
    """

    metadata: dict[str, Any] = {**RENDER_METADATA, "name": "gridfolk", "is_parallelizable": True}

    def __init__(
        self,
        world_id: str,
        *,
        render_mode: str | None = None,
        seed: int | None = None,
        numeric_infos: bool = False,
        **options: Any,
    ) -> None:
        self._numeric_infos = checked_flag("numeric_infos", numeric_infos)
        self._single = SingleWorld.open(world_id, render_mode, seed, _with_step_limit(world_id, options))
        self.batch = self._single.batch
        self.render_mode = self._single.render_mode
        self.metadata = {**self.metadata, "name": canonical_id(world_id)}
        self.max_cycles = self.batch.spec.horizon
        self.possible_agents = list(self.batch.spec.agents)
        self.agents: list[str] = []
        groups = dict(zip(self.possible_agents, self._single.group_of, strict=True))
        self.observation_spaces = {
            agent: conversion.observation_space(self.batch, group) for agent, group in groups.items()
        }
        self.action_spaces = {agent: copy.deepcopy(group.action_space) for agent, group in groups.items()}
        self._idle = {agent: _idle_action(group) for agent, group in groups.items()}
        self._must_act = [agent for agent, idle in self._idle.items() if idle is None]
        self._masked = any(group.masked for group in self.batch.spec.groups)
        self._passes_state = self._passes_step = False

    def observation_space(self, agent: str) -> spaces.Space:
        return self.observation_spaces[self._known(agent)]

    def action_space(self, agent: str) -> spaces.Space:
        return self.action_spaces[self._known(agent)]

    @cached_property
    def state_space(self) -> spaces.Box:
        return conversion.state_space(self.batch)

    def reset(
        self, seed: int | None = None, options: Mapping[str, Any] | None = None
    ) -> tuple[ByAgent, ByAgent]:
        step = self.batch.reset(seed, options)
        self.agents = self.possible_agents[:]
        if self.render_mode == "human":
            self.render()
        return self._seen(step)

    def step(self, actions: Mapping[str, Any]) -> tuple[ByAgent, ByAgent, ByAgent, ByAgent, ByAgent]:
        if type(actions) is not dict and not isinstance(actions, Mapping):
            raise InputError(f"actions must be a dict by agent's name, not {type(actions).__name__}")
        chosen = {**self._idle, **actions}
        if len(chosen) > len(self._idle):
            self._known(list(chosen)[-1])
        for agent in self._must_act:
            if agent not in actions and self.agents:
                raise InputError(f"there is no action for {agent}")
        step = self._single.play(list(chosen.values()))
        terminated, truncated = self._single.ends()
        self.agents = [] if terminated or truncated else self.possible_agents[:]
        if self.render_mode == "human":
            self.render()
        observations, infos = self._seen(step)
        return (
            observations,
            self._by_agent(step.reward.all[0].tolist()),
            dict.fromkeys(self._idle, terminated),
            dict.fromkeys(self._idle, truncated),
            infos,
        )

    def state(self) -> Array:
        return conversion.states(self.batch)[0]

    def render(self, mode: str | None = None) -> Array | str | None:
        """Show the world in `render_mode`. Some trainers pass a mode of their own."""
        return self._single.render(mode)

    def close(self) -> None:
        self._single.close()

    def _seen(self, step: Step) -> tuple[ByAgent, ByAgent]:
        observations = self._by_agent(self._single.observations(step))
        infos = self._by_agent(self._single.infos(step))
        shown = {agent: numeric_info(info) for agent, info in infos.items()} if self._numeric_infos else infos
        if not (self._masked or self._passes_state):
            return observations, shown
        briefing = ObservationsWithInfo(observations)
        briefing.infos, briefing.state = infos, self.state() if self._passes_state else None
        briefing.step = step if self._passes_step else None
        return briefing, shown

    def _by_agent(self, values: list[Any]) -> ByAgent:
        return dict(zip(self._idle, values, strict=True))

    def _known(self, agent: str) -> str:
        if agent not in self._idle:
            raise UnknownNameError(f"unknown agent {agent!r}; {suggest(agent, self._idle)}")
        return agent


def _idle_action(group: Group) -> Any:
    idle = group.idle_action
    return (idle,) * len(group.heads) if group.multi_head and idle is not None else idle


def _with_step_limit(world_id: str, options: dict[str, Any]) -> dict[str, Any]:
    if "max_cycles" not in options:
        return options
    taken = {row.name for row in world_class(world_id).option_table(canonical_id(world_id))}
    names = [name for name in _STEP_LIMIT_OPTIONS if name in taken]
    if "max_cycles" in taken or not names:
        return options
    for rival in options.keys() & _STEP_LIMIT_OPTIONS:
        raise InputError(f"means the same as {rival}; give only one", ["max_cycles"])
    return {names[0] if name == "max_cycles" else name: value for name, value in options.items()}


def make(world_id: str, **options: Any) -> GridfolkParallelEnv:
    """A `ParallelEnv`. `options` are the world's own, `rewards`, `objective`, `seed` and `render_mode`."""
    env: GridfolkParallelEnv = import_object(world_class(world_id).parallel_env)(world_id, **options)
    return env


def make_aec(world_id: str, **options: Any) -> AECEnv:
    """The same env, with agents choosing their actions in turn."""
    return parallel_to_aec(make(world_id, **options))
