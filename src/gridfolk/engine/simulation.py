"""A world with its arrays and bound passes: the clock, sub-steps and end flags."""

from collections.abc import Callable, Iterable, Mapping, Sequence

import numpy as np

from gridfolk._base.errors import InputError
from gridfolk._base.limits import check_memory
from gridfolk.engine.arrays import Array, Arrays, Rows
from gridfolk.engine.jit.kernels import kernel, specialise
from gridfolk.engine.passes import Binder, BoundPass, bind, bind_all
from gridfolk.engine.random import new_streams
from gridfolk.engine.spec import WorldSpec
from gridfolk.engine.world import World

Allocator = Callable[[int], Mapping[str, Array]]
_NO_HORIZON = np.iinfo(np.int64).max


class Shard:
    """A run of neighbouring worlds that one thread steps, with the scratch space to list some of them."""

    def __init__(self, start: int, stop: int) -> None:
        self.rows = np.arange(start, stop, dtype=np.uint32)
        self.span = slice(start, stop)
        self.stepped, self.running, self.finished = (np.empty_like(self.rows) for _ in range(3))


class Simulation:
    """`count` worlds, with no rewards but their own, no monitors and no auto-reset.

    A familiar single-env API steps one of these with a count of 1; `Batch` builds on it.
    """

    def __init__(
        self,
        world: World,
        count: int = 1,
        *,
        more_arrays: Sequence[Allocator] = (),
        binder: Binder = bind,
    ) -> None:
        self.world = world
        self.arrays = arrays = _allocate(world, count, more_arrays)
        self.shard = Shard(0, count)
        self._reset = bind_all([_open_episode, *world.reset], arrays, binder)
        self._advance = bind_all(world.advance, arrays, binder)
        self._observe = bind_all(world.observe, arrays, binder)
        self._substeps = world.spec.substeps

        rows, flags = self.shard.rows, (arrays.terminated, arrays.truncated)
        outputs = (array.reshape(-1) for array in (arrays.reward, arrays.labels, arrays.agent_labels))
        self._opening = (*flags, arrays.step_count, arrays.substep, *outputs)
        self._closing = (*flags, arrays.step_count, arrays.time_left, world.spec.horizon or _NO_HORIZON)
        self._open_step = specialise(_open_step, (rows, rows, True, *self._opening))
        self._close_substep = specialise(_close_substep, (rows, rows, *self._closing))

    def seed(self, seed: int) -> None:
        self.arrays.rng[:] = new_streams(seed, len(self.arrays.rng))

    def reset(self, rows: Rows) -> None:
        """Start new episodes. The last step's rewards, labels and flags stay until `clear` or a step."""
        for run in self._reset:
            run(rows)

    def clear(self, rows: Rows) -> None:
        """Forget the last step's actions, rewards, labels and flags."""
        for name in ("head_action", "substep", "reward", "labels", "agent_labels", "terminated", "truncated"):
            self.arrays[name][rows] = 0

    def observe(self, rows: Rows) -> None:
        for run in self._observe:
            run(rows)

    def advance(
        self, shard: Shard, after_substep: Sequence[BoundPass] = (), skip_finished: bool = False
    ) -> tuple[Rows, Rows]:
        """Play the actions in `arrays.head_action`. Returns the rows that played, and those that ended."""
        stepped = shard.stepped[: self._open_step(shard.rows, shard.stepped, skip_finished, *self._opening)]
        running, ended, arrays = stepped, 0, self.arrays
        for substep in range(self._substeps):
            if substep:
                flags = (arrays.terminated, arrays.truncated)
                count = _open_substep(running, shard.running, *flags, arrays.step_count, arrays.substep)
                running = shard.running[:count]
            if not len(running):
                break
            for run in self._advance:
                run(running)
            ended = self._close_substep(stepped, shard.finished, *self._closing)
            for run in after_substep:
                run(running)
        return stepped, shard.finished[:ended]


