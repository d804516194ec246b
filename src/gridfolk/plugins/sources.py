"""The files that a user's module is made of, and whether they have been edited since Python ran them."""

import ast
import functools
import sys
from contextlib import suppress
from pathlib import Path

from gridfolk._base import IMPORTED_AT

_sources: dict[str, dict[Path, bytes]] = {}
"""By module name: what `read_sources` gave when the module was run."""


def module_files(root: Path, module: str) -> list[Path]:
    """The source of a module in `root`: one file, or all of its package."""
    top = module.partition(".")[0]
    if top == "gridfolk":
        return []
    if (root / top / "__init__.py").is_file():
        return sorted((root / top).rglob("*.py"))
    path = root / f"{module.replace('.', '/')}.py"
    return [path] if path.is_file() else []


def read_sources(root: Path, files: list[Path]) -> dict[Path, bytes]:
    """The contents of these files, and of all in `root` that they import."""
    sources, waiting = {}, list(files)
    for path in waiting:
        if path not in sources:
            sources[path] = path.read_bytes()
            waiting += (file for module in _imports(sources[path]) for file in module_files(root, module))
    return sources


def edited_modules(root: Path, files: list[Path]) -> list[str]:
    """The loaded modules behind these files that may have run other code than their files hold now."""
    edited = []
    for name, path in _loaded_modules(root, files).items():
        present = _module_sources(root, path)
        # Of a module that the user imported, we know only when its files were last written.
        written = max(max(file.stat().st_mtime, file.stat().st_ctime) for file in present)
        if _sources[name] != present if name in _sources else written > IMPORTED_AT:
            edited.append(name)
    return edited


def remember_sources(root: Path, files: list[Path]) -> None:
    for name, path in _loaded_modules(root, files).items():
        _sources[name] = _module_sources(root, path)


def is_remembered(name: str) -> bool:
    return name in _sources


def forget_module(name: str) -> None:
    _sources.pop(name, None)
    # Python's bytecode cache misses an edit that keeps the size within the same second.
    if cached := getattr(sys.modules.pop(name, None), "__cached__", None):
        with suppress(OSError):
            Path(cached).unlink()


def _module_sources(root: Path, path: Path) -> dict[Path, bytes]:
    package = module_files(root, path.relative_to(root).parts[0]) if path.parent != root else []
    return read_sources(root, [path, *package])


def _loaded_modules(root: Path, files: list[Path]) -> dict[str, Path]:
    paths = read_sources(root, files).keys()
    names = {path.name for path in paths}
    loaded = {}
    for name, module in list(sys.modules.items()):
        file = getattr(module, "__dict__", {}).get("__file__")
        if isinstance(file, str) and file.endswith(tuple(names)) and name not in ("__main__", "__mp_main__"):
            if (path := Path(file).resolve()) in paths:
                loaded[name] = path
    return loaded


@functools.lru_cache(maxsize=1024)
def _imports(source: bytes) -> tuple[str, ...]:
    try:
        tree = ast.parse(source)
    except (SyntaxError, ValueError):
        # Part of a package that the plug-in never imports.
        return ()
    modules: list[str] = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            modules += (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            modules += (node.module, *(f"{node.module}.{alias.name}" for alias in node.names))
    return tuple(modules)
