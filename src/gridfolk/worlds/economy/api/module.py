"""What scenarios and components share: methods that work on objects, or on arrays.

`scenario_step(self)` works on one world through Python objects. `scenario_step_batch(self, state, rows)`
works on the arrays of many, and `scenario_step_kernels(self, state)` yields the kernel calls that do so. The
one that a class defines last counts, and those before it in this list are made from it.
"""

import functools
import inspect
from abc import ABC
from collections.abc import Callable, Iterator, Mapping, Sequence
from enum import Enum
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from gridfolk.engine import Array, Arrays, Pass, Rows, as_rows, kernel, random_uniform, read_only
from gridfolk.plugins import class_error, refuse_ignored_overrides
from gridfolk.worlds.economy.api.actions import ActionTable
from gridfolk.worlds.economy.api.agents import PLANNER_IDX
from gridfolk.worlds.economy.api.contract import AGENTS, PLANNER, PLANNER_VIEWS, batch_array, by_receiver
from gridfolk.worlds.economy.api.world import World
from gridfolk.worlds.economy.runtime.calls import is_shipped, plan_of
from gridfolk.worlds.economy.runtime.layout import FieldSpecs, ObservationLayout, fields_of

ONE_ROW = as_rows(0)
Kernels = Iterator[Pass]
Route = Enum("Route", ["PYTHON", "BATCH", "KERNELS"])
_ONLY_READ = (
    "generate_observations",
    "generate_masks",
    "generate_labels",
    "compute_reward",
    "scenario_metrics",
    "get_metrics",
)


class EconomyModule(ABC):
    """A scenario or a component."""

    world: World
    name: str = ""
    required_entities: Sequence[str] = ()
    agent_subclasses: Sequence[str] = ()
    atoms: Sequence[str] = ()
    """Its own atoms, for objectives. One that starts with `player_i_` is true or false of each agent."""
    thread_safe: ClassVar[bool] = False
    """Set this if the batch methods touch only their rows and draw no global random numbers."""

    whole_health: ClassVar[bool] = False
    """Set this if its methods put only whole numbers below 256 on the map. A batch then keeps bytes."""

    _renamed: dict[str, str] | None = None
    _relies_on: ClassVar[Mapping[str, tuple[str, ...]]] = {}
    """For a batch method, the public helpers whose built-in behaviour it assumes."""

    if TYPE_CHECKING:

        def __getattr__(self, option: str) -> Any: ...

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        refuse_ignored_overrides(cls)
        for method, convert in _FOR_ONE_WORLD.items():
            if f"{method}_kernels" in vars(cls) and f"{method}_batch" not in vars(cls):
                setattr(cls, f"{method}_batch", _from_kernels(cls, method))
            if f"{method}_batch" in vars(cls) and method not in vars(cls):
                setattr(cls, method, _for_one_world(vars(cls)[f"{method}_batch"], convert))

    def additional_reset_steps(self) -> None:  # noqa: B027
        """The last part of a reset."""

    def additional_reset_steps_batch(self, state: Arrays, rows: Rows) -> None:  # noqa: B027
        pass

    def generate_labels(self) -> Any:
        """This step's `atoms`, as `{atom: bool}`. A `player_i_` atom takes a bool for each agent."""
        return {}

    def generate_labels_batch(self, state: Arrays, rows: Rows) -> Mapping[str, Array]:
        return {}

    def observation_fields(self, compact: bool) -> FieldSpecs:
        """The keys that `generate_observations_kernels` writes, as `{receiver: {key: FieldSpec}}`."""
        return {}

    def _outcomes(self, state: Arrays, rows: Rows) -> Mapping[str, Array]:
        """What it adds to each mobile agent's totals for the episode, as (len(rows), n) by name."""
        return {}

    def _served_mask(self) -> Array:
        """bool (n,): the mobile agents that it applies to."""
        return np.ones(self.world.n_agents, bool)


