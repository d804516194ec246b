"""Q-learning without a replay or a target network (PQN; Gallici et al. 2024).

It plays `n_steps` of every world, learns from them, and throws them away. LayerNorm keeps that stable.

    G[t] = r[t] + gamma * c[t] * (lambda * G[t+1] + (1 - lambda) * V[t+1])

V is the best legal Q as it was while acting, and c is 0 where a return ends. At the end of an episode or a
rollout the bracket is V of what the step led to. The loss is the squared error of Q(a[t]) against G[t].

Departures: a time limit does not end a return; inputs have no BatchNorm; rewards are divided by the largest
of the first rollout, if that is above 1, and multiplied by `reward_multiplier`. A relabelled step is
off-policy, so `cer` uses one-step targets.

Metrics: `loss` is in those scaled units. `value` is the mean Q of the actions taken, in the world's units.
"""

from abc import abstractmethod
from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from gridfolk._base.trees import Tree
from gridfolk.assembly import Percept
from gridfolk.engine import Array, Calls
from gridfolk.learners.contract import Task, Unused
from gridfolk.learners.inputs import Encoder, Fields, StateEncoder
from gridfolk.learners.models.backends import (
    backend_notes,
    group_encoder,
    make_model,
    settle_network,
    unused_network_settings,
)
from gridfolk.learners.models.contract import Adam, Loss, NetworkSpec, Tile
from gridfolk.learners.q.base import ActorState, QLearner
from gridfolk.learners.q.counterfactual import IMAGINED_VERSIONS, Outcomes
from gridfolk.learners.q.pqn import loss
from gridfolk.learners.q.settings import REPLAY_KEYS, TabularSettings, TraceSettings, keys_of_form
from gridfolk.learners.q.sizes import require_few_outputs
from gridfolk.learners.rollout import Rollout, advantages, minibatches, notes_without_update
from gridfolk.learners.transition import Transition

OUTPUT_GAIN = 0.1


class Appraisal(NamedTuple):
    scores: Array
    """float32 (B, D, A), as `QLearner.scores` gives."""
    values: Array
    """float32 (B, n): V for each agent."""


