"""What a world says about itself: its groups of agents, their spaces, its atoms and its time limit."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from gymnasium import spaces

from gridfolk._base.errors import InputError, UnknownNameError, suggest
from gridfolk._base.limits import MAX_AGENTS, MAX_HORIZON

LIFECYCLE_ATOMS = ("timeout", "terminal")


@dataclass(frozen=True)
class Group:
    """Agents with equal spaces. `observation_space` is one agent's: a `Box`, or a flat `Dict` of them."""

    name: str
    agents: tuple[str, ...]
    observation_space: spaces.Space
    action_space: spaces.Discrete | spaces.MultiDiscrete
    action_names: tuple[str, ...] = ()
    """One for each action, with several heads laid end to end."""
    masked: bool = False
    """Whether the world writes this group's masks. A masked action must still be safe to take."""
    planner: bool = False
    """Whether the group stands outside the game, so that one formula for all agents skips it."""
    idle_action: int | None = 0
    """What an agent does when the PettingZoo env gets no action for it. None makes that an error."""
    first: int = field(default=0, repr=False)
    """The index of its first agent among all of the world's. `WorldSpec` fills it in."""
    id_fields: tuple[str, ...] = ()
    """The keys of the boxes that hold ids, with 0 for nothing. Networks read them one-hot."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "agents", tuple(self.agents))
        observed = self.observation_space
        if not self.agents:
            raise InputError(f"group {self.name!r} has no agents")
        if not all(isinstance(box, spaces.Box) for box in self.boxes.values()):
            raise InputError(f"group {self.name!r} must observe a Box or a Dict of Boxes, not {observed}")
        if not isinstance(self.action_space, spaces.Discrete | spaces.MultiDiscrete):
            raise InputError(f"group {self.name!r} needs Discrete or MultiDiscrete actions")
        if np.any(self.action_space.start):
            raise InputError(f"group {self.name!r} must count its actions from 0")
        for key in self.id_fields:
            box = self.boxes.get(key)
            if box is None or box.dtype.kind not in "iu" or box.low.min() < 0:
                raise InputError(
                    f"the id field {key!r} of group {self.name!r} must be a box of integers from 0"
                )

    @property
    def members(self) -> slice:
        """Where the group lies on the agent axis of arrays such as `reward`."""
        return slice(self.first, self.first + len(self.agents))

    @property
    def indices(self) -> range:
        return range(self.first, self.first + len(self.agents))

    @property
    def boxes(self) -> dict[str, Any]:
        """The boxes of an observation by key, or its only one under an empty key."""
        space = self.observation_space
        return space.spaces if isinstance(space, spaces.Dict) else {"": space}

    @cached_property
    def heads(self) -> tuple[int, ...]:
        """The number of choices in each action head. A mask lays the heads end to end."""
        if isinstance(self.action_space, spaces.Discrete):
            return (int(self.action_space.n),)
        return tuple(np.ravel(self.action_space.nvec).tolist())

    @property
    def names_by_head(self) -> list[Sequence[str]]:
        """What to call each choice of each head, also where the world names none."""
        if len(self.action_names) != sum(self.heads):
            return [[f"action {choice}" for choice in range(count)] for count in self.heads]
        names = iter(self.action_names)
        return [[next(names) for _ in range(count)] for count in self.heads]

    @property
    def multi_head(self) -> bool:
        """Whether the group's actions have a last axis of heads."""
        return isinstance(self.action_space, spaces.MultiDiscrete)


@dataclass(frozen=True)
class WorldSpec:
    """The fixed facts of a world. Agents are numbered through the groups, in order."""

    groups: tuple[Group, ...]
    horizon: int | None = None
    """The engine truncates an episode after this many sub-steps, unless it terminates on the last."""
    horizon_is_final: bool = False
    """The time limit is part of the game and agents observe it, so learners do not bootstrap there."""
    substeps: int = 1
    """How many times `advance` runs for one choice of actions."""
    cooperative: bool = False
    """Whether learners share rewards within a group by default."""
    atoms: tuple[str, ...] = ()
    """The columns of `labels`. `timeout` and `terminal` come from the engine."""
    agent_atoms: tuple[str, ...] = ()
    """The columns of `agent_labels`, without their `player_i_` prefix."""
    state_space: spaces.Box | None = None
    """The flat space of `World.global_state`. Leave it out to use all observations, joined."""
    family: str = ""
    """Shared by worlds whose arrays and plug-ins are interchangeable."""
    remembers_episodes: bool = False
    """Some state outlives `reset` on purpose, as a curriculum's does."""
    spectators: tuple[str, ...] = ()
    """Agents that plug-ins see, but that have no actions and no group. What is said of them is dropped."""

    def __post_init__(self) -> None:
        placed, first = [], 0
        for group in self.groups:
            placed.append(replace(group, first=first))
            first += len(group.agents)
        object.__setattr__(self, "groups", tuple(placed))
        if not 1 <= first <= MAX_AGENTS:
            raise InputError(f"a world needs from 1 to {MAX_AGENTS} agents, not {first}")
        if self.horizon is not None and not 1 <= self.horizon <= MAX_HORIZON:
            raise InputError(f"the step limit must be from 1 to {MAX_HORIZON}, not {self.horizon}")
        if self.substeps < 1:
            raise InputError(f"substeps must be at least 1, not {self.substeps}")
        groups = [group.name for group in placed]
        for kind, names in (("agent", self.agents), ("group", groups), ("atom", self.label_names)):
            if len(set(names)) < len(names):
                repeated = next(name for name in names if names.count(name) > 1)
                raise InputError(f"the {kind} name {repeated!r} is used twice")

    @cached_property
    def agents(self) -> tuple[str, ...]:
        return tuple(agent for group in self.groups for agent in group.agents)

    @cached_property
    def label_names(self) -> tuple[str, ...]:
        """Every atom in full, in the order of `Step.labels`."""
        by_agent = (
            f"player_{index}_{atom}" for index in range(len(self.agents)) for atom in self.agent_atoms
        )
        return (*LIFECYCLE_ATOMS, *self.atoms, *by_agent)

    def group(self, name: str) -> Group:
        for group in self.groups:
            if group.name.lower() == str(name).lower():
                return group
        raise UnknownNameError(f"unknown group {name!r}; {suggest(name, (g.name for g in self.groups))}")

    def group_of(self, agent: int) -> Group:
        return next(group for group in self.groups if agent < group.members.stop)

    def title_of(self, agents: Collection[int]) -> str:
        """Their names, with a group's in place of those of all its agents."""
        names: list[str] = []
        for group in self.groups:
            chosen = [name for index, name in enumerate(group.agents, group.first) if index in agents]
            names += [group.name] if len(chosen) == len(group.agents) else chosen
        return " and ".join(names)

    def select(self, name: str) -> list[int]:
        """The indices of the agents that a group's or an agent's name stands for."""
        named = {agent: [index] for index, agent in enumerate(self.agents)}
        named |= {group.name: list(range(len(self.agents)))[group.members] for group in self.groups}
        found = named.get(name) or {key.lower(): agents for key, agents in named.items()}.get(name.lower())
        if found is None:
            raise UnknownNameError(f"no group or agent is called {name!r}; {suggest(name, named)}")
        return found
