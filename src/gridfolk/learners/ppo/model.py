"""The actor, the critic, and the scale of the critic's output."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from gridfolk.assembly import Percept
from gridfolk.engine import Array, Group
from gridfolk.learners.contract import Actions
from gridfolk.learners.inputs import Encoder, Layout
from gridfolk.learners.models.network import Network
from gridfolk.learners.ppo.settings import PpoSettings
from gridfolk.learners.sampling import Sampler

_POLICY_GAIN = 0.01
_SMALLEST_STD = 0.01


class Outputs(NamedTuple):
    logits: Tensor
    value: Tensor
    """In the critic's own scale."""
    memory: Tensor | None


class ActorCritic(nn.Module):
    """Reads an agent's vector followed by `central` further numbers, which only a separate critic sees.

    Shapes are those of `Network`. With two networks, memory is theirs side by side.
    """

    moments: Tensor
    """The decayed sums of 1, of mean returns and of mean squared returns."""

    def __init__(
        self, layout: Layout, central: int, actions: int, agents: int, settings: PpoSettings, seed: int
    ) -> None:
        super().__init__()
        self._own_size, self._settings = layout.size, settings
        copies = 1 if settings.share else agents
        gains = torch.tensor([_POLICY_GAIN] * actions + [1.0] * settings.shared_trunk)[:, None]
        self.actor = Network(layout, len(gains), settings, seed, copies, gains)
        wider = layout._replace(size=layout.size + central, late=layout.late + central)
        self.critic = None if settings.shared_trunk else Network(wider, 1, settings, seed + 1, copies)
        self.register_buffer("moments", torch.zeros(3, dtype=torch.float64))

    def forward(self, inputs: Tensor, memory: Tensor | None, starts: Tensor | None) -> Outputs:
        if self.critic is None:
            both, memory = self.actor(inputs, memory, starts)
            return Outputs(both[..., :-1], both[..., -1], memory)
        actor_memory, critic_memory = (None, None) if memory is None else memory.chunk(2, -1)
        logits, actor_memory = self.actor(inputs[..., : self._own_size], actor_memory, starts)
        value, critic_memory = self.critic(inputs, critic_memory, starts)
        return Outputs(
            logits, value[..., 0], None if memory is None else torch.cat([actor_memory, critic_memory], -1)
        )

    def blank_memory(self, worlds: int, agents: int) -> Tensor | None:
        memory = self.actor.blank_memory(worlds, agents)
        return memory if memory is None or self.critic is None else memory.repeat(1, 1, 2)

    def scale(self) -> tuple[float, float]:
        """The mean and spread that turn the critic's output into a return."""
        weight, total, squares = self.moments.tolist()
        if not weight:
            return 0.0, 1.0
        mean = total / weight
        return mean, max(max(squares / weight - mean**2, 0.0) ** 0.5, _SMALLEST_STD)

    @torch.no_grad()
    def rescale(self, returns: Array) -> None:
        """Follow the returns' moments. PopArt (van Hasselt et al. 2016) undoes that in the last layer."""
        # An untrained critic's predictions are not worth keeping.
        preserve = self._settings.popart and bool(self.moments[0])
        old_mean, old_std = self.scale()
        moments = [1.0, np.mean(returns, dtype=np.float64), np.mean(np.square(returns, dtype=np.float64))]
        self.moments.lerp_(torch.tensor(moments, dtype=torch.float64), 1 - self._settings.return_norm_decay)
        mean, std = self.scale()
        for layer in (self.critic or self.actor).output_layers() if preserve else ():
            layer.weight[-1] *= old_std / std
            layer.bias[-1] = (old_std * layer.bias[-1] + old_mean - mean) / std

    def policy_norm(self) -> Tensor:
        """The squared norm of the policy's last layer."""
        rows = slice(-1 if self.critic is None else None)
        return torch.stack([layer.weight[rows].square().sum() for layer in self.actor.output_layers()]).sum()


class PpoActor:
    def __init__(
        self, network: Network, inputs: Encoder, group: Group, num_envs: int, seed: int, greedy: bool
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