def home_of(module: EconomyModule, *names: str) -> type:
    """The nearest class that defines one of these."""
    return next(base for base in type(module).__mro__ if not vars(base).keys().isdisjoint(names))


def route_of(module: EconomyModule, method: str) -> Route:
    """Which form of a method counts on this module."""
    twin, helpers = f"{method}_batch", module._relies_on.get(method, ())
    home = home_of(module, method, twin)
    if twin not in vars(home) or method in vars(module) or overrides(module, home, helpers):
        return Route.PYTHON
    if is_shipped(vars(home)[twin]) and is_shipped(home) and not is_shipped(getattr(home, method)):
        return Route.PYTHON  # patched onto a built-in class
    is_made = getattr(getattr(module, twin), "declares_kernels", False)
    return Route.KERNELS if is_made else Route.BATCH


def overrides(module: EconomyModule, home: type, helpers: Sequence[str]) -> bool:
    """Whether users' code has replaced a helper that a batch method of `home` knows nothing of."""
    bases = (home_of(module, helper) for helper in helpers)
    replaced = any(not is_shipped(base) and not issubclass(home, base) for base in bases)
    return replaced or not vars(module).keys().isdisjoint(helpers)


def is_built_in(module: EconomyModule, method: str) -> bool:
    """Whether no user's code runs for this method."""
    return route_of(module, method) is not Route.PYTHON and is_shipped(getattr(module, f"{method}_batch"))


def call_reading(module: EconomyModule, twin: str, state: Arrays, rows: Rows) -> Any:
    """Run a batch method that may write only to arrays and fields that were declared for it."""
    method = getattr(module, twin)
    return method(state if is_shipped(method) else _protected(module.world, state), rows)


def _protected(world: World, state: Arrays) -> Arrays:
    if (key := ("protected", state)) not in world._cache:
        # Built-in twins, which users' call through super(), write none of these.
        counters = {name for name in world._per_episode if state[name].dtype.kind == "i"}
        locked = (world._core | counters | {"choice", "planner_choice"}) - {"rng", "turn_order", "reward"}
        views = {name: read_only(state[name]) if name in locked else state[name] for name in state}
        world._cache[key] = Arrays(state.spec, views)
    return world._cache[key]


def on_arrays(world: World, function: Callable[[Arrays, Rows], Any]) -> Any:
    """Run a batch method on one world, in the midst of code that uses Python objects."""
    sync = world._sync
    if not sync.in_objects:
        return function(world.arrays, ONE_ROW)
    sync.to_arrays()
    try:
        return function(world.arrays, ONE_ROW)
    finally:
        sync.to_objects()


def random_uniforms(state: Arrays, rows: Rows, shape: Sequence[int] = ()) -> Array:
    """Floats in [0, 1) of shape (len(rows), *shape), each world's from its own stream."""
    drawn = np.empty((len(rows), *shape))
    _fill_uniform(as_rows(rows), state.rng, drawn.reshape(len(rows), -1))
    return drawn


@kernel(vectorize=False)
def _fill_uniform(rows: Rows, rng: Array, drawn: Array) -> None:
    for line in range(len(rows)):
        for index in range(drawn.shape[1]):
            drawn[line, index] = random_uniform(rng, rows[line])


def run_kernels(module: Any, declare: Any, state: Arrays, rows: Rows, *arguments: Any) -> None:
    plan_of(module, declare, state, *arguments)(as_rows(rows))


def run_on_world(module: Any, declare: Any, *arguments: Any) -> None:
    """Run kernels on the module's own world, in the midst of code that uses Python objects."""
    on_arrays(module.world, lambda state, rows: run_kernels(module, declare, state, rows, *arguments))


def rewards_from_kernels(module: Any, declare: Any, state: Arrays, rows: Rows) -> Array:
    shape = (len(state.rng), module.world.n_agents + 1)
    plan = plan_of(module, declare, state, outputs=lambda: {"reward": np.zeros(shape)})
    plan.outputs["reward"][rows] = 0
    plan(as_rows(rows))
    return plan.outputs["reward"][rows]


