"""`RewardFunction`, at the path where PPAGE has it."""

from gridfolk.rewards import RewardFunction

__all__ = ["RewardFunction"]
