"""Action spaces by name."""

from typing import Any

from gridfolk.plugins import Registry
from gridfolk.worlds.predator_prey import actions
from gridfolk.worlds.predator_prey.actions.base import ActionSpace

__all__ = ["get_action_space", "register_action_space"]

ACTION_SPACES: Registry[ActionSpace] = Registry(
    "action space",
    ActionSpace,
    {
        "discrete_5": f"{actions.__name__}:DiscreteActionSpace",
        "cross": f"{actions.__name__}:CrossActionSpace",
        "speed_discrete_5": f"{actions.__name__}:SpeedDiscreteActionSpace",
    },
)


def register_action_space(name: str, cls: type[ActionSpace]) -> None:
    """Make a class available as `actions`. Registering a name again replaces it."""
    ACTION_SPACES.add(name, cls)


def get_action_space(name: str, **params: Any) -> ActionSpace:
    return ACTION_SPACES.get(name)(**params)
