"""The Learner contract. A learner sees spaces and arrays, and knows no world."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from gridfolk._base.errors import InputError
from gridfolk._base.trees import Tree
from gridfolk.assembly import Batch, Percept
from gridfolk.engine import Array, Group, derive_seed
from gridfolk.learners.guards import guard_methods
from gridfolk.learners.settings import LearnerSettings
from gridfolk.learners.state import capture_learner, restore_learner
from gridfolk.learners.transition import Transition
from gridfolk.plugins import class_error


class Averages:
    def __init__(self) -> None:
        self._totals: dict[str, list[float]] = {}

    def add(self, name: str, total: float, count: float = 1) -> None:
        """Add `count` values that sum to `total`."""
        if count:
            sums = self._totals.setdefault(name, [0.0, 0.0])
            sums[0] += float(total)
            sums[1] += float(count)

    def drain(self) -> dict[str, float]:
        """The means since the last call."""
        totals, self._totals = self._totals, {}
        return {name: total / count for name, (total, count) in totals.items()}

    def state_dict(self) -> Tree:
        return [[name, *sums] for name, sums in self._totals.items()]

    def load_state_dict(self, state: Tree) -> None:
        self._totals = {name: sums for name, *sums in state}


Actions = Mapping[str, Array]
"""By group: integers (B, n), or (B, n, heads)."""
Actor = Callable[[Percept, Array], Actions]
"""Chooses actions from a percept of B worlds and a bool (B,) that is true where an episode starts."""
Explanation = dict[str, dict[str, Array]]
"""By group: `probabilities` or `q` (B, n, actions), with heads end to end, and `value` (B, n) if known."""
Unused = Iterator[tuple[str, bool, str]]
"""Rows of: names of settings, with spaces between; whether they have no effect; and the reason."""


@dataclass(frozen=True)
class Task:
    """What one learner is asked to do."""

    batch: Batch
    """The training worlds. A learner reads their spaces and objective; it never steps them."""
    groups: tuple[Group, ...]
    """The groups that it plays: one, unless the learner is `joint`."""
    steps: int
    """The length of its schedules, in environment steps summed over the batch."""
    seed: int
    seats: tuple[int, ...] | None = None
    """Those of its `agents` whose actions it really chooses, if others have other players."""
    threads: int = 1
    """For its networks."""

    @property
    def trained(self) -> Array:
        return self.agents if self.seats is None else np.array(self.seats, int)

    @property
    def group(self) -> Group:
        (only,) = self.groups
        return only

    @cached_property
    def agents(self) -> Array:
        """The indices of its agents among all of the world's."""
        everyone = np.arange(len(self.batch.spec.agents))
        return np.concatenate([everyone[group.members] for group in self.groups])

    def seed_for(self, purpose: str) -> int:
        """A seed that no other purpose, learner or world shares."""
        return derive_seed(self.seed, "learner", *(group.name for group in self.groups), purpose)


