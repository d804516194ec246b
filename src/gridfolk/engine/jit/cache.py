"""A disk cache for kernels that can be trusted.

Numba's own cache misses edits to callees and constants in other files, ignores the bounds-check flag,
can be poisoned by two processes that compile at once, and loads damaged files. So each kernel gets a
folder keyed on all that it depends on, with a lock and a checksum.
"""

import builtins
import enum
import functools
import hashlib
import logging
import os
import shutil
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

import numba
import numpy as np
from filelock import FileLock

from gridfolk._base.errors import is_users_file

MAX_IDLE_DAYS = 30
MAX_CACHED_KERNELS = 4000

_log = logging.getLogger("gridfolk")
_KEY_DIGITS = 20
_SOURCES = sorted(Path(__file__).parent.glob("*.py"))
"""The files that shape every kernel's machine code."""
_LIBRARIES = {"numpy", "numba", *sys.stdlib_module_names} - {"__main__"}
"""Their versions are part of every key."""
_CONSTANTS = (type(None), type(...), bool, int, float, complex, str, bytes, slice, np.generic, np.dtype)


class _NotUnderstood(Exception):
    """A kernel uses something that could change without our noticing."""


@contextmanager
def cache_folder(dispatcher: Any) -> Iterator[Path | None]:
    """Point Numba's cache at a kernel's folder, verified and locked. None if the kernel cannot be cached."""
    function, usual = dispatcher.py_func, numba.config.CACHE_DIR
    has_source, folder = Path(function.__code__.co_filename).is_file(), None
    with ExitStack() as held:
        if has_source and (root := cache_root()) is not None and (key := _key(dispatcher)) is not None:
            with suppress(OSError):
                folder = held.enter_context(_opened(root / f"{function.__name__}-{key}"))
        if folder is None or not any(folder.rglob("*.nbi")):
            _announce_compiling()
        held.callback(setattr, numba.config, "CACHE_DIR", usual)
        numba.config.CACHE_DIR = str(folder or usual)
        yield folder


@contextmanager
def _opened(folder: Path) -> Iterator[Path]:
    if not folder.exists():
        _prune(folder.parent)
    folder.mkdir(parents=True, exist_ok=True)
    os.utime(folder)
    with FileLock(folder / "lock"), _verified(folder):
        yield folder


@functools.cache
def _announce_compiling() -> None:
    _log.warning("gridfolk: compiling kernels. This takes some seconds, and only the first time.")


@functools.cache
def cache_root() -> Path | None:
    chosen = os.environ.get("GRIDFOLK_CACHE_DIR")
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    folder = Path(chosen) if chosen else Path(home, "gridfolk", "kernels")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        _log.warning("gridfolk: cannot write to %s; set GRIDFOLK_CACHE_DIR to keep compiled kernels.", folder)
        return None
    return folder


@functools.cache
def _prune(root: Path) -> None:
    """Once in a process that compiles, remove the kernels that have gone unused for longest."""
    with suppress(OSError):
        folders = [lock.parent for lock in root.glob(f"*-{'[0-9a-f]' * _KEY_DIGITS}/lock")]
        newest_first = sorted(((folder.stat().st_mtime, folder) for folder in folders), reverse=True)
        for rank, (last_use, folder) in enumerate(newest_first):
            if rank >= MAX_CACHED_KERNELS or time.time() - last_use > MAX_IDLE_DAYS * 86_400:
                shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def _verified(folder: Path) -> Iterator[None]:
    """Empty the folder if its files have changed since they were written, and record what is added."""
    record = folder / "checksum"
    recorded = record.read_bytes() if record.exists() else None
    if recorded not in (None, _checksum(folder)):
        for damaged in folder.rglob("*.nb[ic]"):
            damaged.unlink()
    yield
    with suppress(OSError):
        if (present := _checksum(folder)) != recorded:
            record.write_bytes(present)


def _checksum(folder: Path) -> bytes:
    return hashlib.sha256(b"".join(file.read_bytes() for file in sorted(folder.rglob("*.nb[ic]")))).digest()


def _key(dispatcher: Any) -> str | None:
    code = dispatcher.py_func.__code__
    try:
        parts = [_toolchain(), numba.config.BOUNDSCHECK, code.co_filename, *_contents(dispatcher, (), {})]
    except _NotUnderstood as error:
        _announce_uncached(code.co_qualname, str(error))
        return None
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:_KEY_DIGITS]


@functools.cache
def _announce_uncached(kernel_name: str, dependency: str) -> None:
    message = "gridfolk: kernel %s is compiled in every process, as the cache cannot follow edits to %s."
    _log.warning(message, kernel_name, dependency)


