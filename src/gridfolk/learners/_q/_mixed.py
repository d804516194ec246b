"""PPAGE's mixed trainer: each side of a two-sided world learns with `iql`, or with `cql` among its own."""

from gridfolk._base.errors import InputError
from gridfolk.learners._contract import Learner, Task
from gridfolk.learners._q._cql import CqlLearner
from gridfolk.learners._q._iql import IqlLearner
from gridfolk.learners._q._settings import MixedSettings


class MixedLearner(Learner):
    Settings = MixedSettings

    @classmethod
    def create(cls, task: Task, settings: MixedSettings) -> Learner:
        sides = task.batch.spec.groups
        if len(sides) != 2:
            raise InputError(
                f"mixed needs a world with two groups, and this one has {len(sides)}. Use iql or cql, "
                "which can be named for each group"
            )
        name = settings.predator_algo if task.group.name == sides[0].name else settings.prey_algo
        return (IqlLearner if name == "iql" else CqlLearner)(task, settings)
