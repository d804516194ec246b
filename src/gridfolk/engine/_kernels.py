"""The `kernel` decorator: Numba, without the GIL, behind a disk cache."""

import functools
import gc
import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar, cast, overload

import numba
import numpy as np
from numba.core.compiler_lock import global_compiler_lock
from numba.core.runtime import rtsys

from gridfolk._base.errors import PluginError
from gridfolk.engine._cache import cache_folder
from gridfolk.engine._compiler import KernelCompiler

F = TypeVar("F", bound=Callable[..., Any])
_log = logging.getLogger("gridfolk")
_compiling: list[str] = []
_SIGNS_OF_ALLOCATION = ("NRT required", "Only accept returning of array")


@overload
def kernel(function: F, /) -> F: ...
@overload
def kernel(*, inline: bool = False, allocates: bool = False) -> Callable[[F], F]: ...
def kernel(function: Any = None, /, *, inline: bool = False, allocates: bool = False) -> Any:
    """Compile a function with Numba. It can be called from Python, from other kernels, or as a pass.

    A kernel keeps no reference counts, which makes calls and array views free, so it cannot create
    arrays or copy slices (`a[:] = b`) unless it says `allocates=True`. `inline=True` forces a helper
    into its callers. Nothing checks bounds unless `NUMBA_BOUNDSCHECK=1` is set.
    """
    if function is None:
        return functools.partial(kernel, inline=inline, allocates=allocates)
    if numba.config.DISABLE_JIT:
        # Random streams rely on integers that wrap around.
        interpreted = np.errstate(over="ignore")(function)
        interpreted.py_func = function
        return interpreted
    options = {"nogil": True, "error_model": "numpy", "_nrt": allocates, "forceinline": inline}
    dispatcher = _jit(function, **options)
    # The way in from Python is much of the work of compiling, and machine code has no use for it.
    dispatcher.bare = functools.cache(lambda: _jit(function, no_cpython_wrapper=True, **options))
    if _is_ours(function):
        # Numba would also compile a helper anew for each constant that it is given.
        dispatcher.get_call_template = lambda kinds, named: dispatcher.bare().get_call_template(
            tuple(map(numba.types.unliteral, kinds)), named
        )
        dispatcher.get_overload = lambda kinds: dispatcher.bare().get_overload(kinds)
    return dispatcher


def _jit(function: Callable[..., Any], **options: Any) -> Any:
    dispatcher = numba.njit(function, no_cfunc_wrapper=True, pipeline_class=KernelCompiler, **options)
    dispatcher.compile = functools.partial(_compile, dispatcher, dispatcher.compile)
    return dispatcher


def _is_ours(function: Callable[..., Any]) -> bool:
    return str(function.__module__).startswith("gridfolk.")


def is_kernel(function: object) -> bool:
    return hasattr(function, "py_func")


def specialise(function: Any, arguments: tuple[Any, ...]) -> Callable[..., Any]:
    """The machine code for these arguments' types. It skips Numba's type checks on every call."""
    if numba.config.DISABLE_JIT:
        return cast(Callable[..., Any], function)
    return cast(Callable[..., Any], function.compile(tuple(map(numba.typeof, arguments))))


def _compile(dispatcher: Any, compile_plainly: Callable[[Any], Any], signature: Any) -> Any:
    with global_compiler_lock:
        # A callee is compiled into its caller's cache entry.
        if _compiling or signature in dispatcher.overloads:
            return compile_plainly(signature)
        name = dispatcher.py_func.__qualname__
        _compiling.append(name)
        try:
            with cache_folder(dispatcher) as folder, _without_collections():
                if folder is not None:
                    _enable_caching(dispatcher, folder)
                if folder is None or not any(folder.rglob("*.nbi")):
                    _announce_compiling()
                return compile_plainly(signature)
        except OSError:
            # Only saving failed, as on a full disk. The machine code is still good.
            if signature not in dispatcher.overloads:
                raise
            return compile_plainly(signature)
        except Exception as error:
            if any(sign in str(error) for sign in _SIGNS_OF_ALLOCATION):
                raise PluginError(
                    f"kernel {name} creates or copies an array; declare it with @kernel(allocates=True)"
                ) from error
            raise
        finally:
            _compiling.pop()


@contextmanager
def _without_collections() -> Iterator[None]:
    """Numba makes so many objects that Python would spend seconds searching them for cycles."""
    wanted = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if wanted:
            gc.enable()


@functools.cache
def _announce_compiling() -> None:
    _log.warning("gridfolk: compiling kernels. This takes some seconds, and only the first time.")


def _enable_caching(dispatcher: Any, folder: Path) -> None:
    usual, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(folder)
    try:
        dispatcher.enable_caching()
    finally:
        numba.config.CACHE_DIR = usual
    if _is_ours(dispatcher.py_func) and hasattr(dispatcher._cache, "_load_overload"):
        dispatcher._cache.load_overload = functools.partial(_load_lightly, dispatcher._cache)


def _load_lightly(cache: Any, signature: Any, context: Any) -> Any:
    """Load machine code without first importing all that Numba compiles with, which is half of start-up.

    Our own kernels link only against its runtime. A plug-in's might need more, and gets the usual way.
    """
    rtsys.initialize(context)
    return cache._load_overload(signature, context)
