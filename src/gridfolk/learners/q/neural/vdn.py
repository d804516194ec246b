"""Value decomposition (Sunehag et al. 2018): a team's Q is the sum of its members'.

Each agent picks its next action with the online network, the target network values it, and the team's
value is trained on whole joint steps with the squared error. An absent agent adds 0.

Departures: the team is a group, and its reward the mean of its members'; the members' networks are
`dqn`'s, double and dueling. The metrics are those of every neural Q-learner, for the team.
"""

from torch import Tensor, nn

from gridfolk.engine import Array
from gridfolk.learners.contract import Task
from gridfolk.learners.inputs import Fields
from gridfolk.learners.q.neural.base import Sample
from gridfolk.learners.q.neural.dqn import DqnLearner
from gridfolk.learners.q.settings import DqnSettings


class ReplayVdn(DqnLearner):
    as_team = True

    def __init__(self, task: Task, settings: DqnSettings) -> None:
        super().__init__(task, settings)
        self.notes.append(f"optimises the mean result of team {task.group.name}, not each agent's own")

    def mix(self, modules: nn.ModuleDict, values: Tensor, frames: Fields, monitors: Array) -> Tensor:
        """The team's value (V, T, M, 1) from its members' (V, T, M, n), with online or target modules."""
        return values.sum(-1, keepdim=True)

    def loss(self, sample: Sample) -> Tensor:
        steps, after, outcomes = sample.steps, sample.after, sample.outcomes
        taken, future = self.step_values(sample)
        taken = self.mix(self.online, taken * self.tensor(steps["active"]), steps, outcomes.monitor)
        future = self.mix(self.target, future * self.tensor(after["active"]), after, outcomes.next_monitor)
        return self.td_loss(outcomes.of_team(1 / self.deciders), taken, future, squared=True)
