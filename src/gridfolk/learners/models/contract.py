"""What a learner asks of its networks, in NumPy's arrays, whichever back end runs them."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from gridfolk._base.errors import StateError
from gridfolk._base.limits import check_memory
from gridfolk._base.trees import Tree
from gridfolk.engine import Array, Calls
from gridfolk.learners.inputs import Fields, Inputs
from gridfolk.learners.rollout import Rollout
from gridfolk.learners.settings import NeuralSettings

MASKED = -1e8
"""The score of an illegal action. Minus infinity would give NaN in an entropy."""
NORM_EPSILON = 1e-5
FIRST_BIAS = 0.1
"""The largest first bias before a LayerNorm. With none, an input of zeros would train no hidden layer."""
MOST_SUMS = 8


class NetworkSpec(NamedTuple):
    inputs: Inputs
    gains: tuple[float, ...]
    """For each output, the size of its first weights."""
    hidden: tuple[int, ...]
    seed: int
    lr: float
    copies: int = 1
    """1, or one for each agent."""
    layer_norm: bool = False
    output_decay: tuple[float, ...] = ()
    """For each output, an L2 penalty on its weights."""
    plain: bool = False
    """Whether it stays feed-forward, whatever the settings say of GRUs, convolutions and users' modules."""

    def check_size(self, arrays: int = 4) -> None:
        """By default for weights, gradients and Adam's two moments."""
        widths = (self.inputs.layout.size, *self.hidden, len(self.gains))
        size = 4 * arrays * self.copies * sum(before * after for before, after in pairwise(widths))
        check_memory(size, "the network", "Use observation: compact, or narrower hidden_layers")


class Tile(NamedTuple):
    """Some samples on their way through a loss. A sample is one step of `width` agents."""

    outputs: dict[str, Array]
    """By network: float32 (width, samples, at least its outputs)."""
    gradients: dict[str, Array]
    """Alike. The loss writes the gradient of each output here."""
    share: Array
    """float32 (1,): one over the number of the minibatch's values that count."""
    sums: Array
    """float64 (MOST_SUMS,): the loss adds itself to the first, and any metrics to the others."""


class Loss(NamedTuple):
    """A function from the outputs of some networks to their gradient."""

    networks: tuple[str, ...]
    calls: Callable[[Tile, Fields], Calls] | None
    """Its kernels, given a rollout's arrays `by_sample`. Their rows number those samples."""
    counted: str = "counted"
    """The array that is not zero where a value counts."""
    version: str = ""
    """A prefix to the names of the arrays that hold an imagined version of the steps."""
    autograd: Callable[[dict[str, Any], Mapping[str, Any]], tuple[Any, list[float]]] | None = None
    """For PyTorch, in place of `calls`: the loss and its metrics, from the outputs and a minibatch."""


class Adam(NamedTuple):
    epsilon: float = 1e-8
    weight_decay: float = 0.0


class Model(ABC):
    """Named networks, and the optimiser that trains them together. Weights have PyTorch's names."""

    def __init__(self, specs: dict[str, NetworkSpec], settings: NeuralSettings) -> None:
        self.specs, self.settings = specs, settings

    @abstractmethod
    def predict(
        self,
        sources: Fields,
        networks: tuple[str, ...],
        memory: Array | None = None,
        wanted: Array | None = None,
        into: Rollout | None = None,
        version: str = "",
    ) -> tuple[dict[str, Array], Array | None]:
        """One step: outputs (B, n, at least outputs) by network, valid until the next call, and new memory.

        Outputs mean nothing where `wanted`, bool (B, n), is false. The inputs are kept as the present step of
        `into`, for `update`. A `version` differs from the step that is already there only in its monitors.
        """

    @abstractmethod
    def keep(self, sources: Fields, networks: tuple[str, ...], into: Rollout, version: str = "") -> None:
        """Only keep the inputs, as `predict` does."""

    @abstractmethod
    def update(
        self, rollout: Rollout, rows: Array, width: int, losses: tuple[Loss, ...], progress: float
    ) -> Array:
        """One gradient step on the sum of some losses, for `rows` from `minibatches`. Gives their `sums`."""

    @property
    @abstractmethod
    def has_stepped(self) -> bool: ...

    @abstractmethod
    def output_layers(self, network: str) -> list[tuple[Any, Any]]:
        """Each copy's last weight (outputs, inputs) and bias, to change in place."""

    @abstractmethod
    def weights(self) -> dict[str, Array]: ...

    @abstractmethod
    def load_weights(self, weights: Mapping[str, Array]) -> None: ...

    @abstractmethod
    def optimiser_state(self) -> Tree: ...

    @abstractmethod
    def load_optimiser_state(self, state: Tree) -> None: ...

    def blank_memory(self, networks: tuple[str, ...], worlds: int, agents: int) -> Array | None:
        """The memories of these networks' GRUs side by side, if they have any."""
        size = sum(self.memory_size(network) for network in networks)
        return np.zeros((worlds, agents, size), np.float32) if size else None

    def memory_size(self, network: str) -> int:
        spec = self.specs[network]
        return spec.hidden[0] if self.settings.recurrent and not spec.plain else 0

    @staticmethod
    def blend(average: Array, new: Array, share: float) -> None:
        """Move an average this share of the way, in place."""
        average += share * (new - average)


def diverged(loss: float) -> StateError:
    return StateError(
        f"training diverged, with a loss of {loss:g}: lower learner.lr, or look for huge rewards or "
        "observations"
    )


def checked_outputs(outputs: dict[str, Array], into: Rollout | None) -> dict[str, Array]:
    """Those that a rollout keeps are checked by its loss. No loss follows a run's last update."""
    if into is None and not all(np.isfinite(array).all() for array in outputs.values()):
        raise StateError(
            "a network's outputs are not finite: training diverged (lower learner.lr), or an observation "
            "is huge or NaN"
        )
    return outputs