def masks_from_kernels(module: Any, declare: Any, state: Arrays, rows: Rows) -> dict[str, Any]:
    def outputs() -> dict[str, Any]:
        tables = [ActionTable(sizes, multi=False) for sizes in module._kernel_subspaces()]
        mask = np.ones((len(state.rng), module.n_agents + 1, max(table.heads[0] for table in tables)), bool)
        return {**mask_outputs(mask, tables, module._kernel_subspaces()), "tables": tables}

    plan, masks = plan_of(module, declare, state, outputs=outputs), {}
    if len(plan.outputs["starts"]):
        plan(as_rows(rows))
    for receiver, lines, table in zip(
        (AGENTS, PLANNER), (slice(-1), -1), plan.outputs["tables"], strict=True
    ):
        mask = plan.outputs["mask"][rows, lines]
        if subspaces := {name.partition(".")[2]: mask[..., span] for name, span in table.mask_spans.items()}:
            masks[receiver] = subspaces.get("", subspaces)
    return masks


def mask_outputs(mask: Array, tables: Sequence[ActionTable], subspaces: Sequence[Any]) -> dict[str, Any]:
    """What mask kernels may ask for. Tables and subspaces are the mobile agents' and the planner's."""
    pairs = zip(tables, subspaces, strict=True)
    starts = np.array([table.mask_spans[name].start for table, names in pairs for name in names], np.uint32)
    return {"mask": mask, "starts": starts, **({"start": starts[0]} if len(starts) else {})}


def _observations_from_kernels(module: Any, declare: Any, state: Arrays, rows: Rows) -> dict[str, Any]:
    def outputs() -> dict[str, Any]:
        declared = module.observation_fields(False)
        layout = ObservationLayout(module.world.n_agents, fields_of(declared), np.float64)
        buffers, entries = layout.allocate(len(state.rng)), {}
        for receiver, specs in declared.items():
            lines = 0 if receiver == PLANNER else module.world._classes.get(receiver, slice(None))
            entries[receiver] = {
                key: np.asarray(layout.entry(buffers, stored, key, spec.shape))[:, lines]
                for stored, key, spec in fields_of({receiver: specs})
            }
        return {**layout.outputs(buffers, declared), "entries": entries}

    plan = plan_of(module, declare, state, outputs=outputs)
    plan(as_rows(rows))
    entries = plan.outputs["entries"].items()
    return {receiver: {key: entry[rows] for key, entry in keys.items()} for receiver, keys in entries}


def _from_kernels(cls: type, method: str) -> Callable[..., Any]:
    declare = vars(cls)[f"{method}_kernels"]
    if method not in _FROM_KERNELS:
        raise class_error(cls, f"defines {method}_kernels, which has no such form; define {method}_batch")

    @functools.wraps(declare)
    def twin(self: EconomyModule, state: Arrays, rows: Rows) -> Any:
        return _FROM_KERNELS[method](self, declare, state, rows)

    vars(twin).update(declares_kernels=True, __signature__=inspect.signature(twin, follow_wrapped=False))
    twin.__name__ = f"{method}_batch"
    return twin


def _for_one_world(twin: Callable[..., Any], convert: Callable[[Any, Any], Any]) -> Callable[..., Any]:
    name = twin.__name__.removesuffix("_batch")
    protects = name in _ONLY_READ and not is_shipped(twin)

    def run(part: EconomyModule, state: Arrays, rows: Rows) -> Any:
        return twin(part, _protected(part.world, state) if protects else state, rows)

    @functools.wraps(twin)
    def method(self: EconomyModule, completions: int | None = None) -> Any:
        counter = self.world.arrays.completions
        actual = counter.item()
        counter[0] = actual if completions is None else completions
        try:
            return convert(self, on_arrays(self.world, functools.partial(run, self)))
        finally:
            counter[0] = actual

    method.__name__ = name
    vars(method).pop("__signature__", None)
    vars(method)["__signature__"] = inspect.signature(method, follow_wrapped=False)
    return method


