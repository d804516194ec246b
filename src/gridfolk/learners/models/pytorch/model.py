"""The model on PyTorch. A rollout keeps whole input vectors for it."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from gridfolk._base.trees import Tree
from gridfolk.engine import Array, as_rows, run_calls
from gridfolk.learners.inputs import Fields, Inputs
from gridfolk.learners.models.contract import (
    MOST_SUMS,
    Adam,
    Loss,
    Model,
    NetworkSpec,
    Tile,
    checked_outputs,
    diverged,
)
from gridfolk.learners.models.pytorch.network import Network, load_weights_into, weights_of
from gridfolk.learners.models.pytorch.optimiser import Optimiser
from gridfolk.learners.rollout import Rollout
from gridfolk.learners.settings import NeuralSettings


class TorchModel(Model):
    def __init__(self, specs: dict[str, NetworkSpec], settings: NeuralSettings, adam: Adam) -> None:
        super().__init__(specs, settings)
        self.networks = {name: Network(spec, settings) for name, spec in specs.items()}
        self._module = nn.ModuleDict(self.networks)
        self._tensor = next(iter(self.networks.values())).tensor
        algorithm = (
            partial(torch.optim.AdamW, weight_decay=adam.weight_decay)
            if adam.weight_decay
            else torch.optim.Adam
        )
        rates = [spec.lr for spec in specs.values()]
        self._optimiser = Optimiser(
            algorithm, list(self.networks.values()), rates, settings, eps=adam.epsilon
        )

    @torch.no_grad()
    def predict(
        self,
        sources: Fields,
        networks: tuple[str, ...],
        memory: Array | None = None,
        wanted: Array | None = None,
        into: Rollout | None = None,
        version: str = "",
    ) -> tuple[dict[str, Array], Array | None]:
        shape = next(iter(sources.values())).shape[:2]
        if wanted is not None and not wanted.any():
            return {
                name: np.zeros((*shape, len(self.specs[name].gains)), np.float32) for name in networks
            }, memory
        inputs = self._widest_inputs(networks)
        kept = into.slot(version + inputs.name, (*shape, inputs.layout.size), np.float32) if into else None
        vectors = {inputs.name: self._tensor(inputs.vectors(sources, kept))[None]}
        state = None if memory is None else self._tensor(memory)
        never = None if state is None else state.new_zeros((1, len(state)), dtype=torch.bool)
        outputs, memories = self._forward(networks, vectors, "", state, never, networks)
        memory = torch.cat(memories, -1).cpu().numpy() if memories else None
        arrays = {name: output[0].cpu().numpy() for name, output in outputs.items()}
        return checked_outputs(arrays, into), memory

    def keep(self, sources: Fields, networks: tuple[str, ...], into: Rollout, version: str = "") -> None:
        inputs = self._widest_inputs(networks)
        into.put(**{version + inputs.name: inputs.vectors(sources)})

    def update(
        self, rollout: Rollout, rows: Array, width: int, losses: tuple[Loss, ...], progress: float
    ) -> Array:
        arrays = rollout.by_sample(width)
        batch = _Minibatch(arrays, rows, self._tensor)
        memory, starts = (batch["memory"][0], batch["starts"][..., 0]) if "memory" in arrays else (None, None)
        sums, terms = np.zeros((len(losses), MOST_SUMS)), []
        for loss, its_sums in zip(losses, sums, strict=True):
            outputs, _ = self._forward(loss.networks, batch, loss.version, memory, starts, tuple(self.specs))
            if loss.autograd is None:
                terms.append(self._through_kernels(loss, outputs, rollout, rows, width, its_sums))
            else:
                term, metrics = loss.autograd(outputs, batch)
                terms.append(term)
                its_sums[1 : 1 + len(metrics)] = metrics
            if loss is losses[0]:
                terms += self._penalties()
        self._optimiser.step(sum(terms[1:], terms[0]), progress)
        return sums

    @property
    def has_stepped(self) -> bool:
        return self._optimiser.has_stepped

    def output_layers(self, network: str) -> list[tuple[Any, Any]]:
        return [
            (layer.weight.detach(), layer.bias.detach()) for layer in self.networks[network].output_layers()
        ]

    def weights(self) -> dict[str, Array]:
        return weights_of(self._module)

    def load_weights(self, weights: Mapping[str, Array]) -> None:
        load_weights_into(self._module, weights)

    def optimiser_state(self) -> Tree:
        return self._optimiser.state_dict()

    def load_optimiser_state(self, state: Tree) -> None:
        self._optimiser.load_state_dict(state)

    @staticmethod
    def blend(average: Array, new: Array, share: float) -> None:
        torch.from_numpy(average).lerp_(torch.from_numpy(new), share)

    def _widest_inputs(self, networks: tuple[str, ...]) -> Inputs:
        """The other networks read the start of its vectors."""
        return max((self.specs[name].inputs for name in networks), key=lambda inputs: inputs.layout.size)

    def _forward(
        self,
        networks: tuple[str, ...],
        vectors: Mapping[str, Tensor],
        version: str,
        memory: Tensor | None,
        starts: Tensor | None,
        remembering: tuple[str, ...],
    ) -> tuple[dict[str, Tensor], list[Tensor]]:
        """`memory` holds that of the `remembering` networks."""
        sizes = [self.memory_size(name) for name in remembering]
        held = {} if memory is None else dict(zip(remembering, memory.split(sizes, -1), strict=True))
        outputs, memories = {}, []
        for name in networks:
            inputs = self.specs[name].inputs
            read = vectors[version + inputs.name][..., : inputs.layout.size]
            outputs[name], after = self.networks[name](
                read, held[name] if self.memory_size(name) else None, starts
            )
            memories += [] if after is None else [after]
        return outputs, memories

    def _through_kernels(
        self, loss: Loss, outputs: dict[str, Tensor], rollout: Rollout, rows: Array, width: int, sums: Array
    ) -> Tensor:
        """A number whose gradient is the one that the loss's kernels give, with the minibatch as one tile."""
        assert loss.calls is not None
        by_agent = {name: output.flatten(0, 1).transpose(0, 1) for name, output in outputs.items()}
        values = {
            name: np.ascontiguousarray(output.detach().cpu().numpy()) for name, output in by_agent.items()
        }
        slopes, samples = (
            {name: np.zeros_like(value) for name, value in values.items()},
            as_rows(rows.ravel()),
        )
        share = np.array([rollout.share(loss.counted, samples, width)], np.float32)
        run_calls(loss.calls(Tile(values, slopes, share, sums), rollout.by_sample(width)), samples)
        if not np.isfinite(sums[0]):
            raise diverged(sums[0])
        return torch.stack(
            [(by_agent[name] * self._tensor(slope)).sum() for name, slope in slopes.items()]
        ).sum()

    def _penalties(self) -> list[Tensor]:
        return [
            spec.output_decay[0]
            / 2
            * torch.stack(
                [
                    layer.weight[: len(spec.output_decay)].square().sum()
                    for layer in self.networks[name].output_layers()
                ]
            ).sum()
            for name, spec in self.specs.items()
            if spec.output_decay
        ]


class _Minibatch(dict[str, Tensor]):
    """Tensors (chunk, M, width, ...), each gathered when it is first asked for."""

    def __init__(self, arrays: Fields, rows: Array, tensor: Any) -> None:
        self._arrays, self._rows, self._tensor = arrays, rows, tensor

    def __missing__(self, name: str) -> Tensor:
        self[name] = self._tensor(self._arrays[name].take(self._rows, axis=0))
        return self[name]
