"""MAPPO (Yu et al. 2022), which changes the critic, and the actor-critics, which change settings."""

from typing import ClassVar, cast

from gridfolk.learners.contract import Task, Unused
from gridfolk.learners.ppo.learner import IppoLearner
from gridfolk.learners.ppo.settings import (
    A2cSettings,
    A3cSettings,
    ActorCriticSettings,
    MappoSettings,
    PpoSettings,
)


class MappoLearner(IppoLearner):
    """The critic also sees the global state and all monitors, and still predicts one agent's return."""

    Settings = MappoSettings

    @classmethod
    def needs_state(cls, settings: PpoSettings) -> bool:
        return True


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
