"""The policies for `eval`, `render` and `play`: a run's own, or random ones, with others in some seats."""

import os
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from gridfolk._base.errors import InputTypeError, UnknownNameError
from gridfolk._base.settings import section, whole_in_range
from gridfolk.assembly import world_class
from gridfolk.experiments.config.inputs import RunInputs
from gridfolk.experiments.config.raw import CONFIG_NAME, read_raw_config
from gridfolk.experiments.config.resolve import Experiment
from gridfolk.experiments.config.seats import CURRENT, PAST, RANDOM, read_pools
from gridfolk.experiments.config.stages import resolve_stages
from gridfolk.experiments.evaluation.evaluate import evaluate_finally, save_dense_log
from gridfolk.experiments.runs.members import Members, random_policy
from gridfolk.experiments.runs.run import Run
from gridfolk.plugins import load_plugin
from gridfolk.policies import Policy, PolicyMap


def evaluate(
    run: str | os.PathLike[str],
    policies: Mapping[str, Any] | None = None,
    episodes: int | None = None,
    seed: int | None = None,
    *,
    best: bool = False,
    overrides: Mapping[str, Any] | None = None,
    trust_plugins: bool = False,
    dense_log: str | os.PathLike[str] | None = None,
) -> dict[str, Any]:
    """Score a run, in the form of its result's `evaluation`, which it repeats if nothing else is given.

    `policies` puts others in some seats, as the key of that name does. In place of a run, a world's id or
    an experiment file has random agents in all other seats. `dense_log` is a file for the log of one
    episode of an economy.
    """
    keys = {**(overrides or {}), **({} if episodes is None else {"evaluation.episodes": episodes})}
    seed = None if seed is None else whole_in_range("seed", seed, 0)
    match = load_policies(os.fspath(run), keys, {} if policies is None else policies, best, (), trust_plugins)
    if dense_log is not None:
        save_dense_log(*match, dense_log, seed)
    return evaluate_finally(*match, seed).summary()


def load_policies(
    target: str,
    overrides: Mapping[str, Any],
    opponents: Mapping[str, Any],
    best: bool = False,
    plugins: Sequence[str] = (),
    trust_plugins: bool = False,
) -> tuple[Experiment, PolicyMap]:
    """A run with its policy, or a world's id or an experiment file with random agents.

    `opponents` is a `policies` section that wins over the target's own.
    """
    if not isinstance(opponents, Mapping):
        raise InputTypeError(f"must be a dict by agent or group, not {opponents!r}", ["policies"])
    for plugin in plugins:
        load_plugin(plugin)
    path, run = Path(target), None
    if os.path.isdir(path) or path.name == CONFIG_NAME:
        run = Run.open(path if path.is_dir() else path.parent, trust_plugins, overrides)
        experiment, current = run.reached(best), run.trained(best)
    else:
        raw = read_raw_config(path if os.path.exists(path) else {"world": _known_world(target)})
        raw = raw.with_overrides(overrides).last_stage().with_overrides({"learner": RANDOM})
        experiment = resolve_stages(raw, trust_plugins)
        current = random_policy(experiment)
        if best and not opponents:
            warnings.warn(f"best has no effect, as {target} is not a run", stacklevel=1)
    with section("policies"):
        written = read_raw_config({"policies": opponents}).data["policies"]
        pools = read_pools(written, experiment.spec, RunInputs(Path.cwd()), trust_plugins)
    taken = {agent for pool in pools for agent in pool.agents}
    kept = [pool for pool in experiment.pools if not taken.issuperset(pool.agents)]
    past: Sequence[Policy] = [current]
    if run and any(pool.has(PAST) for pool in (*kept, *pools)):
        past = run.past()
    for pool in (pool for pool in pools if pool.has(CURRENT) or pool.has(PAST)):
        current.require_fit(pool.agents, target)
    policies = Members(experiment, kept).policy_map(current, past)
    policies = policies.with_seats(Members(experiment, pools, best).seats(current, past))
    for folder in {entry.folder for pool in pools for entry in pool.entries if entry.folder and not run}:
        if Run.open(folder, trust_plugins).carried_state(best) is not None:
            warnings.warn(
                f"{target} starts afresh, without what the worlds of {folder} carried across episodes; "
                "name the run in its place to play with that",
                stacklevel=1,
            )
    return experiment, policies


def _known_world(target: str) -> str:
    try:
        world_class(target)
    except UnknownNameError as error:
        raise UnknownNameError(f"there is no run folder or file {target}, and as an id: {error}") from None
    return target
