"""`Batch`: many worlds, their rewards and their monitors, stepped together."""

import difflib
import secrets
import warnings
from collections.abc import Mapping
from contextlib import nullcontext
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from gymnasium import spaces

from gridfolk._base.errors import InputError, InputTypeError, StateError, UnknownKeyError, suggest
from gridfolk._base.limits import MAX_THREADS
from gridfolk._base.settings import section, whole_in_range
from gridfolk._base.trees import Tree
from gridfolk.assembly.actions import Actions
from gridfolk.assembly.outputs import Outputs, state_space_of
from gridfolk.assembly.python_passes import Compiling, PythonPasses
from gridfolk.assembly.registry import make_world, world_class
from gridfolk.assembly.snapshots import (
    SNAPSHOT_FORMAT,
    check_compatible,
    describe,
    describe_settings,
    origin_of,
)
from gridfolk.assembly.step import Step
from gridfolk.engine import (
    Allocator,
    Array,
    Arrays,
    BoundPass,
    Pass,
    Rows,
    Scene,
    Shard,
    Simulation,
    ThreadPool,
    World,
    as_rows,
    bind,
    bind_all,
    new_streams,
)
from gridfolk.plugins import SharedState
from gridfolk.rewards import RewardSettings, RewardStack

if TYPE_CHECKING:
    from gridfolk.objectives import BoundObjective

_COMMON_OPTIONS = ("num_envs", "seed", "threads", "rewards", "objective", "render_mode", "compile_plugins")


