"""QMIX (Rashid et al. 2018): a team's Q is a mix of its members' that rises with each of them.

    Q_team = |w2(s)| . elu(|W1(s)| q + b1(s)) + v(s)

q holds the members' Q, and s is the global state with every monitor. Only training reads s. All else is
`vdn`, with a target copy of the mixer for the next state.

Departures: single steps are replayed, not episodes, and there is no GRU unless `recurrent` asks for one.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from gridfolk._base.limits import check_memory
from gridfolk.engine import Array
from gridfolk.learners.inputs import Fields
from gridfolk.learners.q.neural.vdn import ReplayVdn
from gridfolk.learners.q.settings import QmixSettings


class Mixer(nn.Module):
    def __init__(self, state_size: int, agents: int, width: int, hyper_width: int) -> None:
        super().__init__()
        # Weights, their target copies, gradients and Adam's two moments.
        size = 20 * (2 * state_size * (width + hyper_width) + hyper_width * agents * width)
        check_memory(size, "the mixer", "Use vdn, or observation: compact")
        self.first_weights = _two_layers(state_size, hyper_width, agents * width)
        self.first_bias = nn.Linear(state_size, width)
        self.second_weights = _two_layers(state_size, hyper_width, width)
        self.state_value = _two_layers(state_size, width, 1)

    def forward(self, values: Tensor, state: Tensor) -> Tensor:
        first = self.first_weights(state).abs().unflatten(-1, (values.shape[-1], -1))
        hidden = functional.elu((values[..., None] * first).sum(-2) + self.first_bias(state))
        mixed: Tensor = (hidden * self.second_weights(state).abs()).sum(-1, keepdim=True)
        return mixed.add(self.state_value(state))


class ReplayQmix(ReplayVdn):
    Settings = QmixSettings
    settings: QmixSettings

    @classmethod
    def needs_state(cls, settings: Any) -> bool:
        return True

    def other_modules(self) -> dict[str, nn.Module]:
        assert self.state is not None
        widths = self.settings.mixer_width, self.settings.hyper_width
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(self.task.seed_for("mixer"))
            return {"mixer": Mixer(self.state.layout.size, self.deciders, *widths)}

    def mix(self, modules: nn.ModuleDict, values: Tensor, frames: Fields, monitors: Array) -> Tensor:
        mixed: Tensor = modules["mixer"](values, self.tensor(self.encode_state(frames, monitors)))
        return mixed


def _two_layers(inputs: int, hidden: int, outputs: int) -> nn.Module:
    return nn.Sequential(nn.Linear(inputs, hidden), nn.ReLU(), nn.Linear(hidden, outputs))
