"""Learners as fixed policies: in any seat of their groups, and in some worlds of a batch only."""

import inspect
import math
from collections.abc import Callable, Iterator, Sequence
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from gridfolk._base.errors import InputError
from gridfolk._base.trees import Shared, Tree
from gridfolk.assembly import ByGroup, Percept, Step
from gridfolk.engine import Array, Group, WorldSpec, derive_seed
from gridfolk.learners import Actor, Learner, RandomLearner, pack, unpack
from gridfolk.plugins import capture_attributes, restore_attributes
from gridfolk.policies import Explanation, Player, Policy, PolicyMap, Seat

_ROOM = 1.4
"""How many places an actor gets for each that is needed. A second actor costs more than some empty rows."""


class TrainedPolicy(Policy):
    """Learners' present policies in the world of `spec`, which need not be the one that they trained in.

    In a seat that it never trained in, a learner plays as it would in one that it did.
    """

    def __init__(self, learners: Sequence[Learner], spec: WorldSpec) -> None:
        self.learners, self.spec = list(learners), spec
        self.needs_state = any(learner.needs_state(learner.settings) for learner in learners)
        self.centralised = any(learner.execution == "centralised" for learner in learners)

    def role_of(self, agent: int) -> tuple[Learner, int] | None:
        """The learner for an agent, and the agent of that learner's own world whose part it plays."""
        here = self.spec.group_of(agent)
        roles = []
        for learner in sorted(self.learners, key=lambda learner: learner.task.seats == ()):
            for group in (group for group in learner.task.groups if group.name == here.name):
                trained = [
                    member for member in group.indices if member in learner.task.trained
                ] or group.indices
                same = group.first + agent - here.first
                if same in trained:
                    return learner, same
                stand_in = trained[(agent - here.first) % len(trained)]
                roles.append((learner, same if learner.execution == "centralised" else stand_in))
        return roles[0] if roles else None

    def policy_map(self) -> PolicyMap:
        """Each learner in the seats that it has a part for."""
        roles = {agent: self.role_of(agent) for agent in range(len(self.spec.agents))}
        played = (
            [agent for agent, role in roles.items() if role and role[0] is learner]
            for learner in self.learners
        )
        return PolicyMap(
            self.spec, [Seat.of(self.spec.title_of(part), part, self) for part in played if part]
        )

    def require_fit(self, agents: Sequence[int], name: str) -> None:
        """Refuse seats whose spaces differ in more than their bounds."""
        for agent in agents:
            cannot = f"{name} cannot play {self.spec.title_of(agents)} here"
            if (role := self.role_of(agent)) is None:
                raise InputError(f"{cannot}: it trained no learner for {self.spec.group_of(agent).name}")
            learner = role[0]
            central = learner.execution == "centralised"
            for group in learner.task.groups if central else [self.spec.group_of(agent)]:
                trained = learner.task.batch.spec.group(group.name)
                for difference in space_differences(trained, self.spec.group(group.name), central):
                    raise InputError(f"{cannot}: {difference}")
            there, here = (_state_shape(spec) for spec in (learner.task.batch.spec, self.spec))
            if central and there != here:
                raise InputError(f"{cannot}: it was trained with a global state of {there}, not {here}")

    def style(self, agents: tuple[int, ...]) -> str:
        learners = [role[0] for role in map(self.role_of, agents) if role]
        styles = (
            "random" if isinstance(learner, RandomLearner) else learner.execution for learner in learners
        )
        return f"{' or '.join(dict.fromkeys(styles))} actions"

    def player(self, agents: tuple[int, ...], num_envs: int, seed: int) -> Player:
        # An actor plays each of its parts once, so two agents with the same part need two actors.
        casts: list[tuple[Learner, dict[int, int]]] = []
        for agent in agents:
            role = self.role_of(agent)
            assert role is not None
            learner, part = role
            parts = next((parts for player, parts in casts if player is learner and part not in parts), None)
            if parts is None:
                casts.append((learner, parts := {}))
            parts[part] = agent
        return _Team([_LearnerPlayer(learner, parts, self.spec, num_envs, seed) for learner, parts in casts])


