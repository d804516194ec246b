"""Counterfactual experience for PPO, whose actor may learn only from what it really did.

Some episodes start with their monitors in a random undecided state, and are then really played. And the
critic alone replays each step from one other undecided state v, weighted by how much likelier the action
was there. `cer_capped` is the share of those weights that reach the cap, which biases the critic.
"""

import numpy as np
import torch
from torch import Tensor

from gridfolk.assembly import Percept
from gridfolk.engine import Array, as_rows
from gridfolk.learners.counterfactual import undecided_states
from gridfolk.learners.ppo.base import PpoBase
from gridfolk.learners.ppo.loss import log_prob_and_entropy
from gridfolk.learners.ppo.rollout import Rollout
from gridfolk.learners.transition import Transition

_LARGEST_WEIGHT = 10.0


class CounterfactualStarts:
    def __init__(self, learner: PpoBase, random: np.random.Generator) -> None:
        self._undecided = undecided_states(learner)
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

    def imagine_choice(self, rollout: Rollout, percept: Percept, memory: Tensor | None) -> None:
        """After an action: draw each agent's v, and weigh the action under it."""
        learner, now = self._learner, {name: array[rollout.filled] for name, array in rollout.arrays.items()}
        assert percept.monitor is not None
        real = percept.monitor[learner.group.name]
        others = self._undecided & (real[..., None] != np.arange(self._undecided.shape[1]))
        states, vectors = self._draw(others), now["inputs"].copy()
        learner.inputs.set_monitor(vectors, states)
        tensor = learner.model.actor.tensor
        mask = tensor(now["mask"]) if "mask" in now else None
        logits = learner.predict(vectors, memory).logits
        log_prob, _ = log_prob_and_entropy(logits, mask, tensor(now["actions"]), learner.group.heads)
        weight = np.exp(log_prob.cpu().numpy() - now["log_prob"]) * others.any(axis=-1)
        rollout.put(cer_state=states, cer_inputs=vectors, cer_weight=weight)

    def imagine_outcome(self, rollout: Rollout, transition: Transition, memory: Tensor | None) -> None:
        """After the step: the critic's one-step target from v."""
        learner, members, step = self._learner, self._learner.group.members, transition.step
        states, weight, inputs = (
            rollout.arrays[name][rollout.filled] for name in ("cer_state", "cer_weight", "cer_inputs")
        )
        letters = learner.task.batch.arrays.letter[:, members]
        after, reward, bootstrap = self._objective.imagine(
            learner.task.agents, states, letters, step.terminated[:, None], step.truncated[:, None]
        )
        vectors = learner.encode(transition.after(learner.fields), np.empty_like(inputs))
        learner.inputs.set_monitor(vectors, after)
        future = (
            learner.settings.gamma * bootstrap * learner.as_return(learner.predict(vectors, memory).value)
        )
        weight *= transition.present[:, members]
        learner.log.add("cer_capped", (weight > _LARGEST_WEIGHT).sum(), (weight > 0).sum())
        np.minimum(weight, _LARGEST_WEIGHT, out=weight)
        rollout.put(cer_target=(transition.other_reward[:, members] + reward + future).astype(np.float32))

    def critic_loss(self, batch: dict[str, Tensor], memory: Tensor | None, starts: Tensor | None) -> Tensor:
        value = self._learner.model(batch["cer_inputs"], memory, starts).value
        weight = batch["cer_weight"]
        return torch.sum(weight * (value - batch["cer_target"]).square()) / (weight > 0).sum().clamp(min=1)

    def _draw(self, allowed: Array) -> Array:
        """A uniformly random true index along the last axis, or 0 where there is none."""
        return np.argmax(self._random.random(allowed.shape) * allowed, axis=-1).astype(np.int16)
