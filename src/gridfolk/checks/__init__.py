"""Tests of worlds and plug-ins against their contracts. Each returns the violations that it finds."""

from gridfolk.checks.targets import check_target, examine
from gridfolk.checks.worlds import check_world

__all__ = ["check_target", "check_world"]
