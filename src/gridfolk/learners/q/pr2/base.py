"""What the forms of PR2 do alike."""

from gridfolk._base.trees import Tree
from gridfolk.assembly import Percept
from gridfolk.engine import Array
from gridfolk.learners.contract import Actions, Task, Unused
from gridfolk.learners.inputs import Fields
from gridfolk.learners.q.base import QLearner
from gridfolk.learners.q.pr2.reasoning import Reasoning
from gridfolk.learners.q.settings import Pr2Settings
from gridfolk.learners.q.sizes import describe_form
from gridfolk.learners.q.tabular.base import TabularLearner
from gridfolk.learners.transition import Transition

# Errors in Q are small beside a cross-entropy, which would otherwise take over a network's trunk.
SURPRISE_WEIGHT = 0.01
# Each W is seldom trained, and optimism would take its noise for value. This slows it against U.
ANSWER_GAIN = 0.25


class Pr2Base(QLearner):
    Settings = Pr2Settings

    def __init__(self, task: Task, settings: Pr2Settings) -> None:
        super().__init__(task, settings)
        self.notes.append(describe_form(isinstance(self, TabularLearner)))
        self.reasoning = Reasoning(self, settings)

    @classmethod
    def preferred_envs(cls, settings: Pr2Settings) -> int:
        return 256 if settings.replay is False else 64

    def unused_settings(self) -> Unused:
        yield from super().unused_settings()
        yield "tau", len(self.task.agents) == 1, "the group has one agent"
        yield "pairwise", len(self.task.batch.spec.agents) == 1, "the world has one agent"

    def act(self, percept: Percept, starts: Array) -> Actions:
        self.reasoning.look_around(percept)
        return super().act(percept, starts)

    def record(self, transition: Transition) -> Fields:
        return super().record(transition) | self.reasoning.record(transition)

    def state_dict(self) -> Tree:
        return {**super().state_dict(), "reasoning": self.reasoning.state_dict()}

    def load_state_dict(self, state: Tree) -> None:
        super().load_state_dict(state)
        self.reasoning.load_state_dict(state["reasoning"])
