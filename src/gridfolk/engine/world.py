"""The World contract. From it alone a world gets every adapter, reward, objective, learner and check."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from gridfolk._base.errors import InputError, suggest
from gridfolk._base.settings import SettingRow, Settings
from gridfolk._base.trees import Tree
from gridfolk.engine.arrays import Array, Arrays, Observation, Rows, leaves, read_only
from gridfolk.engine.options import layout_option
from gridfolk.engine.passes import Pass
from gridfolk.engine.scene import Scene
from gridfolk.engine.spec import Group, WorldSpec


class World(ABC):
    """The rules of a game, as passes over arrays. It knows nothing of threads, monitors or auto-reset.

    A subclass sets `spec` and the three lists of passes in its constructor, and defines `allocate` and
    `tiles`. One instance serves one batch. With B worlds and N agents, the engine adds these arrays:

    | array | type and shape | who writes it |
    |---|---|---|
    | `rng` | uint64 (B,) | the `random_*` kernels |
    | `action` | int32 (B, N) | the engine; always within the action space |
    | `head_action` | int32 (B, N, most heads) | the engine; `action` is its first head |
    | `step_count` | int32 (B,) | the engine: 0 in `reset`, 1 in the first `advance`; counts sub-steps |
    | `substep` | int32 (B,) | the engine: from 0 within a step |
    | `reward` | float64 (B, N) | `advance` adds to it; zeroed before each step |
    | `labels` | bool (B, atoms) | `advance` sets the true ones; cleared before each step |
    | `agent_labels` | bool (B, N, agent atoms) | likewise |
    | `terminated` | bool (B,) | `advance` sets it to end the episode |
    | `truncated` | bool (B,) | the engine, at `spec.horizon`; `advance` may set it sooner |
    | `time_left` | float32 (B,) | the engine: the share of the horizon left; 1 without one |
    | `active` | bool (B, N) | `advance` clears it for an agent that leaves play; all true at reset |
    | `mask` | bool (B, N, most actions) | `observe`, for masked groups; at least one true per head |

    `reset` must leave rewards, labels and end flags alone: they still describe the step that just ended.
    """

    spec: WorldSpec
    options: Any = None
    reset: Sequence[Pass] = ()
    advance: Sequence[Pass] = ()
    observe: Sequence[Pass] = ()

    carried: Sequence[str] = ()
    """The arrays that outlive `reset` on purpose, as a curriculum's do. Evaluation starts from them."""

    Options: ClassVar[type[Settings]] = Settings
    """The options that the world takes. The constructor gets an instance."""
    base_reward_options: ClassVar[tuple[str, ...]] = ()
    """Options that may also be written under `rewards.base`."""
    parallel_env: ClassVar[str] = "gridfolk.adapters.pettingzoo:GridfolkParallelEnv"
    gymnasium_env: ClassVar[str] = "gridfolk.adapters.gymnasium:GridfolkGymnasiumEnv"
    """The classes behind `make` and `make_gymnasium`, for a world whose single envs offer more."""

    def __init__(self, options: Any = None) -> None:
        self.options = options

    @classmethod
    def create(cls, world_id: str, options: Mapping[str, Any]) -> Self:
        """Build the world that an id and options ask for, or raise `InputError`."""
        return cls(cls.Options.parse(options))

    @classmethod
    def option_table(cls, world_id: str) -> list[SettingRow]:
        return cls.Options.table()

    @classmethod
    def learner_defaults(cls, world_id: str, learner: str) -> dict[str, Any]:
        """Settings that suit this world better than that learner's own defaults. Users' settings win."""
        return {}

    @classmethod
    def options_in_episodes(cls, options: Any, played: int, episodes: float) -> Any:
        """Write out any schedule that is given as percentages of a stage of training.

        Each world plays `episodes` in the stage, and has `played` behind it.
        """
        return options

    def resolved_options(self) -> Mapping[str, Any]:
        """The options with their defaults. A snapshot is restored only where they are the same."""
        return dict(self.options) if isinstance(self.options, Settings) else {}

    def plugins(self) -> Sequence[Any]:
        """The classes and functions behind the world, so that state kept on them can be warned of."""
        return [type(self), *self.reset, *self.advance, *self.observe]

    @abstractmethod
    def allocate(self, count: int) -> dict[str, Array]:
        """New C-contiguous arrays for `count` worlds: state, scratch space and observations.

        It may first be called with a count of 1, to estimate memory.
        """

    @abstractmethod
    def tiles(self, arrays: Arrays, row: int) -> Scene:
        """One world, for the renderer."""

    def action_labels(self, group: Group) -> Sequence[Sequence[str]]:
        """For each action head, what the replay page calls its choices. By default, the actions' names."""
        return group.names_by_head

    def observations(self, arrays: Arrays) -> dict[str, Observation]:
        """Each group's observations as views, never copies, of shape (B, agents of the group, ...).

        By default they are slices of one array `obs` that holds all agents.
        """
        return {group.name: arrays.obs[:, group.members] for group in self.spec.groups}

    def global_state(self, arrays: Arrays, rows: Rows) -> Array:
        """float32 (len(rows), size): what a central critic sees."""
        parts = [part[rows] for obs in self.observations(arrays).values() for part in leaves(obs)]
        return np.concatenate([part.reshape(len(rows), -1) for part in parts], axis=1, dtype=np.float32)

    def positions(self, arrays: Arrays) -> Array | None:
        """Integers (B, N, 2): each agent's cell, for learners that pick the nearest. None without a map."""
        return None

    def view(self, arrays: Arrays, row: int) -> Any:
        """The `env` that a plug-in's `compute(env)` gets. It need only stay valid until the next call."""
        return RowView(arrays, row)

    def fixed_start(self, options: Mapping[str, Any]) -> Pass | None:
        """Check the `options` of a `reset` call, and return a pass that overwrites the random start."""
        if layout_option(options) is not None:
            raise InputError(f"{type(self).__name__} takes no layout; it defines no fixed_start", ["layout"])
        return None

    def infos(self, arrays: Arrays, row: int) -> list[dict[str, Any]]:
        """A new info dict for each agent of one world, with its events if it has any."""
        return [{} for _ in self.spec.agents]

    def metrics(self, arrays: Arrays, rows: Rows) -> dict[str, Array]:
        """The world's own measures of episodes that have just ended, each of shape (len(rows),)."""
        return {}

    def carried_state(self, arrays: Arrays, row: int) -> Tree:
        """A copy of what one world carries from episode to episode, or None. By default, `carried`."""
        return {name: np.array(arrays[name][row]) for name in self.carried} or None

    def load_carried_state(self, arrays: Arrays, state: Tree) -> None:
        """Give every world what `carried_state` took from one. A `reset` follows.

        The state may come from a world with other options. Raise `InputError` if it does not fit.
        """
        for name in self.carried:
            if name in state and np.shape(state[name]) != arrays[name].shape[1:]:
                shapes = f"{np.shape(state[name])}, and this world needs {arrays[name].shape[1:]}"
                raise InputError(f"the {name} carried over from training has the shape {shapes}")
        for name in state.keys() & self.carried:
            arrays[name][:] = state[name]

    def state_dict(self, arrays: Arrays) -> Tree:
        """State kept outside the arrays, as arrays, numbers, strings, lists and dicts."""
        return None

    def load_state_dict(self, arrays: Arrays, state: Tree) -> None:
        """Put back what `state_dict` gave. The arrays are already restored."""
        if state is not None:
            raise InputError(f"{type(self).__name__} defines state_dict but not load_state_dict")


class AgentView(NamedTuple):
    agent_name: str
    agent_type: str
    """The name of its group."""
    idx: int


class RowView:
    """One world as plug-ins see it by default: `agents`, and its row of each array, read-only."""

    def __init__(self, arrays: Arrays, row: int) -> None:
        self._arrays = arrays
        self._row = row
        self.agents = [
            AgentView(agent, group.name, group.first + offset)
            for group in arrays.spec.groups
            for offset, agent in enumerate(group.agents)
        ]

    def __getattr__(self, name: str) -> Any:
        arrays = vars(self).get("_arrays", ())
        if name not in arrays:
            raise AttributeError(f"this world has no array {name!r}; {suggest(name, arrays)}")
        return read_only(self._arrays[name])[self._row]
