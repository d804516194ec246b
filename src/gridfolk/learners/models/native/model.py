"""Networks whose whole gradient step is a few calls to machine code.

A minibatch is cut into shards by its size alone. Each shard adds up its own gradient, sample by sample, and
the shards are added in order. So threads, which take whole shards, change no bit of the result.
"""

import math
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from gridfolk._base.trees import Tree
from gridfolk.engine import Array, Calls, linalg
from gridfolk.learners.contract import check_compatible
from gridfolk.learners.inputs import Fields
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
from gridfolk.learners.models.native import kernels
from gridfolk.learners.models.native.network import TILE, Network, Scratch, padded
from gridfolk.learners.rollout import Rollout
from gridfolk.learners.settings import NeuralSettings

_SHARD_SAMPLES = 512
_MOST_SHARDS = 16
_MOST_GRADIENTS = 2**24
_SMALLEST_JOB = 500_000
"""Multiplications that repay handing them to a thread."""
_MONITORS = ("monitor", "monitors")
_MOST_LOSSES = 8


class NativeModel(Model):
    def __init__(
        self, specs: dict[str, NetworkSpec], settings: NeuralSettings, adam: Adam, threads: int
    ) -> None:
        super().__init__(specs, settings)
        self._adam, self._threads = adam, threads
        self._networks: dict[str, list[Network]] = {name: [] for name in specs}
        size = 0
        for name, spec in specs.items():
            spec.check_size(arrays=5)
            for _ in range(spec.copies):
                self._networks[name].append(Network(spec, size))
                size = self._networks[name][-1].span.stop
        self._weights, self._moments = linalg.aligned_zeros(size), linalg.aligned_zeros(2, size)
        self._gradients = linalg.aligned_zeros(min(max(_MOST_GRADIENTS // size, 2), _MOST_SHARDS), size)
        # One-hot planes make a gradient so long that adding it up costs as much as hundreds of samples.
        has_planes = settings.one_hot_ids and any(spec.inputs.has_id_planes for spec in specs.values())
        self._shard_samples = _SHARD_SAMPLES * (1 + has_planes)
        self._decays = np.ones(2)
        """Adam's two decay rates, to the power of its steps."""
        for name, spec in specs.items():
            random = np.random.default_rng(spec.seed)
            for network in self._networks[name]:
                network.initialise(self._weights, random)
        self._shares = np.zeros((_MOST_LOSSES, 1), np.float32)
        self._sums = np.zeros((len(self._gradients), _MOST_LOSSES, MOST_SUMS))
        self._scratch: dict[Any, Any] = {}
        self._staging: dict[tuple[str, ...], tuple[int, Rollout]] = {}

    def predict(
        self,
        sources: Fields,
        networks: tuple[str, ...],
        memory: Array | None = None,
        wanted: Array | None = None,
        into: Rollout | None = None,
        version: str = "",
    ) -> tuple[dict[str, Array], None]:
        worlds, agents = next(iter(sources.values())).shape[:2]
        capacity, rollout = (worlds, into) if into else self._stage(networks, worlds)
        if wanted is None or (networks, version) not in rollout.bound or wanted.any():
            _store(sources, rollout, capacity, version)
        if (predictor := rollout.bound.get((networks, version))) is None:
            predictor = rollout.bound[networks, version] = self._predictor(
                rollout, networks, version, capacity, agents
            )
        return checked_outputs(predictor(rollout.filled, worlds, wanted), into), None

    def keep(self, sources: Fields, networks: tuple[str, ...], into: Rollout, version: str = "") -> None:
        _store(sources, into, len(next(iter(sources.values()))), version)

    def update(
        self, rollout: Rollout, rows: Array, width: int, losses: tuple[Loss, ...], progress: float
    ) -> Array:
        samples = np.sort(rows[0].astype(np.uint32))
        shards = max(1, min(len(samples) * width // self._shard_samples, len(self._gradients), len(samples)))
        programs = rollout.bound.setdefault((losses, width), [])
        while len(programs) < shards:
            programs.append(linalg.Tiled(self._step_calls(rollout, width, losses, len(programs)), TILE))
        for share, loss in zip(self._shares, losses, strict=False):
            share[0] = rollout.share(loss.counted, samples, width)
        for network in self._all_networks():
            network.transpose(self._weights)
        self._sums[:shards] = 0
        linalg.run_in_parts(programs[:shards], samples, self._threads)
        sums: Array = self._sums[:shards, : len(losses)].sum(axis=0)
        self._step(shards, float(sums[:, 0].sum()), progress)
        return sums

    @property
    def has_stepped(self) -> bool:
        return bool(self._decays[0] < 1)

    def output_layers(self, network: str) -> list[tuple[Any, Any]]:
        views = [dict(copy.named(self._weights)) for copy in self._networks[network]]
        return [(named["output.weight"], named["output.bias"]) for named in views]

    def weights(self) -> dict[str, Array]:
        return {name: np.array(view, order="C") for name, view in self._named(self._weights).items()}

    def load_weights(self, weights: Mapping[str, Array]) -> None:
        views = self._named(self._weights)
        check_compatible(views, weights)
        for name, view in views.items():
            view[...] = weights[name]

    def optimiser_state(self) -> Tree:
        """By name, so that checkpoints do not depend on how the numbers are padded."""
        moments = [
            {name: view.copy() for name, view in self._named(moment).items()} for moment in self._moments
        ]
        return {"moments": moments, "decays": self._decays.copy()}

    def load_optimiser_state(self, state: Tree) -> None:
        self._decays[:] = state["decays"]
        for moment, saved in zip(self._moments, state["moments"], strict=True):
            for name, view in self._named(moment).items():
                view[...] = saved[name]

    def _all_networks(self) -> Iterator[Network]:
        return (network for copies in self._networks.values() for network in copies)

    def _named(self, numbers: Array) -> dict[str, Array]:
        return {
            f"{name}.copies.{index}.{key}": view
            for name, copies in self._networks.items()
            for index, network in enumerate(copies)
            for key, view in network.named(numbers)
        }

    def _stage(self, networks: tuple[str, ...], worlds: int) -> tuple[int, Rollout]:
        """Room for inputs that no rollout keeps, since programs are bound to their arrays."""
        if networks not in self._staging or self._staging[networks][0] < worlds:
            self._staging[networks] = 1 << (worlds - 1).bit_length(), Rollout(1)
        return self._staging[networks]

    def _predictor(
        self, rollout: Rollout, networks: tuple[str, ...], version: str, capacity: int, agents: int
    ) -> Callable[[int, int, Array | None], dict[str, Array]]:
        width = max(self.specs[name].copies for name in networks)
        per_world, first = agents // width, np.zeros(1, np.int64)
        every_row = np.arange(rollout.steps * capacity * per_world, dtype=np.uint32).reshape(
            rollout.steps, -1
        )
        kept = {
            name: np.zeros((capacity, agents, len(self.specs[name].gains)), np.float32) for name in networks
        }
        cost = sum(
            layer.rows * layer.outputs for name in networks for layer in self._networks[name][0].layers
        )
        sources = _sources(rollout, version)

        def calls(thread: int) -> Calls:
            for name in networks:
                outputs, _ = self._tile_arrays(name, width, thread)
                yield from self._forward_calls(name, sources, agents, width, thread)
                yield (
                    kernels.keep_outputs,
                    outputs,
                    first,
                    kept[name].reshape(-1, width, kept[name].shape[-1]),
                )

        programs = [linalg.Tiled(calls(thread), TILE) for thread in range(self._threads)]

        def predict(step: int, worlds: int, wanted: Array | None) -> dict[str, Array]:
            first[0], rows = step * capacity * per_world, every_row[step, : worlds * per_world]
            if wanted is not None:
                rows = rows[wanted.ravel() if width == 1 else wanted.any(axis=1)]
            parts = max(1, len(rows) * width * cost // _SMALLEST_JOB)
            linalg.run_in_parts(programs[:parts], rows, self._threads)
            return {name: outputs[:worlds] for name, outputs in kept.items()}

        return predict

    def _step_calls(self, rollout: Rollout, width: int, losses: tuple[Loss, ...], shard: int) -> Calls:
        thread, agents = shard % self._threads, rollout.arrays["mask"].shape[2]
        arrays = rollout.by_sample(width)
        for index, loss in enumerate(losses):
            assert loss.calls is not None
            sources = _sources(rollout, loss.version)
            for name in loss.networks:
                yield from self._forward_calls(name, sources, agents, width, thread)
            outputs, slopes = (
                {name: self._tile_arrays(name, width, thread)[side] for name in loss.networks}
                for side in range(2)
            )
            yield from loss.calls(
                Tile(outputs, slopes, self._shares[index], self._sums[shard, index]), arrays
            )
            for name in loss.networks:
                for agent, (network, scratch) in enumerate(self._passes(name, sources, width, thread)):
                    yield from network.backward(
                        self._weights, scratch, slopes[name][agent], self._gradients[shard]
                    )

    def _forward_calls(self, name: str, sources: Fields, agents: int, width: int, thread: int) -> Calls:
        outputs, _ = self._tile_arrays(name, width, thread)
        for agent, (network, scratch) in enumerate(self._passes(name, sources, width, thread)):
            yield from network.encode(sources, agents, width, agent, scratch)
            yield from network.forward(self._weights, scratch, outputs[agent])

    def _passes(self, name: str, sources: Fields, width: int, thread: int) -> list[tuple[Network, Scratch]]:
        """For each agent of a sample, or only once for a network that reads what all of them share."""
        copies = self._networks[name]
        count = min(width, max(sources[part].shape[2] for part in self.specs[name].inputs.parts))
        sparse = self._cached(("sparse", name), lambda: copies[0].suits_sparse(sources))
        return [
            (
                copies[agent % len(copies)],
                self._cached((name, agent, thread), lambda: Scratch(copies[0].layers, sparse)),
            )
            for agent in range(count)
        ]

    def _tile_arrays(self, name: str, width: int, thread: int) -> Array:
        """The outputs and their slopes."""
        columns = padded(len(self.specs[name].gains))
        arrays: Array = self._cached(
            ("tile", name, width, thread), lambda: linalg.aligned_zeros(2, width, TILE, columns)
        )
        return arrays

    def _cached(self, key: tuple[Any, ...], make: Callable[[], Any]) -> Any:
        if key not in self._scratch:
            self._scratch[key] = make()
        return self._scratch[key]

    def _step(self, shards: int, loss: float, progress: float) -> None:
        gradient, settings = self._gradients[0], self.settings
        for network in self._all_networks():
            if network.spec.output_decay:
                last, decay = network.layers[-1], np.array(network.spec.output_decay, np.float32)
                last.matrix(gradient)[:-1, : len(decay)] += (
                    decay * last.matrix(self._weights)[:-1, : len(decay)]
                )
        norm = math.sqrt(kernels.add_shards(self._gradients, shards))
        if not math.isfinite(norm + loss):
            gradient[:] = 0
            raise diverged(loss)
        self._decays *= kernels.FIRST_DECAY, kernels.SECOND_DECAY
        first, second = self._decays.tolist()
        clip, correction = min(1.0, settings.grad_clip / (norm + 1e-6)), 1 / math.sqrt(1 - second)
        for network in self._all_networks():
            rate, span = network.spec.lr * settings.rate_share(progress), network.span
            factors = (
                clip,
                rate / (1 - first),
                correction,
                self._adam.epsilon,
                1 - rate * self._adam.weight_decay,
            )
            kernels.adam(
                self._weights[span], gradient[span], self._moments[0, span], self._moments[1, span], factors
            )


def _store(sources: Fields, rollout: Rollout, capacity: int, version: str) -> None:
    worlds = len(next(iter(sources.values())))
    for name, raw in sources.items():
        if not version or name in _MONITORS:
            kind = np.float32 if raw.dtype == np.float16 else raw.dtype  # Numba has no float16
            rollout.slot(version + name, (capacity, *raw.shape[-2:]), kind)[:worlds] = raw


def _sources(rollout: Rollout, version: str) -> Fields:
    arrays = rollout.arrays
    return arrays | {name: arrays[version + name] for name in _MONITORS if version + name in arrays}
