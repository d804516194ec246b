"""What scenarios and components share: methods that come in two speeds.

`scenario_step(self)` works on one world through Python objects; `scenario_step_batch(self, state, rows)`
works on the arrays of many. Whichever a class defines last is the one that counts, and a class that
defines only the batch method gets the other made for it.
"""

import functools
from abc import ABC
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar
from weakref import WeakKeyDictionary

import numpy as np

from gridfolk.engine import Array, Arrays, Rows, as_rows, kernel, random_uniform, read_only
from gridfolk.worlds.economy.api.agents import PLANNER_IDX
from gridfolk.worlds.economy.api.contract import AGENTS, PLANNER, batch_array, by_receiver
from gridfolk.worlds.economy.api.world import World

ONE_ROW = as_rows(0)
_PACKAGE = __name__.rpartition(".api.")[0]
_ONLY_READ = (
    "generate_observations",
    "generate_masks",
    "generate_labels",
    "compute_reward",
    "scenario_metrics",
    "get_metrics",
)
_PROTECTED: WeakKeyDictionary[Arrays, Arrays] = WeakKeyDictionary()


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

    _relies_on: ClassVar[Mapping[str, tuple[str, ...]]] = {}
    """For a batch method, the public helpers whose built-in behaviour it assumes."""

    if TYPE_CHECKING:

        def __getattr__(self, option: str) -> Any: ...

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        for method, convert in _FOR_ONE_WORLD.items():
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


def is_ours(thing: Any) -> bool:
    return str(thing.__module__).startswith(_PACKAGE)


def is_batched(part: EconomyModule, method: str) -> bool:
    """Whether `<method>_batch` stands for what `method` does on this part."""
    assumed = _assumed_methods(type(part), method)
    return assumed is not None and vars(part).keys().isdisjoint(assumed)


def is_built_in(part: EconomyModule, method: str) -> bool:
    """Whether no user's code runs for this method."""
    replaced = f"{method}_batch" in vars(part)
    return not replaced and is_batched(part, method) and _is_our_method(type(part), method)


@functools.cache
def _is_our_method(cls: Any, method: str) -> bool:
    return is_ours(getattr(cls, f"{method}_batch"))


@functools.cache
def _assumed_methods(cls: Any, method: str) -> tuple[str, ...] | None:
    def nearest(*names: str) -> type:
        return next(base for base in cls.__mro__ if not vars(base).keys().isdisjoint(names))

    home, helpers = nearest(method, f"{method}_batch"), cls._relies_on.get(method, ())
    if f"{method}_batch" not in vars(home):
        return None
    if not all(is_ours(nearest(helper)) or issubclass(home, nearest(helper)) for helper in helpers):
        return None
    return (method, *helpers)


def call(part: EconomyModule, method: str) -> Any:
    """Run a method on the part's own world, by whichever route counts."""
    world = part.world
    if is_batched(part, method):
        world._sync.to_arrays()
        if method in _ONLY_READ:
            return call_reading(part, f"{method}_batch", world.arrays, ONE_ROW)
        return getattr(part, f"{method}_batch")(world.arrays, ONE_ROW)
    world._sync.to_objects()
    return getattr(part, method)()


def call_reading(part: EconomyModule, twin: str, state: Arrays, rows: Rows) -> Any:
    """Run a batch method that may write only to arrays and fields that were declared for it."""
    method = getattr(part, twin)
    return method(
        state if is_built_in(part, twin.removesuffix("_batch")) else _protected(part.world, state), rows
    )


def _protected(world: World, state: Arrays) -> Arrays:
    if state not in _PROTECTED:
        # Built-in twins, which users' call through super(), write none of these.
        counters = {name for name in world._per_episode if state[name].dtype.kind == "i"}
        locked = (world._core | counters | {"choice", "planner_choice"}) - {"rng", "turn_order"}
        views = {name: read_only(state[name]) if name in locked else state[name] for name in state}
        _PROTECTED[state] = Arrays(state.spec, views)
    return _PROTECTED[state]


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


def _for_one_world(twin: Callable[..., Any], convert: Callable[[Any, Any], Any]) -> Callable[..., Any]:
    protects = twin.__name__.removesuffix("_batch") in _ONLY_READ and not is_ours(twin)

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

    method.__name__ = twin.__name__.removesuffix("_batch")
    return method


def first_world(part: EconomyModule, returned: Any) -> dict[str, Any]:
    return {key: np.asarray(values)[0].tolist() for key, values in (returned or {}).items()}


def rewards_by_idx(part: EconomyModule, returned: Any) -> dict[Any, float]:
    n = part.world.n_agents
    paid = batch_array(part, "compute_reward_batch", "the rewards", returned, (1, n + 1))
    return dict(zip([*range(n), PLANNER_IDX], paid[0].tolist(), strict=True))


def observations_by_idx(part: EconomyModule, returned: Any) -> dict[str, dict[str, Any]]:
    n, seen = part.world.n_agents, {}
    for receiver, entries in by_receiver(part, "generate_observations_batch", returned).items():
        lead = (1,) if receiver == PLANNER else (1, n)
        columns = {}
        for key, values in entries.items():
            shape = (*lead, *np.shape(values)[len(lead) :])
            array = batch_array(part, "generate_observations_batch", f"{receiver} {key!r}", values, shape)
            lines = array if receiver == PLANNER else array[0]
            columns[key] = lines.tolist() if lines.ndim == 1 else lines.copy()
        names = (
            [PLANNER_IDX]
            if receiver == PLANNER
            else [f"{'' if receiver == AGENTS else 'p'}{i}" for i in range(n)]
        )
        seen.update({name: {key: lines[i] for key, lines in columns.items()} for i, name in enumerate(names)})
    return seen


def _masks_by_idx(part: Any, returned: Any) -> dict[Any, Any]:
    masks = part._allow_everything()
    for receiver, given in by_receiver(part, "generate_masks_batch", returned).items():
        for agent in part.world.agents if receiver == AGENTS else [part.world.planner]:
            place = (0, agent.idx) if receiver == AGENTS else 0
            if isinstance(given, Mapping):
                own = {sub: np.asarray(mask)[place].astype(np.float32) for sub, mask in given.items()}
                masks[agent.idx] = {**masks.get(agent.idx, {}), **own}
            else:
                masks[agent.idx] = np.asarray(given)[place].astype(np.float32)
    return masks


_FOR_ONE_WORLD: dict[str, Callable[[Any, Any], Any]] = {
    **dict.fromkeys(
        (
            "reset_starting_layout",
            "reset_agent_states",
            "additional_reset_steps",
            "scenario_step",
            "component_step",
        ),
        lambda part, returned: None,
    ),
    **dict.fromkeys(("generate_labels", "scenario_metrics", "get_metrics"), first_world),
    "compute_reward": rewards_by_idx,
    "generate_observations": observations_by_idx,
    "generate_masks": _masks_by_idx,
}
