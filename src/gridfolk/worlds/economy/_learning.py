"""Learner settings that suit economies better than the learners' own defaults."""

from typing import Any


def learner_defaults(world_id: str, learner: str) -> dict[str, Any]:
    return {}