def space_differences(trained: Group, here: Group, whole: bool = False) -> Iterator[str]:
    """With `whole`, the groups must also be of one size."""
    for what, (old, new) in {
        "observations": (_shapes(trained), _shapes(here)),
        "action space": (trained.action_space, here.action_space),
        "agents": (trained.agents, here.agents) if whole else ((), ()),
    }.items():
        if old != new:
            yield f"it was trained with the {what} {old}, and this world has {new}"


def _shapes(group: Group) -> str:
    return ", ".join(f"{key} {box.dtype} {box.shape}".strip() for key, box in group.boxes.items())


def _state_shape(spec: WorldSpec) -> Any:
    return [_shapes(group) for group in spec.groups] if spec.state_space is None else spec.state_space.shape


class _Team(Player):
    def __init__(self, players: Sequence[Player]) -> None:
        self._players = players

    def act(self, step: Step, starts: Array, worlds: Array | None, actions: Array) -> None:
        for player in self._players:
            player.act(step, starts, worlds, actions)

    def explain(self, step: Step, starts: Array, worlds: Array | None) -> Explanation:
        parts = (player.explain(step, starts, worlds) for player in self._players)
        return {agent: found for part in parts for agent, found in part.items()}

    def state_dict(self) -> Tree:
        return [player.state_dict() for player in self._players]

    def load_state_dict(self, state: Tree) -> None:
        for player, saved in zip(self._players, state, strict=True):
            player.load_state_dict(saved)


class _Cast(NamedTuple):
    """Some of one group's actions, and the agents that take them."""

    group: Group
    columns: Array
    agents: Array


