"""The `env` that plug-ins get inside a batch, and the arrays that compiled ones read in its place."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from types import SimpleNamespace
from typing import Any, NoReturn

import numpy as np

from gridfolk._base.errors import StateError
from gridfolk.engine import Arrays
from gridfolk.plugins import Derived, Field, ObjectMap, map_view
from gridfolk.worlds.predator_prey.core.agent import Agent
from gridfolk.worlds.predator_prey.core.gridworld import GridWorldEnv
from gridfolk.worlds.predator_prey.core.sync import load_layout, load_step
from gridfolk.worlds.predator_prey.observations.base import ObservationBuilder


class WorldView(GridWorldEnv):
    """A copy of one of a batch's worlds at a time. Nothing written to it reaches the batch."""

    def __init__(self, agents: Sequence[Agent], **arguments: Any) -> None:
        super().__init__(agents, **arguments)
        self._roster = tuple(agents)

    def show(self, arrays: Arrays, row: int) -> None:
        # A plug-in that sorts the list in place must not mix up the agents' cells.
        self.agents = list(self._roster)
        load_layout(self, arrays, row)
        load_step(self, arrays, row)
        self._episode_steps = arrays.step_count.item(row)
        self._stream = arrays.rng.item(row)
        vars(self).pop("rng", None)

    @cached_property
    def rng(self) -> np.random.Generator:  # type: ignore[override]
        """A stream of this world and this step, which leaves the world's own alone."""
        return np.random.default_rng([self._stream, self._episode_steps])

    def reset(self, seed: int | None = None, options: Any = None) -> NoReturn:
        raise StateError("a plug-in must not call env.reset()")

    def step(self, actions: Any) -> NoReturn:
        raise StateError("a plug-in must not call env.step()")


_SETTINGS = ("size", "perc_num_obstacle", "capture_threshold", "max_steps", "render_mode")
_RULES = ("allow_cell_sharing", "block_agents_by_obstacles")
_TRAITS = ("agent_name", "agent_type", "agent_team", "agent_speed", "stamina")


@map_view.register
def _map_arrays(env: WorldView, objects: ObjectMap) -> None:
    """What `show` copies."""

    def cells(array: str, *index: int) -> Field:
        return Field(array, index, low=0, high=env.size - 1, is_live=False)

    objects.pure |= {ObservationBuilder._team_features, ObservationBuilder._agent_type_id}
    records = SimpleNamespace()
    objects.declare(records, agents=env.agents, **{name: Field(name) for name in objects.arrays})
    objects.declare(
        env,
        ("agents", *_SETTINGS, *_RULES),
        _obstacle_location=replace(cells("obstacles"), is_list=True),
        _episode_steps=Field("step_count", low=0),
        _captures_total=Field("captures", low=0, high=len(env.agents)),
        _captured_agents=Derived(_captured, records),
        _captured_this_step=Derived(_just_captured, records),
        _captures_this_step=Derived(_new_captures, records),
        _capturing_predators=Derived(_capturing, records),
    )
    for index, agent in enumerate(env.agents):
        objects.declare(
            agent, _TRAITS, _agent_location=cells("position", index), _start_location=cells("start", index)
        )


def _by_rank(records: Any, flags: Any) -> list[str]:
    agents = [agent for agent in range(len(flags)) if flags[agent]]
    return [
        records.agents[agent].agent_name for agent in sorted(agents, key=lambda a: records.capture_rank[a])
    ]


def _captured(records: Any) -> list[str]:
    return _by_rank(records, records.captured)


def _just_captured(records: Any) -> list[str]:
    return _by_rank(records, records.just_captured)


def _new_captures(records: Any) -> int:
    return int(records.just_captured.sum())


def _capturing(records: Any) -> set[str]:
    return {agent.agent_name for agent, is_in in zip(records.agents, records.capturing, strict=True) if is_in}
