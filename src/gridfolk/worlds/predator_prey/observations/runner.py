"""An observation builder as a pass: through `build`, compiled or not, or through `encode_batch`."""

import reprlib
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
from gymnasium import spaces

from gridfolk._base.limits import check_memory
from gridfolk.engine import Array, Arrays, Rows
from gridfolk.plugins import (
    Entry,
    PluginPass,
    checked_numbers,
    contract_error,
    has_batch_method,
    is_thread_safe,
    not_finite,
    read_params,
    running,
    stands_for,
)
from gridfolk.worlds.predator_prey.core.gridworld import GridWorldEnv
from gridfolk.worlds.predator_prey.hooks import observation_builder, single_env
from gridfolk.worlds.predator_prey.observations.base import ObservationBuilder
from gridfolk.worlds.predator_prey.observations.distances import LocalOnlyObservation
from gridfolk.worlds.predator_prey.observations.radius import LocalRadiusObservation
from gridfolk.worlds.predator_prey.observations.shared import BuiltInObservation, Stage
from gridfolk.worlds.predator_prey.options import PredatorPreyOptions

_ENCODING = ("build", "encode", "_vector", "_agent_type_id", "_team_features")
"""A class that overrides any of these cannot use a batch method that it has inherited."""


class ObservationPass(PluginPass):
    """Writes every agent's encoded observation, with one side's params, to the array called `target`."""

    def __init__(
        self, options: PredatorPreyOptions, side: str, target: str, view: Callable[[Arrays, int], Any]
    ) -> None:
        super().__init__(partial(observation_builder, options, side), view)
        self.target, self._options = target, options
        builder = self.instances[0]
        self.plugin = plugin = type(builder)
        batched = has_batch_method(plugin, ObservationBuilder, "encode_batch", *_ENCODING)
        method = builder.encode_batch if batched else builder.build
        self.choose_route(method, batched, is_thread_safe(plugin, "encode_batch"))
        self._built_in = isinstance(builder, BuiltInObservation) and stands_for(
            plugin, "_layout", "encode_batch", *_ENCODING
        )
        self.space = self._declared_space(builder) if self._built_in else self._tried_space()
        self.result = (len(options.agents()), *self.space.shape), np.float32

    def entry(self, instance: ObservationBuilder, env: Any, out: Any) -> Entry:
        return _observe, instance, env, out

    @property
    def radius(self) -> float | None:
        """How far agents see, for pictures. Nothing tells that of a user's builder."""
        builder = self.instances[0]
        if not self._built_in:
            return None
        if isinstance(builder, LocalRadiusObservation):
            return int(read_params(builder).radius)
        return 0 if isinstance(builder, LocalOnlyObservation) else np.inf

    def __call__(self, arrays: Arrays, rows: Rows) -> None:
        self._out = arrays[self.target]
        if self._built_in:
            self.instances[0].encode_batch(arrays, rows, self._out)
        else:
            super().__call__(arrays, rows)

    def call_one(self, instance: ObservationBuilder, env: Any) -> list[Array]:
        return _encodings(instance, env, self.space.shape[0])

    def call_batch(self, instance: ObservationBuilder, state: Arrays, rows: Rows) -> Array:
        instance.encode_batch(state, rows, self._out)
        return self._out[rows]

    def store(self, arrays: Arrays, rows: Rows, values: Array) -> None:
        self._out[rows] = values
        for line, agent, entry in np.argwhere(~np.isfinite(self._out[rows]))[:1]:
            method = self.method if self.batched else self.instances[0].encode
            raise not_finite(method, arrays.spec.agents[agent], self._out[rows[line], agent, entry])

    def _declared_space(self, builder: Any) -> spaces.Box:
        options = self._options
        stage = Stage(options.size, options.agents(), options.obstacles)
        layout = builder._layout(stage)
        size = 4 * len(stage.agents) * sum(len(slot) * count for slot, count in layout)
        check_memory(size, "one world's observations", "Use fewer obstacles or observation: compact")
        bounds = np.concatenate([np.tile(np.array(slot, np.float32), (count, 1)) for slot, count in layout])
        # Scaling by the bounds needs them apart, even for an entry that is always 0.
        return spaces.Box(bounds[:, 0], np.maximum(bounds[:, 1], 1))

    def _tried_space(self) -> spaces.Box:
        """Learn the length from a spare builder on a spare env."""
        env = single_env(GridWorldEnv, self._options, seed=0)
        hook, env.observation_builder = env.observation_builder, lambda env: {}
        env.reset()
        env.observation_builder = hook
        vectors = _encodings(self._build(), env, None)
        return spaces.Box(-np.inf, np.inf, vectors[0].shape, np.float32)


def _observe(builder: ObservationBuilder, env: Any, out: Array) -> None:
    observations = builder.build(env)
    assert isinstance(observations, dict)
    for line, agent in enumerate(env.agents):
        vector = np.asarray(builder.encode(observations[agent.agent_name], env))
        assert vector.shape == out.shape[1:]
        out[line] = vector


def _encodings(builder: ObservationBuilder, env: Any, length: int | None) -> list[Array]:
    """Each agent's vector. They must all have this length, or if it is None, that of the first."""
    names = [agent.agent_name for agent in env.agents]
    with running(builder.build, names):
        observations = builder.build(env)
    if not isinstance(observations, Mapping):
        raise contract_error(builder.build, f"gave {reprlib.repr(observations)}, not a dict by agents' names")
    for missing in (name for name in names if name not in observations):
        raise contract_error(builder.build, f"left out {missing}")
    with running(builder.encode, names):
        vectors = [np.asarray(builder.encode(observations[name], env)) for name in names]
    wanted = (max(vectors[0].size, 1) if length is None else length,)
    return [
        checked_numbers(builder.encode, vector, wanted, name)
        for name, vector in zip(names, vectors, strict=True)
    ]
