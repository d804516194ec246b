"""Whether other code could notice that a plug-in's attributes lag behind its kernels."""

import ast
import functools
import gc
import inspect
import linecache
import sys
from collections import deque
from collections.abc import Collection, Iterable, Iterator
from types import CellType, MethodType, SimpleNamespace
from typing import Any

from gridfolk._base.errors import is_users_file
from gridfolk.plugins.compiler.sources import definition_of, is_ours, parsed, place_of
from gridfolk.plugins.compiler.values import Unsupported

_CONTAINERS = (list, tuple, dict, set, deque, CellType, MethodType, SimpleNamespace, functools.partial)
_MOST_VISITED = 200_000


def _methods(cls: type) -> Iterator[Any]:
    for base in cls.__mro__:
        for member in vars(base).values():
            function = getattr(member, "fget", member)
            if inspect.isfunction(function):
                yield function


def files_of(plugins: Iterable[Any]) -> set[str]:
    """Those that hold these functions, or the methods of these classes, and users' files that they import."""
    groups = (_methods(plugin) if isinstance(plugin, type) else [plugin] for plugin in plugins)
    functions = [one for group in groups for one in group if inspect.isfunction(one)]
    files, visited = {one.__code__.co_filename for one in functions}, set[str]()
    waiting = [one.__globals__ for one in functions]
    while waiting:
        namespace = waiting.pop()
        if (name := namespace.get("__name__", "")) not in visited and _is_users(name):
            visited.add(name)
            files.add(namespace.get("__file__") or "")
            waiting += (vars(module) for module in map(inspect.getmodule, namespace.values()) if module)
    return files


def is_only_appended_to(owner: type, name: str, files: Iterable[str], readers: Collection[str]) -> bool:
    """Whether these files read an attribute only to append to it, or in `readers` that they never call."""
    own = (method for method in _methods(owner) if not is_ours(method) and method.__name__ not in readers)
    return not any(_computes_names(definition_of(method)) for method in own) and not any(
        _text_reads("".join(linecache.getlines(file)), one, frozenset(readers))
        for file in files
        for one in ((name, *readers) if is_users_file(file) else (name,))
    )


@functools.lru_cache(maxsize=256)
def _text_reads(text: str, name: str, readers: frozenset[str]) -> bool:
    if name not in text:
        return False
    tree = parsed(text)[0]
    is_quoted = any(isinstance(node, ast.Constant) and node.value == name for node in ast.walk(tree))
    return _reads(tree, name, readers) or (is_quoted and _computes_names(tree))


def _computes_names(tree: ast.AST) -> bool:
    """Whether this code may read any attribute at all."""
    for node in ast.walk(tree):
        match node:
            case ast.Call(func=ast.Name(id="getattr"), args=[_, ast.Constant(), *_]):
                pass
            case ast.Call(func=ast.Name(id="getattr" | "vars" | "attrgetter")):
                return True
            case ast.Attribute(attr="__dict__" | "attrgetter"):
                return True
    return False


def _reads(node: ast.AST, name: str, readers: Collection[str]) -> bool:
    match node:
        case ast.FunctionDef(name=method) if method in readers:
            return False
        case ast.Attribute(value=ast.Name(id="np" | "numpy" | "math")):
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


def seeding(classes: Iterable[type]) -> Unsupported | None:
    """The refusal for a method that draws, if these classes seed a generator that kernels do not use."""
    for method in (method for cls in classes for method in _methods(cls) if not is_ours(method)):
        if method.__name__ != "__init__" and {"random", "seed"} <= set(method.__code__.co_names):
            refusal = Unsupported("seeds the global generator, which compiled draws do not come from")
            refusal.place = place_of(method.__code__, method.__code__.co_firstlineno)
            return refusal
    return None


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


def refuse_if_reachable(holders: Collection[Any]) -> None:
    """The same for any way from their classes to these objects, such as a closure in a global list."""
    wanted = {id(part) for holder in holders for part in (holder, getattr(holder, "__dict__", holder))}
    classes = dict.fromkeys(base for cls in dict.fromkeys(map(type, holders)) for base in cls.__mro__)
    waiting = deque((cls.__name__, cls) for cls in classes)
    visited: set[int] = set()
    while waiting and len(visited) < _MOST_VISITED:
        name, value = waiting.popleft()
        if id(value) in wanted:
            raise Unsupported(f"has an instance that other code can read or change through {name}")
        if id(value) not in visited:
            visited.add(id(value))
            waiting += ((key or name, part) for key, part in _referents(value) if gc.is_tracked(part))


def _referents(value: Any) -> Iterator[tuple[str, Any]]:
    """Each with its name, if it is a variable. Libraries' objects are closed, a batch among them."""
    cls = type(value)
    if inspect.isfunction(value):
        if _is_users(value.__globals__.get("__name__", "")):
            yield from (("", value.__closure__), ("", value.__defaults__))
            yield from (*vars(value).items(), *_variables(value.__globals__))
    elif issubclass(cls, type | type(sys)):
        if _is_users(value.__module__ if issubclass(cls, type) else value.__name__):
            yield from _variables(vars(value))
    elif issubclass(cls, _CONTAINERS) or _is_users(cls.__module__):
        yield from (("", part) for part in gc.get_referents(value))


def _variables(namespace: Any) -> list[tuple[str, Any]]:
    return [(name, value) for name, value in namespace.items() if name != "__builtins__"]


def _is_users(module: str) -> bool:
    file = getattr(sys.modules.get(module), "__dict__", {}).get("__file__")
    package = module.partition(".")[0]
    is_installed = file is not None and ("-packages" in file or not is_users_file(file))
    return not (is_installed or package in sys.stdlib_module_names or package == "gridfolk")
