"""A reward plug-in as a pass: through `compute`, compiled or not, or through `compute_batch`."""

import difflib
import inspect
import math
import numbers
import reprlib
import warnings
from collections.abc import Collection, Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from gridfolk._base.errors import InputError, suggest
from gridfolk._base.settings import section
from gridfolk.engine import (
    Array,
    Arrays,
    Pass,
    Rows,
    World,
    WorldSpec,
    agent_name,
    for_all_agents,
    kernel,
    read_only,
)
from gridfolk.plugins import (
    Entry,
    Method,
    PluginPass,
    agent_columns,
    build_plugin,
    checked_numbers,
    contract_error,
    has_batch_method,
    is_thread_safe,
    not_finite,
    running,
    unknown_params,
)
from gridfolk.rewards.function import REWARDS, RewardFunction
from gridfolk.rewards.settings import ShapingTerm


class RewardPass(PluginPass):
    """Adds one term's rewards to its column of `term_reward`."""

    def __init__(self, settings: ShapingTerm, world: World, column: int) -> None:
        self.plugin = term_class(settings, world.spec.family)
        self._column, self._agents = column, world.spec.agents + world.spec.spectators
        self._applies = rewarded_agents(settings, world.spec)
        self.rewarded = self._applies & (settings.weight != 0)
        super().__init__(partial(build_term, self.plugin, settings), world.view)
        first, batched = self.instances[0], has_compute_batch(self.plugin)
        method = first.compute_batch if batched else first.compute
        self.choose_route(method, batched, is_thread_safe(self.plugin, "compute_batch"))
        self._reset_name = reset_method(self.plugin, batched)
        self.resets = self._reset_name is not None
        self.result = (len(self._agents),), np.float64

    def entry(self, instance: RewardFunction, env: Any, out: Any) -> Entry:
        return _pay, instance, env, agent_columns(self._agents), out

    def call_one(self, instance: RewardFunction, env: Any) -> list[float]:
        return list(checked_rewards(self.method, instance.compute(env), self._agents).values())

    def call_batch(self, instance: RewardFunction, state: Arrays, rows: Rows) -> Array:
        return batch_rewards(instance, state, rows)

    def store(self, arrays: Arrays, rows: Rows, values: Array) -> None:
        values = np.ascontiguousarray(for_all_agents(arrays.spec, values))
        agent = _add_term(rows, values, self._applies, self._column, arrays.term_reward)
        if agent >= 0:
            bad = next(value for value in values[:, agent] if not math.isfinite(value))
            raise not_finite(self.method, arrays.spec.agents[agent], bad)

    def reset_pass(self) -> Pass:
        """Tells the term that some worlds' episodes have begun."""

        def reset(arrays: Arrays, rows: Rows) -> None:
            with running(getattr(self.instances[0], str(self._reset_name))):
                if self.batched:
                    self.instances[0].reset_batch(arrays.read_only(), read_only(rows))
                else:
                    for row in rows.tolist():
                        self.instance(row).reset()

        reset.__qualname__ = f"{self.plugin.__name__}.{self._reset_name}"
        # Beside a batch method, it runs wherever that does.
        vars(reset)["thread_safe"] = self.batched
        return reset


def _pay(term: RewardFunction, env: Any, columns: Mapping[Any, int], out: Array) -> None:
    paid = term.compute(env)
    assert isinstance(paid, dict)
    out[:] = 0
    for name, value in paid.items():
        assert not isinstance(value, str) and math.isfinite(value)
        out[columns[name]] = value


def has_compute_batch(term: type[RewardFunction]) -> bool:
    return has_batch_method(term, RewardFunction, "compute_batch", "compute")


def reset_method(term: type[RewardFunction], batched: bool) -> str | None:
    """The name of the method to call when an episode begins. A method that is never called is warned of."""
    wanted, other = ("reset_batch", "reset") if batched else ("reset", "reset_batch")
    method = getattr(term, wanted)
    if method is getattr(RewardFunction, wanted):
        if getattr(term, other) is not getattr(RewardFunction, other):
            form = "compute_batch, so define reset_batch(self, state, rows)" if batched else "compute"
            warnings.warn(f"{term.__name__}.{other} is never called: the term runs by {form}", stacklevel=1)
        return None
    try:
        inspect.signature(method).bind(*[None] * (3 if batched else 1))
    except TypeError:
        # Before rewards had this hook, a class was free to use the name for a method of its own.
        parameters = "self, state, rows" if batched else "self"
        warnings.warn(f"{term.__name__}.{wanted} is never called: it must take ({parameters})", stacklevel=1)
        return None
    return wanted


def term_class(settings: ShapingTerm, family: str) -> type[RewardFunction]:
    """The class that an entry names, once it is clear that the entry suits it."""
    with section("name"):
        term = REWARDS.get(settings.name)
        if term.family not in (None, family):
            raise InputError(f"{settings.name!r} works only in {term.family} worlds")
    for unknown in unknown_params(term, settings.arguments, ShapingTerm.model_fields):
        raise _placed(unknown, settings)
    for typo in without_typos(settings)[1]:
        warnings.warn(str(typo), stacklevel=1)
    return term


