"""What the tabular learners share: keys, the table, and the size of a step.

Worlds step in parallel, but their updates come one after another, in a fixed order.

Metrics: `keys` is the size of the table. `revisit_rate` is the share of updates whose key it already held;
near 0, a table learns nothing. `td_error` is the mean size of the error that an update corrects.
"""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from gridfolk._base.limits import check_memory
from gridfolk._base.trees import Tree
from gridfolk.assembly import Percept
from gridfolk.engine import Array, kernel, leaves
from gridfolk.learners.contract import NO_SAMPLES, Task, Unused, check_compatible, never_updated
from gridfolk.learners.inputs import Fields
from gridfolk.learners.q.base import ActorState, QLearner
from gridfolk.learners.q.counterfactual import Outcomes
from gridfolk.learners.q.settings import EitherSettings, TabularSettings, keys_of_form
from gridfolk.learners.q.tabular.table import UNSEEN, Table, digest
from gridfolk.learners.transition import Transition

_INDEX_BYTES = 24
"""A key, and its share of the index."""
_SCATTERED = "most keys came only once, so the table learned little; use a smaller observation or a network"


class Rates(NamedTuple):
    gamma: float
    alpha: float
    power: float
    """0 for a constant step size."""
    visits: Array


class TabularLearner(QLearner):
    """A subclass's constructor calls `make_table`. A decider's key covers what it `sees` and its monitors."""

    Settings = TabularSettings
    settings: TabularSettings
    sees_time = False

    def __init__(self, task: Task, settings: TabularSettings) -> None:
        super().__init__(task, settings)
        self._identities = digest([np.arange(self.deciders)], (self.deciders,), "identity")
        self._updates = 0

    @abstractmethod
    def update(self, step: Fields, after: Fields, outcomes: Outcomes, rows: Array, next_rows: Array) -> float:
        """Learn from the outcomes whose `rows` (versions, B, D) are not `UNSEEN`; sum the errors' sizes."""

    def check_batch_memory(self, states: float, width: float, remedy: str) -> None:
        """Refuse a table of `width` numbers for each of about `states` keys, if it could not fit."""
        versions = 1 + (self._counterfactuals.versions if self._counterfactuals else 0)
        met = self.task.steps * self.deciders * versions
        keys = self.settings.capacity or min(states, met)
        row_size = (
            4 * width * (1 + bool(self.settings.alpha_power) + bool(self.settings.averaging)) + _INDEX_BYTES
        )
        check_memory(
            2 * keys * row_size,
            f"a table of up to {keys:,.0f} keys with {width:,.0f} values each, and its checkpoint,",
            f"{remedy}; or set capacity, if fewer keys will come up",
        )

    def make_table(self, learned: Mapping[str, Array], derived: Mapping[str, Array] | None = None) -> None:
        """Columns are given as examples of a row. `learned` must hold `values`; `derived` is never stored."""
        visits = np.zeros(learned["values"].size if self.settings.alpha_power else 0, np.uint32)
        learned = {**learned, "average": learned["values"]} if self.settings.averaging else learned
        self.table = Table({**learned, **(derived or {}), "visits": visits}, self.settings.capacity)
        self._learned = ("keys", *learned)

    @property
    def rates(self) -> Rates:
        settings = self.settings
        return Rates(settings.gamma, settings.alpha, settings.alpha_power or 0.0, self.table["visits"])

    def sees(self, percept: Percept, frame: Fields) -> list[Array]:
        """Arrays (B, ...) that split evenly among the deciders. By default, the agents' observations."""
        return [part for group in self.task.groups for part in leaves(percept.obs[group.name])]

    def frame(self, percept: Percept) -> Fields:
        return self._keyed(**self._before_hashing(percept))

    def frame_after(self, transition: Transition) -> Fields:
        # Merged first, so that the final percepts of all the running worlds are not hashed too.
        return self._keyed(**transition.after(self._before_hashing))

    def _before_hashing(self, percept: Percept) -> dict[str, Any]:
        frame = super().frame(percept)
        observed, objective = self.sees(percept, frame), self.task.batch.objective
        if objective is not None and objective.shown_milestones and percept.milestones is not None:
            shown = sum(1 << bit for bit in objective.shown_milestones)
            observed.append(percept.milestones.all[:, self.task.agents] & shown)
        return {"frame": frame, "observed": dict(enumerate(observed))}

    def _keyed(self, frame: Fields, observed: dict[int, Array]) -> Fields:
        return frame | {"key": digest(observed.values(), frame["mask"].shape[:2], "seen") + self._identities}

    def rows(self, frame: Fields) -> Array:
        """int32 (B, D): where the table has a frame's keys."""
        return self.table.find(self._keys(frame, frame["monitor"][None])[0])

    def values_for(self, actor_state: ActorState) -> Array:
        return self.table["average" if self.settings.averaging and not actor_state.training else "values"]

    def wanted_rows(self, step: Fields, outcomes: Outcomes) -> Array:
        """bool (versions, B, D): the outcomes to learn from."""
        return outcomes.of_team(1).counted if self.central else outcomes.counted

    def learn(self, transition: Transition) -> None:
        self.note_step(transition)
        step, after = self._before | self.record(transition), self.frame_after(transition)
        outcomes, known = self.outcomes(step, after), len(self.table)
        wanted = self.wanted_rows(step, outcomes)
        rows = self.table.insert(self._keys(step, outcomes.monitor), wanted)
        next_rows = self.table.find(self._keys(after, outcomes.next_monitor))
        updates = int(np.count_nonzero(wanted))
        self.log.add("td_error", self.update(step, after, outcomes, rows, next_rows), updates)
        self.log.add("revisit_rate", updates - (len(self.table) - known), updates)
        self.log.add("keys", len(self.table))
        if self.settings.averaging:
            columns = (
                self.table[name].reshape(len(self.table["keys"]), -1) for name in ("values", "average")
            )
            _follow(rows.reshape(-1), self.settings.averaging, *columns)
        self._count_updates(self._updates + updates)

    def unused_settings(self) -> Unused:
        yield from super().unused_settings()
        yield keys_of_form(EitherSettings), True, "values are kept in a table"
        yield "alpha", self.settings.alpha_power is not None, "alpha_power is set"

    def closing_notes(self) -> list[str]:
        return [] if self._updates else never_updated(NO_SAMPLES)

    def values(self) -> dict[str, Array]:
        return self.table.filled(self._learned)

    def load_values(self, values: Mapping[str, Array]) -> None:
        check_compatible({name: self.table[name] for name in self._learned}, values, skip_axes=1)
        self.table.load(values)

    def state_dict(self) -> Tree:
        return {**super().state_dict(), **self.table.filled(["visits"]), "updates": self._updates}

    def load_state_dict(self, state: Tree) -> None:
        super().load_state_dict(state)
        self.table.filled(["visits"], copy=False)["visits"][...] = state["visits"]
        self._count_updates(state["updates"])

    def _count_updates(self, updates: int) -> None:
        """Keep the note on scattered keys for as long as it is true."""
        self._updates = updates
        self.notes[:] = [note for note in self.notes if note != _SCATTERED]
        self.notes += [_SCATTERED] * (len(self.table) > max(updates / 2, 1000))

    def _keys(self, frame: Fields, monitors: Array) -> Array:
        """uint64 (versions, B, D), for monitor states (versions, B, n)."""
        if self.task.batch.objective is None:
            return frame["key"][None]
        keys: Array = frame["key"] + digest([monitors], (len(monitors), *frame["key"].shape), "monitors")
        return keys


@kernel(inline=True)
def step_size(rates: Rates, row: int, entry: int) -> float:
    """The share of its error that one visit takes off an entry, by its flat index in the row's `values`."""
    if rates.power == 0:
        return rates.alpha
    rates.visits[row, entry] += 1
    return float(float(rates.visits[row, entry]) ** -rates.power)


@kernel(inline=True)
def best_value(values: Array, legal: Array, bounds: Array) -> float:
    """The sum over heads of the highest legal value."""
    total = 0.0
    for head in range(len(bounds) - 1):
        top = -np.inf
        for action in range(bounds[head], bounds[head + 1]):
            top = max(top, float(values[action])) if legal[action] else top
        total += top
    return total


@kernel
def _follow(rows: Array, share: float, values: Array, average: Array) -> None:
    for row in rows:
        for entry in range(values.shape[1] if row != UNSEEN else 0):
            average[row, entry] += share * (values[row, entry] - average[row, entry])
