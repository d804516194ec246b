"""Opening a run folder."""

import os
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

from gridfolk._base.errors import GridfolkError, InputError, StateError
from gridfolk._base.storage import load_tree
from gridfolk._base.trees import Tree
from gridfolk.assembly._batch import Batch
from gridfolk.experiments._attachments import require_trust
from gridfolk.experiments._evaluation import Evaluation
from gridfolk.experiments._folder import RunFolder
from gridfolk.experiments._lineup import Lineup, load_policy_tree
from gridfolk.experiments._plan import Plan, make_plan
from gridfolk.experiments._source import read_source
from gridfolk.experiments._transfer import require_same_actions, with_home

LAST_STATE_FOR_BEST = (
    "the best checkpoint is stored without what its worlds carried across episodes, and plays with the last"
)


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
        source = read_source(path)
        require_trust(source, trust_plugins)
        if edits := folder.edits():
            warnings.warn(f"{path} was edited after training ({'; '.join(edits)})", stacklevel=3)
        return cls(folder, make_plan(source.with_overrides(overrides), trust_plugins))

    def policy(self, best: bool = False) -> Tree:
        """The last policy's numbers, or the best checkpoint's."""
        path = self.folder.best_policy if best else self.folder.policy
        if not path.exists():
            raise StateError(f"{self.folder.path} has no {path.name} yet; train it further")
        return with_home(load_tree(path), self._trained_plan)

    def lineup(self, best: bool = False) -> Lineup:
        """That policy, on the CPU."""
        policy, groups = self.policy(best), [group.name for group in self.plan.spec.groups]
        require_same_actions(policy, self.plan, groups, str(self.folder.path))
        return restore_lineup(self.plan, policy)

    def reached(self, best: bool = False) -> Plan:
        """The plan whose worlds start from what training's had carried when that policy was taken."""
        plan = replace(self.plan, carried=self.carried_state(best))
        if plan.carried is not None:
            with plan.running(), self.plan.make_batch(1, 0, shaped=False) as batch:
                return plan if load_carried_state(batch, plan.carried) else self.plan
        return plan

    def carried_state(self, best: bool = False) -> Tree:
        if self.folder.world_state.exists():
            return load_tree(self.folder.world_state).get("best" if best else "last")
        with self.plan.running(), self._trained_plan.make_batch(1, 0, shaped=False) as batch:
            if batch.carried_state() is None:
                return None
        # The first release kept it in checkpoints alone.
        plan, lacking = self._trained_plan, "its checkpoints are gone"
        if self.folder.has_checkpoint():
            flags = {"with_state": plan.needs_state, "with_metrics": True}
            try:
                with plan.running(), plan.make_batch(plan.config.num_envs or 1, 0, **flags) as batch:
                    batch.restore(self.folder.load_checkpoint()["arena"]["batch"])
                    if best:
                        warnings.warn(f"{self.folder.path}: {LAST_STATE_FOR_BEST}", stacklevel=1)
                    return batch.carried_state()
            except GridfolkError as error:
                lacking = str(error)
        warnings.warn(
            f"{self.folder.path} does not hold what its worlds carried across episodes ({lacking}), so "
            "they start as they did before training",
            stacklevel=1,
        )
        return None

    @cached_property
    def _trained_plan(self) -> Plan:
        """Without overrides."""
        return make_plan(read_source(self.folder.path), True) if self.plan.source.applied else self.plan


def load_carried_state(batch: Batch, state: Tree) -> bool:
    """False, with a warning, if the batch has other options that the state does not fit."""
    try:
        batch.load_carried_state(state)
    except InputError as error:
        warnings.warn(f"{error}, so the worlds start as they did before training", stacklevel=1)
        return False
    return True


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
    with plan.running():
        batch = plan.make_batch(1, plan.config.seed, shaped=False, with_state=plan.needs_state)
        learners = plan.make_learners(batch, on_cpu=True)
        for learner in learners:
            load_policy_tree(learner, policy)
    return Lineup.of(learners)
