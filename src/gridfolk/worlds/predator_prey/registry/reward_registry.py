"""Rewards by name, at the path where PPAGE has them. All worlds share the one table."""

from gridfolk.rewards import get_reward_function, register_reward

__all__ = ["get_reward_function", "register_reward"]
