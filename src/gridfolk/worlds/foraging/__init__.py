"""Level-Based Foraging: players with levels collect food that needs enough combined level beside it."""

from gridfolk.worlds.foraging.world import Foraging

__all__ = ["Foraging"]
