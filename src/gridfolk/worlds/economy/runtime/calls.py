"""A module's kernel calls: bound by name, and kept until an attribute that they read changes."""

import functools
import marshal
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from operator import attrgetter
from typing import Any

from gridfolk._base.errors import suggest
from gridfolk.engine import Calls, Compiled, Rows, chain, run_calls
from gridfolk.plugins import functions_of, names_in
from gridfolk.worlds.economy.api.contract import method_error

_PACKAGE = __name__.rpartition(".runtime.")[0]
_SETTLING_CALLS = 10
_CONSTANTS: dict[str, Callable[[Any], Any]] = {
    "n": attrgetter("world.n_agents"),
    "coin": attrgetter("world._coin"),
    "labor": attrgetter("world._labor"),
    "solid": attrgetter("world._layers.solid"),
    "served": lambda module: module._served_mask(),
    "columns": lambda module: module._choice_columns(),
    "column": lambda module: int(module._choice_columns()[0]),
}


class Bindings:
    """The `state` of a `_kernels` method: the arrays, and the constants that kernels may ask for."""

    def __init__(self, module: Any, state: Any, outputs: Mapping[str, Any]) -> None:
        self._module = module
        renamed = {name: state[full] for name, full in (module._renamed or {}).items()}
        self._named = {name: state[name] for name in state if name not in _CONSTANTS} | renamed | {**outputs}

    def __getitem__(self, name: str) -> Any:
        return self._named[name] if name in self._named else _CONSTANTS[name](self._module)

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(f"there is no array {name!r}; {suggest(name, self)}")
        return self[name]

    def __contains__(self, name: object) -> bool:
        return name in self._named or name in _CONSTANTS

    def __iter__(self) -> Iterator[str]:
        return iter((*self._named, *_CONSTANTS))


def bound_calls(module: Any, declare: Any, state: Any, outputs: Mapping[str, Any], *arguments: Any) -> Calls:
    """`declare` is a function of the module and the state, and yields kernels or `Compiled`."""
    names: Any = Bindings(module, state, outputs)
    for step in declare(module, names, *arguments) or ():
        if not isinstance(step, Compiled) and not hasattr(step, "py_func"):
            raise method_error(module, declare.__name__, f"must yield kernels or Compiled, not {step!r}")
        yield (step if isinstance(step, Compiled) else Compiled(step)).call(names)


class KernelPlan:
    """Runs the calls that `bind` gives as one chain, and binds them again when a module's settings change."""

    def __init__(self, modules: Sequence[Any], bind: Callable[[], Iterable[Any]]) -> None:
        self._modules, self._bind = modules, bind
        self._watchers: list[Callable[[], Any]] = []
        self._settings: Any = None
        self._calls: list[Any] = []
        self._chain: Callable[[Rows], None] | None = None
        self._age = self._patience = 0
        self.outputs: dict[str, Any] = {}

    def __call__(self, rows: Rows) -> None:
        if [read() for read in self._watchers] != self._settings:
            self._renew()
        run, self._age = self._chain, self._age + 1
        if run is None and self._age > self._patience:
            run = self._chain = chain(self._calls)
        if run is None:
            run_calls(self._calls, rows)
        else:
            run(rows)

    def _renew(self) -> None:
        # Chaining takes a millisecond, which settings that change at every step would never repay.
        restless = self._settings is not None and self._age == 1
        watchers = [watch(module, setting_names(module)) for module in self._modules]
        self._calls, self._chain = list(self._bind()), None
        self._age, self._patience = 0, _SETTLING_CALLS * restless
        self._watchers, self._settings = watchers, [read() for read in watchers]


def plan_of(module: Any, declare: Any, state: Any, *arguments: Any, outputs: Any = dict) -> KernelPlan:
    """The plan for one method's calls. `outputs` makes what they write to, beyond the state."""
    plans, key = module.world._cache, (id(module), declare, state, arguments)
    if key not in plans:
        made = outputs()
        plan = KernelPlan([module], lambda: bound_calls(module, declare, state, made, *arguments))
        plan.outputs = made
        plans[key] = plan
    return plans[key]


def fingerprint(value: Any) -> Any:
    """Differs once anything within the value has changed."""
    try:
        return marshal.dumps(value, 2)
    except ValueError:
        return repr(value)


def watch(module: Any, names: Sequence[str]) -> Callable[[], Any]:
    read = attrgetter(*names)
    return lambda: fingerprint(read(module))


def setting_names(module: Any) -> list[str]:
    """The attributes with plain values that its `_kernels` methods, or built-in batch methods, name."""
    names = ["episode_length"]
    cls: Any = type(module)
    for name in _names_in_array_methods(cls):
        value = vars(module).get(name, getattr(cls, name, setting_names))
        is_member = callable(value) or hasattr(value, "__get__")
        if not is_member and (isinstance(value, Mapping) or type(fingerprint(value)) is bytes):
            names.append(name)
    return names


def is_shipped(thing: Any) -> bool:
    """Whether a function or class is the economy package's own."""
    return str(thing.__module__).startswith(_PACKAGE)


@functools.lru_cache(maxsize=256)
def _names_in_array_methods(cls: type) -> list[str]:
    functions = list(functions_of(cls))
    names = {
        name
        for name, function in functions
        if name.endswith("_kernels") or (name.endswith("_batch") and is_shipped(function))
    }
    while more := {used for name, f in functions if name in names for used in names_in(f.__code__)} - names:
        names |= more
    return sorted(names)
