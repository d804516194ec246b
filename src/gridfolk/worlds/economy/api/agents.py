"""Agents as users see them: ordinary Python objects, which `StateSync` keeps equal to the arrays."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gridfolk._base.errors import InputError
from gridfolk._base.settings import section
from gridfolk.engine import Array
from gridfolk.plugins import refuse_ignored_overrides
from gridfolk.worlds.economy.api.actions import PLACEHOLDER, ActionTable
from gridfolk.worlds.economy.api.registry import Registry
from gridfolk.worlds.economy.api.terrain import OFF_MAP

PLANNER_IDX = "p"
MOBILE_CLASS, PLANNER_CLASS = "BasicMobileAgent", "BasicPlanner"


class BaseAgent:
    """`state` holds `loc`, `inventory`, `escrow`, `endogenous`, the components' fields, and any of yours."""

    name = ""
    agent_type = "agents"
    """Its group in a batch."""

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        refuse_ignored_overrides(cls)

    def __init__(self, idx: Any = 0, multi_action_mode: bool = False) -> None:
        self.idx = idx
        self.multi_action_mode = bool(multi_action_mode)
        self.state: dict[str, Any] = {
            "loc": [OFF_MAP, OFF_MAP],
            "inventory": {},
            "escrow": {},
            "endogenous": {},
        }
        self._adopt(ActionTable({}, self.multi_action_mode))

    def _adopt(self, table: ActionTable) -> None:
        self._table = table
        self.action_dim = {name: m + table.multi for name, m in table.sizes.items()}
        if table.multi and not table.sizes:
            self.action_dim = {PLACEHOLDER: 1}
        self.action = dict.fromkeys(self.action_dim, 0)

    @classmethod
    def _class_names(cls) -> list[str]:
        """Its own name and those of its bases, from the most specific."""
        return [name for base in cls.__mro__ if (name := vars(base).get("name"))]

    @property
    def agent_name(self) -> str:
        """Its key in observations and rewards."""
        return str(self.idx)

    @property
    def loc(self) -> list[int]:
        return self.state["loc"]

    @property
    def inventory(self) -> dict[str, Any]:
        return self.state["inventory"]

    @property
    def escrow(self) -> dict[str, Any]:
        return self.state["escrow"]

    @property
    def endogenous(self) -> dict[str, Any]:
        return self.state["endogenous"]

    def total_endowment(self, resource: str) -> float:
        return self.inventory[resource] + self.escrow[resource]

    def inventory_to_escrow(self, resource: str, amount: float) -> float:
        """Move at most what is there, and return the amount moved."""
        return _transfer(self.inventory, self.escrow, resource, amount)

    def escrow_to_inventory(self, resource: str, amount: float) -> float:
        """Move at most what is there, and return the amount moved."""
        return _transfer(self.escrow, self.inventory, resource, amount)

    @property
    def action_spaces(self) -> int | Array:
        """The number of actions, NO-OP included; in multi-action mode, one number for each subspace."""
        return self._table.spaces

    @property
    def single_action_map(self) -> dict[int, list[Any]]:
        choices: Sequence[tuple[str, int]] = () if self.multi_action_mode else self._table.choices
        return {index: list(choice) for index, choice in enumerate(choices, 1)}

    def has_component(self, component_name: str) -> bool:
        return component_name in self.action

    def get_component_action(self, component_name: str, sub_action_name: str | None = None) -> Any:
        """This step's choice: None without such a subspace, and a list if the component has several."""
        if sub_action_name is not None:
            return self.action.get(f"{component_name}.{sub_action_name}")
        if component_name in self.action:
            return self.action[component_name]
        chosen = [k for name, k in self.action.items() if name.startswith(f"{component_name}.")]
        return chosen if len(chosen) > 1 else next(iter(chosen), None)

    def set_component_action(self, component_name: str, action: int) -> None:
        with section(f"agent {self.idx}"):
            self.action[component_name] = self._table.checked(component_name, action)

    def parse_actions(self, actions: Any) -> None:
        with section(f"agent {self.idx}"):
            self.action.update(self._table.parse(actions))

    def reset_actions(self, component: str | None = None) -> None:
        """Go back to NO-OP, everywhere or in one component's subspaces."""
        for name, choice in self.action.items():
            if choice and (component is None or component in (name, name.split(".")[0])):
                self.action[name] = 0

    def get_random_action(self) -> dict[str, int]:
        """A uniform subspace and a uniform action of it, from `np.random`. Masks are ignored."""
        sizes = self._table.sizes
        if not sizes:
            return {}
        name = list(sizes)[np.random.randint(len(sizes))]
        return {name: int(np.random.randint(1, sizes[name] + 1))}

    def populate_random_actions(self) -> None:
        """Choose this step's whole action uniformly, from `np.random`. Masks are ignored."""
        self.reset_actions()
        self.parse_actions(np.random.randint(self.action_spaces))


def _transfer(source: dict[str, Any], target: dict[str, Any], resource: str, amount: float) -> float:
    if not amount >= 0:
        raise InputError(f"must not be negative, but is {amount}", ["amount"])
    moved = max(0, min(source[resource], amount))
    source[resource] -= moved
    target[resource] += moved
    return float(moved)


agent_registry: Registry[BaseAgent] = Registry(BaseAgent, "agent class")


@agent_registry.add
class BasicMobileAgent(BaseAgent):
    """An agent that stands on the map."""

    name = MOBILE_CLASS


@agent_registry.add
class BasicPlanner(BaseAgent):
    """The agent that sets policy. It has no place on the map."""

    name = PLANNER_CLASS
    agent_type = "planner"

    def __init__(self, idx: Any = PLANNER_IDX, multi_action_mode: bool = True) -> None:
        super().__init__(PLANNER_IDX, multi_action_mode)
        del self.state["loc"]

    @property
    def loc(self) -> list[int]:
        raise AttributeError("the planner has no location")
