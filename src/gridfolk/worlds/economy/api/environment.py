"""The base of all scenarios, and the familiar single environment."""

import inspect
import random
import warnings
from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from gridfolk._base.catalogue import ECONOMY
from gridfolk._base.errors import InputError, InputTypeError, MissingKeyError, UnknownNameError, suggest
from gridfolk._base.settings import section, whole_in_range
from gridfolk.assembly import register_world
from gridfolk.engine import Array, Arrays, Rows, Scene, new_streams
from gridfolk.worlds.economy.api.actions import subspaces_of
from gridfolk.worlds.economy.api.agents import PLANNER_IDX, BaseAgent, agent_registry
from gridfolk.worlds.economy.api.component import BaseComponent, component_registry
from gridfolk.worlds.economy.api.contract import AGENTS
from gridfolk.worlds.economy.api.entities import sort_entities
from gridfolk.worlds.economy.api.logs import new_dense_log
from gridfolk.worlds.economy.api.members import refuse_overrides_beside_kernels
from gridfolk.worlds.economy.api.module import EconomyModule, first_world, on_arrays
from gridfolk.worlds.economy.api.options import (
    EnvironmentOptions,
    component_list,
    refuse_unknown,
    take_options,
)
from gridfolk.worlds.economy.api.outcomes import by_class, outcomes_of
from gridfolk.worlds.economy.api.registry import Registry
from gridfolk.worlds.economy.api.world import World, class_counts
from gridfolk.worlds.economy.render import scene_of
from gridfolk.worlds.economy.runtime.observer import Observations
from gridfolk.worlds.economy.runtime.single import SingleDriver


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
        n_agents: int | Mapping[str, int] | None = None,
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
        passed = {name: value for name, value in locals().items() if name in EnvironmentOptions.model_fields}
        refuse_unknown(type(self), unknown)
        for missing in (name for name in ("components", "n_agents", "world_size") if passed[name] is None):
            raise MissingKeyError("is required", [missing])
        classes = class_counts(n_agents) if isinstance(n_agents, Mapping) else None
        take_options(
            self,
            EnvironmentOptions,
            passed | ({} if classes is None else {"n_agents": sum(classes.values())}),
        )
        self.world_size: list[int] = list(self.world_size)
        self.num_agents = self.n_agents + 1
        self.inv_scale = 0.01 if self.allow_observation_scaling else 1

        listed = _component_classes(components)
        modules: list[Any] = [self, *listed]
        required = [name for module in modules for name in module.required_entities]
        self.resources, self.landmarks, self.endogenous = sort_entities(required)
        modes = (self.multi_action_mode_agents, self.multi_action_mode_planner)
        self.world = world = World(
            self.world_size,
            classes or self.n_agents,
            self.resources,
            self.landmarks,
            *modes,
            self.endogenous,
            self.coin_channel,
        )
        self.all_agents = [*world.agents, world.planner]
        for module in modules:
            _check_agent_classes(module, self.all_agents, classes or ())
        for agents in world._groups.values():
            refuse_overrides_beside_kernels(type(agents[0]), [type(self), *listed])
        if seed is None:
            world._draw_seed()
        else:
            self.seed(seed)
        self.components = _build_components(listed, world, self.episode_length, self.inv_scale)

        self._driver = SingleDriver(self)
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
        if AGENTS not in self.world._classes:
            means = on_arrays(self.world, lambda *where: by_class(self, outcomes_of(self, *where)))
            metrics |= {key: mean for key, mean in first_world(self, means).items() if key not in metrics}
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

    def collate_agent_obs(self, obs: dict[str, Any]) -> dict[str, Any]:
        """The mobile agents' observations under `a`, stacked along a new last axis."""
        return _collated(obs, _stacked)

    def collate_agent_rew(self, rew: dict[str, Any]) -> dict[str, Any]:
        return _collated(rew, lambda by_idx: list(by_idx.values()))

    def collate_agent_info(self, info: dict[str, Any]) -> dict[str, Any]:
        return _collated(info, dict)

    def reset(self, seed_state: Any = None, force_dense_logging: bool = False) -> Observations:
        """Start an episode, and return the observations by agent."""
        return self._driver.reset(seed_state, force_dense_logging)

    def step(self, actions: Mapping[Any, Any] | None = None, seed_state: Any = None) -> tuple[Any, ...]:
        """Play one step. Returns observations, rewards, `{"__all__": done}` and infos."""
        return self._driver.step(actions, seed_state)


def _collated(by_idx: dict[str, Any], join: Callable[[dict[str, Any]], Any]) -> dict[str, Any]:
    mobile = {name: value for name, value in by_idx.items() if name != PLANNER_IDX}
    return {"a": join(mobile), PLANNER_IDX: by_idx[PLANNER_IDX]}


def _stacked(by_idx: dict[str, Any]) -> Any:
    first = next(iter(by_idx.values()))
    is_dict = isinstance(first, dict)
    if any(v.keys() != first.keys() if is_dict else np.shape(v) != np.shape(first) for v in by_idx.values()):
        raise InputError("needs all agents to observe the same keys", ["collate_agent_step_and_reset_data"])
    if not is_dict:
        return np.stack(list(by_idx.values()), axis=-1)
    return {key: _stacked({name: values[key] for name, values in by_idx.items()}) for key in first}


def _check_agent_classes(module: Any, agents: Sequence[BaseAgent], listed: Any) -> None:
    """A class that `n_agents` lists with a count of 0 is missing on purpose."""
    present = {*listed, *(name for cls in {type(a) for a in agents} for name in cls._class_names())}
    named = [agent_registry.get(name).name for name in module.agent_subclasses]
    is_usual = (
        isinstance(module, BaseEnvironment) and module.agent_subclasses is BaseEnvironment.agent_subclasses
    )
    for name in (name for name in named if name not in present and not is_usual):
        warnings.warn(
            f"{module.name} names the class {name} in agent_subclasses, but no agent has it; "
            f"give n_agents as {{{name}: count, ...}}",
            stacklevel=3,
        )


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

    sizes: dict[str, dict[str, int]] = {group: {} for group in world._groups}
    for group, agents in world._groups.items():
        for component in components:
            if name := component._name_for(agents[0]):
                sizes[group] |= subspaces_of(component.name, component.get_n_actions(name))
    world._adopt_actions(sizes)
    for component in components:
        component._write_state_fields()
    for field in world._fields:
        world._link_field(field)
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
