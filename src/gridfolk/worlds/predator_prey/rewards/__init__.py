"""Predator-prey's rewards. `RewardFunction` is the one that every world uses."""

from gridfolk.worlds.predator_prey.rewards._built_in import BaseReward, PredatorDistanceReward, SurvivalReward
from gridfolk.worlds.predator_prey.rewards.base import RewardFunction

__all__ = ["BaseReward", "PredatorDistanceReward", "RewardFunction", "SurvivalReward"]
