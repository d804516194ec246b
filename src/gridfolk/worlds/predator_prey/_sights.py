"""An observation builder as a pass: at the speed of Python through `build`, or at full speed."""

import reprlib
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from gymnasium import spaces

from gridfolk._base.limits import require_memory
from gridfolk._base.trees import Tree, capture_plugin, restore_plugin
from gridfolk.engine import Array, Arrays, Rows
from gridfolk.rewards._breaches import breach, method_name, not_finite, running
from gridfolk.rewards._function import is_thread_safe, stands_for
from gridfolk.worlds.predator_prey._hooks import observation_builder, single_env
from gridfolk.worlds.predator_prey._options import PredatorPreyOptions
from gridfolk.worlds.predator_prey.core.gridworld import GridWorldEnv
from gridfolk.worlds.predator_prey.observations._shared import BuiltInObservation, Stage
from gridfolk.worlds.predator_prey.observations.base import ObservationBuilder

_ENCODING = ("build", "encode", "_vector", "_agent_type_id", "_team_features")
"""A class that overrides any of these cannot use a batch method that it has inherited."""


class Sight:
    """Writes every agent's encoded observation, with one side's params, to the array called `target`."""

    def __init__(
        self, options: PredatorPreyOptions, side: str, target: str, view: Callable[[Arrays, int], Any]
    ) -> None:
        self.target = target
        self._options, self._side, self._view = options, side, view
        self._builders: list[ObservationBuilder] = []
        self._grow(1)
        builder, kind = self._builders[0], type(self._builders[0])
        own_batch_method = kind.encode_batch is not ObservationBuilder.encode_batch
        self._batched = own_batch_method and stands_for(kind, "encode_batch", *_ENCODING)
        self.thread_safe = self._batched and is_thread_safe(kind, "encode_batch")
        self.__name__ = method_name(builder.encode_batch if self._batched else builder.build)
        self._trusted = isinstance(builder, BuiltInObservation) and stands_for(
            kind, "_layout", "encode_batch", *_ENCODING
        )
        self.space = self._declared_space(builder) if self._trusted else self._tried_space()

    def __call__(self, arrays: Arrays, rows: Rows) -> None:
        out, first = arrays[self.target], self._builders[0]
        if self._trusted:
            first.encode_batch(arrays, rows, out)
            return
        if self._batched:
            with running(first.encode_batch):
                first.encode_batch(arrays, rows, out)
        else:
            self._grow(len(out))
            for row in rows.tolist():
                out[row] = _encodings(self._builders[row], self._view(arrays, row), out.shape[-1])
        for line, agent, entry in np.argwhere(~np.isfinite(out[rows]))[:1]:
            method = first.encode_batch if self._batched else first.encode
            raise not_finite(method, arrays.spec.agents[agent], out[rows[line], agent, entry])

    def state_dict(self) -> Tree:
        return [capture_plugin(builder) for builder in self._builders]

    def load_state_dict(self, state: Tree) -> None:
        del self._builders[len(state) :]
        self._grow(len(state))
        for builder, saved in zip(self._builders, state, strict=True):
            restore_plugin(builder, saved)

    def _grow(self, count: int) -> None:
        while len(self._builders) < count:
            self._builders.append(observation_builder(self._options, self._side))

    def _declared_space(self, builder: Any) -> spaces.Box:
        options = self._options
        stage = Stage(options.size, options.agents(), options.obstacles)
        layout = builder._layout(stage)
        size = 4 * len(stage.agents) * sum(len(slot) * count for slot, count in layout)
        require_memory(size, "one world's observations", "Use fewer obstacles or observation: compact")
        bounds = np.concatenate([np.tile(np.array(slot, np.float32), (count, 1)) for slot, count in layout])
        # Scaling by the bounds needs them apart, even for an entry that is always 0.
        return spaces.Box(bounds[:, 0], np.maximum(bounds[:, 1], 1))

    def _tried_space(self) -> spaces.Box:
        """Learn the length from a spare builder on a spare env."""
        env = single_env(GridWorldEnv, self._options, seed=0)
        hook, env.observation_builder = env.observation_builder, lambda env: {}
        env.reset()
        env.observation_builder = hook
        vectors = _encodings(observation_builder(self._options, self._side), env, None)
        return spaces.Box(-np.inf, np.inf, vectors[0].shape, np.float32)


def _encodings(builder: ObservationBuilder, env: Any, length: int | None) -> list[Array]:
    """Each agent's vector. They must all have this length, or if it is None, that of the first."""
    names = [agent.agent_name for agent in env.agents]
    with running(builder.build, names):
        seen = builder.build(env)
    if not isinstance(seen, Mapping):
        raise breach(builder.build, f"gave {reprlib.repr(seen)}, not a dict by agents' names")
    for missing in (name for name in names if name not in seen):
        raise breach(builder.build, f"left out {missing}")
    with running(builder.encode, names):
        vectors = [np.asarray(builder.encode(seen[name], env)) for name in names]
    wanted = (max(vectors[0].size, 1) if length is None else length,)
    for name, vector in zip(names, vectors, strict=True):
        if vector.shape != wanted or vector.dtype.kind not in "biuf":
            found = f"{vector.dtype} of shape {vector.shape}"
            raise breach(builder.encode, f"gave {name} {found}, not numbers of shape {wanted}")
    return vectors
