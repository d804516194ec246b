"""The base of all scenarios, and the familiar single environment."""

import inspect
import random
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from gridfolk._base.catalogue import ECONOMY
from gridfolk._base.errors import InputError, InputTypeError, MissingKeyError, UnknownNameError, suggest
from gridfolk._base.settings import section, whole_in_range
from gridfolk.assembly import register_world
from gridfolk.engine import Array, Arrays, Rows, Scene, new_streams
from gridfolk.worlds.economy.api.actions import ActionTable, subspaces_of
from gridfolk.worlds.economy.api.agents import BaseAgent, agent_registry
from gridfolk.worlds.economy.api.component import BaseComponent, component_registry
from gridfolk.worlds.economy.api.entities import sort_entities
from gridfolk.worlds.economy.api.logs import new_dense_log
from gridfolk.worlds.economy.api.module import EconomyModule
from gridfolk.worlds.economy.api.options import (
    EnvironmentOptions,
    component_list,
    refuse_unknown,
    take_options,
)
from gridfolk.worlds.economy.api.registry import Registry
from gridfolk.worlds.economy.api.world import World
from gridfolk.worlds.economy.render import scene_of
from gridfolk.worlds.economy.runtime.driver import Driver
from gridfolk.worlds.economy.runtime.observer import Observations


class BaseEnvironment(EconomyModule):
    """A scenario. Subclass it, set `name` and `required_entities`, and fill in five methods."""

    agent_subclasses = ["BasicMobileAgent", "BasicPlanner"]
    component_set: Sequence[Any] | None = None
    """The components to use when the constructor is given none."""
    coin_channel = False
    """Whether `maps.state` and `maps.keys()` end with the Coin layer."""
    _scratch: tuple[str, ...] = ("_driver",)

    def __init__(
        self,
        components: Sequence[Any] | None = None,
        n_agents: int | None = None,
        world_size: Sequence[int] | None = None,
        episode_length: int = 1000,
        multi_action_mode_agents: bool = False,
        multi_action_mode_planner: bool = True,
        flatten_observations: bool = True,
        flatten_masks: bool = True,
        allow_observation_scaling: bool = True,
        dense_log_frequency: int | None = None,
        world_dense_log_frequency: int = 50,
        collate_agent_step_and_reset_data: bool = False,
        seed: int | None = None,
        **unknown: Any,
    ) -> None:
        components = self.component_set if components is None else components
        given = {name: value for name, value in locals().items() if name in EnvironmentOptions.model_fields}
        refuse_unknown(type(self), unknown)
        for missing in (name for name in ("components", "n_agents", "world_size") if given[name] is None):
            raise MissingKeyError("is required", [missing])
        take_options(self, EnvironmentOptions, given)
        self.world_size: list[int] = list(self.world_size)
        self.num_agents = self.n_agents + 1
        self.inv_scale = 0.01 if self.allow_observation_scaling else 1

        listed = _component_classes(components)
        parts: list[Any] = [self, *listed]
        for agent_class in (name for part in parts for name in part.agent_subclasses):
            agent_registry.get(agent_class)
        required = [name for part in parts for name in part.required_entities]
        self.resources, self.landmarks, self.endogenous = sort_entities(required)
        modes = (self.multi_action_mode_agents, self.multi_action_mode_planner)
        self.world = world = World(
            self.world_size,
            self.n_agents,
            self.resources,
            self.landmarks,
            *modes,
            self.endogenous,
            self.coin_channel,
        )
        self.all_agents = [*world.agents, world.planner]
        if seed is None:
            world._draw_seed()
        else:
            self.seed(seed)
        self.components = _build_components(listed, world, self.episode_length, self.inv_scale)

        self._driver = Driver(self)
        self.dense_log, self.previous_episode_dense_log = new_dense_log(), new_dense_log()
        self.previous_episode_replay_log = self.replay_log
        self.previous_episode_metrics: dict[str, float] | None = None

    @abstractmethod
    def reset_starting_layout(self) -> None:
        """Write the map. Nothing is cleared beforehand."""

    @abstractmethod
    def reset_agent_states(self) -> None:
        """Set inventories, escrow, endogenous quantities and locations. Nothing is cleared beforehand."""

    @abstractmethod
    def scenario_step(self) -> None:
        """What happens by itself, after the components have had their turn."""

    @abstractmethod
    def generate_observations(self) -> Mapping[Any, Mapping[str, Any]]:
        """`{idx: {key: value}}`, with the same keys and shapes at every call."""

    @abstractmethod
    def compute_reward(self) -> Mapping[Any, float]:
        """`{idx: number}` for every agent and the planner."""

    def scenario_metrics(self) -> Mapping[str, float] | None:
        """Numbers for `env.metrics`."""
        return None

    def scenario_metrics_batch(self, state: Arrays, rows: Rows) -> Mapping[str, Array]:
        return {}

    @property
    def _completions(self) -> int:
        return self.world.arrays.completions.item()

    @_completions.setter
    def _completions(self, count: int) -> None:
        self.world.arrays.completions[0] = count

    @property
    def metrics(self) -> dict[str, float]:
        metrics = dict(self.scenario_metrics() or {})
        for component in self.components:
            metrics |= {f"{component.shorthand}/{k}": v for k, v in (component.get_metrics() or {}).items()}
        return metrics

    @property
    def replay_log(self) -> dict[str, Any]:
        return self._driver.recorder.log

    def get_agent(self, agent_idx: int | str) -> BaseAgent:
        agent = self._driver.agents.get(str(agent_idx))
        if agent is None:
            raise UnknownNameError(
                f"there is no agent {agent_idx!r}; {suggest(agent_idx, self._driver.agents)}"
            )
        return agent

    def get_component(self, component_name: str) -> Any:
        """The component with this name or shorthand."""
        named = {c.shorthand: c for c in self.components} | {c.name: c for c in self.components}
        for name, component in named.items():
            if name.lower() == str(component_name).lower():
                return component
        raise UnknownNameError(f"there is no component {component_name!r}; {suggest(component_name, named)}")

    def seed(self, seed: int) -> None:
        """Restart this environment's own stream, and `np.random` and `random` for users' methods."""
        seed = whole_in_range("seed", seed, 0)
        self.world.arrays.rng[:], self.world._unseeded = new_streams(seed, 1), False
        np.random.seed(seed % 2**32)
        random.seed(seed)

    def scene(self) -> Scene:
        """The map as it stands, for `gridfolk.rendering.draw`."""
        self.world._sync.to_arrays()
        self.world._sync.to_objects()
        return scene_of(self, self.world.arrays, 0)

    def set_agent_component_action(self, agent_idx: int | str, component_name: str, action: int) -> None:
        self.get_agent(agent_idx).set_component_action(component_name, action)

    def parse_actions(self, action_dictionary: Mapping[Any, Any]) -> None:
        """Load `{idx: action}` for the next step. A bad action raises before any is loaded."""
        for agent, choices in self._driver.checked_actions(action_dictionary):
            agent.action.update(choices)

    def reset(self, seed_state: Any = None, force_dense_logging: bool = False) -> Observations:
        """Start an episode, and return the observations by agent."""
        return self._driver.reset(seed_state, force_dense_logging)

    def step(self, actions: Mapping[Any, Any] | None = None, seed_state: Any = None) -> tuple[Any, ...]:
        """Play one step. Returns observations, rewards, `{"__all__": done}` and infos."""
        return self._driver.step(actions, seed_state)


