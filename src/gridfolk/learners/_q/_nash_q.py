"""Nash-Q (Hu and Wellman 2003), and its tabular form.

Each agent has a Q of the global state and the joint action. At the next state these form a stage game:

    Q_i(s, a) <- r_i + gamma * c_i * (what i expects in one equilibrium of that game)

All agents use the same equilibrium, in the target and in play, so execution is centralised. Convergence is
proved only under conditions that most games break.

Departures: one copy of the tables serves all agents; `_games.py` says which equilibrium is taken; with three
players or more and no pure one, the joint action of least regret stands in for it.

Metrics: `no_equilibrium` is the share of targets where that happened, and `regret` their mean regret,
beside those of the table or network.
"""

import math
from typing import Any

import numpy as np

from gridfolk._base.errors import InputError
from gridfolk.assembly._step import Percept
from gridfolk.engine._arrays import Array
from gridfolk.engine._kernels import kernel
from gridfolk.learners._contract import Learner, Task
from gridfolk.learners._inputs import Fields
from gridfolk.learners._q._base import QLearner, Seat
from gridfolk.learners._q._counterfactual import Outcomes
from gridfolk.learners._q._games import FIXED_RULE, NO_STREAMS, Solver, expect, new_solver, solve, solve_games
from gridfolk.learners._q._joint import count_joint, joint_actions
from gridfolk.learners._q._settings import TwoFormSettings
from gridfolk.learners._q._sizes import (
    MOST_TABULAR_ACTIONS,
    PAIRWISE_ABOVE,
    count_states,
    describe_form,
    wants_table,
)
from gridfolk.learners._q._table import UNSEEN
from gridfolk.learners._q._tabular import Rates, TabularLearner, step_size

_REMEDY = "Use tabular: false"


class NashQLearner(QLearner):
    """What all forms do alike."""

    Settings = TwoFormSettings
    joint = central = True
    execution = "centralised"

    def __init__(self, task: Task, settings: TwoFormSettings) -> None:
        super().__init__(task, settings)
        self.notes.append(describe_form(isinstance(self, TabularLearner)))
        self.notes.append("execution is centralised: all agents play one solution for the global state")

    @classmethod
    def create(cls, task: Task, settings: TwoFormSettings) -> Learner:
        heads = [group.heads for group in task.groups for _ in group.agents]
        several = any(len(own) > 1 for own in heads)
        if several and (settings.tabular or settings.pairwise is False):
            raise InputError("an agent with several action heads needs tabular: false and pairwise: true")
        if settings.tabular and settings.pairwise:
            raise InputError("needs a network; set tabular: false", ["pairwise"])
        many = count_joint(sum(heads, ())) > PAIRWISE_ABOVE
        pairwise = several or (many if settings.pairwise is None else settings.pairwise)
        if wants_table(settings, math.inf if pairwise else count_states(task)):
            return TabularNashQ(task, settings)
        from gridfolk.learners._q._nash_q_neural import FullNashQ, PairwiseNashQ

        return (PairwiseNashQ if pairwise else FullNashQ)(task, settings)

    @classmethod
    def needs_state(cls, settings: Any) -> bool:
        return True

    @classmethod
    def preferred_envs(cls, settings: Any) -> int:
        return 64

    def log_regrets(self, regrets: Array, unit: float = 1.0) -> None:
        missed = int(np.count_nonzero(regrets))
        self.log.add("no_equilibrium", missed, len(regrets))
        self.log.add("regret", regrets.sum() * unit, missed)


class TabularNashQ(NashQLearner, TabularLearner):
    """A state's solution is kept until its Q changes."""

    def __init__(self, task: Task, settings: TwoFormSettings) -> None:
        super().__init__(task, settings)
        players = len(self.heads)
        self.require_room(count_states(task), players * count_joint(self.heads), _REMEDY)
        self._solver = new_solver(joint_actions(self.heads, MOST_TABULAR_ACTIONS, _REMEDY))
        self._outsiders = np.setdiff1d(np.arange(len(task.batch.spec.agents)), task.agents)
        number = np.zeros((), np.float32)
        solution = {"solved": np.zeros((), bool), "worth": np.zeros(players, np.float32), "regret": number}
        self.make_table({"values": np.zeros((players, len(self._solver.regrets)), np.float32)}, solution)
        if players > 2:
            self.notes.append("approximate where a stage game has no pure equilibrium; see no_equilibrium")

    def sees(self, percept: Percept, frame: Fields) -> list[Array]:
        assert percept.state is not None
        others = [] if percept.monitor is None else [percept.monitor.all[:, self._outsiders]]
        # A kept solution is right only for the same legal actions.
        return [percept.state, frame["mask"], *others]

    def scores(self, frame: Fields, seat: Seat, starts: Array) -> Array:
        payoffs = self.values_for(seat)[self.rows(frame)[:, 0]]
        return solve_games(self._solver, payoffs, frame["mask"][:, 0], seat.rng)[0]

    def update(self, step: Fields, after: Fields, outcomes: Outcomes, rows: Array, next_rows: Array) -> float:
        table, taken = self.table, self._solver.joint.number(step["action"][:, 0])
        regrets = np.full(rows.shape[:2], np.nan, np.float32)
        errors = _update(
            (table["values"], table["solved"], table["worth"], table["regret"]),
            self.rates,
            self._solver,
            (NO_STREAMS, np.empty(sum(self.heads), np.float32), regrets),
            rows,
            taken,
            outcomes,
            next_rows,
            after["mask"],
        )
        self.log_regrets(regrets[~np.isnan(regrets)])
        return errors


@kernel
def _update(
    table: tuple[Array, Array, Array, Array],
    rates: Rates,
    solver: Solver,
    work: tuple[Array, Array, Array],
    rows: Array,
    taken: Array,
    outcomes: Outcomes,
    next_rows: Array,
    next_legal: Array,
) -> float:
    (values, solved, worth, regret), (no_streams, profile, regrets_met) = table, work
    players, errors = values.shape[1], 0.0
    for version, world in np.ndindex(rows.shape[:2]):
        row, following = rows[version, world, 0], next_rows[version, world, 0]
        if row == UNSEEN:
            continue
        if following != UNSEEN and outcomes.bootstrap[version, world].any():
            if not solved[following]:
                game, legal = values[following], next_legal[world, 0]
                regret[following] = solve(solver, game, legal, no_streams, FIXED_RULE, profile)
                expect(solver.joint, game, profile, worth[following])
                solved[following] = True
            regrets_met[version, world] = regret[following]
        rate = step_size(rates, row, int(taken[world]))
        for player in range(players):
            future = float(outcomes.bootstrap[version, world, player]) * float(worth[following, player])
            target = float(outcomes.reward[version, world, player]) + rates.gamma * future
            error = target - float(values[row, player, taken[world]])
            values[row, player, taken[world]] += rate * error
            errors += abs(error) / players
        solved[row] = False
    return errors