def check_batch_memory(of_one_world: Iterable[Array], count: int) -> None:
    per_world = sum(np.asarray(array).nbytes for array in of_one_world)
    check_memory(per_world * count, f"a batch of {count:,} worlds", "Use a smaller num_envs")


def _allocate(world: World, count: int, more_arrays: Sequence[Allocator]) -> Arrays:
    allocators = [lambda worlds: engine_arrays(world.spec, worlds), world.allocate, *more_arrays]
    if count > 1:
        check_batch_memory((array for allocate in allocators for array in allocate(1).values()), count)
    named: dict[str, Array] = {}
    for allocate in allocators:
        for name, array in allocate(count).items():
            if name in named or name in ("action", "spec"):
                raise InputError(f"{type(world).__name__}.allocate: the name {name!r} is the engine's")
            if (
                not isinstance(array, np.ndarray)
                or array.shape[:1] != (count,)
                or not array.flags.c_contiguous
            ):
                raise InputError(
                    f"{type(world).__name__}.allocate: {name!r} must be a C-contiguous NumPy array "
                    "whose first axis is the world"
                )
            named[name] = array
    return Arrays(world.spec, {**named, "action": named["head_action"][:, :, 0]})


def engine_arrays(spec: WorldSpec, count: int) -> dict[str, Array]:
    agents = len(spec.agents)
    return {
        "rng": np.zeros(count, np.uint64),
        "head_action": np.zeros((count, agents, max(len(group.heads) for group in spec.groups)), np.int32),
        "step_count": np.zeros(count, np.int32),
        "substep": np.zeros(count, np.int32),
        "reward": np.zeros((count, agents)),
        "labels": np.zeros((count, len(spec.atoms)), bool),
        "agent_labels": np.zeros((count, agents, len(spec.agent_atoms)), bool),
        "terminated": np.zeros(count, bool),
        "truncated": np.zeros(count, bool),
        "time_left": np.ones(count, np.float32),
        "active": np.ones((count, agents), bool),
        "mask": np.ones((count, agents, max(sum(group.heads) for group in spec.groups)), bool),
    }


@kernel
def _open_episode(rows: Rows, step_count: Array, time_left: Array, active: Array) -> None:
    for world in rows:
        step_count[world] = 0
        time_left[world] = 1
        for agent in range(active.shape[1]):
            active[world, agent] = True


@kernel(inline=True)
def _zero_shard(flat: Array, rows: Rows, worlds: int) -> None:
    per_world = len(flat) // worlds
    shard = flat[int(rows[0]) * per_world : (int(rows[-1]) + 1) * per_world]
    for index in range(len(shard)):
        shard[index] = 0


@kernel
def _open_step(
    rows: Rows,
    stepped: Rows,
    skip_finished: bool,
    terminated: Array,
    truncated: Array,
    step_count: Array,
    substep: Array,
    reward: Array,
    labels: Array,
    agent_labels: Array,
) -> int:
    _zero_shard(reward, rows, len(substep))
    _zero_shard(labels, rows, len(substep))
    _zero_shard(agent_labels, rows, len(substep))
    count = 0
    for world in rows:
        if not (skip_finished and (terminated[world] or truncated[world])):
            terminated[world] = truncated[world] = False
            step_count[world] += 1
            substep[world] = 0
            stepped[count] = world
            count += 1
    return count


@kernel
def _open_substep(
    rows: Rows, running: Rows, terminated: Array, truncated: Array, step_count: Array, substep: Array
) -> int:
    count = 0
    for world in rows:
        if not (terminated[world] or truncated[world]):
            step_count[world] += 1
            substep[world] += 1
            running[count] = world
            count += 1
    return count


@kernel
def _close_substep(
    rows: Rows,
    finished: Rows,
    terminated: Array,
    truncated: Array,
    step_count: Array,
    time_left: Array,
    horizon: int,
) -> int:
    count, share = 0, 1.0 / horizon
    for world in rows:
        left = horizon - int(step_count[world])
        time_left[world] = left * share
        if terminated[world] or truncated[world] or left <= 0:
            truncated[world] = not terminated[world]
            finished[count] = world
            count += 1
    return count
