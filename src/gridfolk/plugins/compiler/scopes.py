"""Variables, loops and the inlining of functions."""

import ast
import builtins
import inspect
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from gridfolk.plugins.compiler.attributes import Attributes
from gridfolk.plugins.compiler.memory import Slot
from gridfolk.plugins.compiler.objects import ObjectMap, Unrolled
from gridfolk.plugins.compiler.sources import Definition, assigned_names, definition_of, is_ours, place_of
from gridfolk.plugins.compiler.state import Key, State
from gridfolk.plugins.compiler.values import ABSENT, Generator, Number, Site, Symbolic, Unsupported
from gridfolk.plugins.compiler.writer import Case, Label, Region

VARIABLE, ROLLED, UNROLLED = "variable", "rolled", "unrolled"
_UNROLLED_LINES = 16
_MAX_UNROLLED_TURNS = 2000
_MAX_CALL_DEPTH = 24


class Binding(NamedTuple):
    """A variable's value, good for as long as the region that assigned it is open."""

    value: Any
    region: Region


_STALE = Binding(None, Region(is_open=False))


@dataclass(eq=False)
class Frame:
    function: Any
    names: frozenset[str]
    site: Site
    outer: "Frame | None" = None
    bindings: dict[str, Binding] = field(default_factory=dict)
    slots: dict[str, Slot] = field(default_factory=dict)
    assigned_in: dict[str, Region] = field(default_factory=dict)
    loops: list[tuple[Label, Label]] = field(default_factory=list)
    results: list[Case] = field(default_factory=list)
    end: Label = field(default_factory=lambda: Label(""))

    @property
    def is_users(self) -> bool:
        return not is_ours(self.function)

    @property
    def is_pythons(self) -> bool:
        return str(self.function.__module__).partition(".")[0] in sys.stdlib_module_names

    def inner(self, names: frozenset[str], site: Site) -> "Frame":
        return Frame(self.function, names, site, self)


@dataclass(eq=False)
class Closure(Symbolic):
    definition: Definition
    frame: Frame
    defaults: list[Any]
    keyword_defaults: dict[str, Any]


class Cells(NamedTuple):
    """A function's enclosed variables, to be watched like a namespace."""

    function: Any

    def get(self, name: str, default: Any) -> Any:
        cell = self.function.__closure__[self.function.__code__.co_freevars.index(name)]
        return default if cell == type(cell)() else cell.cell_contents


