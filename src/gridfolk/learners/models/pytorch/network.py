"""The one network shape that all neural learners use, and the stored form of its weights."""

import math
from collections.abc import Mapping
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from gridfolk._base.errors import InputError, PluginError
from gridfolk._base.settings import section
from gridfolk.engine import Array
from gridfolk.learners.contract import check_compatible
from gridfolk.learners.inputs import Map
from gridfolk.learners.models.contract import FIRST_BIAS, NORM_EPSILON, NetworkSpec
from gridfolk.learners.settings import NeuralSettings
from gridfolk.plugins import class_error, import_object

_RELU_GAIN = math.sqrt(2)
_CONV_CHANNELS = 16
_PIXELS_PER_TILE = 8


class Network(nn.Module):
    """Convolutions over any maps, a layer, a GRU if asked for, the other layers, and a linear output.

    Inputs are (..., K, size). With `copies` above 1, K is that number and each agent has its own weights.
    A recurrent network takes (T, M, K, size), memory (M, K, width), and `starts` (T, M): bool, true
    where the memory is wiped before that step. It returns the outputs and the memory after the last step.
    """

    def __init__(self, spec: NetworkSpec, settings: NeuralSettings) -> None:
        super().__init__()
        if spec.plain:
            settings = settings.model_copy(update={"recurrent": False, "conv": False, "network": None})
        kind = _Stack if settings.network is None else _UsersModule
        self.memory_size = spec.hidden[0] if settings.recurrent else 0
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(spec.seed)
            self.copies = nn.ModuleList(kind(spec, settings) for _ in range(spec.copies))
        self.device = usable_device(settings.device)
        self.to(self.device)
        self._halved = settings.precision == "bfloat16"

    def forward(
        self, inputs: Tensor, memory: Tensor | None = None, starts: Tensor | None = None
    ) -> tuple[Tensor, Tensor | None]:
        if not self._halved:
            return self._run(inputs, memory, starts)
        with torch.autocast(self.device.type, torch.bfloat16):
            outputs, memory = self._run(inputs, memory, starts)
        return outputs.float(), None if memory is None else memory.float()

    def _run(self, inputs: Tensor, memory: Tensor | None, starts: Tensor | None) -> tuple[Tensor, Any]:
        if len(self.copies) == 1:
            return self.copies[0](inputs, memory, starts)
        results = [
            stack(inputs[..., agent, None, :], None if memory is None else memory[:, agent, None], starts)
            for agent, stack in enumerate(self.copies)
        ]
        outputs, memories = zip(*results, strict=True)
        return torch.cat(outputs, -2), None if memory is None else torch.cat(memories, -2)

    def blank_memory(self, worlds: int, agents: int) -> Tensor | None:
        return torch.zeros(worlds, agents, self.memory_size, device=self.device) if self.memory_size else None

    def output_layers(self) -> list[nn.Linear]:
        return [stack.output for stack in self.copies]  # type: ignore[misc]

    def tensor(self, array: Array) -> Tensor:
        """An array on this network's device. On the CPU it shares the array's memory."""
        return torch.from_numpy(array).to(self.device)


class _Stack(nn.Module):
    def __init__(self, spec: NetworkSpec, settings: NeuralSettings) -> None:
        super().__init__()
        spec.check_size()
        layout = spec.inputs.layout
        maps = [found for found in layout.maps if (found.pixels if settings.conv is None else settings.conv)]
        self.maps = _MapEncoder(maps) if maps else None
        size = layout.size + (self.maps.growth if self.maps else 0)
        width, *rest = spec.hidden
        self.late = layout.late if settings.recurrent else 0
        self.first = _linear(size - self.late, width)
        self.gru = nn.GRUCell(width, width) if settings.recurrent else None
        widths = [width + self.late, *(rest or [width] * settings.recurrent)]
        self.layers = nn.ModuleList(_linear(before, after) for before, after in pairwise(widths))
        normed = [width, *widths[1:]] if spec.layer_norm else []
        self.norms = nn.ModuleList(nn.LayerNorm(size, NORM_EPSILON) for size in normed)
        self.output = _linear(widths[-1], len(spec.gains), torch.tensor(spec.gains)[:, None])
        if spec.layer_norm:
            nn.init.uniform_(self.first.bias, -FIRST_BIAS, FIRST_BIAS)

    def forward(self, inputs: Tensor, memory: Tensor | None, starts: Tensor | None) -> tuple[Tensor, Any]:
        flat = inputs.reshape(-1, inputs.shape[-1])
        flat = self.maps(flat) if self.maps else flat
        if self.gru is None:
            hidden = self._activated(self.first(flat), 0)
        else:
            assert memory is not None and starts is not None
            early, late = flat.split([flat.shape[1] - self.late, self.late], 1)
            hidden, memory = self._remember(self._activated(self.first(early), 0), memory, starts)
            hidden = torch.cat([hidden, late], 1)
        for depth, layer in enumerate(self.layers, 1):
            hidden = self._activated(layer(hidden), depth)
        return self.output(hidden).view(*inputs.shape[:-1], -1), memory

    def _activated(self, sums: Tensor, depth: int) -> Tensor:
        return torch.relu_(self.norms[depth](sums) if self.norms else sums)

    def _remember(self, features: Tensor, memory: Tensor, starts: Tensor) -> tuple[Tensor, Tensor]:
        assert self.gru is not None
        states = []
        for now, start in zip(features.view(len(starts), -1, features.shape[1]), starts, strict=True):
            kept = memory * ~start[:, None, None]
            memory = self.gru(now, kept.view(now.shape)).view(memory.shape)
            states.append(memory)
        return torch.stack(states).view(features.shape), memory


