"""`BaseAlgorithm`, at the path where PPAGE has it."""

from gridfolk.compat import BaseAlgorithm

__all__ = ["BaseAlgorithm"]
