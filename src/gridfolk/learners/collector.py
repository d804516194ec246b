"""The act, step and learn loop: learners playing one batch together."""

import inspect
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from gridfolk._base.errors import is_users_file
from gridfolk._base.trees import Tree, UnstorableError
from gridfolk.assembly import Batch
from gridfolk.engine import Array, running_time
from gridfolk.learners.contract import Learner
from gridfolk.learners.state import pack, unpack
from gridfolk.learners.transition import Transition
from gridfolk.learners.transition_builder import TransitionBuilder, seated
from gridfolk.plugins import SharedState, contract_error
from gridfolk.policies import PolicyMap, Seating


class Collector:
    """Steps a batch with its learners' actions, and tells them what followed. It resets the batch first.

    Every agent must be a learner's or have a fixed policy in `seating`. A learner chooses for its whole
    groups, and only its choices for the seats that it holds are played and counted. `seconds` says where
    the time has gone.
    """

    def __init__(self, batch: Batch, learners: Sequence[Learner], seating: Seating | None = None) -> None:
        self.batch, self.learners = batch, list(learners)
        self._playing = [learner for learner in learners if learner.task.seats != ()]
        if seating is None and any(learner.task.seats is not None for learner in learners):
            seating = PolicyMap(batch.spec).actor(batch.num_envs, 0)
        self.seating = seating
        self.steps_done = 0
        self.seconds = {"act": 0.0, "world": 0.0, "learn": 0.0}
        learning = seating.open if seating else np.ones((batch.num_envs, len(batch.spec.agents)), bool)
        self._transitions = TransitionBuilder(batch, self._playing, learning)
        self._starts = np.ones(batch.num_envs, bool)
        self._cut_short = np.zeros(batch.num_envs, bool)
        self._altered = np.zeros(batch.num_envs, bool)
        self._shared_state = SharedState(*learners)
        batch.reset()

    def step(self) -> Transition:
        """Play one step in every world. The result is valid until the next call."""
        began = running_time()
        if self.seating:
            self.seating.draw(self._starts)
        self._start_episodes()
        self._transitions.note_states(self.batch.latest)
        actions = self._choose()
        chosen = running_time()
        step = self.batch.step(actions)
        stepped = running_time()
        transition = self._transitions.transition(step, self._altered.copy())
        self.steps_done += self.batch.num_envs
        for learner in self._playing:
            learner.steps_done = self.steps_done
            learner.learn(transition if learner.task.seats is None else _of_seats(transition, learner))
        self._starts = transition.ended.copy()
        self._cut_short = transition.ended & ~step.done
        self.seconds["act"] += chosen - began
        self.seconds["world"] += stepped - chosen
        self.seconds["learn"] += running_time() - stepped
        return transition

    def state_dict(self) -> Tree:
        """All that training depends on, worlds included."""
        self._shared_state.warn_of_changes()
        return {
            "steps_done": self.steps_done,
            "batch": self.batch.snapshot(),
            "episodes": np.stack([self._starts, self._cut_short, self._altered]),
            "payments": self._transitions.state_dict(),
            "learners": [_saved(learner) for learner in self.learners],
            "seating": self.seating and self.seating.state_dict(),
        }

    def load_state_dict(self, state: Tree) -> None:
        self.steps_done = state["steps_done"]
        self.batch.restore(state["batch"])
        self._starts, self._cut_short, self._altered = state["episodes"].copy()
        self._transitions.load_state_dict(state["payments"])
        if self.seating:
            self.seating.load_state_dict(state["seating"])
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
        for learner in self._playing:
            if (altered := learner.alter_starts(self._starts)) is not None:
                self._altered |= altered

    def _choose(self) -> dict[str, Array]:
        step, seating, actions = self.batch.latest, self.seating, dict[str, Array]()
        for learner in self._playing:
            actions.update(chosen := learner.act(step, self._starts))
            if seating:
                for group in learner.task.groups:
                    columns = [
                        agent - group.first for agent in learner.task.trained if agent in group.indices
                    ]
                    seating.actions[group.name][:, columns] = np.asarray(chosen[group.name])[:, columns]
        if seating is None:
            return actions
        seating.play(step, self._starts)
        return seating.actions


def _of_seats(transition: Transition, learner: Learner) -> Transition:
    present, counted = seated(transition.present, learner), seated(transition.counted, learner)
    return replace(transition, present=present, counted=counted)


def _saved(learner: Learner) -> Tree:
    state, log = learner.state_dict(), learner.log.state_dict()
    if not is_users_file(inspect.unwrap(learner.state_dict).__code__.co_filename):
        return {"own": state, "log": log}
    try:
        return {"packed": pack(state), "log": log}
    except UnstorableError as error:
        raise contract_error(learner.state_dict, f"gave a {error}, which a checkpoint cannot store") from None
