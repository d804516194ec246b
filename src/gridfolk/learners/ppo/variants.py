"""MAPPO (Yu et al. 2022), which changes the critic, and the actor-critics, which change settings."""

from functools import cached_property
from typing import ClassVar, cast

import numpy as np

from gridfolk.assembly import Percept
from gridfolk.engine import Array
from gridfolk.learners.contract import Task, Unused
from gridfolk.learners.inputs import Fields, StateEncoder
from gridfolk.learners.ppo.learner import IppoLearner
from gridfolk.learners.ppo.settings import (
    A2cSettings,
    A3cSettings,
    ActorCriticSettings,
    MappoSettings,
    PpoSettings,
)

_CENTRAL_FIELDS = ("state", "monitors", "time")


class MappoLearner(IppoLearner):
    """The critic also sees the global state and all monitors, and still predicts one agent's return."""

    Settings = MappoSettings

    @classmethod
    def needs_state(cls, settings: PpoSettings) -> bool:
        return True

    @cached_property
    def _state(self) -> StateEncoder:
        return StateEncoder(self.task.batch)

    def central_size(self) -> int:
        return self._state.layout.size

    def fields(self, percept: Percept) -> Fields:
        return super().fields(percept) | self._state.fields(percept)

    def encode(self, fields: Fields, out: Array) -> Array:
        super().encode(fields, out)
        central = {name: part[:, None] for name, part in fields.items() if name in _CENTRAL_FIELDS}
        if "monitors" in central:
            # An agent's own monitor stays in its own vector alone, where counterfactual replay swaps it.
            is_self = self.task.agents[:, None] == np.arange(central["monitors"].shape[-1])
            central["monitors"] = np.where(is_self, -1, central["monitors"])
            central["state"] = np.broadcast_to(central["state"], (*out.shape[:2], fields["state"].shape[1]))
        out[..., self.inputs.layout.size :] = self._state.encode(central)
        return out


class A2cLearner(IppoLearner):
    """n-step returns, with a separate actor and critic (Mnih et al. 2016)."""

    Settings: ClassVar[type[A2cSettings]] = A2cSettings

    @classmethod
    def preferred_envs(cls, settings: A2cSettings) -> int:
        return settings.num_workers or 64

    def unused_settings(self) -> Unused:
        yield from super().unused_settings()
        worlds = self.task.batch.num_envs
        yield (
            "num_workers",
            worlds != self.preferred_envs(cast(A2cSettings, self.settings)),
            f"num_envs is {worlds}",
        )


class A3cLearner(A2cLearner):
    """n-step returns on a shared trunk."""

    Settings = A3cSettings

    def __init__(self, task: Task, settings: A3cSettings) -> None:
        super().__init__(task, settings)
        self.notes.append("a3c is synchronous here: the worlds of the batch take the place of its workers")


class ActorCriticLearner(A2cLearner):
    """One-step temporal differences on a shared trunk (Sutton and Barto 2018, section 13.5)."""

    Settings = ActorCriticSettings
