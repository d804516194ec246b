"""Level-Based Foraging: players with levels collect food that needs enough combined level beside it."""

from gridfolk.worlds.foraging.env import Action, ForagingEnv, Player
from gridfolk.worlds.foraging.world import Foraging

__all__ = ["Action", "Foraging", "ForagingEnv", "Player"]
