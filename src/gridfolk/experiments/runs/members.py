"""The members of pools as policies: scripts, random play, other runs, and the run's own learners."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from gridfolk._base.errors import InputError, StateError
from gridfolk._base.settings import section
from gridfolk._base.storage import load_tree
from gridfolk._base.trees import Tree
from gridfolk.experiments.config.inputs import RunInputs
from gridfolk.experiments.config.raw import RawConfig, read_raw_config
from gridfolk.experiments.config.resolve import Experiment, resolve_experiment
from gridfolk.experiments.config.schema import as_list
from gridfolk.experiments.config.seats import CURRENT, PAST, RANDOM, Entry, Pool
from gridfolk.experiments.evaluation.trained import TrainedPolicy
from gridfolk.experiments.evaluation.transfer import (
    require_same_actions,
    transfer_warning,
    with_training_world,
)
from gridfolk.experiments.evaluation.weights import restore_learners
from gridfolk.experiments.runs.folder import RunFolder
from gridfolk.learners import assign_learners
from gridfolk.policies import Member, Policy, PolicyMap, Script, Seat


class Members:
    """Loads the fixed members of some pools, and refuses one that cannot play its seat.

    With `best`, runs play their best checkpoints.
    """

    def __init__(self, experiment: Experiment, pools: Sequence[Pool], best: bool = False) -> None:
        self._experiment, self._pools = experiment, pools
        self._policies: dict[Entry, Policy] = {}
        for pool in pools:
            with section("policies", pool.seat):
                for entry in pool.entries:
                    if entry.name not in (CURRENT, PAST):
                        self._policies[entry] = self._policies.get(entry) or self._load(entry, best)
                        if isinstance(policy := self._policies[entry], _LoadedRun):
                            policy.require_seat(experiment, pool.agents, entry.name)
        if any(entry.folder for entry in self._policies):
            # Their plug-ins may have taken names that the experiment's own had registered.
            RunInputs(experiment.raw.folder).load_code(experiment.raw)

    @property
    def needs_state(self) -> bool:
        return any(policy.needs_state for policy in self._policies.values())

    def seats(self, current: TrainedPolicy, past: Sequence[Policy], training: bool = False) -> list[Seat]:
        """In `training`, `current` leaves the seat to its learner."""
        seats = []
        for pool in self._pools:
            members = {entry: Member(entry.name, [policy]) for entry, policy in self._policies.items()}
            members[Entry(CURRENT)] = Member(CURRENT, [] if training else [current])
            # A learner that never plays has only the weights that it started with.
            learns = any(role and role[0].task.seats != () for role in map(current.role_of, pool.agents))
            members[Entry(PAST)] = Member(PAST, past if learns else [current], growing=learns)
            if not (training and {*pool.entries} == {Entry(CURRENT)}):
                seats.append(Seat(pool.seat, pool.agents, tuple(members[entry] for entry in pool.entries)))
        return seats

    def policy_map(self, current: TrainedPolicy, past: Sequence[Policy]) -> PolicyMap:
        """The pools, and `current` in every other seat."""
        return current.policy_map().with_seats(self.seats(current, past))

    def _load(self, entry: Entry, best: bool) -> Policy:
        if entry.folder is not None:
            return _LoadedRun(entry.folder, self._experiment, best)
        return (
            random_policy(self._experiment)
            if entry.name == RANDOM
            else Script(entry.name, self._experiment.spec)
        )


def random_policy(experiment: Experiment) -> TrainedPolicy:
    batch = experiment.make_batch(1, 0, shaped=False)
    assignments = assign_learners(RANDOM, batch.world, experiment.config.world)
    return TrainedPolicy([assignment.build(batch, 1, 0) for assignment in assignments], experiment.spec)


def read_policy(folder: RunFolder, best: bool) -> Tree:
    path = folder.best_policy if best else folder.policy
    if not path.exists():
        raise StateError(f"{folder.path} has no {path.name} yet; train it further")
    return load_tree(path)


def warn_of_edits(folder: RunFolder) -> None:
    if edits := folder.edits():
        warnings.warn(f"{folder.path} was edited after training ({'; '.join(edits)})", stacklevel=4)


class _LoadedRun(TrainedPolicy):
    """Another run's learners. Reading the pools has made sure that its code is trusted."""

    def __init__(self, path: Path, host: Experiment, best: bool) -> None:
        warn_of_edits(RunFolder(path))
        home = resolve_experiment(_without_members(read_raw_config(path).last_stage()), trust_plugins=True)
        self._weights = with_training_world(read_policy(RunFolder(path), best), home)
        self._objective = home.config.objective
        super().__init__(restore_learners(home, self._weights), host.spec)

    def require_seat(self, host: Experiment, agents: tuple[int, ...], name: str) -> None:
        group = host.spec.group_of(agents[0]).name
        self.require_fit(agents, name)
        if self._objective not in (None, host.config.objective):
            raise InputError(f"{name} cannot play {group} here: it observes another objective's monitor")
        require_same_actions(self._weights, host, [group], name)
        if warning := transfer_warning(self._weights, host, name):
            warnings.warn(warning, stacklevel=1)


def _without_members(raw: RawConfig) -> RawConfig:
    """Its own pools matter only for the seats that they left to its learners."""
    pools = {
        seat: [entry if entry in (CURRENT, PAST) else RANDOM for entry in as_list(entries)]
        for seat, entries in (raw.get("policies") or {}).items()
    }
    return replace(raw, data=raw.data | {"policies": pools})
