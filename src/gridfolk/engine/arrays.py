"""The named arrays that hold all of a batch's state."""

from collections.abc import Iterator, Mapping
from numbers import Integral
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from gridfolk._base.errors import StateError, suggest
from gridfolk.engine.spec import WorldSpec

Array = NDArray[Any]
Observation = Array | dict[str, Array]
Rows = NDArray[np.uint32]
"""Ascending indices of worlds. They are unsigned so that kernels skip the test for negative indices."""


def as_rows(indices: Any) -> Rows:
    return np.array(indices, np.uint32, ndmin=1)


class Arrays:
    """Arrays by name, as `arrays.position` or `arrays["position"]`. The first axis is the world.

    Passes are bound to these very arrays, so write into them; they cannot be replaced.
    `arrays.spec` is the world's `WorldSpec`.
    """

    spec: WorldSpec
    _named: dict[str, Array]

    def __init__(self, spec: WorldSpec, named: Mapping[str, Array]) -> None:
        vars(self).update(named, spec=spec, _named=dict(named))

    def __getattr__(self, name: str) -> Array:
        raise AttributeError(f"there is no array {name!r}; {suggest(name, vars(self).get('_named', ()))}")

    def __setattr__(self, name: str, value: object) -> None:
        if value is not self._named.get(name):
            raise StateError(f"arrays cannot be replaced; write into it with {name}[...] = ...")

    def read_only(self) -> "Arrays":
        """The same arrays, for code that must not write to them."""
        if "_read_only" not in vars(self):
            views = {name: read_only(array) for name, array in self._named.items()}
            vars(self)["_read_only"] = Arrays(self.spec, views)
        return cast(Arrays, vars(self)["_read_only"])

    def __getitem__(self, name: str) -> Array:
        return self._named[name]

    def __contains__(self, name: object) -> bool:
        return name in self._named

    def __iter__(self) -> Iterator[str]:
        return iter(self._named)


def read_only(array: Array) -> Array:
    view = array.view()
    view.flags.writeable = False
    return view


def leaves(observation: Observation) -> list[Array]:
    """The arrays of an observation, in the order of its keys."""
    return list(observation.values()) if isinstance(observation, dict) else [observation]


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
