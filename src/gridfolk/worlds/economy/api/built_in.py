"""What built-in scenarios and components share: checked arguments, which become attributes."""

from collections.abc import Mapping
from typing import Any, ClassVar

from gridfolk._base.settings import Settings
from gridfolk.worlds.economy.api.agents import MOBILE_CLASS, PLANNER_CLASS
from gridfolk.worlds.economy.api.component import BaseComponent
from gridfolk.worlds.economy.api.logs import plain
from gridfolk.worlds.economy.api.module import EconomyModule, Kernels
from gridfolk.worlds.economy.api.options import option_classes, take_options
from gridfolk.worlds.economy.runtime.calls import is_shipped


class BuiltIn(EconomyModule):
    _arguments: ClassVar[type[Settings]]
    """The arguments that the class adds."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        for options in option_classes(type(self)):
            parsed = take_options(self, options, kwargs)
            # A user's subclass may read any of them.
            if is_shipped(type(self)) and hasattr(parsed, "warn_of_unused"):
                parsed.warn_of_unused()
        super().__init__(*args, **kwargs)

    def generate_observations_kernels(self, state: Any) -> Kernels:
        yield from ()


class BuiltInComponent(BuiltIn, BaseComponent):
    agent_subclasses = [MOBILE_CLASS]
    _fields: ClassVar[Mapping[str, float]] = {}
    """The mobile agents' state fields, with their values at reset."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        for field in self._fields:
            self.world.declare_field(field)
            self.world._per_episode.add(field)

    def get_n_actions(self, agent_cls_name: str) -> Any:
        return None

    def get_additional_state_fields(self, agent_cls_name: str) -> dict[str, Any]:
        return {} if agent_cls_name == PLANNER_CLASS else dict(self._fields)

    def get_dense_log(self) -> Any:
        return plain(super().get_dense_log())

    def _logged_with(self, key: str) -> list[Any]:
        """This episode's events that have this key."""
        steps = (step for step in self._log_entries() if isinstance(step, list))
        return [event for step in steps for event in step if isinstance(event, Mapping) and key in event]

    def generate_masks_kernels(self, state: Any) -> Kernels:
        yield from ()
