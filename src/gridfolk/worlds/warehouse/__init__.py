"""The multi-robot warehouse (RWARE): robots carry requested shelves to a goal, and put them back."""

from gridfolk.worlds.warehouse.world import Warehouse

__all__ = ["Warehouse"]
