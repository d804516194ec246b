"""The syntax trees of functions, checked against the code that was loaded."""

import ast
import dis
import functools
import linecache
from collections.abc import Iterator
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
def parsed(text: str) -> tuple[ast.Module, list[CodeType]]:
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
            tree, codes = parsed("".join(linecache.getlines(file)))
        except (SyntaxError, ValueError):
            tree, codes = parsed("")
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
        first = min([node.lineno, *(part.lineno for part in node.decorator_list)])
        return (node.name, first) == (code.co_name, code.co_firstlineno)
    body = node.body
    spans = [((a, c), (b, d)) for a, b, c, d in code.co_positions() if c or d]
    start, end = (body.lineno, body.col_offset), (body.end_lineno, body.end_col_offset)
    is_inside = all(start <= first and last <= end for first, last in spans)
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