def parts_of(env: BaseEnvironment) -> list[Any]:
    return [env, *env.components]


def _component_classes(components: Any) -> dict[type[BaseComponent], dict[str, Any]]:
    listed = {}
    for index, (name, kwargs) in enumerate(component_list(components)):
        with section("components", index):
            cls = component_registry.get(name)
            if cls in listed:
                raise InputError(f"{cls.name} is listed twice")
            require_complete(cls)
        listed[cls] = kwargs
    return listed


def _build_components(
    listed: Mapping[type[BaseComponent], dict[str, Any]], world: World, episode_length: int, inv_scale: float
) -> list[BaseComponent]:
    components = []
    for cls, kwargs in listed.items():
        with section(cls.name):
            components.append(cls(world, episode_length, inventory_scale=inv_scale, **kwargs))

    def action_table(agent: BaseAgent) -> ActionTable:
        sizes: dict[str, int] = {}
        for component in components:
            sizes |= subspaces_of(component.name, component.get_n_actions(agent.name))
        return ActionTable(sizes, agent.multi_action_mode)

    world._adopt_actions(action_table(world.agents[0]), action_table(world.planner))
    for component in components:
        component._write_state_fields()
    return components


def require_complete(cls: type) -> None:
    if inspect.isabstract(cls):
        missing = ", ".join(sorted(cls.__abstractmethods__))  # type: ignore[attr-defined]
        raise InputTypeError(f"{cls.__name__} must define {missing}")


scenario_registry: Registry[BaseEnvironment] = Registry(
    BaseEnvironment, "scenario", on_add=lambda name: register_world(name, ECONOMY)
)


def make_env_instance(scenario_name: str, **kwargs: Any) -> BaseEnvironment:
    """Build the scenario that is registered under this name."""
    cls = scenario_registry.get(scenario_name)
    require_complete(cls)
    return cls(**kwargs)
