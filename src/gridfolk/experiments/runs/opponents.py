"""The policies for `eval`, `render` and `play`: one run's, several runs' mixed, or random agents."""

import os
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from gridfolk._base.errors import InputError, UnknownNameError
from gridfolk.assembly import world_class
from gridfolk.experiments.config.raw import CONFIG_NAME, read_raw_config
from gridfolk.experiments.config.resolve import Experiment, resolve_experiment
from gridfolk.experiments.evaluation.policy_map import PolicyMap
from gridfolk.experiments.evaluation.transfer import require_same_actions, transfer_warning
from gridfolk.experiments.runs.run import Run
from gridfolk.learners import Learner, assign_learners
from gridfolk.plugins import load_plugin

RANDOM = "random"


def load_policies(
    target: str,
    overrides: Mapping[str, Any],
    opponents: Mapping[str, str],
    best: bool = False,
    plugins: Sequence[str] = (),
    trust_plugins: bool = False,
) -> tuple[Experiment, PolicyMap]:
    """A run with its policy, or a world's id or an experiment file with random agents.

    `opponents` gives some groups the policy of another run folder, or `random`.
    """
    for plugin in plugins:
        load_plugin(plugin)
    path = Path(target)
    if os.path.isdir(path) or path.name == CONFIG_NAME:
        run = Run.open(path if path.is_dir() else path.parent, trust_plugins, overrides)
        by_group = run.policies(best).by_group
        experiment, hosted = run.reached(best), True
    else:
        raw = read_raw_config(path if os.path.exists(path) else {"world": _known_world(target)})
        experiment = resolve_experiment(raw.with_overrides(overrides).with_overrides({"learner": RANDOM}))
        by_group, hosted = _random_players(experiment), False
    for name, opponent in opponents.items():
        group = experiment.spec.group(name).name
        if opponent.lower() == RANDOM:
            by_group[group] = _random_players(experiment)[group]
        else:
            run = Run.open(opponent, trust_plugins)
            by_group[group] = _load_opponent(experiment, group, run, best)
            if not hosted and run.carried_state(best) is not None:
                warnings.warn(
                    f"{target} starts afresh, without what the worlds of {opponent} carried across episodes; "
                    "name the run in its place to play with that",
                    stacklevel=1,
                )
    return experiment, PolicyMap(by_group)


def _known_world(target: str) -> str:
    try:
        world_class(target)
    except UnknownNameError as error:
        raise UnknownNameError(f"there is no run folder or file {target}, and as an id: {error}") from None
    return target


def _random_players(experiment: Experiment) -> dict[str, Learner]:
    batch = experiment.make_batch(1, 0, shaped=False)
    assignments = assign_learners(RANDOM, batch.world, experiment.config.world)
    return PolicyMap.of([assignment.build(batch, 1, 0) for assignment in assignments]).by_group


def _load_opponent(experiment: Experiment, group: str, run: Run, best: bool) -> Learner:
    learner = run.policies(best).by_group[run.experiment.spec.group(group).name]
    for trained in learner.task.groups:
        here = experiment.spec.group(trained.name)
        for what in ("agents", "observation_space", "action_space"):
            if getattr(trained, what) != getattr(here, what):
                raise InputError(
                    f"{run.folder.path} cannot play {trained.name} here: it was trained with the {what} "
                    f"{getattr(trained, what)}, and this world has {getattr(here, what)}"
                )
    if run.experiment.config.objective not in (None, experiment.config.objective):
        raise InputError(
            f"{run.folder.path} cannot play {group} here: it observes another objective's monitor"
        )
    policy, name = run.policy(best), str(run.folder.path)
    require_same_actions(policy, experiment, [group], name)
    if warning := transfer_warning(policy, experiment, name):
        warnings.warn(warning, stacklevel=1)
    return learner
