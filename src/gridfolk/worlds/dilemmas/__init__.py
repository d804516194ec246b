"""Two social dilemmas from Melting Pot: Clean Up, and Commons Harvest."""

from gridfolk.worlds.dilemmas.world import CleanUp, CommonsHarvest

__all__ = ["CleanUp", "CommonsHarvest"]