class Batch:
    """`num_envs` copies of a world. World i's trajectory depends only on the seed, i and its actions.

    `reset` and `step` return the same `Step` every time: its arrays are the batch's own buffers, so
    copy what you keep. With `auto_reset=False`, a finished world waits, with its flags set and no
    reward, until `reset` starts it again. A `seed` of None draws one from the system, as each copy
    made before the first `reset` does.

    `rewards` and `objective` are as in an experiment file. `with_state` adds the global state to each step,
    and `with_metrics` the world's measures of each finished episode. Plug-ins in plain Python are compiled
    before the first step if `compile_plugins` is True, and by default once that would have paid.
    `render_mode` is taken so that one set of options serves `make` too; a batch draws nothing.
    """

    def __init__(
        self,
        world_id: str | World,
        num_envs: int = 1,
        seed: int | None = 0,
        threads: int = 1,
        *,
        rewards: Any = None,
        objective: Any = None,
        render_mode: str | None = None,
        auto_reset: bool = True,
        with_state: bool = False,
        with_metrics: bool = False,
        compile_plugins: Compiling = "auto",
        **options: Any,
    ) -> None:
        self.num_envs = whole_in_range("num_envs", num_envs, 1, 2**31)
        threads = whole_in_range("threads", threads, 1, MAX_THREADS)
        seeded = seed is not None
        seed = secrets.randbits(63) if seed is None else whole_in_range("seed", seed, 0)
        flags: dict[str, Any] = {
            "auto_reset": auto_reset,
            "with_state": with_state,
            "with_metrics": with_metrics,
        }
        for name, flag in flags.items():
            if not isinstance(flag, bool | np.bool_):
                raise InputTypeError(f"must be True or False, not {flag!r}", [name])
        flags["compile_plugins"] = compile_plugins
        if render_mode is not None:
            from gridfolk.rendering import checked_mode

            checked_mode(render_mode)
        self._rebuild = partial(
            Batch, world_id, num_envs, seed, threads, rewards=rewards, objective=objective, **flags, **options
        )
        self._auto_reset, self._with_state, self._with_metrics = auto_reset, with_state, with_metrics
        self._started = False
        self._python = PythonPasses(seed, compile_plugins)
        with self._python.own_random_numbers():
            with section("rewards"):
                reward_settings = RewardSettings.parse(rewards)
            self.world = _build_world(world_id, options, reward_settings)
            self.spec = self.world.spec
            self.groups = {group.name: group for group in self.spec.groups}
            self.objective = None if _is_empty(objective) else _bind_objective(objective, self.world)
            with section("rewards"):
                replaced = None if self.objective is None else self.objective.paid
                self._stack = RewardStack(reward_settings, self.world, replaced)
            if self.objective is not None:
                self.objective.note_other_rewards(self._stack.shaped)
            self._assemble()
        self._settings = describe_settings(self.world, reward_settings, self.objective)
        self._pool = ThreadPool(self.num_envs, threads)
        self.seed(seed)
        self._seeded = seeded

    def _assemble(self) -> None:
        stack, objective = self._stack, self.objective
        allocators: list[Allocator] = [self._own_arrays]
        allocators += [] if objective is None else [objective.allocate]
        allocators += [] if stack.is_plain else [stack.allocate]
        stepping = (*self.world.advance, *self.world.observe)

        def binder(step: Pass, arrays: Arrays) -> BoundPass:
            return self._python.bind(step, arrays, is_reset=step not in stepping)

        self._simulation = Simulation(self.world, self.num_envs, more_arrays=allocators, binder=binder)
        self.arrays = arrays = self._simulation.arrays
        for term in stack.terms:
            term.prepare(self.num_envs)

        def bound(*passes: Pass) -> list[Any]:
            return bind_all(passes, arrays, self._python.bind)

        self._after_reset = bound(*objective.reset) if objective else []
        self._after_reset += [binder(term.reset_pass(), arrays) for term in stack.terms if term.resets]
        self._after_substep = bound(*stack.terms, *(objective.label if objective else ()))
        self._after_step = bound(
            *(objective.advance if objective else ()), *(() if stack.is_plain else stack.total)
        )
        self._term_rewards = [] if stack.is_plain else [arrays.term_reward, arrays.paid_reward]
        self._actions = Actions(arrays)
        self._outputs = Outputs(self.world, arrays, stack, self._python.compiling)
        terms_and_atoms = (*stack.terms, *(objective.label if objective else ()))
        self._shared_state = SharedState(*self.world.plugins(), *(step.plugin for step in terms_and_atoms))

    def _own_arrays(self, count: int) -> dict[str, Array]:
        arrays = {"action_rng": np.zeros(count, np.uint64)}
        if self._with_state:
            arrays["global_state"] = np.zeros((count, *self.state_space.shape), np.float32)
        return arrays

    @cached_property
    def state_space(self) -> spaces.Box:
        return state_space_of(self.spec)

    @property
    def threads(self) -> int:
        """The threads in use: one while any pass of a step runs in Python."""
        return 1 if self._python.in_steps else len(self._pool)

    @property
    def python_passes(self) -> dict[str, float]:
        """The seconds spent so far in each pass that runs in Python."""
        return self._python.seconds

    @property
    def compiled_methods(self) -> list[str]:
        """The plain methods of plug-ins that run as kernels."""
        return list(self._python.sources)

    @property
    def kernel_sources(self) -> dict[str, str]:
        """What each of those was compiled to."""
        return self._python.sources

    @property
    def python_reasons(self) -> dict[str, str]:
        """For each plain method that could not be compiled: the file, the line and why."""
        return self._python.reasons

    @property
    def latest(self) -> Step:
        """What the last `reset` or `step` returned, also after `restore`."""
        self._require_started()
        return self._outputs.step

    def seed(self, seed: int) -> None:
        """Restart every random stream, without resetting any world."""
        self._seed_rows(seed, self._simulation.shard.rows)

    def _seed_rows(self, seed: int, rows: Rows) -> None:
        seed, self._seeded = whole_in_range("seed", seed, 0), True
        self.arrays.rng[rows] = new_streams(seed, self.num_envs)[rows]
        self.arrays.action_rng[rows] = new_streams(seed, self.num_envs, "actions")[rows]
        # All worlds share the global generators that Python passes draw from.
        if len(rows) == self.num_envs:
            self._python.seed(seed)

    def reset(
        self, seed: int | None = None, options: Mapping[str, Any] | None = None, where: Any = None
    ) -> Step:
        """Start new episodes, in all worlds or `where` a bool (B,) is true. `options` may hold a layout."""
        if options is not None and not isinstance(options, Mapping):
            raise InputTypeError(f"must be a dict, not {type(options).__name__}", ["options"])
        start = self.world.fixed_start(options) if options else None
        rows = self._simulation.shard.rows if where is None else self._rows_where(where)
        if seed is not None:
            self._seed_rows(seed, rows)
        if len(rows):
            self._simulation.clear(rows)
            for rewards in self._term_rewards:
                rewards[rows] = 0
            self._python.refresh(check=self._started)
            with self._python.own_random_numbers() if self._python.in_resets else nullcontext():
                self._begin_episodes(rows, start)
            self._python.refresh(check=True)
        self._started = True
        return self._outputs.step

    def step(self, actions: Mapping[str, Any]) -> Step:
        """Play `{group: integers (B, n) or (B, n, heads)}`. Bad actions raise before anything changes."""
        self._require_started()
        self._actions.load(actions)
        python = self._python
        python.refresh(self.num_envs)
        if python.in_steps:
            with python.own_random_numbers():
                self._step_shard(self._simulation.shard)
        elif python.in_resets:
            ends: list[Rows] = []
            self._pool.run(lambda shard: ends.append(self._play(shard)))
            if any(map(len, ends)):
                with python.own_random_numbers():
                    self._finish(np.sort(np.concatenate(ends)))
        else:
            self._pool.run(self._step_shard)
        return self._outputs.step

    def sample_actions(self) -> dict[str, Array]:
        """New uniformly random legal actions, from streams that leave the worlds' own alone."""
        return self._actions.sample(self._simulation.shard.rows)

    def scene(self, index: int = 0) -> Scene:
        """One world, ready for the renderer."""
        self._require_started()
        return self.world.tiles(self.arrays, whole_in_range("index", index, 0, self.num_envs - 1))

    def snapshot(self) -> Tree:
        """A copy of all state, as nested dicts and lists of arrays, numbers and strings."""
        self._shared_state.warn_of_changes()
        return {
            "format": SNAPSHOT_FORMAT,
            "origin": self._origin(),
            "settings": dict(self._settings),
            "started": self._started,
            "arrays": {name: array.copy() for name, array in self._stored_arrays().items()},
            "metrics": {name: values.copy() for name, values in self._outputs.step.metrics.items()},
            "world": self.world.state_dict(self.arrays),
            "terms": [term.state_dict() for term in self._stack.terms],
            "python": self._python.state_dict(),
            "routes": self._python.routes(),
        }

    def restore(self, snapshot: Tree) -> None:
        """Go back to a snapshot of this batch, or of one made with the same arguments."""
        stored = self._stored_arrays()
        check_compatible(snapshot, self._origin(), self._settings, stored)
        for name, array in stored.items():
            array[...] = snapshot["arrays"][name]
        self._outputs.step.metrics.clear()
        self._outputs.step.metrics.update(
            {name: values.copy() for name, values in snapshot["metrics"].items()}
        )
        self._python.load_routes(snapshot.get("routes"))
        self.world.load_state_dict(self.arrays, snapshot["world"])
        for term, state in zip(self._stack.terms, snapshot["terms"], strict=True):
            term.load_state_dict(state)
        self._python.load_state_dict(snapshot["python"])
        self._started = snapshot["started"]

    def carried_state(self, index: int = 0) -> Tree:
        """What one world carries from episode to episode, such as a curriculum's progress, or None."""
        return self.world.carried_state(self.arrays, whole_in_range("index", index, 0, self.num_envs - 1))

    def load_carried_state(self, state: Tree) -> None:
        """Give every world what `carried_state` gave, in a batch of any size. Call `reset` next."""
        if state is not None:
            self.world.load_carried_state(self.arrays, state)

    def close(self) -> None:
        """End the threads. They start again if the batch is stepped."""
        self._pool.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[Any, ...]:
        # Vector envs are made of copies of one env, which must not all play the same episodes.
        return _restored, (self._rebuild, self.snapshot(), self._seeded or self._started)

    def _step_shard(self, shard: Shard) -> None:
        self._finish(self._play(shard))

    def _play(self, shard: Shard) -> Rows:
        """Returns the rows whose episodes have ended."""
        self._actions.place(shard.span)
        for rewards in self._term_rewards:
            rewards[shard.span] = 0
        stepped, finished = self._simulation.advance(shard, self._after_substep, not self._auto_reset)
        if len(stepped):
            for run in self._after_step:
                run(stepped)
            self._observe(stepped)
        return finished

    def _finish(self, finished: Rows) -> None:
        if len(finished):
            self._outputs.keep_finals(finished)
            if self._with_metrics:
                self._keep_metrics(finished)
            if self._auto_reset:
                self._begin_episodes(finished)

    def _begin_episodes(self, rows: Rows, start: Pass | None = None) -> None:
        self._simulation.reset(rows)
        if start is not None:
            bind(start, self.arrays)(rows)
        for run in self._after_reset:
            run(rows)
        self._observe(rows)

    def _observe(self, rows: Rows) -> None:
        self._simulation.observe(rows)
        if self._with_state:
            self.arrays.global_state[rows] = self.world.global_state(self.arrays, rows)

    def _keep_metrics(self, rows: Rows) -> None:
        kept = self._outputs.step.metrics
        for name, values in self.world.metrics(self.arrays, rows).items():
            if name not in kept:
                kept.setdefault(name, np.full(self.num_envs, np.nan))  # Another thread may have been first.
            kept[name][rows] = values

    def _origin(self) -> dict[str, str]:
        return origin_of(self.world, self._stack.names, self.objective)

    def _stored_arrays(self) -> dict[str, Array]:
        # `action` is only a view of `head_action`.
        arrays = {name: self.arrays[name] for name in self.arrays if name != "action"}
        return arrays | {f"final.{name}": array for name, array in self._outputs.finals.items()}

    def _rows_where(self, where: Any) -> Rows:
        try:
            chosen = np.asarray(where)
        except ValueError:
            chosen = np.asarray(where, object)
        if chosen.shape != (self.num_envs,) or chosen.dtype != bool:
            raise InputError(f"must be bool ({self.num_envs},), not {describe(chosen)}", ["where"])
        if not chosen.all():
            self._require_started()
        return as_rows(np.flatnonzero(chosen))

    def _require_started(self) -> None:
        if not self._started:
            raise StateError("no episode has started; call reset() first")


