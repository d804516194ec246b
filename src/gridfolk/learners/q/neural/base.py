"""What the neural Q-learners share: a replay, a target network, and when to train (Mnih et al. 2015).

Rewards are divided by the largest one met before the first update, if that is above 1, so that the same
settings suit any world. With a GRU, samples are sequences whose memory starts at zero, `burn_in` steps
before the first that counts.

Metrics: `loss` is the algorithm's own, in those scaled units. `value` is the mean estimate of the return
for the actions taken, in the world's units.
"""

import copy
import itertools
from abc import abstractmethod
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from gridfolk._base.trees import Tree
from gridfolk.assembly import Percept
from gridfolk.engine import Array
from gridfolk.learners.contract import NO_SAMPLES, Task, Unused, never_updated
from gridfolk.learners.inputs import Fields, StateEncoder
from gridfolk.learners.models.backends import (
    backend_notes,
    group_encoder,
    settle_network,
    unused_network_settings,
)
from gridfolk.learners.models.contract import MASKED, NetworkSpec
from gridfolk.learners.models.pytorch.network import Network, load_weights_into, weights_of
from gridfolk.learners.models.pytorch.optimiser import Optimiser
from gridfolk.learners.q.base import ActorState, QLearner
from gridfolk.learners.q.counterfactual import IMAGINED_VERSIONS, Outcomes
from gridfolk.learners.q.neural.replay import Replay
from gridfolk.learners.q.settings import TRACE_KEYS, ReplaySettings, TabularSettings, keys_of_form
from gridfolk.learners.q.sizes import require_few_outputs
from gridfolk.learners.transition import Transition

_DEFAULT_WARM_UP = 5000
_FEWEST_COPIES = 300


class Sample(NamedTuple):
    """V versions of M sequences of T steps. Without a GRU, T is 1."""

    steps: Fields
    after: Fields
    """Arrays (T, M, ...)."""
    outcomes: Outcomes
    """Arrays (V, T, M, n), with scaled rewards."""
    outputs: Tensor
    """(V, T, M, D, outputs): the network's, and the only ones with a gradient."""
    choosing: Tensor
    valuing: Tensor
    """The outputs after each step: those that pick the next action, and the target network's."""


