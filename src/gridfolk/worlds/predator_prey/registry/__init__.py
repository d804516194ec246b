"""Rewards, observation builders and action spaces by name. A name may also be written `module:Class`."""

from gridfolk.rewards import get_reward_function, register_reward
from gridfolk.worlds.predator_prey.registry.action_registry import get_action_space, register_action_space
from gridfolk.worlds.predator_prey.registry.observation_registry import (
    get_observation_builder,
    register_observation,
)

__all__ = [
    "get_action_space",
    "get_observation_builder",
    "get_reward_function",
    "register_action_space",
    "register_observation",
    "register_reward",
]
