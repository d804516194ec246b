"""Jumanji's Level-Based Foraging and warehouse, in the fastest form that we found."""

import os
from collections.abc import Iterator
from typing import Any

import numpy as np

from worker import Stopwatch


def foraging(watch: Stopwatch, num_envs: int) -> Iterator[int]:
    """`Foraging-8x8-2p-3f-v3`."""
    hold_to_one_thread()
    from jumanji.environments import LevelBasedForaging
    from jumanji.environments.routing.lbf.generator import RandomGenerator

    generator = RandomGenerator(grid_size=8, fov=8, num_agents=2, num_food=3, max_agent_level=2)
    return _episodes(watch, LevelBasedForaging(generator, time_limit=50), num_envs, players=2, choices=6)


def warehouse(watch: Stopwatch, num_envs: int) -> Iterator[int]:
    """`rware-tiny-4ag-v2`. A collision would end its episode, but the steps after one cost the same."""
    hold_to_one_thread()
    from jumanji.environments import RobotWarehouse
    from jumanji.environments.routing.robot_warehouse.generator import RandomGenerator

    generator = RandomGenerator(
        shelf_rows=1, shelf_columns=3, column_height=8, num_agents=4, sensor_range=1, request_queue_size=4
    )
    return _episodes(watch, RobotWarehouse(generator, time_limit=500), num_envs, players=4, choices=5)


def _episodes(watch: Stopwatch, env: Any, num_envs: int, players: int, choices: int) -> Iterator[int]:
    """`jit(scan(vmap))`, with one reset for each horizon.

    Auto-reset would compute a reset at every step, and stacking the time steps costs memory traffic
    that our batch does not pay. So the scan only carries the latest one.
    """
    import jax

    def step(latest: tuple, actions: jax.Array) -> tuple[tuple, None]:
        return jax.vmap(env.step)(latest[0], actions), None

    episode = jax.jit(lambda keys, actions: jax.lax.scan(step, jax.vmap(env.reset)(keys), actions)[0])
    keys, shape = jax.random.split(jax.random.PRNGKey(0), num_envs), (env.time_limit, num_envs, players)
    actions = jax.numpy.asarray(np.random.default_rng(0).integers(choices, size=shape, dtype=np.int32))
    while True:
        with watch:
            jax.block_until_ready(episode(keys, actions))
        yield env.time_limit * num_envs


def hold_to_one_thread() -> None:
    """XLA sizes its other pools by the cores that it may use, and the worker leaves it one."""
    os.environ["JAX_PLATFORMS"] = "cpu"
    os.environ["XLA_FLAGS"] = "--xla_cpu_multi_thread_eigen=false intra_op_parallelism_threads=1"