class NeuralLearner(QLearner):
    """A subclass's constructor calls `make_network`. A `central` one reads the global state."""

    settings: ReplaySettings

    def __init__(self, task: Task, settings: ReplaySettings) -> None:
        super().__init__(task, settings := settle_network(task, settings))
        self.notes += backend_notes(self)
        self._encoder = None if self.central else group_encoder(task, settings)
        self.state = StateEncoder(task.batch) if self.needs_state(settings) else None
        self._burn_in, self._length = (
            (settings.burn_in, settings.sequence_length) if settings.recurrent else (0, 1)
        )
        window = self._burn_in + self._length + 1
        self._replay = Replay(task.batch.num_envs, settings.buffer_size, self._frame_bytes(), window)
        self._warm_up = settings.min_replay_size or min(_DEFAULT_WARM_UP, task.steps // 10)
        # A reward travels one step back with each copy, so even a short run needs many.
        updates = task.steps * settings.replay_ratio / settings.batch_size
        self._copy_interval = settings.target_update_interval or int(
            np.clip(updates / _FEWEST_COPIES, 5, 200)
        )
        self._scale = self.statistics["reward_scale"] = np.ones(1)
        self._updates, self._owed = 0, 0.0

    @classmethod
    def settled(cls, task: Task, settings: ReplaySettings) -> ReplaySettings:
        return settle_network(task, settings)

    @abstractmethod
    def loss(self, sample: Sample) -> Tensor: ...

    def make_network(self, outputs: int, remedy: str, **others: nn.Module) -> None:
        """`others` train with the network, and have target copies too."""
        require_few_outputs(outputs, remedy)
        inputs, copies = self._encoder or self.state, 1 if self.settings.share else self.deciders
        assert inputs is not None
        settings, seed = self.settings, self.task.seed_for("weights")
        spec = NetworkSpec(inputs, (0.1,) * outputs, settings.hidden_layers, seed, settings.lr, copies)
        self.network = Network(spec, settings)
        self.online = nn.ModuleDict({"network": self.network, **others}).to(self.network.device)
        self.target = copy.deepcopy(self.online).requires_grad_(False)
        self._played = copy.deepcopy(self.target) if self.settings.averaging else self.online
        self._optimiser = Optimiser(
            torch.optim.AdamW, [self.online], [settings.lr], settings, weight_decay=settings.weight_decay
        )

    def tensor(self, array: Array) -> Tensor:
        return self.network.tensor(array)

    def frame(self, percept: Percept) -> Fields:
        frame = super().frame(percept)
        for inputs in (self._encoder, self.state):
            frame |= inputs.fields(percept) if inputs else {}
        return frame

    def encode_state(self, frames: Fields, monitors: Array) -> Array:
        """float32 (V, ..., size): the global state, with V versions of the learner's own monitors."""
        assert self.state is not None
        fields = frames | {"state": _repeated(frames["state"], len(monitors))}
        if "monitors" in frames:
            fields["monitors"] = _repeated(frames["monitors"], len(monitors)).copy()
            fields["monitors"][..., self.task.agents] = monitors
        return self.state.vectors(self.state.sources(fields))[..., 0, :]

    @torch.no_grad()
    def predict(self, frame: Fields, actor_state: ActorState, starts: Array) -> Tensor:
        """(B, D, outputs) for worlds in play. It moves the seat's memory on."""
        memory = self.network.blank_memory(len(starts), self.deciders)
        memory = memory if actor_state.memory is None else self.tensor(actor_state.memory)
        vectors = self._encode(frame, frame["monitor"][None])
        network = (self.online if actor_state.training else self._played)["network"]
        outputs, memory = network(vectors, memory, self.tensor(starts[None]))
        actor_state.memory = None if memory is None else memory.cpu().numpy()
        return outputs[0]

    def mean_over(self, counted: Array, values: Tensor) -> Tensor:
        return (values * self.tensor(counted)).sum() / max(int(counted.sum()), 1)

    def td_loss(self, outcomes: Outcomes, taken: Tensor, future: Tensor, squared: bool = False) -> Tensor:
        """The Huber or squared error of the values of the actions `taken`, against one-step targets."""
        target = self.tensor(outcomes.reward) + self.tensor(self.settings.gamma * outcomes.bootstrap) * future
        errors = (functional.mse_loss if squared else functional.huber_loss)(taken, target, reduction="none")
        self.log.add("value", self.mean_over(outcomes.counted, taken.detach()).item() * self.reward_scale)
        return self.mean_over(outcomes.counted, errors)

    def learn(self, transition: Transition) -> None:
        self.note_step(transition)
        step, after = self._before | self.record(transition), self.frame_after(transition)
        settings = self.settings
        self._replay.add(step, after, step["present" if self._counterfactuals else "counted"].max(axis=1))
        if not self._updates:
            np.maximum(self._scale, np.abs(step["reward"]).max(), out=self._scale)
        if self.steps_done >= self._warm_up:
            self._owed += settings.replay_ratio * len(step["ended"]) / settings.batch_size
        updates, self._owed = divmod(self._owed, 1)
        if updates and len(places := self._replay.useful_places()):
            for _ in range(int(updates)):
                self._update(self._random.choice(places, max(settings.batch_size // self._length, 1)))

    def unused_settings(self) -> Unused:
        yield from super().unused_settings()
        yield keys_of_form(TabularSettings), True, "values are kept in a network"
        yield TRACE_KEYS, True, "replay is on"
        yield (
            "sequence_length burn_in",
            not self.settings.recurrent,
            "there is no GRU without recurrent: true",
        )
        inputs = self._encoder or self.state
        assert inputs is not None
        yield from unused_network_settings(inputs, self.deciders, self.settings)

    def closing_notes(self) -> list[str]:
        if self._updates:
            return []
        if self.steps_done < self._warm_up:
            return never_updated(
                f"it waits for min_replay_size = {self._warm_up:,} steps, and the run had {self.steps_done:,}"
            )
        if self.steps_done and not len(self._replay.useful_places()):
            return never_updated(NO_SAMPLES)
        steps = self.settings.batch_size / self.settings.replay_ratio
        return never_updated(
            f"an update takes batch_size / replay_ratio = {steps:,.0f} steps after the warm-up, "
            f"and the run had {self.steps_done - self._warm_up:,}"
        )

    def values(self) -> dict[str, Array]:
        return weights_of(self._played)

    def load_values(self, values: Mapping[str, Array]) -> None:
        for modules in (self.online, self.target, self._played):
            load_weights_into(modules, values)

    def state_dict(self) -> Tree:
        return {
            **super().state_dict(),
            "online": weights_of(self.online),
            "target": weights_of(self.target),
            "optimiser": self._optimiser.state_dict(),
            "replay": self._replay.state_dict(),
            "updates": self._updates,
            "owed": self._owed,
        }

    def load_state_dict(self, state: Tree) -> None:
        super().load_state_dict(state)
        load_weights_into(self.online, state["online"])
        load_weights_into(self.target, state["target"])
        self._optimiser.load_state_dict(state["optimiser"])
        self._replay.load_state_dict(state["replay"])
        self._updates, self._owed = state["updates"], state["owed"]

    def _update(self, places: Array) -> None:
        loss = self.loss(self._sample(places))
        self._optimiser.step(loss, self.progress)
        self.log.add("loss", loss.item())
        self._updates += 1
        if self._updates % self._copy_interval == 0:
            self.target.load_state_dict(self.online.state_dict())
        if self.settings.averaging:
            for average, online in zip(self._played.parameters(), self.online.parameters(), strict=True):
                average.lerp_(online.detach(), max(self.settings.averaging, 1 / self._updates))

    def _sample(self, places: Array) -> Sample:
        window = self._replay.windows(places, self._burn_in)
        steps = {name: part[:-1] for name, part in window.items()}
        after = {name: part[1:] for name, part in window.items()}
        outcomes = self.outcomes(steps, after, IMAGINED_VERSIONS)
        counted = outcomes.counted & steps["leads_on"][..., None]
        counted[:, : self._burn_in] = False
        outcomes = outcomes._replace(counted=counted, reward=outcomes.reward / self.reward_scale)

        now, later = self._encode(steps, outcomes.monitor), self._encode(after, outcomes.next_monitor)
        starts = np.roll(~window["leads_on"], 1, axis=0)
        if self.settings.recurrent:
            # The frames after each step need the memory of the first frame too.
            later = torch.cat([now[:, :1], later], 1)
        last = slice(-len(steps["ended"]), None)
        with torch.no_grad():
            valuing = self._run(self.target["network"], later, starts)[:, last]
            choosing = (
                self._run(self.network, later, starts)[:, last] if self.settings.double_dqn else valuing
            )
        return Sample(steps, after, outcomes, self._run(self.network, now, starts[:-1]), choosing, valuing)

    def _encode(self, frames: Fields, monitors: Array) -> Tensor:
        """(V, ..., D, size), for V versions of the frames' monitors."""
        if self._encoder is None:
            return self.tensor(self.encode_state(frames, monitors)[..., None, :])
        vectors = self._encoder.vectors(self._encoder.sources(frames))[None]
        if self._counterfactuals:
            vectors = vectors.repeat(len(monitors), axis=0)
            self._encoder.set_monitor(vectors, monitors)
        return self.tensor(vectors)

    def _run(self, network: nn.Module, vectors: Tensor, starts: Array) -> Tensor:
        """The outputs for vectors (V, T, M, D, size), with `starts` (T, M)."""
        if not self.settings.recurrent:
            return network(vectors)[0]
        versions, sequences = len(vectors), vectors.transpose(0, 1).flatten(1, 2)
        memory = self.network.blank_memory(sequences.shape[1], self.deciders)
        outputs, _ = network(sequences, memory, self.tensor(np.tile(starts, versions)))
        return outputs.unflatten(1, (versions, -1)).transpose(0, 1)

    def _frame_bytes(self) -> int:
        """About what one slot of the replay takes."""
        batch = self.task.batch
        size = 32 * len(self.task.agents) + self.deciders * sum(self.heads)
        if self._encoder is not None:
            size += self.deciders * sum(box.low.nbytes for box in self.task.group.boxes.values())
        return size + (batch.state_space.low.nbytes if self.state else 0)


def best_legal(scores: Tensor, legal: Tensor, heads: tuple[int, ...]) -> Tensor:
    """(..., H): each head's best legal action, as an index into `scores` (..., A)."""
    parts = torch.where(legal, scores, MASKED).split(list(heads), -1)
    firsts = itertools.accumulate(heads, initial=0)
    return torch.stack([part.argmax(-1) + first for part, first in zip(parts, firsts, strict=False)], -1)


def _repeated(array: Array, times: int) -> Array:
    return np.broadcast_to(array, (times, *array.shape))
