"""Opening a run folder."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

from gridfolk._base.errors import InputError, StateError
from gridfolk._base.storage import load_tree
from gridfolk._base.trees import Tree
from gridfolk.experiments._evaluation import Evaluation
from gridfolk.experiments._folder import RunFolder
from gridfolk.experiments._lineup import Lineup, load_policy_tree
from gridfolk.experiments._plan import Plan, make_plan
from gridfolk.experiments._source import read_source


@dataclass(frozen=True)
class Run:
    folder: RunFolder
    plan: Plan

    @classmethod
    def open(
        cls,
        path: str | os.PathLike[str],
        trust_plugins: bool = False,
        overrides: Mapping[str, Any] | None = None,
    ) -> Self:
        """If its config names any code, this is refused unless `trust_plugins`."""
        folder = RunFolder(path)
        if not folder.config.is_file():
            cause = f"it holds no {folder.config.name}" if folder.path.exists() else "it does not exist"
            raise InputError(f"{path} is not a run folder: {cause}")
        return cls(folder, make_plan(read_source(path).with_overrides(overrides), trust_plugins))

    def lineup(self, best: bool = False) -> Lineup:
        """The last policy, or the best checkpoint's, on the CPU."""
        path = self.folder.best_policy if best else self.folder.policy
        if not path.exists():
            raise StateError(f"{self.folder.path} has no {path.name} yet; train it further")
        return restore_lineup(self.plan, load_tree(path))


class StoredEvaluations(NamedTuple):
    checkpoints: dict[int, Evaluation]
    """By the part of the budget at which each was due, which is the same for every learner."""
    final: Evaluation
    absolute: Evaluation


def read_evaluations(folder: RunFolder) -> StoredEvaluations:
    """Every evaluation episode of a finished run. This runs none of its code."""
    stored = load_tree(folder.evaluations)
    checkpoints = {
        mark: Evaluation.from_tree(each["evaluation"])
        for each in stored["checkpoints"]
        for mark in each["marks"]
    }
    return StoredEvaluations(
        checkpoints, *(Evaluation.from_tree(stored[key]) for key in ("final", "absolute"))
    )


def restore_lineup(plan: Plan, policy: Tree) -> Lineup:
    batch = plan.make_batch(1, plan.config.seed, shaped=False, with_state=plan.needs_state)
    learners = plan.make_learners(batch, on_cpu=True)
    for learner in learners:
        load_policy_tree(learner, policy)
    return Lineup.of(learners)
