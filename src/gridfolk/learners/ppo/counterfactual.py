"""Counterfactual experience for PPO, whose actor may learn only from what it really did.

Some episodes start with their monitors in a random undecided state, and are then really played. And the
critic alone replays each step from one other undecided state v, weighted by how much likelier the action
was there. `cer_capped` is the share of those weights that reach the cap, which biases the critic.
"""

from collections.abc import Callable

import numpy as np

from gridfolk.engine import Array, as_rows
from gridfolk.learners.counterfactual import undecided_states
from gridfolk.learners.inputs import Fields
from gridfolk.learners.ppo.base import PpoBase
from gridfolk.learners.rollout import Rollout
from gridfolk.learners.transition import Transition

_LARGEST_WEIGHT = 10.0


class CounterfactualStarts:
    def __init__(
        self,
        learner: PpoBase,
        random: np.random.Generator,
        importance: Callable[[PpoBase, Array, Fields], Array],
    ) -> None:
        self._undecided, self._importance = undecided_states(learner), importance
        assert learner.task.batch.objective is not None
        self._learner, self._objective, self._random = learner, learner.task.batch.objective, random

    def alter_starts(self, starts: Array) -> Array:
        learner, arrays = self._learner, self._learner.task.batch.arrays
        chosen = starts & (self._random.random(len(starts)) < learner.settings.cer_starts * learner.fade)
        rows = as_rows(np.flatnonzero(chosen))
        states = arrays.monitor[rows]
        allowed = np.broadcast_to(self._undecided, (len(rows), *self._undecided.shape))
        states[:, learner.group.members] = self._draw(allowed)
        self._objective.start_in(arrays, rows, states)
        chosen[rows] = states.any(axis=1)
        return chosen

    def imagine_choice(self, rollout: Rollout, fields: Fields, memory: Array | None) -> None:
        """After an action: draw each agent's v, and weigh the action under it."""
        learner = self._learner
        others = self._undecided & (fields["monitor"][..., None] != np.arange(self._undecided.shape[1]))
        states = self._draw(others)
        logits = learner.predict(fields | {"monitor": states}, memory, None, rollout, "cer_").logits
        now = {name: array[rollout.filled] for name, array in rollout.arrays.items()}
        rollout.put(cer_state=states, cer_weight=self._importance(learner, logits, now) * others.any(axis=-1))

    def imagine_outcome(self, rollout: Rollout, transition: Transition, memory: Array | None) -> None:
        """After the step: the critic's one-step target from v."""
        learner, members, step = self._learner, self._learner.group.members, transition.step
        states, weight = (rollout.arrays[name][rollout.filled] for name in ("cer_state", "cer_weight"))
        letters = learner.task.batch.arrays.letter[:, members]
        after, reward, bootstrap = self._objective.imagine(
            learner.task.agents, states, letters, step.terminated[:, None], step.truncated[:, None]
        )
        fields = transition.after(learner.inputs.fields) | {"monitor": after}
        future = learner.settings.gamma * bootstrap * learner.predict(fields, memory).value
        weight *= transition.present[:, members]
        learner.log.add("cer_capped", (weight > _LARGEST_WEIGHT).sum(), (weight > 0).sum())
        np.minimum(weight, _LARGEST_WEIGHT, out=weight)
        rollout.put(cer_target=(transition.other_reward[:, members] + reward + future).astype(np.float32))

    def _draw(self, allowed: Array) -> Array:
        """A uniformly random true index along the last axis, or 0 where there is none."""
        return np.argmax(self._random.random(allowed.shape) * allowed, axis=-1).astype(np.int16)
