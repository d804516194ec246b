"""Nash-Q with a network on the global state and no replay. Both forms are approximate.

V is what the solution of the stage game is worth. An agent's Q is a value of the state, the last outputs,
plus its payoff in the game. It learns from every step, also after the agent's verdict or exit, to be 0 there.
"""

from abc import abstractmethod

import numpy as np

from gridfolk.engine import Array
from gridfolk.learners.contract import Task
from gridfolk.learners.inputs import CriticEncoder, Encoder, Fields
from gridfolk.learners.models.backends import group_encoder
from gridfolk.learners.q.base import ActorState
from gridfolk.learners.q.counterfactual import Outcomes
from gridfolk.learners.q.joint_actions import joint_actions
from gridfolk.learners.q.nash_q.base import FULL_NOTE, MOST_JOINT_ACTIONS, PAIRWISE_NOTE, NashQBase
from gridfolk.learners.q.nash_q.stage_games import (
    NO_STREAMS,
    expected_payoffs,
    new_solver,
    solve_games,
    sweep_games,
)
from gridfolk.learners.q.pqn.base import Appraisal, RolloutLearner
from gridfolk.learners.q.settings import TwoFormSettings

# Each pair's term is seldom trained, and a best response would take its noise for value.
_PAIR_GAIN = 0.25


class RolloutNashQ(NashQBase, RolloutLearner):
    @abstractmethod
    def solve(self, games: Array, legal: Array, rng: Array) -> tuple[Array, Array, Array]:
        """For rows of outputs: profiles (G, A), each agent's payoff under them (G, n), and regrets (G,)."""

    @abstractmethod
    def payoff_cells(self, actions: Array) -> Array:
        """The outputs (..., terms) that make up the payoffs of `actions` (..., H)."""

    def make_game(self, outputs: int, terms: Array, remedy: str) -> None:
        agents = len(self.task.agents)
        self._value_cells = outputs + np.arange(agents)
        self.make_network(outputs + agents, np.hstack([terms, np.eye(agents)]), remedy)

    def games_and_values(self, outputs: Array) -> tuple[Array, Array]:
        games, values = np.split(outputs[:, 0], self._value_cells[:1], axis=1)
        return games, values

    def appraise(self, outputs: Array, mask: Array, actor_state: ActorState | None, real: Array) -> Appraisal:
        (games, values), rng = self.games_and_values(outputs), actor_state.rng if actor_state else NO_STREAMS
        profiles, payoffs, regrets = self.solve(games, mask.reshape(len(mask), -1), rng)
        if actor_state and actor_state.training:
            self.log_regrets(regrets, self.reward_scale)
        return Appraisal(profiles.reshape(mask.shape), values + payoffs)

    def cells(self, steps: Fields) -> Array:
        cells = self.payoff_cells(steps["action"])
        return np.concatenate(
            [cells, np.broadcast_to(self._value_cells, (*cells.shape[:3], len(self._value_cells)))], axis=-1
        )

    def learned_outcomes(self, outcomes: Outcomes) -> Outcomes:
        return outcomes._replace(counted=outcomes.of_team(1).counted.repeat(len(self.task.agents), axis=-1))


class FullRolloutNashQ(RolloutNashQ):
    """One output for each agent and joint action."""

    def __init__(self, task: Task, settings: TwoFormSettings) -> None:
        super().__init__(task, settings)
        remedy = "Use pairwise: true"
        self._solver = new_solver(joint_actions(self.heads, MOST_JOINT_ACTIONS, remedy))
        self._shape = agents, joint = len(self.heads), len(self._solver.regrets)
        self.make_game(agents * joint, np.eye(agents), remedy)
        self.notes.append(FULL_NOTE)

    def solve(self, games: Array, legal: Array, rng: Array) -> tuple[Array, Array, Array]:
        tables = np.ascontiguousarray(games).reshape(-1, *self._shape)
        profiles, regrets = solve_games(self._solver, tables, legal, rng)
        return profiles, expected_payoffs(self._solver.joint, tables, profiles), regrets

    def payoff_cells(self, actions: Array) -> Array:
        cells: Array = (
            self._solver.joint.number(actions)[..., None] + np.arange(self._shape[0]) * self._shape[1]
        )
        return cells


class PairwiseRolloutNashQ(RolloutNashQ):
    """A payoff is U_i(a_i) + the sum over the others j of W_ij(a_i, a_j). U is the diagonal of a matrix W."""

    def __init__(self, task: Task, settings: TwoFormSettings) -> None:
        super().__init__(task, settings)
        self._bounds = np.cumsum([0, *self.heads * self.deciders])
        self._size, same_head = int(self._bounds[-1]), np.eye(len(self.owners), dtype=bool)
        self._linked = (self.owners[:, None] != self.owners) | same_head
        self._gains = np.where(np.eye(self._size), 1, _PAIR_GAIN).astype(np.float32)
        of_head = self._linked * np.where(same_head, 1, _PAIR_GAIN)
        owned = np.arange(len(task.agents))[:, None] == self.owners
        self.make_game(
            self._size**2, (owned[..., None] * of_head).reshape(len(owned), -1), "Use mappo, qmix or pqn"
        )
        self.notes.append(PAIRWISE_NOTE)

    def solve(self, games: Array, legal: Array, rng: Array) -> tuple[Array, Array, Array]:
        terms = games.reshape(-1, self._size, self._size) * self._gains
        actions, regrets = sweep_games(self._bounds, self._linked, terms, legal)
        profiles, worlds = np.zeros(legal.shape, np.float32), np.arange(len(legal))[:, None]
        profiles[worlds, actions] = 1
        of_heads = (terms[worlds[..., None], actions[:, :, None], actions[:, None, :]] * self._linked).sum(
            axis=-1
        )
        return (
            profiles,
            np.add.reduceat(of_heads, np.unique(self.owners, return_index=True)[1], axis=1),
            regrets,
        )

    def payoff_cells(self, actions: Array) -> Array:
        cells: Array = actions[..., :, None] * self._size + actions[..., None, :]
        return cells.reshape(*actions.shape[:-1], -1)


class SharedRolloutNashQ(PairwiseRolloutNashQ):
    """For one group. A network gives one agent's rows of W, from its own inputs and the global state.

    Their columns start at that agent's own, so that what one agent learns serves them all.
    """

    central = False

    def make_inputs(self) -> Encoder:
        return group_encoder(self.task, self.settings, CriticEncoder)

    def make_game(self, outputs: int, terms: Array, remedy: str) -> None:
        own, agents = sum(self.heads), self.deciders
        cells = np.arange(agents * (own * self._size + 1)).reshape(agents, -1)
        rows = cells[:, :-1].reshape(agents, own, -1)
        self._game_cells = np.ravel([np.roll(rows[agent], agent * own, axis=1) for agent in range(agents)])
        first_agents = terms[0, : len(self.heads) * len(self.owners)]
        self.make_network(cells.shape[1], np.append(first_agents, 1)[None], remedy)

    def games_and_values(self, outputs: Array) -> tuple[Array, Array]:
        return outputs.reshape(len(outputs), -1).take(self._game_cells, axis=1), outputs[..., -1]

    def cells(self, steps: Fields) -> Array:
        actions, own = steps["action"], sum(self.heads)
        columns = [np.roll(actions, -ahead, axis=2) + ahead * own for ahead in range(self.deciders)]
        cells = actions[..., :, None] * self._size + np.concatenate(columns, axis=-1)[..., None, :]
        value = np.full((*actions.shape[:3], 1), own * self._size)
        return np.concatenate([cells.reshape(*actions.shape[:3], -1), value], axis=-1)
