"""The one way in which a batch runs users' code: its routes, its errors and its saved state.

A plug-in's plain method gets one world as objects, on an instance of that world's own. Its batch method
gets all worlds as read-only arrays, on one instance. The plain method may also be compiled. A kind of plug-in
says only how to call each method, and where the result goes.
"""

import copy
import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from gridfolk._base.errors import GridfolkError, InputError, PluginError, suggest
from gridfolk._base.trees import Tree
from gridfolk.engine import Array, Arrays, Rows, read_only
from gridfolk.plugins.compiler import Entry, Holders, ObjectMap, Program, map_view
from gridfolk.plugins.errors import Method, contract_error, failure, method_name
from gridfolk.plugins.state import capture_plugin, restore_plugin


class PluginPass(ABC):
    """`build` makes an instance, and `view` is the world's. A subclass then calls `choose_route`."""

    program: Program | None = None
    result: tuple[tuple[int, ...], type] | None = None
    """The shape and dtype of one world's result, if `entry` is defined."""
    streams: Array | None = None
    """What compiled draws come from, if not from the worlds' own streams."""

    def __init__(self, build: Callable[[], Any], view: Callable[[Arrays, int], Any]) -> None:
        self._build, self._view = build, view
        self.instances = [build()]

    def choose_route(self, method: Method, batched: bool, thread_safe: bool, name: str = "") -> None:
        """`method` is the one that errors will point at."""
        self.method, self.batched, self.thread_safe = method, batched, batched and thread_safe
        self.__name__ = name or method_name(method)

    @abstractmethod
    def call_one(self, instance: Any, env: Any) -> Any:
        """The plain method's result for one world, checked."""

    @abstractmethod
    def call_batch(self, instance: Any, state: Arrays, rows: Rows) -> Array:
        """The batch method's result, checked."""

    @abstractmethod
    def store(self, arrays: Arrays, rows: Rows, values: Array) -> None:
        """Write a result, whose first axis is `rows`, into the batch."""

    def entry(self, instance: Any, env: Any, out: Any) -> Entry:
        """What to compile in place of `call_one`: a plain function that fills `out`, and its arguments.

        Wherever it would raise, Python runs `call_one`, so an `assert` serves for each rule of the contract.
        """
        raise NotImplementedError

    def holders(self, row: int) -> Holders:
        return {"self": [self.instances[row]]}

    def start_compiling(self, arrays: Arrays) -> Program | None:
        if self.batched or self.result is None:
            return None
        self.prepare(len(arrays.rng))
        self._values: Array = np.zeros((len(arrays.rng), *self.result[0]), self.result[1])

        def python(row: int) -> None:
            self._values[row] = self.call_one(self.instances[row], self._view(arrays, row))

        def describe(objects: ObjectMap) -> dict[str, Entry]:
            map_view(env := self._view(arrays, 0), objects)
            return {self.__name__: self.entry(self.instances[0], env, objects.output(self._values))}

        self.program = Program(arrays, {self.__name__: python}, describe, self.holders, self.streams)
        return self.program

    def python_name(self) -> str:
        """What of it runs in Python now, if anything."""
        return "" if self.program and self.program.is_compiled(self.__name__) else self.__name__

    def instance(self, row: int) -> Any:
        """A world's instance, with its attributes up to date."""
        if self.program is not None:
            self.program.release(row)
        return self.instances[row]

    def prepare(self, count: int) -> None:
        """Give each of `count` worlds an instance of its own, unless one serves them all."""
        while not self.batched and len(self.instances) < count:
            self.instances.append(self._build())

    def __call__(self, arrays: Arrays, rows: Rows) -> None:
        self.prepare(len(arrays.rng))
        if not len(rows):
            return
        try:
            if self.batched:
                values = self.call_batch(self.instances[0], arrays.read_only(), read_only(rows))
            elif self.program is not None and self.program.takes(self.__name__):
                self.program.run(self.__name__, rows)
                first, last = rows.item(0), rows.item(-1) + 1
                values = self._values[first:last] if last - first == len(rows) else self._values[rows]
            else:
                call, instances, view = self.call_one, self.instances, self._view
                values = np.array([call(instances[row], view(arrays, row)) for row in rows.tolist()])
        except PluginError:
            raise
        except (Exception, SystemExit) as error:
            agents = arrays.spec.agents + arrays.spec.spectators
            raise failure(self.method, error, agents, self.__name__) from error
        self.store(arrays, rows, values)

    def state_dict(self) -> Tree:
        return [capture_plugin(self.instance(row)) for row in range(len(self.instances))]

    def load_state_dict(self, state: Tree) -> None:
        del self.instances[len(state) :]
        self.prepare(len(state))
        for instance, saved in zip(self.instances, state, strict=True):
            restore_plugin(instance, saved)


def agent_columns(agents: Sequence[str]) -> dict[Any, int]:
    """Each agent's place, by every key that may stand for it in a result."""
    numbered = {int(name): column for column, name in enumerate(agents) if name.isdecimal()}
    return {**{name: column for column, name in enumerate(agents)}, **numbered}


def has_batch_method(plugin: type, base: type, batch_method: str, *methods: str) -> bool:
    """Whether a class has a batch method, other than that of `base`, that speaks for `methods`."""
    is_defined = getattr(plugin, batch_method) is not getattr(base, batch_method)
    return is_defined and stands_for(plugin, batch_method, *methods)


def checked_numbers(method: Method, returned: Any, shape: tuple[int, ...], whose: str = "") -> Array:
    """What a method gave as an array of this shape. `whose` names the agent that it is for, if only one."""
    values = np.asarray(returned)
    if values.shape != shape or values.dtype.kind not in "biuf":
        found = f"{whose} {values.dtype} of shape {values.shape}".lstrip()
        raise contract_error(method, f"gave {found}, not numbers of shape {shape}")
    return values


def check_complete(plugin: type) -> None:
    if inspect.isabstract(plugin):
        missing = ", ".join(sorted(plugin.__abstractmethods__))  # type: ignore[attr-defined]
        raise InputError(f"{plugin.__name__} must define {missing}")


def build_plugin(plugin: type, arguments: Mapping[str, Any]) -> Any:
    """An instance with its own copy of the arguments. An `InputError` names the argument at fault."""
    check_complete(plugin)
    try:
        return plugin(**copy.deepcopy(dict(arguments)))
    except GridfolkError:
        raise
    except Exception as error:
        _check_arguments(plugin, arguments)
        raise PluginError.caused_by(f"building {plugin.__name__}", error) from error


def _check_arguments(plugin: type, arguments: Mapping[str, Any]) -> None:
    signature = inspect.signature(plugin)
    try:
        signature.bind(**arguments)
    except TypeError as error:
        takes_any = any(
            parameter.kind is parameter.VAR_KEYWORD for parameter in signature.parameters.values()
        )
        unknown = [key for key in arguments if not takes_any and key not in signature.parameters][:1]
        hint = f"; {suggest(unknown[0], signature.parameters)}" if unknown else ""
        raise InputError(f"{plugin.__name__}: {error}{hint}", unknown) from None


def stands_for(plugin: type, shortcut: str, *methods: str) -> bool:
    """Whether a class's `shortcut` speaks for its `methods`, and not for ones that it has overridden."""
    nearest = next(base for base in plugin.__mro__ if {shortcut, *methods} & vars(base).keys())
    return shortcut in vars(nearest)


def is_thread_safe(plugin: Any, batch_method: str) -> bool:
    """A class that overrides the batch method does not inherit the promise."""
    return bool(plugin.thread_safe) and stands_for(plugin, "thread_safe", batch_method)