class Learner(ABC):
    """Plays some groups of a batch and learns from what follows. Each step calls `act`, then `learn`.

    The constructor should allocate little, as loading a policy also calls it, and should raise
    `InputError` for a task that cannot work. Draw random numbers only from `task.seed_for`.
    """

    Settings: ClassVar[type[LearnerSettings]] = LearnerSettings
    joint: ClassVar[bool] = False
    """Whether one instance plays all the groups that name it, rather than one instance each."""
    sees_time: bool = True
    """Whether, under an objective, it observes the time left. If so a time limit is a final verdict."""
    learns_after_verdict: bool = False
    """Whether training episodes must go on once every monitor is decided."""
    execution: str = "sampled"
    """How its actors choose, for the record: `sampled`, `greedy` or `centralised`."""

    def __init_subclass__(cls, **keywords: Any) -> None:
        super().__init_subclass__(**keywords)
        guard_methods(cls)

    def __init__(self, task: Task, settings: Any) -> None:
        self.task = task
        self.settings = settings
        self.log = Averages()
        """Numbers added here appear in `metrics.csv`, as their mean since the last row."""
        self.notes: list[str] = []
        """What users should know about this run. Training shows and records it."""
        self.steps_done = 0

    @classmethod
    def create(cls, task: Task, settings: Any) -> "Learner":
        """The learner for a task. Override it to choose between forms, such as a table and a network."""
        if inspect.isabstract(cls):
            raise class_error(cls, f"must define {', '.join(sorted(cls.__abstractmethods__))}")
        return cls(task, settings)

    @classmethod
    def settled(cls, task: Task, settings: Any) -> Any:
        """The settings with whatever depends on the task worked out. A run's `config.yaml` records these."""
        return settings

    @classmethod
    def needs_state(cls, settings: Any) -> bool:
        """Whether percepts must hold the global state."""
        return False

    @classmethod
    def preferred_envs(cls, settings: Any) -> int:
        """The size of batch that suits it, for runs that name none."""
        return 256

    @property
    def progress(self) -> float:
        """The share of the schedule that is done, from 0 to 1."""
        return min(1.0, self.steps_done / self.task.steps)

    @property
    def fade(self) -> float:
        """1, falling to 0 over the last fifth of the schedule: the weight of aids to exploration."""
        return min(1.0, 5 * (1 - self.progress))

    def shares_reward(self, group: Group) -> bool:
        """Whether a group of its own learns from the group's mean reward."""
        if self.settings.team_reward is not None:
            return bool(self.settings.team_reward)
        batch = self.task.batch
        has_goals = batch.objective is not None and batch.objective.paid[group.members].any()
        return batch.spec.cooperative and not has_goals

    @abstractmethod
    def act(self, percept: Percept, starts: Array) -> Actions:
        """Training actions. Copy what `learn` will need, as the step overwrites `percept`."""

    @abstractmethod
    def learn(self, transition: Transition) -> None:
        """Take in what the last actions led to."""

    @abstractmethod
    def actor(self, num_envs: int, seed: int) -> Actor:
        """The present policy, for other worlds. Using it must leave training as it was."""

    @abstractmethod
    def weights(self) -> dict[str, Array]:
        """The learned numbers alone: all that `actor` needs."""

    @abstractmethod
    def load_weights(self, weights: Mapping[str, Array]) -> None:
        """Take what `weights` gave, or raise `InputError` if it does not fit."""

    def explain(self, percept: Percept, starts: Array, actor: Actor | None = None) -> Explanation:
        """What the policy makes of a percept. An illegal action has probability 0, or a Q of minus infinity.

        A GRU takes its memory from `actor`, which must not have acted on it yet, and is left as it is.
        """
        return {}

    def alter_starts(self, starts: Array) -> Array | None:
        """A chance to change the monitors of new episodes. Returns bool (B,): those that it changed."""
        return None

    def unused_settings(self) -> Unused:
        """Where settings have no effect. Any of them that is not at its default gets a note."""
        alone = all(len(group.agents) == 1 for group in self.task.groups)
        yield "team_reward", alone, "the group has one agent"

    def closing_notes(self) -> list[str]:
        """What users should know about a run that ends now, such as that nothing was learned."""
        return []

    def state_dict(self) -> Tree:
        """All that an exact resume needs, but `log` and `steps_done`. By default, the other attributes."""
        return capture_learner(self)

    def load_state_dict(self, state: Tree) -> None:
        restore_learner(self, state)


NO_SAMPLES = "none of its agents took a step that counts"


def never_updated(reason: str) -> list[str]:
    return [f"never updated, so its policy is the one that it started with: {reason}"]


def check_compatible(expected: Mapping[str, Any], stored: Mapping[str, Array], skip_axes: int = 0) -> None:
    """Refuse stored weights whose names or shapes, past `skip_axes` leading axes, are not a learner's own."""
    for name in (*expected, *stored):
        here, there = (
            tuple(held[name].shape[skip_axes:]) if name in held else "missing" for held in (expected, stored)
        )
        if here != there:
            raise InputError(
                f"the stored policy does not fit: its {name} is {there}, not {here}. It needs the same "
                "learner, network settings, observations, objective and actions"
            )
