"""A reward plug-in as a pass: at the speed of Python through `compute`, or at full speed."""

import copy
import difflib
import inspect
import math
import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np

from gridfolk._base.errors import GridfolkError, InputError, PluginError, suggest
from gridfolk._base.settings import section
from gridfolk._base.trees import Tree, capture_plugin, restore_plugin
from gridfolk.engine._arrays import Array, Arrays, Rows, read_only
from gridfolk.engine._kernels import kernel
from gridfolk.engine._roster import for_all_agents
from gridfolk.engine._spec import WorldSpec
from gridfolk.engine._world import World
from gridfolk.rewards._breaches import breach, checked_payments, failure, method_name, not_finite, running
from gridfolk.rewards._function import REWARDS, RewardFunction, has_batch_method, is_thread_safe
from gridfolk.rewards._params import unknown_params
from gridfolk.rewards._settings import ShapingTerm


class TermPass:
    """Adds one term's payments to its column of `term_reward`."""

    def __init__(self, settings: ShapingTerm, world: World, column: int) -> None:
        self._settings, self._world, self._column = settings, world, column
        self.plugin = term_class(settings, world.spec.family)
        self._paid = paid_agents(settings, world.spec)
        self.pays = self._paid & (settings.weight != 0)
        self._batched = has_batch_method(self.plugin)
        self._instances = [build_term(self.plugin, settings)]
        first = self._instances[0]
        self._method = first.compute_batch if self._batched else first.compute
        self.thread_safe = self._batched and is_thread_safe(self.plugin, "compute_batch")
        self.__name__ = method_name(self._method)
        self._reset_name = reset_method(self.plugin, self._batched)
        self.resets = self._reset_name is not None

    def prepare(self, count: int) -> None:
        """Give each of `count` worlds an instance of its own, unless one serves them all."""
        while not self._batched and len(self._instances) < count:
            self._instances.append(build_term(self.plugin, self._settings))

    def __call__(self, arrays: Arrays, rows: Rows) -> None:
        if self._batched:
            values = batch_payments(self._instances[0], arrays, rows)
        else:
            values = self._compute_each(arrays, rows)
        agent = _add_term(rows, values, self._paid, self._column, arrays.term_reward)
        if agent >= 0:
            bad = next(value for value in values[:, agent] if not math.isfinite(value))
            raise not_finite(self._method, arrays.spec.agents[agent], bad)

    def reset(self, arrays: Arrays, rows: Rows) -> None:
        """Tell the term that these worlds' episodes have begun."""
        with running(getattr(self._instances[0], str(self._reset_name))):
            if self._batched:
                self._instances[0].reset_batch(arrays.read_only(), read_only(rows))
            else:
                for row in rows.tolist():
                    self._instances[row].reset()

    def state_dict(self) -> Tree:
        return [capture_plugin(instance) for instance in self._instances]

    def load_state_dict(self, state: Tree) -> None:
        for instance, saved in zip(self._instances, state, strict=True):
            restore_plugin(instance, saved)

    def _compute_each(self, arrays: Arrays, rows: Rows) -> Array:
        spec, method, view = arrays.spec, self._method, self._world.view
        agents = spec.agents + spec.spectators
        values: list[float] = []
        with running(method, agents):
            for row in rows.tolist():
                paid = self._instances[row].compute(view(arrays, row))
                values += checked_payments(method, paid, agents).values()
        return np.ascontiguousarray(for_all_agents(spec, np.array(values).reshape(len(rows), len(agents))))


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
    for slip in without_slips(settings)[1]:
        warnings.warn(str(slip), stacklevel=1)
    return term


def without_slips(settings: ShapingTerm) -> tuple[ShapingTerm, list[InputError]]:
    """A note on each further key that looks like a misspelt one, and the entry with those under `params`."""
    with section("name"):
        term = REWARDS.get(settings.name)
    extra = settings.model_extra or {}
    named = inspect.signature(term).parameters
    # A built-in refuses such a key, and a constructor that names it wants it.
    doubtful = [key for key in extra if not unknown_params(term, {key: None}) and key not in named]
    advice = "goes to {} as a parameter; did you mean {!r}? If not, put it under `params`"
    slips = {
        key: InputError(advice.format(term.__name__, meant), [key])
        for key in doubtful
        for meant in difflib.get_close_matches(key.lower(), ShapingTerm.model_fields, n=1, cutoff=0.8)
    }
    params = settings.params | {key: extra[key] for key in slips}
    kept = {key: value for key, value in settings if key not in slips}
    return ShapingTerm.parse(kept | {"params": params}), list(slips.values())


def paid_agents(settings: ShapingTerm, spec: WorldSpec) -> Array:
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


def build_plugin(plugin: type, arguments: Mapping[str, Any]) -> Any:
    """An instance with its own copy of the arguments. An `InputError` names the argument at fault."""
    if inspect.isabstract(plugin):
        missing = ", ".join(sorted(plugin.__abstractmethods__))  # type: ignore[attr-defined]
        raise InputError(f"{plugin.__name__} must define {missing}")
    try:
        return plugin(**copy.deepcopy(dict(arguments)))
    except GridfolkError:
        raise
    except Exception as error:
        _require_fit(plugin, arguments)
        raise PluginError.caused_by(f"building {plugin.__name__}", error) from error


def batch_payments(term: RewardFunction, arrays: Arrays, rows: Rows) -> Array:
    """float64 (len(rows), agents), from `compute_batch`. The values may not be finite."""
    try:
        values = for_all_agents(
            arrays.spec, np.asarray(term.compute_batch(arrays.read_only(), read_only(rows)))
        )
    except (Exception, SystemExit) as error:
        raise failure(term.compute_batch, error) from error
    wanted = (len(rows), len(arrays.spec.agents))
    if values.shape != wanted or values.dtype.kind not in "biuf":
        found = f"{values.dtype} of shape {values.shape}"
        raise breach(term.compute_batch, f"gave {found}, not numbers of shape {wanted}")
    return np.ascontiguousarray(values, np.float64)


def _require_fit(plugin: type, arguments: Mapping[str, Any]) -> None:
    signature = inspect.signature(plugin)
    try:
        signature.bind(**arguments)
    except TypeError as error:
        unknown = [key for key in arguments if repr(key) in str(error)]
        hint = f"; {suggest(unknown[0], signature.parameters)}" if unknown else ""
        raise InputError(f"{plugin.__name__}: {error}{hint}", unknown) from None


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