def without_typos(settings: ShapingTerm) -> tuple[ShapingTerm, list[InputError]]:
    """A note on each further key that looks like a misspelt one, and the entry with those under `params`."""
    with section("name"):
        term = REWARDS.get(settings.name)
    extra = settings.model_extra or {}
    named = inspect.signature(term).parameters
    # A built-in refuses such a key, and a constructor that names it wants it.
    doubtful = [key for key in extra if not unknown_params(term, {key: None}) and key not in named]
    advice = "goes to {} as a parameter; did you mean {!r}? If not, put it under `params`"
    typos = {
        key: InputError(advice.format(term.__name__, meant), [key])
        for key in doubtful
        for meant in difflib.get_close_matches(key.lower(), ShapingTerm.model_fields, n=1, cutoff=0.8)
    }
    params = settings.params | {key: extra[key] for key in typos}
    kept = {key: value for key, value in settings if key not in typos}
    return ShapingTerm.parse(kept | {"params": params}), list(typos.values())


def unread_arguments(settings: ShapingTerm, helpers: Iterable[Path]) -> list[InputError]:
    """A note on each argument that neither the term's modules nor `helpers` mention."""
    term = REWARDS.get(settings.name)
    try:
        modules = [inspect.getmodule(cls) or cls for cls in term.__mro__ if cls not in RewardFunction.__mro__]
        code = "".join(map(inspect.getsource, modules)).encode() + b"".join(map(Path.read_bytes, helpers))
    except (OSError, TypeError):  # written in a notebook
        return []
    # A built-in refuses what it does not read.
    given = [] if "_Params" in vars(term) else [*["weight"] * (settings.weight != 1), *settings.arguments]
    advice = {"weight": "; multiply the rewards by self.weight"}
    note = "seems to have no effect, as the code of {} never mentions it{}"
    return [
        _placed(InputError(note.format(term.__name__, advice.get(key, "")), [key]), settings)
        for key in given
        if key.encode() not in code
    ]


def rewarded_agents(settings: ShapingTerm, spec: WorldSpec) -> Array:
    """bool (N,): whom `applies_to` names."""
    paid = np.full(len(spec.agents), settings.applies_to is None)
    with section("applies_to"):
        for name in settings.applies_to or ():
            paid[spec.select(name)] = True
    return paid


def build_term(term: type[RewardFunction], settings: ShapingTerm) -> RewardFunction:
    try:
        return build_plugin(term, {"weight": settings.weight, **settings.arguments})
    except InputError as error:
        raise _placed(error, settings) from None


def batch_rewards(term: RewardFunction, state: Arrays, rows: Rows) -> Array:
    """float64 (len(rows), agents), from `compute_batch`. The values may not be finite."""
    values = for_all_agents(state.spec, np.asarray(term.compute_batch(state, rows)))
    return checked_numbers(term.compute_batch, values, (len(rows), len(state.spec.agents))).astype(np.float64)


def _placed(error: InputError, settings: ShapingTerm) -> InputError:
    """The error of an argument, under the key at which the entry gives that argument."""
    return error.under("params") if error.key and error.key[0] in settings.params else error


@kernel
def _add_term(rows: Rows, values: Array, paid: Array, column: int, term_reward: Array) -> int:
    """Returns the first agent whose value is not finite, or -1."""
    for line in range(len(rows)):
        for agent in range(len(paid)):
            if paid[agent]:
                if not math.isfinite(values[line, agent]):
                    return agent
                term_reward[rows[line], column, agent] += values[line, agent]
    return -1


def checked_rewards(method: Method, paid: object, agents: Collection[str]) -> dict[str, float]:
    """What `method` gave, as one finite float for each agent, in order. An agent left out gets 0."""
    if not (type(paid) is dict or isinstance(paid, Mapping)):
        raise contract_error(method, f"gave {reprlib.repr(paid)}, not a dict from agents' names to numbers")
    rewards = dict.fromkeys(agents, 0.0)
    for name, value in paid.items():
        if name not in rewards and (name := agent_name(name)) not in rewards:
            raise contract_error(
                method, f"paid {name!r}, which is no agent; {suggest(name, map(str, agents))}"
            )
        rewards[name] = number = value if type(value) is float else _as_float(value)
        if not math.isfinite(number):
            raise not_finite(method, name, value)
    return rewards


def _as_float(value: Any) -> float:
    """NaN for whatever is no number."""
    if isinstance(value, np.ndarray) and value.shape == ():
        value = value.item()
    try:
        return float(value) if isinstance(value, float | int | np.bool_ | numbers.Real) else math.nan
    except OverflowError:
        return math.nan
