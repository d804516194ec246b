"""What all Q-learners share: epsilon-greedy play, and what they take from a step.

Metric: `epsilon` is the chance that an agent explores.
"""

from abc import abstractmethod
from collections.abc import Iterator, Mapping
from typing import Any, ClassVar

import numpy as np

from gridfolk._base.trees import Tree, from_tree, to_tree
from gridfolk.assembly import Percept
from gridfolk.engine import Array, Group, new_streams
from gridfolk.learners.contract import Actions, Actor, Explanation, Learner, Task, Unused, check_compatible
from gridfolk.learners.counterfactual import NO_OBJECTIVE, has_monitor_states
from gridfolk.learners.inputs import Fields
from gridfolk.learners.q.counterfactual import Counterfactuals, Outcomes
from gridfolk.learners.q.settings import QSettings
from gridfolk.learners.sampling import Sampler
from gridfolk.learners.transition import Transition


class ActorState:
    """An actor: all that playing one batch of worlds changes."""

    def __init__(self, learner: "QLearner", num_envs: int, seed: int, training: bool = False) -> None:
        self._learner, self.training, task = learner, training, learner.task
        self.samplers = [Sampler(group, num_envs, seed) for group in task.groups]
        self.rng = new_streams(seed, num_envs, "equilibria")
        self.memory: Array | None = None

    def __call__(self, percept: Percept, starts: Array) -> Actions:
        learner = self._learner
        return learner.choose(learner.frame(percept), self, starts, learner.settings.eval_epsilon)

    def state_dict(self) -> Tree:
        return to_tree([[sampler.rng for sampler in self.samplers], self.rng, self.memory])

    def load_state_dict(self, state: Tree) -> None:
        streams, self.rng, self.memory = from_tree(state)
        for sampler, rng in zip(self.samplers, streams, strict=True):
            sampler.rng = rng


