"""Rewards that users plug in, for every world."""

from gridfolk.rewards._function import RewardFunction, get_reward_function, register_reward

__all__ = ["RewardFunction", "get_reward_function", "register_reward"]