@functools.cache
def _toolchain() -> str:
    ours = b"".join(source.read_bytes() for source in _SOURCES)
    return f"{hashlib.sha256(ours).hexdigest()} {numba.__version__} {np.__version__} {sys.version_info[:2]}"


def _contents(value: Any, names: tuple[str, ...], visited: dict[Any, int]) -> Iterator[Any]:
    """All that Numba freezes of a value into a kernel. `names` are those that the kernel's code mentions."""
    if isinstance(value, enum.Enum):
        yield value.name
        yield from _contents(type(value), names, visited)
    elif isinstance(value, np.ndarray | np.void) and not value.dtype.hasobject:
        yield value.dtype, value.shape, hashlib.sha256(value.tobytes()).digest()
    elif isinstance(value, _CONSTANTS):
        yield value
    elif isinstance(value, tuple | frozenset):
        yield len(value), getattr(value, "_fields", None)
        for item in value if isinstance(value, tuple) else sorted(value, key=repr):
            yield from _contents(item, names, visited)
    elif isinstance(value, CodeType):
        yield value.co_code, value.co_names, value.co_varnames, value.co_argcount, value.co_exceptiontable
        yield from _contents(value.co_consts, names, visited)
    elif (identity := (id(value), names if isinstance(value, ModuleType) else ())) in visited:
        yield visited[identity]
    else:
        visited[identity] = len(visited)
        yield from _definition(value, names, visited)


def _definition(value: Any, names: tuple[str, ...], visited: dict[Any, int]) -> Iterator[Any]:
    """The same for a module, a class or a function."""
    name = getattr(value, "__name__", type(value).__name__)
    if numba.extending.is_jitted(value):
        yield from _compiled_function(value, visited)
    elif isinstance(value, enum.EnumType):
        yield name, tuple(value.__members__)
        yield from _contents(tuple(member.value for member in value.__members__.values()), names, visited)  # type: ignore[var-annotated]
    elif isinstance(value, type) and issubclass(value, tuple | BaseException):
        yield value.__module__, name, getattr(value, "_fields", None)
        yield from _contents(tuple(getattr(value, "_field_defaults", {}).items()), names, visited)
    elif _is_from_library(value):
        yield getattr(value, "__module__", None), str(value) if isinstance(value, numba.types.Type) else name
    elif isinstance(value, ModuleType):
        yield from _contents(tuple(getattr(value, other, None) for other in names), names, visited)
    else:
        raise _NotUnderstood(name)


def _compiled_function(dispatcher: Any, visited: dict[Any, int]) -> Iterator[Any]:
    function = dispatcher.py_func
    options = {
        **dispatcher.targetoptions,
        "locals": dispatcher.locals,
        "vectorize": getattr(dispatcher, "vectorize", None),
    }
    yield function.__module__, sorted((key, _sorted_if_set(option)) for key, option in options.items())
    # Signatures that were given with the decorator fix its types.
    yield None if getattr(dispatcher, "_can_compile", False) else str(dispatcher.nopython_signatures)
    names = _names_in(function.__code__)
    closure = tuple(cell.cell_contents for cell in function.__closure__ or ())
    named = tuple(function.__globals__.get(name, vars(builtins).get(name)) for name in names)
    yield from _contents((function.__code__, function.__defaults__, closure, named), names, visited)


def _sorted_if_set(option: Any) -> Any:
    return sorted(option) if isinstance(option, set) else option


def _is_from_library(value: Any) -> bool:
    home = value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", None)
    if isinstance(value, np.ufunc):
        return getattr(np, value.__name__, None) is value
    if not isinstance(home, str) or not (callable(value) or isinstance(value, ModuleType)):
        return False
    source = getattr(sys.modules.get(home), "__file__", None)
    # An object of a library's class, such as what `numba.vectorize` gives, may hold a user's code.
    is_instance = (
        not isinstance(value, numba.types.Type | type) and home == type(value).__module__ != "builtins"
    )
    is_library = home.partition(".")[0] in _LIBRARIES and not _hides_library(home, source)
    is_library |= source is not None and Path(source) in _SOURCES
    return is_library and not is_instance


def _hides_library(module: str, source: str | None) -> bool:
    """Whether this is a user's file with the name of a standard module."""
    return (
        module.partition(".")[0] in sys.stdlib_module_names and source is not None and is_users_file(source)
    )


def _names_in(code: CodeType) -> tuple[str, ...]:
    inner = (name for part in code.co_consts if isinstance(part, CodeType) for name in _names_in(part))
    return (*code.co_names, *inner)
