"""One feed-forward network: where its weights lie, and the kernel calls that take a tile through it and back.

A layer is one matrix (inputs + 1, outputs) whose last row is the bias, and its inputs end with a constant 1.
Widths are padded with zeros to whole vectors. Rows have one vector more, which spreads them over the cache.
"""

import math
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from gridfolk.engine import Array, Calls, linalg
from gridfolk.learners.inputs import Fields, Numbers, OneHot
from gridfolk.learners.models.contract import FIRST_BIAS, NetworkSpec
from gridfolk.learners.models.native import kernels

TILE = 48
"""Samples that go forward, through the loss and back together. It changes the speed, and no result."""
_NO_GATE = linalg.aligned_zeros(0, 0)
_MOST_ORTHOGONAL = 512
_MOST_ALWAYS_DENSE = 64
_DENSEST_SPARSE = 0.25


def padded(width: int) -> int:
    return -(-width // linalg.LANES) * linalg.LANES


class Layer(NamedTuple):
    inputs: int
    outputs: int
    rows: int
    """Of its matrix, the bias included. With LayerNorm, a gain and a bias follow."""
    start: int
    normed: bool

    @property
    def stride(self) -> int:
        return padded(self.outputs) + linalg.LANES * (self.outputs > linalg.LANES)

    @property
    def stop(self) -> int:
        return self.start + (self.rows + 2 * self.normed) * self.stride

    def matrix(self, numbers: Array) -> Array:
        """A view of its part of the weights, or of an array like them."""
        return numbers[self.start : self.stop].reshape(-1, self.stride)[: self.rows]

    def affine(self, numbers: Array) -> Array:
        return numbers[self.start : self.stop].reshape(-1, self.stride)[self.rows :]


class Scratch:
    """What one agent's samples leave on their way forward, for the way back."""

    def __init__(self, layers: list[Layer], sparse: bool) -> None:
        size = layers[0].rows
        if sparse:
            lists = np.zeros((TILE, size), np.float32), np.zeros((TILE, size), np.uint32)
            self.sparse = kernels.Sparse(*lists, np.zeros(TILE, np.int64))
        self.is_sparse = sparse
        self.inputs = [
            linalg.aligned_zeros(TILE, 0 if sparse and not at else padded(layer.rows))
            for at, layer in enumerate(layers)
        ]
        for inputs, layer in zip(self.inputs, layers, strict=True):
            inputs[:, layer.rows - 1 : layer.rows] = 1
        self.slopes = [linalg.aligned_zeros(*inputs.shape) for inputs in self.inputs[1:]]
        self.sums = [
            linalg.aligned_zeros(TILE * layer.normed, padded(layer.outputs + linalg.LANES))
            for layer in layers
        ]


class Network:
    """One copy of a spec, whose numbers lie from `start` in a model's arrays."""

    def __init__(self, spec: NetworkSpec, start: int) -> None:
        self.spec = spec
        self.layers: list[Layer] = []
        for depth, (inputs, outputs) in enumerate(
            pairwise((spec.inputs.layout.size, *spec.hidden, len(spec.gains)))
        ):
            normed = spec.layer_norm and depth < len(spec.hidden)
            self.layers.append(
                Layer(inputs, outputs, (padded(inputs) if depth else inputs) + 1, start, normed)
            )
            start = self.layers[-1].stop
        self.span = slice(self.layers[0].start, start)
        self._transposed = [
            linalg.aligned_zeros(layer.outputs, padded(layer.rows)) for layer in self.layers[1:]
        ]
        self._ones = [np.ones(padded(layer.outputs), np.float32) for layer in self.layers]

    def named(self, numbers: Array) -> Iterator[tuple[str, Array]]:
        """Views in PyTorch's names and shapes."""
        names = ["first", *(f"layers.{depth}" for depth in range(len(self.layers) - 2)), "output"]
        for depth, (name, layer) in enumerate(zip(names, self.layers, strict=True)):
            yield f"{name}.weight", layer.matrix(numbers)[: layer.inputs, : layer.outputs].T
            yield f"{name}.bias", layer.matrix(numbers)[-1, : layer.outputs]
            if layer.normed:
                yield f"norms.{depth}.weight", layer.affine(numbers)[0, : layer.outputs]
                yield f"norms.{depth}.bias", layer.affine(numbers)[1, : layer.outputs]

    def initialise(self, weights: Array, random: np.random.Generator) -> None:
        """Orthogonal weights (Saxe et al. 2014)."""
        for layer in self.layers:
            count, size = sorted((layer.inputs, layer.outputs))
            vectors = linalg.aligned_zeros(count, padded(size))
            vectors[:, :size] = random.random((count, size), np.float32) - 0.5
            # In blocks, which keeps very wide layers quick.
            for start in range(0, count, _MOST_ORTHOGONAL):
                kernels.orthonormalise(vectors[start : start + _MOST_ORTHOGONAL])
            gain = np.array(self.spec.gains if layer is self.layers[-1] else math.sqrt(2), np.float32)
            matrix = vectors[:, :size] if count == layer.inputs else vectors[:, :size].T
            layer.matrix(weights)[: layer.inputs, : layer.outputs] = matrix * gain
            layer.affine(weights)[:1, : layer.outputs] = 1
        if (first := self.layers[0]).normed:
            biases = 2 * random.random(first.outputs, np.float32) - 1
            first.matrix(weights)[-1, : first.outputs] = FIRST_BIAS * biases

    def transpose(self, weights: Array) -> None:
        """The way back reads each matrix by columns. Call this whenever the weights have changed."""
        for layer, out in zip(self.layers[1:], self._transposed, strict=True):
            kernels.transpose(layer.matrix(weights), out, layer.rows - 1)

    def suits_sparse(self, sources: Fields) -> bool:
        """Whether few of the first step's inputs are not zero. Either way, the results have the same bits."""
        parts, size = self.spec.inputs.parts, self.spec.inputs.layout.size
        if any(isinstance(part, OneHot) and part.planes for _, part in parts.values()):
            return True
        filled = sum(
            (sources[name][0] != part.shift).mean() * part.size if isinstance(part, Numbers) else part.count
            for name, (_, part) in parts.items()
        )
        return bool(size > _MOST_ALWAYS_DENSE and filled < _DENSEST_SPARSE * size)

    def encode(self, sources: Fields, agents: int, width: int, agent: int, scratch: Scratch) -> Calls:
        """`sources` are (steps, B, `agents` or 1, k). It takes one agent of each sample of `width`."""
        for name, (start, part) in self.spec.inputs.parts.items():
            raw = sources[name]
            source = kernels.Source(
                raw.reshape(-1, raw.shape[-1]), width, agent, agents // raw.shape[2], start
            )
            if isinstance(part, Numbers):
                scaling, wide = (
                    (part.shift, part.scale),
                    part.wide[: part.size * part.wide.any()].astype(np.int32),
                )
                if scratch.is_sparse:
                    yield kernels.sparse_numbers, source, scaling, wide, scratch.sparse
                else:
                    yield kernels.dense_numbers, source, scaling, wide, scratch.inputs[0]
            elif scratch.is_sparse:
                absent = np.full(part.count, part.planes - 1, np.float32)
                yield kernels.sparse_ids, source, part.classes, part.planes, absent, scratch.sparse
            else:
                yield kernels.dense_ids, source, part.classes, scratch.inputs[0]

    def forward(self, weights: Array, scratch: Scratch, outputs: Array) -> Calls:
        for depth, (layer, result) in enumerate(
            zip(self.layers, [*scratch.inputs[1:], outputs], strict=True)
        ):
            matrix, columns = layer.matrix(weights), padded(layer.outputs)
            sums = scratch.sums[depth] if layer.normed else result
            floor = -math.inf if layer.normed or result is outputs else 0.0
            if scratch.is_sparse and not depth:
                yield kernels.sparse_forward, scratch.sparse, matrix, sums, columns, floor
            else:
                yield (
                    kernels.multiply,
                    scratch.inputs[depth],
                    matrix,
                    sums,
                    _NO_GATE,
                    layer.rows,
                    columns,
                    False,
                    floor,
                )
            if layer.normed:
                yield (
                    kernels.norm_forward,
                    sums,
                    layer.affine(weights),
                    self._ones[depth],
                    layer.outputs,
                    result,
                )

    def backward(self, weights: Array, scratch: Scratch, slope: Array, gradient: Array) -> Calls:
        """From the `slope` of the outputs."""
        for depth, layer in reversed(list(enumerate(self.layers))):
            inputs, matrix, columns = scratch.inputs[depth], layer.matrix(gradient), padded(layer.outputs)
            if layer.normed:
                norm = scratch.sums[depth], layer.affine(weights), self._ones[depth], layer.outputs
                yield kernels.norm_backward, *norm, slope, layer.affine(gradient)
            if scratch.is_sparse and not depth:
                yield kernels.sparse_backward, scratch.sparse, slope, matrix, columns
            else:
                yield kernels.multiply, inputs, slope, matrix, _NO_GATE, layer.rows, columns, True, -math.inf
            if depth:
                # Where ReLU gave 0, nothing goes back.
                product = slope, self._transposed[depth - 1], scratch.slopes[depth - 1], inputs
                yield kernels.multiply, *product, layer.outputs, layer.rows - 1, False, -math.inf
                slope = scratch.slopes[depth - 1]
