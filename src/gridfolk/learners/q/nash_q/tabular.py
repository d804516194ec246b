"""Nash-Q with a table."""

import numpy as np

from gridfolk.assembly import Percept
from gridfolk.engine import Array, kernel
from gridfolk.learners.contract import Task
from gridfolk.learners.inputs import Fields
from gridfolk.learners.q.base import ActorState
from gridfolk.learners.q.counterfactual import Outcomes
from gridfolk.learners.q.joint_actions import count_joint, joint_actions
from gridfolk.learners.q.nash_q.base import NashQBase
from gridfolk.learners.q.nash_q.stage_games import (
    FIXED_RULE,
    NO_STREAMS,
    Solver,
    expect,
    new_solver,
    solve,
    solve_games,
)
from gridfolk.learners.q.settings import TwoFormSettings
from gridfolk.learners.q.sizes import (
    MOST_TABULAR_ACTIONS,
    count_states,
)
from gridfolk.learners.q.tabular.base import Rates, TabularLearner, step_size
from gridfolk.learners.q.tabular.table import UNSEEN

_REMEDY = "Use tabular: false"


class TabularNashQ(NashQBase, TabularLearner):
    """A state's solution is kept until its Q changes."""

    def __init__(self, task: Task, settings: TwoFormSettings) -> None:
        super().__init__(task, settings)
        players = len(self.heads)
        self.check_batch_memory(count_states(task), players * count_joint(self.heads), _REMEDY)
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

    def scores(self, frame: Fields, actor_state: ActorState, starts: Array) -> Array:
        payoffs = self.values_for(actor_state)[self.rows(frame)[:, 0]]
        return solve_games(self._solver, payoffs, frame["mask"][:, 0], actor_state.rng)[0]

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
