"""Jumanji's Level-Based Foraging, in the fastest form that we found."""

import os
from collections.abc import Iterator

import numpy as np

from worker import Stopwatch

_HORIZON, _PLAYERS, _ACTIONS = 50, 2, 6


def foraging(watch: Stopwatch, num_envs: int) -> Iterator[int]:
    """`Foraging-8x8-2p-3f-v3` under `jit(scan(vmap))`, with one reset for each horizon.

    Auto-reset would compute a reset at every step, and stacking the time steps costs memory traffic
    that our batch does not pay. So the scan only carries the latest one.
    """
    _hold_to_one_thread()
    import jax
    from jumanji.environments import LevelBasedForaging
    from jumanji.environments.routing.lbf.generator import RandomGenerator

    generator = RandomGenerator(grid_size=8, fov=8, num_agents=_PLAYERS, num_food=3, max_agent_level=2)
    env = LevelBasedForaging(generator, time_limit=_HORIZON)

    def step(latest: tuple, actions: jax.Array) -> tuple[tuple, None]:
        return jax.vmap(env.step)(latest[0], actions), None

    episode = jax.jit(lambda keys, actions: jax.lax.scan(step, jax.vmap(env.reset)(keys), actions)[0])
    keys = jax.random.split(jax.random.PRNGKey(0), num_envs)
    drawn = np.random.default_rng(0).integers(_ACTIONS, size=(_HORIZON, num_envs, _PLAYERS), dtype=np.int32)
    actions = jax.numpy.asarray(drawn)
    while True:
        with watch:
            jax.block_until_ready(episode(keys, actions))
        yield _HORIZON * num_envs


def _hold_to_one_thread() -> None:
    """XLA sizes its other pools by the cores that it may use, and the worker leaves it one."""
    os.environ["JAX_PLATFORMS"] = "cpu"
    os.environ["XLA_FLAGS"] = "--xla_cpu_multi_thread_eigen=false intra_op_parallelism_threads=1"
