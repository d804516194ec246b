"""A tabular learner's values, read as PPAGE's dicts from states to rows."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from gridfolk.compat.ppage.env_world import EnvWorld, State
from gridfolk.engine import Array


class QTable(Mapping[State, Array]):
    """The values that one agent plays by, always up to date. As in PPAGE, an unknown state has zeros."""

    def __init__(self, world: EnvWorld, learner: Any, agent: str) -> None:
        self._world, self._learner = world, learner
        self._decider = [name for group in learner.task.groups for name in group.agents].index(agent)

    def __getitem__(self, state: State) -> Array:
        values: Array = self._learner.table["average" if self._learner.settings.averaging else "values"]
        row = self._arranged(values[self._rows([state])[0]].copy())
        row.flags.writeable = False
        return row

    def __contains__(self, state: object) -> bool:
        return bool(self._rows([state])[0])

    def __iter__(self) -> Iterator[State]:
        states = self._candidates()
        return (state for state, row in zip(states, self._rows(states) if states else (), strict=True) if row)

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def _candidates(self) -> list[State]:
        return list(self._world.hashes)

    def _of_each_agent(self, state: Any) -> Sequence[State]:
        return [state] * len(self._world.spec.agents)

    def _arranged(self, row: Array) -> Array:
        return row

    def _rows(self, states: Sequence[State]) -> Array:
        """Row 0 stands for every state that the table lacks."""
        vectors = self._world.allocate(len(states))["obs"]
        for vector, state in zip(vectors, states, strict=True):
            for agent, agent_state in enumerate(self._of_each_agent(state)):
                vector[agent] = self._world.hashes.get(agent_state, 0)
        rows: Array = self._learner.rows(self._learner.frame(self._world.percept_of(vectors)))
        return rows[:, self._decider]


class JointQTable(QTable):
    """The table of all agents. States and joint actions are in the order of `agents`."""

    def __init__(self, world: EnvWorld, learner: Any, agents: Sequence[str]) -> None:
        super().__init__(world, learner, world.spec.agents[0])
        self._order = [world.spec.agents.index(agent) for agent in agents]

    def _candidates(self) -> list[State]:
        return [tuple(joint[agent] for agent in self._order) for joint in self._world.joint_states or ()]

    def _of_each_agent(self, state: Any) -> Sequence[State]:
        return [state[agent] for agent in np.argsort(self._order)]

    def _arranged(self, row: Array) -> Array:
        return row.reshape([self._world.actions] * len(self._order)).transpose(self._order).ravel()