class _UsersModule(nn.Module):
    """`learner.network`: a `Class(inputs, outputs)` that maps (samples, inputs) to (samples, outputs)."""

    def __init__(self, spec: NetworkSpec, settings: NeuralSettings) -> None:
        super().__init__()
        assert settings.network is not None
        with section("network"):
            self._kind = kind = import_object(settings.network)
            if not (isinstance(kind, type) and issubclass(kind, nn.Module)):
                raise InputError(f"{settings.network} is not a subclass of torch.nn.Module")
        self._outputs = len(spec.gains)
        try:
            self.module = kind(spec.inputs.layout.size, self._outputs)
        except Exception as error:
            raise PluginError.caused_by(f"{kind.__name__}(inputs, outputs)", error) from error
        if not any(parameter.requires_grad for parameter in self.parameters()):
            raise class_error(kind, "has no parameter to train")
        # Dropout and batch statistics would make acting and learning differ, and break resuming.
        self.eval()

    def forward(self, inputs: Tensor, memory: None, starts: Tensor | None) -> tuple[Tensor, None]:
        flat = inputs.reshape(-1, inputs.shape[-1])
        try:
            outputs = self.module(flat)
        except Exception as error:
            raise PluginError.caused_by(f"{self._kind.__name__}.forward", error) from error
        if not isinstance(outputs, Tensor) or outputs.shape != (len(flat), self._outputs):
            found = tuple(outputs.shape) if isinstance(outputs, Tensor) else type(outputs).__name__
            raise class_error(self._kind, f"gave {found}, not a tensor of shape {len(flat), self._outputs}")
        return outputs.reshape(*inputs.shape[:-1], -1), None


class _MapEncoder(nn.Module):
    """Replaces each map in a vector by the output of two convolutions."""

    def __init__(self, maps: list[Map]) -> None:
        super().__init__()
        self._maps = maps
        self.convolutions = nn.ModuleList(_convolutions(found) for found in maps)
        size = maps[-1].start + math.prod(maps[-1].shape)
        with torch.no_grad():
            self.growth = self(torch.zeros(1, size)).shape[1] - size

    def forward(self, flat: Tensor) -> Tensor:
        parts, at = [], 0
        for found, convolve in zip(self._maps, self.convolutions, strict=True):
            stop = found.start + math.prod(found.shape)
            planes = flat[:, found.start : stop].view(-1, *found.shape)
            planes = planes.permute(0, 3, 1, 2) if found.channels_last else planes
            parts += [flat[:, at : found.start], convolve(planes).flatten(1)]
            at = stop
        return torch.cat([*parts, flat[:, at:]], 1)


def _convolutions(found: Map) -> nn.Module:
    channels = found.shape[-1 if found.channels_last else 0]
    if found.pixels:
        tile = min(_PIXELS_PER_TILE, *found.shape[:2])
        first = nn.Conv2d(channels, _CONV_CHANNELS, tile, stride=tile)
    else:
        first = nn.Conv2d(channels, _CONV_CHANNELS, 3, padding=1)
    second = nn.Conv2d(_CONV_CHANNELS, _CONV_CHANNELS, 3, stride=2, padding=1)
    return nn.Sequential(_orthogonal(first), nn.ReLU(), _orthogonal(second), nn.ReLU())


def _linear(inputs: int, outputs: int, gain: float | Tensor = _RELU_GAIN) -> nn.Linear:
    return _orthogonal(nn.Linear(inputs, outputs), gain)


@torch.no_grad()
def _orthogonal(layer: Any, gain: float | Tensor = _RELU_GAIN) -> Any:
    """`gain` is one number, or a column with one for each output."""
    nn.init.orthogonal_(layer.weight).mul_(gain)
    layer.bias.zero_()
    return layer


def usable_device(name: str) -> torch.device:
    device = torch.device(name)
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise InputError(f"PyTorch finds no GPU {name!r} here; use cpu, or install a CUDA build", ["device"])
    return device


def weights_of(module: nn.Module) -> dict[str, Array]:
    return {name: _copied(tensor) for name, tensor in module.state_dict().items()}


def load_weights_into(module: nn.Module, weights: Mapping[str, Array]) -> None:
    check_compatible(module.state_dict(), weights)
    module.load_state_dict({name: torch.tensor(array) for name, array in weights.items()})


def _copied(tensor: Tensor) -> Array:
    return np.array(tensor.detach().cpu().numpy(), order="C")
