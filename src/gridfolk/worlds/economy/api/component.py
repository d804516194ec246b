"""The base of all components: the parts of an economy that give agents things to do."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Any

import numpy as np

from gridfolk._base.errors import InputTypeError
from gridfolk.engine import Array, Arrays, Rows
from gridfolk.worlds.economy.api.module import EconomyModule
from gridfolk.worlds.economy.api.options import refuse_unknown
from gridfolk.worlds.economy.api.registry import Registry
from gridfolk.worlds.economy.api.world import World


class BaseComponent(EconomyModule):
    """Subclass this, set `name`, `required_entities` and `agent_subclasses`, and fill in five methods."""

    component_type: str | None = None
    """A shorter name, for metrics and logs."""

    def __init__(self, world: World, episode_length: int, inventory_scale: float = 1, **unknown: Any) -> None:
        refuse_unknown(type(self), unknown, fixed="episode_length")
        if not isinstance(world, World):
            raise InputTypeError(f"must be an economy's World, not {type(world).__name__}", ["world"])
        self.world = world
        self.n_agents, self.episode_length, self.inv_scale = world.n_agents, episode_length, inventory_scale
        self.resources, self.landmarks = world.resources, world.landmarks

    @property
    def shorthand(self) -> str:
        return self.component_type or self.name

    def reset(self) -> None:
        """Write the state fields into every agent, then call `additional_reset_steps`."""
        self._write_state_fields()
        self.additional_reset_steps()

    def _write_state_fields(self) -> None:
        for agent in (*self.world.agents, self.world.planner):
            agent.state.update(self.get_additional_state_fields(agent.name) or {})

    @abstractmethod
    def get_n_actions(self, agent_cls_name: str) -> Any:
        """None, a number of actions, or a list of `(subspace, number)`. NO-OP is not counted."""

    @abstractmethod
    def get_additional_state_fields(self, agent_cls_name: str) -> Mapping[str, Any]:
        """`{field: value at reset}`, to be added to the `state` of agents of that class."""

    @abstractmethod
    def component_step(self) -> None:
        """Carry out this step's actions."""

    @abstractmethod
    def generate_observations(self) -> Mapping[Any, Mapping[str, Any]]:
        """`{idx: {key: value}}`, with the same keys and shapes at every call."""

    @abstractmethod
    def generate_masks(self, completions: int = 0) -> dict[Any, Any]:
        """`{idx: 0/1 array}` or `{idx: {subspace: array}}`. This base version allows everything."""
        return self._allow_everything()

    def _allow_everything(self) -> dict[Any, Any]:
        masks: dict[Any, Any] = {}
        for agent in (*self.world.agents, self.world.planner):
            for subspace, size in agent._table.sizes.items():
                owner, dot, sub = subspace.partition(".")
                if owner == self.name and dot:
                    masks.setdefault(agent.idx, {})[sub] = np.ones(size, np.float32)
                elif owner == self.name:
                    masks[agent.idx] = np.ones(size, np.float32)
        return masks

    def get_metrics(self) -> Mapping[str, float] | None:
        """Numbers for `env.metrics`, which prefixes their keys with the shorthand."""
        return None

    def get_metrics_batch(self, state: Arrays, rows: Rows) -> Mapping[str, Array]:
        return {}

    def get_dense_log(self) -> Any:
        """A list or dict for the episode's dense log, or None."""
        return None


component_registry: Registry[BaseComponent] = Registry(BaseComponent, "component")
