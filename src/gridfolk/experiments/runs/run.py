"""Opening a run folder."""

import os
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

from gridfolk._base.errors import GridfolkError, InputError
from gridfolk._base.storage import load_tree
from gridfolk._base.trees import Tree
from gridfolk.assembly import Batch
from gridfolk.experiments.config.inputs import require_trust
from gridfolk.experiments.config.raw import read_raw_config
from gridfolk.experiments.config.resolve import Experiment, resolve_experiment
from gridfolk.experiments.config.seats import PAST, Pool
from gridfolk.experiments.evaluation.evaluate import Evaluation
from gridfolk.experiments.evaluation.trained import TrainedPolicy
from gridfolk.experiments.evaluation.transfer import require_same_actions, with_training_world
from gridfolk.experiments.evaluation.weights import restore_learners
from gridfolk.experiments.runs.folder import RunFolder
from gridfolk.experiments.runs.members import Members, read_policy, warn_of_edits
from gridfolk.policies import PolicyMap

LAST_STATE_FOR_BEST = (
    "the best checkpoint is stored without what its worlds carried across episodes, and plays with the last"
)


@dataclass(frozen=True)
class Run:
    folder: RunFolder
    experiment: Experiment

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
        raw = read_raw_config(path)
        require_trust(raw, trust_plugins)
        warn_of_edits(folder)
        return cls(folder, resolve_experiment(raw.last_stage().with_overrides(overrides), trust_plugins))

    def policy(self, best: bool = False) -> Tree:
        """The last policy's numbers, or the best checkpoint's."""
        return with_training_world(read_policy(self.folder, best), self._trained_plan)

    def trained(self, best: bool = False) -> TrainedPolicy:
        """That policy, on the CPU."""
        policy, groups = self.policy(best), [group.name for group in self.experiment.spec.groups]
        require_same_actions(policy, self.experiment, groups, str(self.folder.path))
        return self._restored(policy)

    def past(self) -> list[TrainedPolicy]:
        if not self.folder.past_policies.exists():
            raise InputError(
                f"{self.folder.path} has no {self.folder.past_policies.name}, which only runs with past keep"
            )
        return [self._restored(policy) for policy in load_tree(self.folder.past_policies)]

    def policies(self, best: bool = False, pools: Sequence[Pool] | None = None) -> PolicyMap:
        """The learners, and the run's pools or those that are given."""
        pools = self.experiment.pools if pools is None else pools
        past = self.past() if any(pool.has(PAST) for pool in pools) else []
        return Members(self.experiment, pools).policy_map(self.trained(best), past)

    def _restored(self, policy: Tree) -> TrainedPolicy:
        return TrainedPolicy(restore_learners(self.experiment, policy), self.experiment.spec)

    def reached(self, best: bool = False) -> Experiment:
        """The plan whose worlds start from what training's had carried when that policy was taken."""
        experiment = replace(self.experiment, carried=self.carried_state(best))
        if experiment.carried is not None:
            with experiment.running(), self.experiment.make_batch(1, 0, shaped=False) as batch:
                return experiment if load_carried_state(batch, experiment.carried) else self.experiment
        return experiment

    def carried_state(self, best: bool = False) -> Tree:
        if self.folder.world_state.exists():
            return load_tree(self.folder.world_state).get("best" if best else "last")
        with self.experiment.running(), self._trained_plan.make_batch(1, 0, shaped=False) as batch:
            if batch.carried_state() is None:
                return None
        # The first release kept it in checkpoints alone.
        experiment, lacking = self._trained_plan, "its checkpoints are gone"
        if self.folder.has_checkpoint():
            flags = {"with_state": experiment.needs_state, "with_metrics": True}
            try:
                with (
                    experiment.running(),
                    experiment.make_batch(experiment.config.num_envs or 1, 0, **flags) as batch,
                ):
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
    def _trained_plan(self) -> Experiment:
        """Without overrides."""
        return (
            resolve_experiment(read_raw_config(self.folder.path).last_stage(), True)
            if self.experiment.raw.applied
            else self.experiment
        )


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
        mark: Evaluation.from_tree(checkpoint["evaluation"])
        for checkpoint in stored["checkpoints"]
        for mark in checkpoint["marks"]
    }
    return StoredEvaluations(
        checkpoints, *(Evaluation.from_tree(stored[key]) for key in ("final", "absolute"))
    )
