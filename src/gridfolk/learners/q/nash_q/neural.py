"""Nash-Q with a network on the global state, and DQN's replay and target network. Both forms are approximate.

The online network's stage game is solved, and the target network values that solution. Every agent's Q
learns from every step, also after its verdict or its exit, so that its part of a stage game is then 0.
"""

from abc import abstractmethod

import numpy as np
import torch
from torch import Tensor

from gridfolk.engine import Array
from gridfolk.learners.contract import Task
from gridfolk.learners.inputs import Fields
from gridfolk.learners.q.base import ActorState
from gridfolk.learners.q.joint_actions import joint_actions
from gridfolk.learners.q.nash_q.base import FULL_NOTE, MOST_JOINT_ACTIONS, PAIRWISE_NOTE, NashQBase
from gridfolk.learners.q.nash_q.stage_games import expected_payoffs, new_solver, solve_games, sweep_games
from gridfolk.learners.q.neural.base import NeuralLearner, Sample
from gridfolk.learners.q.settings import TwoFormSettings


class NeuralNashQ(NashQBase, NeuralLearner):
    """Below, G counts stage games, each given as one row of the network's outputs."""

    @abstractmethod
    def payoffs(self, games: Tensor, actions: Tensor) -> Tensor:
        """(G, n): each agent's Q of the `actions` (G, H)."""

    @abstractmethod
    def solutions(self, choosing: Tensor, valuing: Tensor, legal: Array) -> tuple[Tensor, Array]:
        """What the solutions of some games are worth (G, n) in others, and their regrets (G,)."""

    def loss(self, sample: Sample) -> Tensor:
        outcomes, shape = sample.outcomes, sample.outcomes.counted.shape
        team = outcomes.of_team(1)
        actions = self.tensor(sample.steps["action"]).long().expand(shape[0], -1, -1, -1, -1)
        taken = self.payoffs(sample.outputs.flatten(0, -2), actions.flatten(0, -2)).view(shape)

        # Only a game that some target needs is solved.
        needed = team.counted & (team.bootstrap > 0)
        future, where = torch.zeros_like(taken), self.tensor(needed)
        legal = np.broadcast_to(sample.after["mask"], (*needed.shape, sum(self.heads)))[needed]
        future[where[..., 0]], regrets = self.solutions(sample.choosing[where], sample.valuing[where], legal)
        self.log_regrets(regrets, self.reward_scale)
        return self.td_loss(outcomes._replace(counted=team.counted.repeat(shape[-1], axis=-1)), taken, future)


class FullNashQ(NeuralNashQ):
    """One output for each agent and joint action."""

    def __init__(self, task: Task, settings: TwoFormSettings) -> None:
        super().__init__(task, settings)
        remedy = "Use pairwise: true"
        self._solver = new_solver(joint_actions(self.heads, MOST_JOINT_ACTIONS, remedy))
        self._shape = (len(self.heads), len(self._solver.regrets))
        self.make_network(self._shape[0] * self._shape[1], remedy)
        self.notes.append(FULL_NOTE)

    def scores(self, frame: Fields, actor_state: ActorState, starts: Array) -> Array:
        games = self._as_tables(self.predict(frame, actor_state, starts)[:, 0])
        return solve_games(self._solver, games, frame["mask"][:, 0], actor_state.rng)[0]

    def payoffs(self, games: Tensor, actions: Tensor) -> Tensor:
        numbers = self.tensor(self._solver.joint.number(actions.cpu().numpy()))
        return games.unflatten(-1, self._shape).take_along_dim(numbers[:, None, None], -1)[..., 0]

    def solutions(self, choosing: Tensor, valuing: Tensor, legal: Array) -> tuple[Tensor, Array]:
        profiles, regrets = solve_games(self._solver, self._as_tables(choosing), legal)
        return self.tensor(expected_payoffs(self._solver.joint, self._as_tables(valuing), profiles)), regrets

    def _as_tables(self, games: Tensor) -> Array:
        return games.unflatten(-1, self._shape).cpu().numpy()


class PairwiseNashQ(NeuralNashQ):
    """Q_i = U_i(a_i) + the sum over the others j of W_ij(a_i, a_j), and likewise for each head of an agent.

    The outputs form a matrix W over all A actions, whose diagonal holds U.
    """

    def __init__(self, task: Task, settings: TwoFormSettings) -> None:
        super().__init__(task, settings)
        self._size = sum(self.heads)
        self.make_network(self._size**2, "Use mappo, qmix or dqn")
        self._linked = (self.owners[:, None] != self.owners) | np.eye(len(self.owners), dtype=bool)
        self._by_owner = self.tensor(np.eye(len(task.agents), dtype=np.float32)[self.owners])
        self.notes.append(PAIRWISE_NOTE)

    def scores(self, frame: Fields, actor_state: ActorState, starts: Array) -> Array:
        actions, _ = self._sweep(self.predict(frame, actor_state, starts)[:, 0], frame["mask"][:, 0])
        marks = np.zeros((len(actions), self._size), np.float32)
        np.put_along_axis(marks, actions, 1, axis=1)
        return marks

    def payoffs(self, games: Tensor, actions: Tensor) -> Tensor:
        cells = actions[:, :, None] * self._size + actions[:, None, :]
        terms = games.gather(1, cells.flatten(1)).view(cells.shape) * self.tensor(self._linked)
        return terms.sum(-1) @ self._by_owner

    def solutions(self, choosing: Tensor, valuing: Tensor, legal: Array) -> tuple[Tensor, Array]:
        actions, regrets = self._sweep(choosing, legal)
        return self.payoffs(valuing, self.tensor(actions)), regrets

    def _sweep(self, games: Tensor, legal: Array) -> tuple[Array, Array]:
        terms = games.unflatten(-1, (self._size, self._size)).cpu().numpy()
        return sweep_games(self.bounds, self._linked, terms, legal)
