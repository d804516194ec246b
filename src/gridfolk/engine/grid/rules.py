"""Rules: functions of one world, which are rewritten into ordinary kernels over a batch's arrays.

In `def rule(world, ...)`, `world` becomes the world's index, and each `world.x` becomes `x[world]` of a new
parameter. A call of another rule hands on the parameters that it needs. Line numbers stay the author's.
"""

import ast
import copy
import functools
import inspect
from collections.abc import Callable
from typing import Any, NamedTuple, NoReturn

from gridfolk._base.errors import InputError, suggest
from gridfolk.engine.grid.cells import random_cell
from gridfolk.engine.jit.kernels import kernel
from gridfolk.engine.random import random_below, random_normal, random_order, random_true, random_uniform

WorldState = Any
"""What a rule gets: one world's arrays and its class's declarations, as attributes."""
Path = tuple[str, ...]
"""What follows `world.`: an array's name, or a section and a name in it."""

_VALUE_SECTIONS = ("options", "constants", "legend", "actions")
_COLUMN_SECTIONS = {"atoms": "labels", "agent_atoms": "agent_labels", "counters": "counters"}
_DRAWS = {
    draw.__name__: draw
    for draw in (random_below, random_cell, random_normal, random_order, random_true, random_uniform)
}


class Rule:
    """What `@rule` makes of a function."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function, self.__name__, self.__doc__ = function, function.__name__, function.__doc__
        try:
            lines, first = inspect.getsourcelines(function)
        except OSError:
            raise InputError(f"rule {self.__name__} has no source to read; define it in a file") from None
        # An indented definition parses as the body of an `if`, which keeps its columns.
        indented = lines[0][0].isspace()
        tree: Any = ast.parse("if True:\n" * indented + "".join(lines))
        ast.increment_lineno(tree, first - 1 - indented)
        self.definition = tree.body[0].body[0] if indented else tree.body[0]
        if not isinstance(self.definition, ast.FunctionDef) or not self.definition.args.args:
            raise InputError(f"rule {self.__name__} must be a `def` whose first parameter is the world")

    def __call__(self, *arguments: Any, **named: Any) -> Any:
        raise InputError(f"{self.__name__} is a rule: list it in a GridWorld, or call it from another rule")


def rule(function: Callable[..., Any]) -> Rule:
    """Make a function of one world a rule: compiled like a `@kernel`, with no loop over rows to write."""
    return Rule(function)


class Kernels(NamedTuple):
    of_one_world: Any
    """It takes the world's index, then what it `needs`, then the rule's other parameters."""
    of_rows: Any
    needs: dict[Path, str]
    """In the order of the parameters, each with the file and line that first asks for it."""
    fractions: dict[Path, str]
    """The arrays that are plainly given fractions, each with the place."""


def parameter_name(path: Path) -> str:
    return "__".join(("world", *path))


@functools.cache
def kernels_of(source: Rule) -> Kernels:
    try:
        return _Rewriter(source).kernels()
    except RecursionError:
        raise InputError(f"rule {source.__name__} calls itself, which rules cannot do; use a loop") from None


def _is_fraction(node: ast.expr) -> bool:
    match node:
        case ast.Constant(value=float(number)):
            return not number.is_integer()
        case ast.BinOp(op=ast.Div()) | ast.Call(func=ast.Attribute(attr="random_uniform" | "random_normal")):
            return True
        case ast.BinOp(left, ast.Add() | ast.Sub() | ast.Mult(), right):
            return _is_fraction(left) or _is_fraction(right)
        case ast.UnaryOp(operand=operand):
            return _is_fraction(operand)
    return False


class _Rewriter(ast.NodeTransformer):
    def __init__(self, source: Rule) -> None:
        self._rule, function = source, source.function
        self._world, self._file = source.definition.args.args[0].arg, function.__code__.co_filename
        self._names = {**function.__globals__, **inspect.getclosurevars(function).nonlocals}
        self._needs: dict[Path, str] = {}
        self._fractions: dict[Path, str] = {}
        self._views: dict[str, ast.stmt] = {}

    def kernels(self) -> Kernels:
        definition, name = copy.deepcopy(self._rule.definition), self._rule.__name__
        body = [self.visit(statement) for statement in definition.body]
        parameters = ", ".join(map(parameter_name, self._needs))
        others = ", ".join(argument.arg for argument in definition.args.args[1:])
        inner: Any = self._parse(f"def {name}({self._world}, {parameters}): pass", definition)
        inner.args.args += self._parse(f"def _({others}): pass", definition).args.args
        inner.body = [*self._views.values(), *body]
        function = self._define(inner, self._names)
        function.__defaults__ = self._rule.function.__defaults__
        one = kernel(inline=True, vectorize=False)(function)
        loop = f"def {name}(rows, {parameters}):\n for world in rows: one_world(world, {parameters})"
        names = {"__name__": self._names["__name__"], "one_world": one}
        outer = self._define(self._parse(loop, definition), names)
        # Numba names machine code after its function, so the two must differ.
        outer.__qualname__ = f"{name}_rows"
        return Kernels(one, kernel(vectorize=False)(outer), self._needs, self._fractions)

    def visit_Assign(self, node: ast.Assign | ast.AugAssign) -> ast.AST:
        divides = isinstance(getattr(node, "op", None), ast.Div)
        for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
            if (path := self._written(target)) and (divides or _is_fraction(node.value)):
                self._fractions[path] = f"{self._file}, line {node.lineno}"
        return self.generic_visit(node)

    visit_AugAssign = visit_Assign

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        if any(isinstance(getattr(side, "value", None), str) for side in (node.left, *node.comparators)):
            self._refuse(node, "a world holds numbers, not text; use world.actions.NAME or world.legend.NAME")
        return self.generic_visit(node)

    def visit_Name(self, node: ast.Name) -> ast.AST:
        if node.id == self._world:
            self._refuse(node, f"`{node.id}` can only be followed by a dot, or be handed first to a rule")
        return node

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        if isinstance(node.ctx, ast.Store):
            self._written(node)
        match self._path(node):
            case None:
                return self.generic_visit(node)
            case ("agents",):
                text = f"range({self._need(node, 'reward')}.shape[1])"
            case (section,) if section in (*_VALUE_SECTIONS, *_COLUMN_SECTIONS):
                self._refuse(node, f"`{self._world}.{section}` needs a name after it, with a dot")
            case (section, name) if section in _COLUMN_SECTIONS:
                array, agents = self._need(node, _COLUMN_SECTIONS[section]), ":," * (section == "agent_atoms")
                text = f"{array}[{self._world}, {agents} {self._need(node, section, name)}]"
            case (section, name):
                text = self._need(node, section, name)
            case path:
                text = f"{self._need(node, *path)}[{self._world}]"
        replacement = self._parse(text, node).value
        replacement.ctx = node.ctx
        return replacement

    def visit_Subscript(self, node: ast.Subscript) -> ast.AST:
        """Index the batch's arrays in as few steps as can be, which compiles much sooner."""
        if isinstance(node.ctx, ast.Store):
            self._written(node)
        path, node = self._path(node.value), copy.copy(node)
        node.value, node.slice = self.visit(node.value), self.visit(node.slice)
        view: Any = node.value
        if path and path[0] == "agent_atoms":
            view.slice.elts[1], view.ctx = node.slice, node.ctx
            return view
        if path and isinstance(view, ast.Subscript) and len(path) == 1:
            name = f"{parameter_name(path)}__row"
            self._views[name] = self._parse(f"{name} = {ast.unparse(view)}", node)
            node.value = self._parse(name, node).value
        return node

    def visit_Call(self, node: ast.Call) -> ast.AST:
        path, first = self._path(node.func), node.args[0] if node.args else None
        if path is not None:
            if path[0] not in _DRAWS:
                self._refuse(node, f"`{self._world}` has no method {path[0]!r}; {suggest(path[0], _DRAWS)}")
            callee, leading = _DRAWS[path[0]], [self._need(node, "rng"), self._world]
        elif isinstance(first, ast.Name) and first.id == self._world:
            kernels = self._callee(node)
            self._needs |= kernels.needs | self._needs
            self._fractions |= kernels.fractions
            callee, leading = kernels.of_one_world, [self._world, *map(parameter_name, kernels.needs)]
            del node.args[0]
        else:
            return self.generic_visit(node)
        name = f"{callee.__name__}__{node.lineno}_{node.col_offset}"
        self._names[name] = callee
        call = self._parse(f"{name}({', '.join(leading)})", node).value
        call.args += map(self.visit, node.args)
        call.keywords += map(self.visit, node.keywords)
        return call

    def _callee(self, call: ast.Call) -> Kernels:
        name, *attributes = ast.unparse(call.func).split(".")
        found = functools.reduce(
            lambda holder, part: getattr(holder, part, None), attributes, self._names.get(name)
        )
        if not isinstance(found, Rule):
            self._refuse(call, f"{ast.unparse(call.func)} gets the world, so it must be defined with @rule")
        return kernels_of(found)

    def _path(self, node: ast.AST) -> Path | None:
        match node:
            case ast.Attribute(ast.Name(self._world), name):
                return (name,)
            case ast.Attribute(ast.Attribute(ast.Name(self._world), section), name):
                return (section, name) if section in (*_VALUE_SECTIONS, *_COLUMN_SECTIONS) else None
        return None

    def _written(self, target: ast.expr) -> Path | None:
        """What an assignment to this changes. Refuses what all worlds share."""
        while isinstance(target, ast.Subscript):
            target = target.value
        if (path := self._path(target)) and path[1:] and path[0] in _VALUE_SECTIONS:
            self._refuse(target, f"a rule cannot change {'.'.join(path)}; put it in `state`")
        return path

    def _need(self, node: ast.expr, *path: str) -> str:
        self._needs.setdefault(path, f"{self._file}, line {node.lineno}")
        return parameter_name(path)

    def _parse(self, text: str, place: ast.AST) -> Any:
        statement = ast.parse(text).body[0]
        for node in ast.walk(statement):
            ast.copy_location(node, place)
        return statement

    def _define(self, definition: ast.FunctionDef, names: dict[str, Any]) -> Any:
        defined: dict[str, Any] = {}
        exec(compile(ast.Module([definition], []), self._file, "exec"), names, defined)
        return defined[definition.name]

    def _refuse(self, node: ast.expr, cause: str) -> NoReturn:
        raise InputError(f"{self._file}, line {node.lineno}: {cause}")