class Scopes(Attributes):
    frame: Frame

    def __init__(self, state: State, objects: ObjectMap) -> None:
        super().__init__(state, objects)
        self.logs: set[Key] = set()
        self._depth = 0

    def visit(self, node: Any) -> Any:
        raise NotImplementedError

    def run(self, statements: list[ast.stmt]) -> None:
        raise NotImplementedError

    def give(self, value: Any) -> None:
        raise NotImplementedError

    @contextmanager
    def at(self, node: Any) -> Iterator[None]:
        outer = self.site, self.place
        self.site = (*self.frame.site, node)
        if self.frame.is_users and not self.frame.is_pythons:
            self.place = place_of(self.frame.function.__code__, node.lineno)
        try:
            yield
        except Unsupported as refusal:
            refusal.place = refusal.place or self.place
            raise
        finally:
            self.site, self.place = outer

    @contextmanager
    def resumed(self, frame: Frame, site: Site | None = None) -> Iterator[None]:
        outer = getattr(self, "frame", frame), self.site
        self.frame, self.site = frame, site or self.site
        try:
            yield
        finally:
            self.frame, self.site = outer

    @contextmanager
    def entered(self, frame: Frame) -> Iterator[None]:
        for name in sorted(frame.names):
            if self.facts.holds(VARIABLE, (*frame.site, name)):
                frame.slots[name] = self.declare(self.name(name), self.facts.forms[(*frame.site, name)])
        with self.resumed(frame):
            yield

    # Variables

    def bind(self, name: str, value: Any) -> None:
        frame = self.frame
        if isinstance(value, Number):
            value = self.variable(value, name)
        if name in frame.slots:
            self.store(frame.slots[name], [self.facts.forms[(*frame.site, name)]], value)
        frame.bindings[name] = Binding(value, self.region)
        if not frame.assigned_in.get(name, _STALE.region).is_open:
            frame.assigned_in[name] = self.region

    def look_up_name(self, name: str) -> Any:
        frame: Frame | None = self.frame
        while frame is not None and name not in frame.names:
            frame = frame.outer
        if frame is None:
            return self._global(self.frame.function, name)
        if (binding := frame.bindings.get(name, _STALE)).region.is_open:
            return binding.value
        if name not in frame.slots:
            self.facts.decide(VARIABLE, (*frame.site, name))
        is_set = not frame.is_users or frame.assigned_in.get(name, _STALE.region).is_open
        return self.present(self.load(frame.slots[name], self.facts.forms[(*frame.site, name)], not is_set))

    def _global(self, function: Any, name: str) -> Any:
        if name in function.__code__.co_freevars:
            return self.present(self.watched(Cells(function), name, identity=function))
        value = self.from_module(function.__globals__, name)
        return self.present(vars(builtins).get(name, ABSENT) if value is ABSENT else value)

    # Loops

    def loop(self, iterable: Any, turn: Callable[[Any], Any], assigns: Iterable[str]) -> None:
        """Unroll a loop while that makes little code, since more stays known. Otherwise write it as one."""
        frame, site, facts = self.frame, self.site, self.facts

        def forgetting(item: Any) -> None:
            if self.region is not region:
                frame.bindings.update(dict.fromkeys(assigns, _STALE))
            turn(item)

        region = self.region
        if isinstance(iterable, Generator):
            if iterable.used or iterable.region is not self.region:
                raise Unsupported("may go over a generator twice; make a list of it")
            iterable.used = True
            return iterable.run(forgetting)
        items = self.items(iterable)

        def step(index: Any) -> None:
            with self.resumed(frame, site):
                (forgetting if isinstance(index, Number) else turn)(items.get(index))
                if items.check is not None:
                    items.check()

        if isinstance(iterable, Unrolled):
            for item in iterable:
                turn(item)
            return None
        count = items.length
        can_unroll = isinstance(count, int) and count <= _MAX_UNROLLED_TURNS
        if not can_unroll or (facts.holds(ROLLED, site) and not facts.holds(UNROLLED, site)):
            revision = facts.revision
            try:
                return self.repeat(count, step)
            except Unsupported:
                if can_unroll and revision == facts.revision:
                    facts.decide(UNROLLED, site)
                raise
        assert isinstance(count, int)
        start = self.lines
        for index in range(count):
            step(index)
            is_long = (self.lines - start) * count > _UNROLLED_LINES * (index + 1)
            if is_long and count > 1 and not facts.holds(UNROLLED, site):
                facts.decide(ROLLED, site)
        return None

    # Functions

    def closure(self, definition: Definition) -> Closure:
        arguments = definition.args
        named = zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True)
        keyword_defaults = {name.arg: self.visit(node) for name, node in named if node is not None}
        return Closure(definition, self.frame, [*map(self.visit, arguments.defaults)], keyword_defaults)

    def inline(self, function: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        if isinstance(function, Closure):
            definition, outer, home = function.definition, function.frame, function.frame.function
            defaults, keyword_defaults = function.defaults, function.keyword_defaults
        else:
            definition, outer, home = definition_of(function), None, function
            defaults = self.from_outside(function.__defaults__ or ())
            keyword_defaults = self.from_outside(function.__kwdefaults__ or {})
        try:
            bound = _signature(definition.args, defaults, keyword_defaults).bind(*arguments, **keywords)
        except TypeError as error:
            if is_ours(home):
                raise Unsupported(f"makes a call in a form that is left to Python ({error})") from None
            self.fail()
        bound.apply_defaults()
        if self._depth > _MAX_CALL_DEPTH:
            raise Unsupported("calls functions too deeply, as recursion does")
        body = definition.body if isinstance(definition.body, list) else [definition.body]
        names = assigned_names(*body) | frozenset(bound.arguments)
        frame = Frame(home, names, (*self.site, definition), outer)

        def run(end: Label) -> None:
            frame.end = end
            for name, value in bound.arguments.items():
                self.bind(name, self.born(value, (*frame.site, name)))
            if isinstance(definition, ast.Lambda):
                self.give(self.visit(definition.body))
            self.run(body)  # type: ignore[arg-type]
            self.give(None)

        self._depth += 1
        try:
            with self.entered(frame):
                self.labelled(run)
        finally:
            self._depth -= 1
        return self.join(frame.results)


def _signature(
    arguments: ast.arguments, defaults: Any, keyword_defaults: dict[str, Any]
) -> inspect.Signature:
    make = inspect.Parameter
    names = [(name.arg, make.POSITIONAL_ONLY) for name in arguments.posonlyargs]
    names += [(name.arg, make.POSITIONAL_OR_KEYWORD) for name in arguments.args]  # type: ignore[misc]
    values = [make.empty] * (len(names) - len(defaults)) + list(defaults)
    parameters = [make(name, kind, default=value) for (name, kind), value in zip(names, values, strict=True)]
    parameters += [make(arguments.vararg.arg, make.VAR_POSITIONAL)] if arguments.vararg else []
    for name in (name.arg for name in arguments.kwonlyargs):
        parameters.append(make(name, make.KEYWORD_ONLY, default=keyword_defaults.get(name, make.empty)))
    parameters += [make(arguments.kwarg.arg, make.VAR_KEYWORD)] if arguments.kwarg else []
    return inspect.Signature(parameters)
