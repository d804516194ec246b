"""Numba's dispatcher, patched to use our compiler and our cache, and to compile and load less."""

import functools
import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numba
from numba.core.compiler_lock import global_compiler_lock
from numba.core.errors import NumbaError
from numba.core.runtime import rtsys

from gridfolk._base.errors import PluginError
from gridfolk.engine.jit.cache import cache_folder
from gridfolk.engine.jit.compiler import KernelCompiler, ScalarKernelCompiler

_compiling: list[str] = []


def make_dispatcher(
    function: Callable[..., Any], allocates: bool, vectorize: bool, options: dict[str, Any]
) -> Any:
    def jit(**more: Any) -> Any:
        compiler = KernelCompiler if vectorize else ScalarKernelCompiler
        made = numba.njit(
            function, _nrt=allocates, no_cfunc_wrapper=True, pipeline_class=compiler, **options, **more
        )
        made.compile, made.vectorize = functools.partial(_compile, made, made.compile), vectorize
        return made

    dispatcher = jit()
    # The way in from Python is much of the work of compiling, and machine code has no use for it.
    dispatcher.bare = bare = functools.cache(lambda: jit(no_cpython_wrapper=True))
    dispatcher.get_call_template = lambda types, named: _call_template(bare(), types, named)
    dispatcher.get_overload = lambda types: bare().get_overload(types)
    return dispatcher


def _call_template(dispatcher: Any, types: tuple[Any, ...], named: Any) -> Any:
    """Numba would compile a helper anew for each constant that it is given. Few helpers need that."""
    general = tuple(map(numba.types.unliteral, types))
    try:
        return dispatcher.get_call_template(general, named)
    except NumbaError:
        if general == tuple(types):
            raise
    return dispatcher.get_call_template(types, named)


def _compile(dispatcher: Any, compile_plainly: Callable[[Any], Any], signature: Any) -> Any:
    with global_compiler_lock:
        # A callee is compiled into its caller's cache entry.
        is_callee, name = bool(_compiling), dispatcher.py_func.__qualname__
        _compiling.append(name)
        try:
            if is_callee or signature in dispatcher.overloads:
                return compile_plainly(signature)
            with cache_folder(dispatcher) as folder, _without_collections():
                if folder is not None:
                    dispatcher.enable_caching()
                    dispatcher._cache.load_overload = functools.partial(_load_lightly, dispatcher._cache)
                return compile_plainly(signature)
        except OSError:
            # Only saving failed, as on a full disk. The machine code is still good.
            if signature not in dispatcher.overloads:
                raise
            return compile_plainly(signature)
        except (NumbaError, TypeError, RuntimeError) as error:
            if not isinstance(error, PluginError) and _needs_allocation(dispatcher, signature):
                raise PluginError(
                    f"kernel {name} creates or copies an array; declare it with @kernel(allocates=True)"
                ) from error
            raise
        finally:
            _compiling.pop()


def _needs_allocation(dispatcher: Any, signature: Any) -> bool:
    """Whether a kernel that has failed to compile does compile once it may allocate."""
    if dispatcher.targetoptions["_nrt"]:
        return False
    try:
        numba.njit(dispatcher.py_func).compile(signature)
    except Exception:
        return False
    return True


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


def _load_lightly(cache: Any, signature: Any, context: Any) -> Any:
    """Load machine code without first importing all that Numba compiles with, which is half of start-up.

    Machine code links only against Numba's runtime, and against symbols that its hashing module adds.
    """
    import numba.cpython.hashing  # noqa: F401

    rtsys.initialize(context)
    return cache._load_overload(signature, context)