class QLearner(Learner):
    """Its n agents form D deciders: one each, or a single one if it is `central`.

    A decider has H action heads, which lie end to end as its A actions; `bounds` says where. A frame is
    what the learner keeps of a percept: `mask` (B, D, A), `active` and `monitor` (B, n), and its own fields.
    """

    settings: QSettings
    execution = "greedy"
    central: ClassVar[bool] = False
    as_team: ClassVar[bool] = False
    """Whether it learns from one reward for all its agents."""

    def __init__(self, task: Task, settings: QSettings) -> None:
        super().__init__(task, settings)
        if settings.eval_epsilon and self.execution == "greedy":
            self.execution = "epsilon-greedy"
        self.deciders = 1 if self.central else len(task.agents)
        agent_heads = [group.heads for group in task.groups for _ in group.agents]
        self.heads = (
            tuple(size for heads in agent_heads for size in heads) if self.central else agent_heads[0]
        )
        self.bounds = np.cumsum([0, *self.heads])
        self.owners = np.repeat(np.arange(len(agent_heads)), [len(heads) for heads in agent_heads])
        """For each head of each agent in turn, that agent."""
        self.statistics: dict[str, Array] = {}
        """Learned numbers beside the table or network. Change them in place."""
        self._head_of_owner = np.concatenate([np.arange(len(heads)) for heads in agent_heads])
        self._random = np.random.default_rng(task.seed_for("replay"))
        self._actor_state = ActorState(self, task.batch.num_envs, task.seed_for("actions"), training=True)
        self._before: Fields = {}
        self._episodes = 0
        self._counterfactuals = None
        if settings.cer and has_monitor_states(self):
            together = self.central or self.as_team or self.execution == "centralised"
            self._counterfactuals = Counterfactuals(self, together, self.as_team, self._random)
            self.learns_after_verdict = True

    @abstractmethod
    def scores(self, frame: Fields, actor_state: ActorState, starts: Array) -> Array:
        """float32 (B, D, A). In each head, the legal action with the highest score is played."""

    @abstractmethod
    def values(self) -> dict[str, Array]:
        """A copy of the table or network."""

    @abstractmethod
    def load_values(self, values: Mapping[str, Array]) -> None:
        """Take what `values` gave, or raise `InputError` if it does not fit."""

    @property
    def reward_scale(self) -> float:
        """What turns a learned value into the world's units."""
        return float(self.statistics.get("reward_scale", [1])[0])

    @property
    def epsilon(self) -> float:
        settings = self.settings
        floor = min(settings.min_epsilon, settings.epsilon)
        if settings.epsilon_decay is not None:
            return max(floor, settings.epsilon * settings.epsilon_decay**self._episodes)
        return floor + (settings.epsilon - floor) * max(0.0, 1 - self.progress / settings.epsilon_share)

    def unused_settings(self) -> Unused:
        yield from super().unused_settings()
        settings = self.settings
        yield "team_reward", self.as_team, "it always learns from the team's reward"
        yield "cer", not has_monitor_states(self), NO_OBJECTIVE
        yield "min_epsilon", settings.min_epsilon > settings.epsilon, "epsilon starts below it"
        yield (
            "epsilon_share epsilon_decay",
            settings.min_epsilon >= settings.epsilon,
            "epsilon is not above min_epsilon",
        )
        yield "epsilon_share", settings.epsilon_decay is not None, "epsilon_decay is set"

    def frame(self, percept: Percept) -> Fields:
        """The arrays may be views of the percept."""
        groups, agents = self.task.groups, self.task.agents
        active = percept.active.all[:, agents]
        masks = [percept.action_mask[group.name].reshape(len(active), -1) for group in groups]
        mask = np.concatenate(masks, axis=1)
        if self.central and not active.all():
            mask = self._one_choice_for_the_absent(mask, active)
        return {
            "mask": mask.reshape(len(active), self.deciders, -1),
            "active": active,
            "monitor": np.zeros(active.shape, np.int16)
            if percept.monitor is None
            else percept.monitor.all[:, agents],
        }

    def frame_after(self, transition: Transition) -> Fields:
        """A copy of the frame that a step led to."""
        after: Fields = transition.after(self.frame)
        return after

    def record(self, transition: Transition) -> Fields:
        """What a step adds to its first frame. `action` (B, D, H) indexes each decider's A actions."""
        agents = self.task.agents
        choices = transition.actions[:, agents[self.owners], self._head_of_owner]
        return {
            "action": (choices.reshape(len(choices), self.deciders, -1) + self.bounds[:-1]).astype(np.int32),
            "reward": transition.reward[:, agents],
            "bootstrap": transition.bootstrap[:, agents],
            "present": transition.present[:, agents],
            "counted": transition.counted[:, agents],
            "ended": transition.ended,
            **(self._counterfactuals.record(transition) if self._counterfactuals else {}),
        }

    def outcomes(self, steps: Fields, after: Fields, limit: int | None = None) -> Outcomes:
        """The real version of some steps and, with `cer`, up to `limit` imagined ones."""
        parts = (steps["monitor"], after["monitor"], steps["reward"], steps["bootstrap"], steps["counted"])
        real = Outcomes(*(np.ascontiguousarray(part[None]) for part in parts))
        return self._counterfactuals.add_to(real, steps, limit) if self._counterfactuals else real

    def act(self, percept: Percept, starts: Array) -> Actions:
        self._before = self.keep_frame(frame := self.frame(percept))
        return self.choose(frame, self._actor_state, starts, self.epsilon)

    def keep_frame(self, frame: Fields) -> Fields:
        """What `learn` needs of the frame that it acted in."""
        return {name: part.copy() for name, part in frame.items()}

    def note_step(self, transition: Transition) -> None:
        self.log.add("epsilon", self.epsilon)
        self._episodes += int(transition.ended.sum())

    def actor(self, num_envs: int, seed: int) -> Actor:
        return ActorState(self, num_envs, seed)

    def explain(self, percept: Percept, starts: Array, actor: Actor | None = None) -> Explanation:
        frame, stand_in = self.frame(percept), ActorState(self, len(starts), 0)
        if isinstance(actor, ActorState):
            stand_in.load_state_dict(actor.state_dict())
        parts = self._by_group(self.scores(frame, stand_in, starts), frame["mask"])
        return {group.name: self.explain_scores(group, scores, mask) for group, scores, mask in parts}

    def explain_scores(self, group: Group, scores: Array, mask: Array) -> dict[str, Array]:
        q = np.where(mask, scores * self.reward_scale, -np.inf)
        best = np.maximum.reduceat(q, np.cumsum([0, *group.heads[:-1]]), axis=-1)
        return {"q": q, "value": np.where(np.isfinite(best), best, 0).sum(axis=-1)}

    def weights(self) -> dict[str, Array]:
        return self.values() | {name: array.copy() for name, array in self.statistics.items()}

    def load_weights(self, weights: Mapping[str, Array]) -> None:
        check_compatible(
            self.statistics, {name: weights[name] for name in self.statistics if name in weights}
        )
        self.load_values({name: array for name, array in weights.items() if name not in self.statistics})
        for name, array in self.statistics.items():
            array[...] = weights[name]

    def state_dict(self) -> Tree:
        return {
            "weights": self.weights(),
            "seat": self._actor_state.state_dict(),
            "random": to_tree(self._random),
            "episodes": self._episodes,
        }

    def load_state_dict(self, state: Tree) -> None:
        self.load_weights(state["weights"])
        self._actor_state.load_state_dict(state["seat"])
        self._random.bit_generator.state = from_tree(state["random"]).bit_generator.state
        self._episodes = state["episodes"]

    def choose(self, frame: Fields, actor_state: ActorState, starts: Array, epsilon: float) -> Actions:
        actions = dict[str, Any]()
        parts = self._by_group(self.scores(frame, actor_state, starts), frame["mask"])
        for (_, scores, mask), sampler in zip(parts, actor_state.samplers, strict=True):
            actions |= sampler.as_actions(sampler.best(scores, mask, epsilon))
        return actions

    def _by_group(self, scores: Array, mask: Array) -> Iterator[tuple[Group, Array, Array]]:
        """Each group's part of the deciders' scores and mask, as (B, n, actions)."""
        worlds, at = len(mask), 0
        scores, mask = scores.reshape(worlds, -1), mask.reshape(worlds, -1)
        for group in self.task.groups:
            shape = (worlds, len(group.agents), sum(group.heads))
            columns = slice(at, at := at + shape[1] * shape[2])
            yield group, scores[:, columns].reshape(shape), mask[:, columns].reshape(shape)

    def _one_choice_for_the_absent(self, mask: Array, active: Array) -> Array:
        """Their actions change nothing, and would only split the experience of the joint action."""
        earlier = np.cumsum(mask, axis=1) - mask
        first = earlier == np.repeat(earlier[:, self.bounds[:-1]], self.heads, axis=1)
        kept: Array = mask & (first | active[:, np.repeat(self.owners, self.heads)])
        return kept
