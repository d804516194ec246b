"""A PPO policy at work outside training."""

import torch

from gridfolk.assembly._step import Percept
from gridfolk.engine._arrays import Array
from gridfolk.engine._spec import Group
from gridfolk.learners._contract import Actions
from gridfolk.learners._inputs import Inputs
from gridfolk.learners._networks import Network
from gridfolk.learners._sampling import Sampler


class PpoActor:
    def __init__(
        self, network: Network, inputs: Inputs, group: Group, num_envs: int, seed: int, greedy: bool
    ) -> None:
        self._network, self._inputs, self._group, self._greedy = network, inputs, group, greedy
        self._sampler = Sampler(group, num_envs, seed)
        self._memory = network.blank_memory(num_envs, len(group.agents))

    @torch.no_grad()
    def __call__(self, percept: Percept, starts: Array) -> Actions:
        network, mask = self._network, percept.action_mask[self._group.name]
        vectors = network.tensor(self._inputs.encode(self._inputs.fields(percept)))
        outputs, self._memory = network(vectors[None], self._memory, network.tensor(starts)[None])
        logits = outputs[0].cpu().numpy()
        chosen = self._sampler.best(logits, mask) if self._greedy else self._sampler.sample(logits, mask)[0]
        return self._sampler.as_actions(chosen)
