"""Matching what a plug-in says of each agent with the agents of a world."""

from numbers import Integral
from typing import Any

import numpy as np

from gridfolk.engine._arrays import Array
from gridfolk.engine._spec import WorldSpec


def agent_name(key: Any) -> Any:
    """Where agents are called "0", "1", ..., the number stands for the name."""
    return str(key) if isinstance(key, Integral) else key


def for_all_agents(spec: WorldSpec, values: Array) -> Array:
    """Fit a last axis of agents that stops before the planners, or runs on over the spectators.

    The planners then get zeros. Any other array comes back as it is, for the caller to refuse.
    """
    count, agents = values.shape[-1] if values.ndim else 0, len(spec.agents)
    if spec.spectators and count == agents + len(spec.spectators):
        return values[..., :agents]
    if spec.groups[-1].planner and count == spec.groups[-1].first > 0:
        return np.concatenate([values, np.zeros((*values.shape[:-1], agents - count), values.dtype)], axis=-1)
    return values
