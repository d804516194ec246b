"""Predator-prey's rewards. `RewardFunction` is the one that every world uses."""

from gridfolk.rewards import RewardFunction
from gridfolk.worlds.predator_prey.rewards.built_in import BaseReward, PredatorDistanceReward, SurvivalReward

__all__ = ["BaseReward", "PredatorDistanceReward", "RewardFunction", "SurvivalReward"]
