"""Opening a run folder, and mixing the policies of several."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self

from gridfolk._base.errors import InputError, StateError, UnknownNameError
from gridfolk._base.trees import Tree
from gridfolk.assembly._plugins import load_plugin
from gridfolk.assembly._registry import world_class
from gridfolk.experiments._evaluation import Evaluation
from gridfolk.experiments._folder import RunFolder
from gridfolk.experiments._lineup import Lineup, load_policy_tree
from gridfolk.experiments._plan import Plan, make_plan
from gridfolk.experiments._source import read_source
from gridfolk.experiments._storage import load_tree
from gridfolk.learners._contract import Learner
from gridfolk.learners._registry import assign_learners

RANDOM = "random"


@dataclass(frozen=True)
class Run:
    folder: RunFolder
    plan: Plan

    @classmethod
    def open(cls, path: str | os.PathLike[str], trust_plugins: bool = False) -> Self:
        """If its config names any code, this is refused unless `trust_plugins`."""
        folder = RunFolder(path)
        if not folder.config.is_file():
            cause = f"it holds no {folder.config.name}" if folder.path.exists() else "it does not exist"
            raise InputError(f"{path} is not a run folder: {cause}")
        return cls(folder, make_plan(read_source(path), trust_plugins))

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
    checkpoints = {each["mark"]: Evaluation.from_tree(each["evaluation"]) for each in stored["checkpoints"]}
    return StoredEvaluations(
        checkpoints, *(Evaluation.from_tree(stored[key]) for key in ("final", "absolute"))
    )


def restore_lineup(plan: Plan, policy: Tree) -> Lineup:
    batch = plan.make_batch(1, plan.config.seed, shaped=False, with_state=plan.needs_state)
    learners = plan.make_learners(batch, on_cpu=True)
    for learner in learners:
        load_policy_tree(learner, policy)
    return Lineup.of(learners)


def open_match(
    target: str,
    overrides: Mapping[str, Any],
    guests: Mapping[str, str],
    best: bool = False,
    plugins: Sequence[str] = (),
    trust_plugins: bool = False,
) -> tuple[Plan, Lineup]:
    """A run with its policy, or a world's id or an experiment file with random agents.

    `guests` gives some groups the policy of another run folder, or `random`.
    """
    for plugin in plugins:
        load_plugin(plugin)
    path = Path(target)
    source = read_source(path if path.exists() else {"world": _known_world(target)}).with_overrides(overrides)
    if source.is_run:
        plan = make_plan(source, trust_plugins)
        by_group = Run(RunFolder(path), plan).lineup(best).by_group
    else:
        plan = make_plan(source.with_overrides({"learner": RANDOM}))
        by_group = _random_players(plan)
    for name, guest in guests.items():
        group = plan.spec.group(name).name
        if guest.lower() == RANDOM:
            by_group[group] = _random_players(plan)[group]
        else:
            by_group[group] = _guest(plan, group, Run.open(guest, trust_plugins), best)
    return plan, Lineup(by_group)


def _known_world(target: str) -> str:
    try:
        world_class(target)
    except UnknownNameError as error:
        raise UnknownNameError(f"there is no run folder or file {target}, and as an id: {error}") from None
    return target


def _random_players(plan: Plan) -> dict[str, Learner]:
    batch = plan.make_batch(1, 0, shaped=False)
    assignments = assign_learners(RANDOM, batch.world, plan.config.world)
    return Lineup.of([each.build(batch, 1, 0) for each in assignments]).by_group


def _guest(plan: Plan, group: str, run: Run, best: bool) -> Learner:
    learner = run.lineup(best).by_group[run.plan.spec.group(group).name]
    for own in learner.task.groups:
        here = plan.spec.group(own.name)
        for what in ("agents", "observation_space", "action_space"):
            if getattr(own, what) != getattr(here, what):
                raise InputError(
                    f"{run.folder.path} cannot play {own.name} here: it was trained with the {what.replace('_', ' ')} "
                    f"{getattr(own, what)}, and this world has {getattr(here, what)}"
                )
    if run.plan.config.objective not in (None, plan.config.objective):
        raise InputError(
            f"{run.folder.path} cannot play {group} here: it observes another objective's monitor"
        )
    return learner