def first_world(part: EconomyModule, returned: Any) -> dict[str, Any]:
    return {key: np.asarray(values)[0].tolist() for key, values in (returned or {}).items()}


def rewards_by_idx(part: EconomyModule, returned: Any) -> dict[Any, float]:
    n = part.world.n_agents
    paid = batch_array(part, "compute_reward_batch", "the rewards", returned, (1, n + 1))
    return dict(zip([*range(n), PLANNER_IDX], paid[0].tolist(), strict=True))


def viewers(module: EconomyModule, receiver: str) -> dict[str, int]:
    """The names in `generate_observations` that a receiver stands for, and their lines in its arrays."""
    if receiver == PLANNER:
        return {PLANNER_IDX: 0}
    if receiver in (AGENTS, PLANNER_VIEWS):
        prefix = PLANNER_IDX if receiver == PLANNER_VIEWS else ""
        return {f"{prefix}{idx}": idx for idx in np.flatnonzero(module._served_mask()).tolist()}
    agents = module.world.agents[module.world.members(receiver)]
    return {agent.agent_name: line for line, agent in enumerate(agents)}


def leading_shape(world: World, receiver: str, count: int) -> tuple[int, ...]:
    """What a batch method's arrays for this receiver start with."""
    lines = world._classes.get(receiver, slice(0, world.n_agents))
    return (count,) if receiver == PLANNER else (count, lines.stop - lines.start)


def observations_by_idx(module: EconomyModule, returned: Any) -> dict[str, dict[str, Any]]:
    method = "generate_observations_batch"
    observations: dict[str, dict[str, Any]] = {}
    for receiver, entries in by_receiver(module, method, returned).items():
        lead, columns = leading_shape(module.world, receiver, 1), {}
        for key, values in entries.items():
            shape = (*lead, *np.shape(values)[len(lead) :])
            array = batch_array(module, method, f"{receiver} {key!r}", values, shape)
            lines = array if receiver == PLANNER else array[0]
            columns[key] = lines.tolist() if lines.ndim == 1 else lines.copy()
        for name, line in viewers(module, receiver).items():
            observations.setdefault(name, {}).update({key: lines[line] for key, lines in columns.items()})
    return observations


def _masks_by_idx(module: Any, returned: Any) -> dict[Any, Any]:
    masks = module._allow_everything()
    for receiver, allowed in by_receiver(module, "generate_masks_batch", returned).items():
        for name, line in viewers(module, receiver).items():
            idx, place = (name, 0) if receiver == PLANNER else (int(name), (0, line))
            if isinstance(allowed, Mapping):
                by_sub = {sub: np.asarray(mask)[place].astype(np.float32) for sub, mask in allowed.items()}
                masks[idx] = {**masks.get(idx, {}), **by_sub}
            else:
                masks[idx] = np.asarray(allowed)[place].astype(np.float32)
    return masks


_STEPS = (
    "reset_starting_layout",
    "reset_agent_states",
    "additional_reset_steps",
    "scenario_step",
    "component_step",
)
_FROM_KERNELS: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(_STEPS, run_kernels),
    "compute_reward": rewards_from_kernels,
    "generate_observations": _observations_from_kernels,
    "generate_masks": masks_from_kernels,
}
_FOR_ONE_WORLD: dict[str, Callable[[Any, Any], Any]] = {
    **dict.fromkeys(_STEPS, lambda module, returned: None),
    "component_step": lambda module, returned: module._log_step(),
    **dict.fromkeys(("generate_labels", "scenario_metrics", "get_metrics"), first_world),
    "compute_reward": rewards_by_idx,
    "generate_observations": observations_by_idx,
    "generate_masks": _masks_by_idx,
}
METHODS = tuple(_FOR_ONE_WORLD)
