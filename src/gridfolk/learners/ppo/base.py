"""What PPO plays with: its inputs and its model. `learner` adds the rollouts and updates."""

from collections.abc import Mapping
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor

from gridfolk.assembly import Percept
from gridfolk.engine import Array
from gridfolk.learners.contract import Actor, Explanation, Learner, Task
from gridfolk.learners.inputs import Encoder, Fields
from gridfolk.learners.models.network import (
    load_weights_into,
    weights_of,
)
from gridfolk.learners.ppo.model import ActorCritic, Outputs, PpoActor
from gridfolk.learners.ppo.settings import PpoSettings
from gridfolk.learners.sampling import probabilities


class PpoBase(Learner):
    Settings: ClassVar[type[PpoSettings]] = PpoSettings
    settings: PpoSettings

    def __init__(self, task: Task, settings: PpoSettings) -> None:
        super().__init__(task, settings)
        self.execution = "greedy" if settings.greedy_eval else "sampled"
        self.group = group = task.group
        agents = len(group.agents)
        self.inputs = Encoder(task.batch, group, indexed=settings.share and settings.agent_index)
        self.width = self.inputs.layout.size + self.central_size()
        self.model = ActorCritic(
            self.inputs.layout,
            self.central_size(),
            sum(group.heads),
            agents,
            settings,
            task.seed_for("weights"),
        )

    def central_size(self) -> int:
        """How many numbers the critic sees beyond the actor's."""
        return 0

    def fields(self, percept: Percept) -> Fields:
        return self.inputs.fields(percept)

    def encode(self, fields: Fields, out: Array) -> Array:
        return self.inputs.encode(fields, out)

    @torch.no_grad()
    def predict(self, vectors: Array, memory: Tensor | None) -> Outputs:
        """One step of the model, for vectors (worlds, n, width)."""
        never = None if memory is None else memory.new_zeros((1, len(memory)), dtype=torch.bool)
        logits, value, memory = self.model(self.model.actor.tensor(vectors)[None], memory, never)
        return Outputs(logits[0], value[0], memory)

    def as_return(self, value: Tensor) -> Array:
        mean, std = self.model.scale()
        return value.cpu().numpy() * std + mean

    def actor(self, num_envs: int, seed: int) -> Actor:
        return PpoActor(self.model.actor, self.inputs, self.group, num_envs, seed, self.settings.greedy_eval)

    def explain(self, percept: Percept, starts: Array, actor: Actor | None = None) -> Explanation:
        shape = (len(starts), len(self.group.agents))
        vectors = self.encode(self.fields(percept), np.empty((*shape, self.width), np.float32))
        logits, value, _ = self.predict(vectors, self.model.blank_memory(*shape))
        mask = percept.action_mask[self.group.name]
        chances = probabilities(logits.cpu().numpy(), mask, self.group.heads)
        return {self.group.name: {"probabilities": chances, "value": self.as_return(value)}}

    def weights(self) -> dict[str, Array]:
        return weights_of(self.model)

    def load_weights(self, weights: Mapping[str, Array]) -> None:
        load_weights_into(self.model, weights)
