"""Estimates of how many states a table would meet, and the choice between a table and the networks."""

import math
from typing import Any, TypeVar

import numpy as np
from gymnasium import spaces

from gridfolk._base.errors import InputError
from gridfolk.engine import Group
from gridfolk.learners.contract import Task
from gridfolk.learners.models.backends import settle_network
from gridfolk.learners.q.settings import REPLAY_KEYS, EitherSettings, PqnSettings, TwoFormSettings

MOST_TABULAR_STATES = 100_000
MOST_TABULAR_ACTIONS = 2**16
PAIRWISE_ABOVE = 512
_MOST_OUTPUTS = 2**16
_VALUES_OF_A_FRACTION = 16
_Settings = TypeVar("_Settings", bound=EitherSettings)


def count_observations(task: Task, group: Group, together: bool = False) -> float:
    """About how many keys a group's agents can have: all their own, or their combinations `together`."""
    per_agent = _count_values(group.observation_space) * _monitor_states(task)
    return math.prod([per_agent] * len(group.agents)) if together else per_agent * len(group.agents)


def count_states(task: Task) -> float:
    """About how many values the global state and all monitors can take together."""
    spec = task.batch.spec
    if spec.state_space is None:
        return math.prod(count_observations(task, group, together=True) for group in spec.groups)
    return _count_values(spec.state_space) * math.prod([_monitor_states(task)] * len(spec.agents))


def wants_table(settings: TwoFormSettings, states: float) -> bool:
    needs_network = [key for key in ("recurrent", "conv", "network") if getattr(settings, key)]
    needs_network += ["device"] if settings.device != "cpu" else []
    if settings.tabular and needs_network:
        raise InputError("needs a network; set tabular: false", needs_network[:1])
    if settings.tabular is None:
        return states <= MOST_TABULAR_STATES and not needs_network
    return settings.tabular


def settle_replay(task: Task, settings: _Settings) -> _Settings:
    """A network's settings, with `replay`, `backend` and the defaults that follow worked out."""
    written = settings.model_fields_set
    replay = bool(written & set(REPLAY_KEYS.split())) if settings.replay is None else settings.replay
    defaults = {key: PqnSettings.model_fields[key].default for key in {"lr", "epsilon_share"} - written}
    return settle_network(task, settings.model_copy(update={"replay": replay} | ({} if replay else defaults)))


def require_few_outputs(outputs: int, remedy: str) -> None:
    if outputs > _MOST_OUTPUTS:
        raise InputError(
            f"the network would need {outputs:,} outputs, and the limit is {_MOST_OUTPUTS:,}. {remedy}"
        )


def describe_form(tabular: bool) -> str:
    return f"values are kept in {'a table (tabular: true)' if tabular else 'a network (tabular: false)'}"


def _monitor_states(task: Task) -> float:
    return 1.0 if task.batch.objective is None else float(task.batch.objective.num_states)


def _count_values(space: Any) -> float:
    """Floats with wide bounds are taken for whole numbers, and those with narrow ones for fractions."""
    if isinstance(space, spaces.Dict):
        return math.prod(_count_values(part) for part in space.spaces.values())
    values = space.high.astype(np.float64) - space.low + 1
    if space.dtype.kind == "f":
        values = np.where((values > 1) & (values <= 3), _VALUES_OF_A_FRACTION, values)
    return float(math.prod(values.ravel().tolist()))
