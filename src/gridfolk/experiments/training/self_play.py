"""The snapshots of the learners that `past` draws from."""

from collections.abc import Sequence

from gridfolk._base.trees import Tree
from gridfolk.experiments.config.resolve import Experiment
from gridfolk.experiments.config.seats import PAST
from gridfolk.experiments.evaluation.trained import TrainedPolicy
from gridfolk.experiments.evaluation.weights import policy_tree, restore_learners
from gridfolk.experiments.runs.metrics import next_mark
from gridfolk.learners import Learner


class Snapshots:
    """The first is of the weights that training starts from. `policies` grows in place."""

    def __init__(self, experiment: Experiment) -> None:
        self._experiment = experiment
        self._count = (
            experiment.config.keep_policies if any(pool.has(PAST) for pool in experiment.pools) else 0
        )
        self._due = 0
        self.weights: list[Tree] = []
        self.policies: list[TrainedPolicy] = []

    def take_if_due(self, done: int, learners: Sequence[Learner]) -> None:
        if self._count and done >= self._due:
            self._due = next_mark(done, self._experiment.schedule, self._count)
            self._add(policy_tree(learners))

    def state_dict(self) -> Tree:
        return {"due": self._due, "weights": self.weights}

    def load_state_dict(self, state: Tree) -> None:
        self._due, self.weights[:], self.policies[:] = state["due"], [], []
        for weights in state["weights"]:
            self._add(weights)

    def _add(self, weights: Tree) -> None:
        self.weights.append(weights)
        self.policies.append(
            TrainedPolicy(restore_learners(self._experiment, weights), self._experiment.spec)
        )
