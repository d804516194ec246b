"""The syntax trees of functions, and what can be told from users' classes without running them."""

import ast
import dis
import functools
import inspect
import linecache
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from types import CodeType
from typing import Any

from gridfolk.plugins.compiler.values import Unsupported

Definition = ast.FunctionDef | ast.Lambda
_CALL_DETAILS = {"PUSH_NULL": None, "EXTENDED_ARG": None, "NOP": None, "LOAD_METHOD": "LOAD_ATTR"}


def is_ours(value: Any) -> bool:
    """Whether a function or class is gridfolk's."""
    return str(getattr(value, "__module__", "")).startswith("gridfolk.")


def place_of(code: CodeType, line: int) -> str:
    return f"{Path(code.co_filename).name}, line {line}"


@functools.lru_cache(maxsize=64)
def _parsed(text: str) -> tuple[ast.Module, list[CodeType]]:
    tree = ast.parse(text)
    return tree, list(_codes(compile(tree, "", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)))


def _codes(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _codes(constant)


def _instructions(code: CodeType) -> list[Any]:
    """Less the details of calls, which differ between a file and the cells of a notebook."""
    return [
        (name, None if step.opcode in dis.hasjrel else _argument(step.argval))
        for step in dis.get_instructions(code)
        if (name := _CALL_DETAILS.get(step.opname, step.opname))
    ]


def _argument(value: Any) -> Any:
    return _instructions(value) if isinstance(value, CodeType) else (type(value), value)


def definition_of(function: Any) -> Definition:
    return _definition(function.__code__, function.__code__.co_filename)


@functools.lru_cache(maxsize=1024)
def _definition(code: CodeType, file: str) -> Definition:
    for _ in range(2):
        try:
            tree, codes = _parsed("".join(linecache.getlines(file)))
        except (SyntaxError, ValueError):
            tree, codes = _parsed("")
        same_line = (other for other in codes if other.co_firstlineno == code.co_firstlineno)
        if any(_instructions(other) == _instructions(code) for other in same_line):
            found = [node for node in ast.walk(tree) if isinstance(node, Definition) and _defines(node, code)]
            if found:
                return found[-1]
        linecache.checkcache(file)
    raise Unsupported(
        f"runs {code.co_name}, whose source is in no file, or has been edited since it was loaded"
    )


def _defines(node: Definition, code: CodeType) -> bool:
    if isinstance(node, ast.FunctionDef):
        first = min(part.lineno for part in (node, *node.decorator_list))
        return (node.name, first) == (code.co_name, code.co_firstlineno)
    body = node.body
    spans = [((a, c), (b, d)) for a, b, c, d in code.co_positions() if c or d]
    start, end = (body.lineno, body.col_offset), (body.end_lineno, body.end_col_offset)
    is_inside = all(start <= first and last <= end for first, last in spans)  # type: ignore[operator]
    return (code.co_name, code.co_firstlineno) == ("<lambda>", node.lineno) and is_inside


@functools.lru_cache(maxsize=4096)
def assigned_names(*nodes: ast.AST) -> frozenset[str]:
    """The variables that these statements assign in their own scope."""
    names: set[str] = set()
    for node in nodes:
        if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
            names.add(node.id)
        elif isinstance(node, ast.FunctionDef):
            names.add(node.name)
        elif isinstance(node, ast.alias):
            names.add((node.asname or node.name).partition(".")[0])
        elif not isinstance(node, ast.Lambda | ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp):
            names |= assigned_names(*ast.iter_child_nodes(node))
    return frozenset(names)


def _methods(cls: type) -> Iterator[Any]:
    for base in cls.__mro__:
        for member in vars(base).values():
            function = getattr(member, "fget", member)
            if inspect.isfunction(function):
                yield function


def is_only_appended_to(name: str, classes: Iterable[type], readers: Collection[str]) -> bool:
    """Whether the files of these classes read an attribute only to append to it, or in one of `readers`."""
    files = {method.__code__.co_filename for cls in classes for method in _methods(cls)}
    texts = ("".join(linecache.getlines(file)) for file in files)
    return not any(name in text and _reads(_parsed(text)[0], name, readers) for text in texts)


def _reads(node: ast.AST, name: str, readers: Collection[str]) -> bool:
    match node:
        case ast.FunctionDef(name=method) if method in readers:
            return False
        case ast.Attribute(attr="append", value=ast.Attribute(value=owner)):
            return _reads(owner, name, readers)
        case ast.Attribute(attr=read, ctx=ast.Load()) | ast.AugAssign(target=ast.Attribute(attr=read)):
            if read == name:
                return True
        case ast.Call(func=ast.Name(id="getattr"), args=[_, ast.Constant(value=read), *_]) if read == name:
            return True
    return any(_reads(child, name, readers) for child in ast.iter_child_nodes(node))


def refuse_if_watched(cls: type) -> None:
    """Code outside a plug-in that holds an instance expects its attributes to be up to date."""
    for method in _methods(cls):
        if is_ours(method) or not (method.__name__ == "__init__" or "reset" in method.__name__):
            continue
        try:
            definition = definition_of(method)
        except Unsupported:
            continue
        for name in _handed_over(definition, method.__code__.co_varnames[:1]):
            refusal = Unsupported("hands self to other code, which could read or change it between steps")
            refusal.place = place_of(method.__code__, name.lineno)
            raise refusal


def _handed_over(node: ast.AST, selves: tuple[str, ...]) -> Iterator[ast.Name]:
    match node:
        case ast.Name(id=name) if name in selves:
            yield node
        case ast.Attribute(value=ast.Name()):
            pass
        case ast.Call(func=ast.Name(id="super" | "type" | "getattr" | "setattr" | "hasattr" | "isinstance")):
            pass
        case ast.Call(func=ast.Attribute(attr=name)) if name == "__init__" or "reset" in name:
            pass
        case _:
            for child in ast.iter_child_nodes(node):
                yield from _handed_over(child, selves)
