"""Who plays where for `eval`, `render` and `play`: one run, several runs mixed, or random agents."""

import os
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from gridfolk._base.errors import InputError, UnknownNameError
from gridfolk.assembly._plugins import load_plugin
from gridfolk.assembly._registry import world_class
from gridfolk.experiments._lineup import Lineup
from gridfolk.experiments._plan import Plan, make_plan
from gridfolk.experiments._run import Run
from gridfolk.experiments._source import CONFIG_NAME, read_source
from gridfolk.experiments._transfer import require_same_actions, transfer_warning
from gridfolk.learners._contract import Learner
from gridfolk.learners._registry import assign_learners

RANDOM = "random"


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
    if os.path.isdir(path) or path.name == CONFIG_NAME:
        run = Run.open(path if path.is_dir() else path.parent, trust_plugins, overrides)
        by_group = run.lineup(best).by_group
        plan, hosted = run.reached(best), True
    else:
        source = read_source(path if os.path.exists(path) else {"world": _known_world(target)})
        plan = make_plan(source.with_overrides(overrides).with_overrides({"learner": RANDOM}))
        by_group, hosted = _random_players(plan), False
    for name, guest in guests.items():
        group = plan.spec.group(name).name
        if guest.lower() == RANDOM:
            by_group[group] = _random_players(plan)[group]
        else:
            run = Run.open(guest, trust_plugins)
            by_group[group] = _guest(plan, group, run, best)
            if not hosted and run.carried_state(best) is not None:
                warnings.warn(
                    f"{target} starts afresh, without what the worlds of {guest} carried across episodes; "
                    "name the run in its place to play with that",
                    stacklevel=1,
                )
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
                    f"{run.folder.path} cannot play {own.name} here: it was trained with the {what} "
                    f"{getattr(own, what)}, and this world has {getattr(here, what)}"
                )
    if run.plan.config.objective not in (None, plan.config.objective):
        raise InputError(
            f"{run.folder.path} cannot play {group} here: it observes another objective's monitor"
        )
    policy, name = run.policy(best), str(run.folder.path)
    require_same_actions(policy, plan, [group], name)
    if warning := transfer_warning(policy, plan, name):
        warnings.warn(warning, stacklevel=1)
    return learner
