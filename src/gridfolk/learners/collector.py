"""The act, step and learn loop: learners playing one batch together."""

import inspect
import time
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gridfolk._base.errors import is_users_file
from gridfolk._base.trees import Tree, UnstorableError
from gridfolk.assembly import Batch
from gridfolk.engine import Array
from gridfolk.learners.contract import Actor, Learner
from gridfolk.learners.state import pack, unpack
from gridfolk.learners.transition import Transition
from gridfolk.learners.transition_builder import TransitionBuilder
from gridfolk.plugins import SharedState, contract_error


class Frozen(NamedTuple):
    """A fixed policy, and the agents that it plays. It wins over a learner of the same group."""

    actor: Actor
    agents: Sequence[int]


class Collector:
    """Steps a batch with its learners' actions, and tells them what followed. It resets the batch first.

    Every agent must belong to a learner's groups or be frozen. `seconds` says where the time has gone.
    """

    def __init__(self, batch: Batch, learners: Sequence[Learner], frozen: Sequence[Frozen] = ()) -> None:
        self.batch, self.learners, self._frozen = batch, list(learners), frozen
        self.steps_done = 0
        self.seconds = {"act": 0.0, "world": 0.0, "learn": 0.0}
        learning = np.zeros(len(batch.spec.agents), bool)
        for learner in learners:
            learning[learner.task.agents] = True
        for fixed in frozen:
            learning[list(fixed.agents)] = False
        self._transitions = TransitionBuilder(batch, learners, learning)
        self._starts = np.ones(batch.num_envs, bool)
        self._cut_short = np.zeros(batch.num_envs, bool)
        self._altered = np.zeros(batch.num_envs, bool)
        self._shared_state = SharedState(*learners)
        batch.reset()

    def step(self) -> Transition:
        """Play one step in every world. The result is valid until the next call."""
        began = time.perf_counter()
        self._start_episodes()
        self._transitions.note_states(self.batch.latest)
        actions = self._choose()
        chosen = time.perf_counter()
        step = self.batch.step(actions)
        stepped = time.perf_counter()
        transition = self._transitions.transition(step, self._altered.copy())
        self.steps_done += self.batch.num_envs
        for learner in self.learners:
            learner.steps_done = self.steps_done
            learner.learn(transition)
        self._starts = transition.ended.copy()
        self._cut_short = transition.ended & ~step.done
        self.seconds["act"] += chosen - began
        self.seconds["world"] += stepped - chosen
        self.seconds["learn"] += time.perf_counter() - stepped
        return transition

    def state_dict(self) -> Tree:
        """All that training depends on, worlds included. Frozen actors are left out."""
        self._shared_state.warn_of_changes()
        return {
            "steps_done": self.steps_done,
            "batch": self.batch.snapshot(),
            "episodes": np.stack([self._starts, self._cut_short, self._altered]),
            "payments": self._transitions.state_dict(),
            "learners": [_saved(learner) for learner in self.learners],
        }

    def load_state_dict(self, state: Tree) -> None:
        self.steps_done = state["steps_done"]
        self.batch.restore(state["batch"])
        self._starts, self._cut_short, self._altered = state["episodes"].copy()
        self._transitions.load_state_dict(state["payments"])
        for learner, saved in zip(self.learners, state["learners"], strict=True):
            learner.steps_done = self.steps_done
            learner.load_state_dict(unpack(saved["packed"]) if "packed" in saved else saved["own"])
            learner.log.load_state_dict(saved["log"])

    def _start_episodes(self) -> None:
        if not self._starts.any():
            return
        if self._cut_short.any():
            self.batch.reset(where=self._cut_short)
        self._altered[self._starts] = False
        for learner in self.learners:
            if (altered := learner.alter_starts(self._starts)) is not None:
                self._altered |= altered

    def _choose(self) -> dict[str, Array]:
        percept, actions = self.batch.latest, dict[str, Array]()
        for learner in self.learners:
            actions.update(learner.act(percept, self._starts))
        for fixed in self._frozen:
            for name, frozen_actions in fixed.actor(percept, self._starts).items():
                group = self.batch.groups[name]
                played = np.isin(range(group.members.start, group.members.stop), fixed.agents)
                played = played[:, None] if group.multi_head else played
                actions[name] = np.where(played, frozen_actions, actions.get(name, frozen_actions))
        return actions


def _saved(learner: Learner) -> Tree:
    state, log = learner.state_dict(), learner.log.state_dict()
    if not is_users_file(inspect.unwrap(learner.state_dict).__code__.co_filename):
        return {"own": state, "log": log}
    try:
        return {"packed": pack(state), "log": log}
    except UnstorableError as error:
        raise contract_error(learner.state_dict, f"gave a {error}, which a checkpoint cannot store") from None
