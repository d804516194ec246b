"""What a batch hands back: views of its own buffers, which the next call overwrites."""

from dataclasses import dataclass

import numpy as np

from gridfolk.assembly.python_passes import Compiling
from gridfolk.engine import Array, Arrays, Observation, World, WorldSpec


class ByGroup(dict[str, Array]):
    """A (B, N, ...) array over all agents as a dict of each group's slice. `all` is the whole array."""

    def __init__(self, spec: WorldSpec, whole: Array) -> None:
        super().__init__({group.name: whole[:, group.members] for group in spec.groups})
        self.all = whole


@dataclass(frozen=True)
class Percept:
    """All that agents and critics may know of B worlds at one moment. A group has n agents."""

    obs: dict[str, Observation]
    """(B, n, ...), or a dict of such arrays."""
    action_mask: dict[str, Array]
    """bool (B, n, actions), with several heads laid end to end."""
    active: ByGroup
    """bool (B, n): false once an agent has left play."""
    time_left: Array
    """float32 (B,): the share of the time limit that is left."""
    state: Array | None
    """float32 (B, size), if the batch was made `with_state`."""
    monitor: ByGroup | None
    """int16 (B, n): the state of each agent's monitor. This and the next two need an objective."""
    milestones: ByGroup | None
    """uint32 (B, n): one bit for each handcrafted milestone paid so far."""
    satisfied: ByGroup | None
    """bool (B, n): whether the episode so far meets the agent's formula."""
    designer_satisfied: Array | None
    """bool (B,): the same for the designer's formula, if there is one."""


@dataclass(frozen=True)
class Step(Percept):
    """One step of a batch. Under auto-reset, a world that finished already shows its next episode."""

    reward: ByGroup
    """float64 (B, n): what agents are paid, which is the sum of `terms`."""
    world_reward: ByGroup
    """The world's own reward, never shaped, whether or not it is paid."""
    terms: dict[str, ByGroup]
    """Each term's share of `reward`: `base`, `objective`, and the shaping terms by name."""
    terminated: Array
    truncated: Array
    """bool (B,). The two are never both true."""
    final: Percept
    """What the step led to, valid where the world finished."""
    metrics: dict[str, Array]
    """float64 (B,) for each of the world's measures, valid where it finished. Needs `with_metrics`."""
    _arrays: Arrays
    _world: World
    _compile_plugins: Compiling

    @property
    def final_obs(self) -> dict[str, Observation]:
        return self.final.obs

    @property
    def done(self) -> Array:
        return self.terminated | self.truncated

    @property
    def agent_labels(self) -> Array:
        """bool (B, N, agent atoms): each agent's own atoms in this step."""
        return self._arrays.agent_labels

    @property
    def labels(self) -> Array:
        """A new bool (B, atoms): this step's atoms, in the order of `spec.label_names`."""
        by_agent = self.agent_labels.reshape(len(self.truncated), -1)
        return np.column_stack([self.truncated, self.done, self._arrays.labels, by_agent])
