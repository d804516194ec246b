"""A policy is a fixed way of choosing actions. A player is one at work in a batch, with its memory."""

from abc import ABC, abstractmethod

from gridfolk._base.trees import Tree
from gridfolk.assembly import Step
from gridfolk.engine import Array

Explanation = dict[str, dict[str, Array]]
"""By agent: `probabilities` or `q` (B, actions), with heads end to end, and `value` (B,) if known."""


class Player(ABC):
    """`starts` is bool (B,), true where an episode starts.

    `worlds` lists those that it plays, or is None for all. A world keeps its place in the list until its
    episode ends, and -1 marks an empty place.
    """

    @abstractmethod
    def act(self, step: Step, starts: Array, worlds: Array | None, actions: Array) -> None:
        """Write its agents' choices into `actions`, int32 (B + 1, N, most heads). The last row is spare."""

    def explain(self, step: Step, starts: Array, worlds: Array | None) -> Explanation:
        """What lies behind its next `act`, with a row for each place. It changes nothing."""
        return {}

    @property
    def python_passes(self) -> dict[str, float]:
        """The seconds spent so far in users' Python, by method."""
        return {}

    @property
    def compiling(self) -> dict[str, str]:
        """For each of users' methods that the compiler has tried: why it stays in Python, or nothing."""
        return {}

    @property
    def kernel_sources(self) -> dict[str, str]:
        return {}

    @abstractmethod
    def state_dict(self) -> Tree: ...

    @abstractmethod
    def load_state_dict(self, state: Tree) -> None: ...


class Policy(ABC):
    """`agents` are indices among all of the world's."""

    needs_state = False
    """Whether steps must hold the global state."""
    centralised = False
    """Whether its choices depend on that state."""

    @abstractmethod
    def player(self, agents: tuple[int, ...], num_envs: int, seed: int) -> Player: ...

    @abstractmethod
    def style(self, agents: tuple[int, ...]) -> str:
        """How it chooses, in a word or two."""