class RolloutLearner(QLearner):
    """A subclass's constructor calls `make_network`. Its Q of an action is a weighted sum of some outputs."""

    settings: TraceSettings

    def __init__(self, task: Task, settings: TraceSettings) -> None:
        super().__init__(task, settings := settle_network(task, settings))
        self.notes += backend_notes(self)
        self.state = StateEncoder(task.batch) if self.needs_state(settings) else None
        self.inputs = self.make_inputs()
        self.rollout = Rollout(settings.n_steps)
        # Episodes of one length stay in step, so a rollout would show only a few values of the time left.
        self.learns_after_verdict = False
        self._scale = self.statistics["reward_scale"] = np.full(1, 1 / settings.reward_multiplier)
        # Loaded weights may have had another.
        self._multiplier = self.statistics["reward_multiplier"] = np.full(
            1, float(settings.reward_multiplier)
        )
        self._updates = 0
        self.width = 1 if settings.share and not self.as_team else self.deciders
        imagined = min(self._counterfactuals.versions, IMAGINED_VERSIONS) if self._counterfactuals else 0
        self._versions = ["", *(f"cer{version}_" for version in range(imagined))]
        self._needs_every_step = settings.recurrent or self.execution == "centralised" or bool(imagined)
        self._skips = settings.skip_forced_steps and not self._needs_every_step and task.group.masked

    @classmethod
    def settled(cls, task: Task, settings: Any) -> Any:
        return settle_network(task, settings)

    @classmethod
    def preferred_envs(cls, settings: Any) -> int:
        return 64 if settings.uses_replay else 256

    @abstractmethod
    def appraise(self, outputs: Array, mask: Array, actor_state: ActorState | None, real: Array) -> Appraisal:
        """Of outputs (B, D, size). Their monitor state may be imagined, and `real` are the real one's."""

    @abstractmethod
    def cells(self, steps: Fields) -> Array:
        """(steps, B, D, terms): the outputs that make up the Q of the actions taken."""

    def make_inputs(self) -> Encoder | StateEncoder:
        return StateEncoder(self.task.batch) if self.central else group_encoder(self.task, self.settings)

    def make_network(self, outputs: int, terms: Array, remedy: str, **others: NetworkSpec) -> None:
        """`terms` is (values of one decider, terms): the weight of each of the `cells` in each value."""
        require_few_outputs(outputs, remedy)
        settings, seed = self.settings, self.task.seed_for("weights")
        copies, gains = 1 if settings.share else self.deciders, (OUTPUT_GAIN,) * outputs
        spec = NetworkSpec(
            self.inputs, gains, settings.hidden_layers, seed, settings.lr, copies, layer_norm=True
        )
        specs, adam = {"network": spec, **others}, Adam(weight_decay=settings.weight_decay)
        self.model = make_model(self, specs, adam)
        self._played = make_model(self, specs, adam) if settings.averaging else self.model
        self._terms = np.ascontiguousarray(terms, np.float32)
        # Imagined errors are averaged over all samples, or a few would weigh as much as all the real ones.
        self.losses = tuple(
            Loss(
                tuple(specs),
                partial(self.loss_calls, version=version),
                "useful" if version else "counted",
                version,
            )
            for version in self._versions
        )

    def loss_calls(self, tile: Tile, steps: Fields, version: str) -> Calls:
        outputs, gradients = tile.outputs["network"], tile.gradients["network"]
        taken, slopes = np.zeros((2, len(outputs) * len(self._terms), outputs.shape[1]), np.float32)
        yield loss.taken_values, outputs, steps["cells"], self._terms, taken
        yield from self.error_calls(tile, steps, version, taken, slopes)
        yield loss.taken_gradient, slopes, steps["cells"], self._terms, gradients

    def error_calls(self, tile: Tile, steps: Fields, version: str, taken: Array, slopes: Array) -> Calls:
        """From the values `taken`, (values of a sample, samples), to their `slopes`."""
        target, counted = (steps[version + name].reshape(-1, len(taken)) for name in ("target", "counted"))
        yield loss.squared_error, taken, target, counted, tile.share, slopes, tile.sums

    def learned_values(self, values: Array, frame: Fields, into: Rollout | None) -> Array:
        """What targets look ahead to, from each agent's V. `into` is as in `Model.predict`."""
        return values

    def targets(self, steps: Fields) -> Array:
        returns: Array = advantages(steps, self.settings.gamma, self.settings.q_lambda) + steps["value"]
        return returns

    def learned_outcomes(self, outcomes: Outcomes) -> Outcomes:
        return outcomes

    def frame(self, percept: Percept) -> Fields:
        return (
            super().frame(percept)
            | self.inputs.fields(percept)
            | (self.state.fields(percept) if self.state else {})
        )

    def scores(self, frame: Fields, actor_state: ActorState, starts: Array) -> Array:
        memory, rollout, wanted = actor_state.memory, self.rollout, None
        if self.settings.recurrent:
            blank = self.model.blank_memory(("network",), len(starts), self.deciders)
            memory = blank if memory is None else memory * ~starts[:, None, None]
        if not actor_state.training:
            outputs, actor_state.memory = self._played.predict(
                self.inputs.sources(frame), ("network",), memory
            )
            return self.appraise(outputs["network"], frame["mask"], actor_state, outputs["network"]).scores
        if self._skips:
            # A rollout's last step looks ahead to the next one's first, so those are valued too.
            valued = actor_state.samplers[0].has_choice(frame["mask"]) | (rollout.filled == 0)
            if self.as_team:
                valued = np.asarray(valued.any(axis=1, keepdims=True))
            rollout.put(valued=valued)
            wanted = np.broadcast_to(valued, frame["mask"].shape[:2])
        if memory is not None:
            rollout.put(memory=memory, starts=np.broadcast_to(starts[:, None], memory.shape[:2]))
        outputs, actor_state.memory = self.model.predict(
            self.inputs.sources(frame), ("network",), memory, wanted, rollout
        )
        scores, values = self.appraise(outputs["network"], frame["mask"], actor_state, outputs["network"])
        rollout.put(
            value=self.learned_values(values, frame, rollout), mask=frame["mask"], active=frame["active"]
        )
        return scores

    def keep_frame(self, frame: Fields) -> Fields:
        """The rollout holds the inputs already. Only imagining needs more."""
        return super().keep_frame(frame) if self._counterfactuals else {}

    def learn(self, transition: Transition) -> None:
        self.note_step(transition)
        rollout, step = self.rollout, self.record(transition)
        last = rollout.filled + 1 == rollout.steps
        monitors = np.zeros((1, 0), np.int16)
        real = Outcomes(monitors, monitors, step["reward"], step["bootstrap"], step["counted"])
        _, _, reward, bootstrap, counted = self.learned_outcomes(real)
        last_value = np.zeros_like(reward)
        if len(worlds := rollout.looking_ahead(transition.ended, bootstrap)):
            last_value[worlds] = self._values_after(transition.after(self.frame, worlds), worlds)[0]
        learned = {"reward": reward, "bootstrap": bootstrap, "counted": counted, "last_value": last_value}
        rollout.put(**step | learned | {"ended": transition.ended[:, None]})
        if self._counterfactuals:
            self._imagine(self._before | step, self.frame_after(transition))
        rollout.filled += 1
        if last:
            rollout.filled = 0
            self._update(rollout.arrays)

    def unused_settings(self) -> Unused:
        yield from super().unused_settings()
        yield keys_of_form(TabularSettings), True, "values are kept in a network"
        yield REPLAY_KEYS, True, "replay is off"
        yield from unused_network_settings(self.inputs, self.deciders, self.settings)
        yield "q_lambda", self.settings.n_steps == 1, "n_steps is 1"
        yield "skip_forced_steps", self._needs_every_step, "a GRU, cer and central play need every step"
        yield "skip_forced_steps", not self.task.groups[0].masked, "the world masks no action"

    def closing_notes(self) -> list[str]:
        return [] if self._updates else notes_without_update(self)

    def values(self) -> dict[str, Array]:
        return self._played.weights()

    def load_values(self, values: Mapping[str, Array]) -> None:
        for model in {self.model, self._played}:
            model.load_weights(values)

    def state_dict(self) -> Tree:
        return {
            **super().state_dict(),
            "online": self.model.weights(),
            "optimiser": self.model.optimiser_state(),
            "rollout": self.rollout.state_dict(),
            "updates": self._updates,
        }

    def load_state_dict(self, state: Tree) -> None:
        super().load_state_dict(state)
        self.model.load_weights(state["online"])
        self.model.load_optimiser_state(state["optimiser"])
        self.rollout.load_state_dict(state["rollout"])
        self._updates = state["updates"]

    def _values_after(
        self, frame: Fields, worlds: Array | slice, real: Array | None = None
    ) -> tuple[Array, Array]:
        """What targets look ahead to in a frame that a step led to, and the outputs there."""
        memory = self._actor_state.memory
        outputs = self.model.predict(
            self.inputs.sources(frame), ("network",), None if memory is None else memory[worlds]
        )[0]["network"]
        values = self.appraise(outputs, frame["mask"], None, outputs if real is None else real).values
        return self.learned_values(values, frame, None), outputs

    def _imagine(self, step: Fields, after: Fields) -> None:
        """Keep the step's other versions, each with the value of what it would have led to."""
        rollout, outcomes = self.rollout, self.outcomes(step, after, IMAGINED_VERSIONS)
        real = self._values_after(after, slice(None))[1].copy()
        for version, *parts in list(zip(self._versions, *self.learned_outcomes(outcomes), strict=True))[1:]:
            monitor, next_monitor, reward, bootstrap, counted = parts
            frame = self._with_monitors(step, monitor)
            for name, spec in self.model.specs.items():
                self.model.keep(spec.inputs.sources(frame), (name,), rollout, version)
            future = self._values_after(self._with_monitors(after, next_monitor), slice(None), real)[0]
            kept = {
                "reward": reward,
                "future": bootstrap * future,
                "counted": np.broadcast_to(counted, reward.shape),
            }
            rollout.put(**{version + name: array for name, array in kept.items()})

    def _with_monitors(self, frame: Fields, states: Array) -> Fields:
        frame = frame | {"monitor": states}
        if "monitors" in frame:
            frame["monitors"] = frame["monitors"].copy()
            frame["monitors"][:, self.task.agents] = states
        return frame

    def _update(self, steps: Fields) -> None:
        settings, rollout = self.settings, self.rollout
        if self._skips:
            steps["counted"] &= steps["valued"]
        useful = np.any([steps[f"{version}counted"] for version in self._versions], axis=0)
        if not useful.any():
            return
        if not self._updates:
            largest = float(np.abs(steps["reward"]).max())
            self._scale *= self._multiplier / settings.reward_multiplier
            self._multiplier[0] = settings.reward_multiplier
            np.maximum(self._scale, largest / settings.reward_multiplier, out=self._scale)
        steps["reward"] /= self.reward_scale
        rollout.put_all(target=self.targets(steps), cells=self.cells(steps).astype(np.uint32))
        for version in self._versions[1:]:
            target = (
                steps[f"{version}reward"] / self.reward_scale + settings.gamma * steps[f"{version}future"]
            )
            rollout.put_all(**{f"{version}target": target.astype(np.float32)}, useful=useful)
        useful = np.broadcast_to(useful[..., :1] if self.central else useful, steps["mask"].shape[:3])
        size = settings.minibatch_size * self.deciders // len(self.task.agents)
        equal = settings.backend != "native"
        sums = [
            self.model.update(rollout, rows, self.width, self.losses, self.progress)[0]
            for _ in range(settings.epochs)
            for rows in minibatches(useful, settings.chunk, self.width, size, self._random, equal)
        ]
        self.log_sums(np.mean(sums, axis=0))
        self._updates += 1
        if settings.averaging:
            average, share = self._played.weights(), max(settings.averaging, 1 / self._updates)
            for name, weights in self.model.weights().items():
                self.model.blend(average[name], weights, share)
            self._played.load_weights(average)

    def log_sums(self, means: Array) -> None:
        self.log.add("loss", means[loss.LOSS])
        self.log.add("value", means[loss.VALUE] * self.reward_scale)