class _LearnerPlayer(Player):
    """An actor has a fixed number of rows, so more are made as more places are needed."""

    def __init__(
        self, learner: Learner, parts: dict[int, int], spec: WorldSpec, num_envs: int, seed: int
    ) -> None:
        self._learner, self._spec, self._num_envs = learner, spec, num_envs
        self._home = home = learner.task.batch.spec
        self._casts = []
        for group in learner.task.groups:
            if played := [part for part in parts if part in group.indices]:
                columns = np.array(played) - group.first
                self._casts.append(_Cast(group, columns, np.array([parts[part] for part in played])))
        self._sources = np.array(
            [parts.get(part, _namesake(part, home, spec)) for part in range(len(home.agents))]
        )
        self._moved = home.agents != spec.agents or any(part != agent for part, agent in parts.items())
        names = [cast.group.name for cast in self._casts]
        self._seed = derive_seed(seed, "actor", *names, *(parts.values() if self._moved else ()))
        self._actors: list[tuple[int, Actor]] = []

    def act(self, step: Step, starts: Array, worlds: Array | None, actions: Array) -> None:
        for actor, rows, percept in self._views(step, worlds):
            chosen = actor(percept, starts if rows is None else starts[rows])
            for group, columns, agents in self._casts:
                heads = slice(len(group.heads)) if group.multi_head else 0
                target = slice(-1) if rows is None else rows[:, None]
                actions[target, agents, heads] = np.asarray(chosen[group.name])[:, columns]

    def explain(self, step: Step, starts: Array, worlds: Array | None) -> Explanation:
        parts = [
            self._learner.explain(percept, starts if rows is None else starts[rows], actor)
            for actor, rows, percept in self._views(step, worlds)
        ]
        count = len(starts if worlds is None else worlds)
        return {
            self._spec.agents[agent]: {
                key: np.concatenate([part[group.name][key][:, column] for part in parts])[:count]
                for key in parts[0][group.name]
            }
            for group, columns, agents in self._casts
            for column, agent in zip(columns, agents, strict=True)
            if group.name in parts[0]
        }

    def _views(self, step: Step, worlds: Array | None) -> Iterator[tuple[Actor, Array | None, Percept]]:
        """Each actor that is needed, its worlds, and what it sees of them."""
        needed, places = (
            self._num_envs if worlds is None else len(worlds),
            sum(size for size, _ in self._actors),
        )
        if needed > places:
            wanted = max(math.ceil(_ROOM * needed), places + self._num_envs // 8)
            self._add_actor(min(wanted, self._num_envs) - places)
        if worlds is None:
            yield self._actors[0][1], None, self._gathered(step, slice(None)) if self._moved else step
            return
        first = 0
        for size, actor in self._actors:
            if first < needed:
                rows, part = np.full(size, -1), worlds[first : first + size]
                rows[: len(part)] = part
                yield actor, rows, self._gathered(step, rows)
            first += size

    def _add_actor(self, size: int) -> Actor:
        seed = derive_seed(self._seed, len(self._actors)) if self._actors else self._seed
        self._actors.append((size, self._learner.actor(size, seed)))
        return self._actors[-1][1]

    def _gathered(self, step: Percept, rows: Array | slice) -> Percept:
        """Some worlds, with the agents in the order of the learner's own world."""

        def of_group(values: Any, name: str) -> Any:
            if isinstance(values, dict):
                return {key: of_group(part, name) for key, part in values.items()}
            if not self._moved:
                return values[rows]
            return values[rows][
                :, self._sources[self._home.group(name).members] - self._spec.group(name).first
            ]

        def of_all(values: ByGroup | None) -> Any:
            if values is None:
                return None
            return ByGroup(
                self._home, values.all[rows][:, self._sources] if self._moved else values.all[rows]
            )

        return Percept(
            _OnDemand(lambda name: of_group(step.obs[name], name)),
            _OnDemand(lambda name: of_group(step.action_mask[name], name)),
            of_all(step.active),
            step.time_left[rows],
            None if step.state is None else step.state[rows],
            of_all(step.monitor),
            of_all(step.milestones),
            of_all(step.satisfied),
            None if step.designer_satisfied is None else step.designer_satisfied[rows],
        )

    def state_dict(self) -> Tree:
        return [[size, _capture(actor, self._learner)] for size, actor in self._actors]

    def load_state_dict(self, state: Tree) -> None:
        self._actors = []
        for size, saved in state:
            _restore(self._add_actor(size), self._learner, saved)


class _OnDemand(dict[str, Any]):
    """Most actors read their own group alone."""

    def __init__(self, read: Callable[[str], Any]) -> None:
        self._read = read

    def __missing__(self, name: str) -> Any:
        return self.setdefault(name, self._read(name))


def _namesake(agent: int, home: WorldSpec, spec: WorldSpec) -> int:
    """The agent of `spec` that has the same place in its group, or else one of that group."""
    group = home.group_of(agent)
    there = next((other for other in spec.groups if other.name == group.name), None)
    return 0 if there is None else there.first + (agent - group.first) % len(there.agents)


def _capture(actor: Any, learner: Learner) -> Tree:
    """An actor's `state_dict()`, or else its attributes, or the variables that it encloses."""
    actor = inspect.unwrap(actor)
    if hasattr(actor, "state_dict"):
        return pack(actor.state_dict())
    return capture_attributes(_variables(actor), shared=Shared({"learner": learner}))


def _restore(actor: Any, learner: Learner, state: Tree) -> None:
    actor = inspect.unwrap(actor)
    if hasattr(actor, "state_dict"):
        actor.load_state_dict(unpack(state))
        return
    restore_attributes(variables := _variables(actor), state, shared=Shared({"learner": learner}))
    for name, cell in _cells(actor).items():
        cell.cell_contents = getattr(variables, name)


def _variables(actor: Any) -> Any:
    if not inspect.isroutine(actor):
        return actor
    enclosed = {name: cell.cell_contents for name, cell in _cells(actor).items()}
    return type(actor.__qualname__.partition(".<")[0], (SimpleNamespace,), {})(**enclosed)


def _cells(actor: Any) -> dict[str, Any]:
    if not inspect.isfunction(actor):
        return {}
    return dict(zip(actor.__code__.co_freevars, actor.__closure__ or (), strict=True))
