"""The base of all components: the parts of an economy that give agents things to do."""

from abc import abstractmethod
from collections.abc import Collection, Mapping
from types import SimpleNamespace
from typing import Any, ClassVar, cast

import numpy as np

from gridfolk._base.errors import InputTypeError, StateError
from gridfolk.engine import Array, Arrays, Rows
from gridfolk.worlds.economy.api.actions import subspaces_of
from gridfolk.worlds.economy.api.agents import MOBILE_CLASS, PLANNER_CLASS, BaseAgent
from gridfolk.worlds.economy.api.contract import AGENTS, PLANNER
from gridfolk.worlds.economy.api.module import EconomyModule, home_of
from gridfolk.worlds.economy.api.options import refuse_unknown
from gridfolk.worlds.economy.api.registry import Registry
from gridfolk.worlds.economy.api.world import World
from gridfolk.worlds.economy.runtime.calls import is_shipped


class BaseComponent(EconomyModule):
    """Subclass this, set `name`, `required_entities` and `agent_subclasses`, and fill in five methods."""

    component_type: str | None = None
    """A shorter name, for metrics and logs."""
    _log_names: ClassVar[tuple[str, ...]] = ()
    """The attributes that show its logged events."""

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
        for agents in self.world._groups.values():
            name = self._name_for(agents[0])
            for agent in agents if name else ():
                agent.state.update(self.get_additional_state_fields(name) or {})

    def _name_for(self, agent: BaseAgent) -> str:
        """The class name that its methods are asked with for this agent. Empty if it does not serve it."""
        if agent is self.world.planner or AGENTS in self.world._classes:
            return agent.name
        named = {name.lower() for name in self.agent_subclasses} - {PLANNER_CLASS.lower()}
        return next(
            (name for name in agent._class_names() if name.lower() in named), "" if named else MOBILE_CLASS
        )

    def _served_mask(self) -> Array:
        groups = [agents for group, agents in self.world._groups.items() if group != PLANNER]
        return np.repeat([bool(self._name_for(agents[0])) for agents in groups], [*map(len, groups)])

    def _kernel_subspaces(self) -> tuple[dict[str, int], dict[str, int]]:
        """The mobile agents' and the planner's, as its kernels know them, whatever a subclass says."""
        home: Any = home_of(self, "component_step_kernels", "generate_masks_kernels", "_kernel_subspaces")
        ask = (
            home.get_n_actions if is_shipped(home) and home is not BaseComponent else type(self).get_n_actions
        )
        found: tuple[dict[str, int], dict[str, int]] = ({}, {})
        for group, agents in self.world._groups.items():
            if name := self._name_for(agents[0]):
                sizes = found[group == PLANNER]
                sizes |= {
                    sub: max(m, sizes.get(sub, 0))
                    for sub, m in subspaces_of(self.name, ask(self, name)).items()
                }
        return found

    def _action_tables(self) -> list[Any]:
        return [self.world.agents[0]._table.shared, self.world.planner._table]

    def _choice_columns(self) -> Array:
        """Its subspaces' columns of `choice`, and then of `planner_choice`. Column -1 always holds NO-OP."""
        pairs = zip(self._action_tables(), self._kernel_subspaces(), strict=True)
        return np.array([table.column(name) for table, names in pairs for name in names] or [-1], np.int64)

    def declare_arrays(self, lasting: Collection[str] = (), **arrays: tuple[Any, ...]) -> None:
        """Add arrays as `name=(shape, dtype)`. A second component of a kind gets its own, by the same names.

        Evaluation starts from training's values of the `lasting` ones. Set the others at each reset.
        """
        if any(name in self.world.arrays for name in arrays):
            self._renamed = {**(self._renamed or {}), **{name: f"{self.name}_{name}" for name in arrays}}
        for name, description in arrays.items():
            full_name = (self._renamed or {}).get(name, name)
            self.world.declare_array(full_name, *description)
            (self.world._lasting if name in lasting else self.world._per_episode).add(full_name)

    def _own(self, state: Arrays) -> Arrays:
        """The arrays of `declare_arrays`, by the names given there."""
        if self._renamed is None:
            return state
        return cast(Arrays, SimpleNamespace(**{name: state[full] for name, full in self._renamed.items()}))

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
        """A list or dict for the episode's dense log, or None. By default, those of `dense_log_entry`."""
        return self._log_entries() if self._is_logged() else None

    def dense_log_entry(self, state: Arrays) -> Any:
        """What a step on arrays has just done in the world of row 0, for the dense log."""
        return []

    def _is_logged(self) -> bool:
        return type(self).dense_log_entry is not BaseComponent.dense_log_entry

    def _log_entries(self) -> list[Any]:
        return vars(self).setdefault("_logged_events", [])

    def _checked_events(self) -> list[Any]:
        if self.name in self.world._unlogged:
            readers = "a method of the scenario or of a component"
            raise StateError(
                f"a batch logs the events of {self.name} only if {readers} names {self._log_names[0]}"
            )
        return self._log_entries()

    def _log_step(self) -> None:
        if self._is_logged():
            self._log_entries().append(self.dense_log_entry(self._own_arrays()))

    def _own_arrays(self) -> Arrays:
        """Its world's arrays, with its own under the names that it declared."""
        arrays = self.world.arrays
        return (
            arrays if self._renamed is None else Arrays(arrays.spec, arrays._named | vars(self._own(arrays)))
        )

    def _clear_log(self) -> None:
        vars(self).pop("_logged_events", None)


component_registry: Registry[BaseComponent] = Registry(BaseComponent, "component")