def _build_world(world_id: str | World, options: dict[str, Any], rewards: RewardSettings) -> World:
    amounts = rewards.base.model_extra or {}
    if isinstance(world_id, World):
        for option in (*options, *amounts):
            raise InputError("cannot be applied to a world that is already built", [option])
        return world_id
    known = world_class(world_id).base_reward_options
    for name in amounts:
        if name not in known:
            raise InputError(f"unknown key; {suggest(name, ('enabled', *known))}", ["rewards", "base", name])
        if options.get(name, amounts[name]) != amounts[name]:
            warnings.warn(f"the option {name} has no effect beside rewards.base.{name}", stacklevel=1)
    try:
        return make_world(world_id, {**options, **amounts})
    except UnknownKeyError as error:
        if len(error.key) == 1:
            for meant in difflib.get_close_matches(str(error.key[0]), _COMMON_OPTIONS, n=1, cutoff=0.85):
                raise InputError(f"unknown key; did you mean {meant!r}?", error.key) from None
        raise


def _is_empty(settings: Any) -> bool:
    return settings is None or (isinstance(settings, Mapping) and not settings)


def _bind_objective(objective: Any, world: World) -> "BoundObjective":
    from gridfolk.objectives import bind_objective

    with section("objective"):
        return bind_objective(objective, world)


def _restored(rebuild: Any, snapshot: Tree, seeded: bool = True) -> Batch:
    batch: Batch = rebuild()
    batch.restore(snapshot)
    if not seeded:
        batch.seed(secrets.randbits(63))
        batch._seeded = False
    return batch


def make_batch(
    world_id: str | World, num_envs: int = 1, seed: int | None = 0, threads: int = 1, **options: Any
) -> Batch:
    """`num_envs` copies of a world, stepped together.

    `seed` fixes every random draw. `threads` share the worlds, and do not change the results. `options` are
    the world's own, which `gridfolk list ID` shows, and the keywords of `Batch`.
    """
    return Batch(world_id, num_envs, seed, threads, **options)
