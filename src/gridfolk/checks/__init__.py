"""Tests of worlds and plug-ins against their contracts. Each returns the breaches that it finds."""

from gridfolk.checks._targets import check_target
from gridfolk.checks._worlds import check_world

__all__ = ["check_target", "check_world"]
