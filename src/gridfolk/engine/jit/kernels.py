"""The `kernel` decorator, and the choice between our additions to Numba and its public interface alone."""

import functools
import operator
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar, cast, overload

import numba
import numpy as np
from llvmlite.binding import get_host_cpu_features

from gridfolk.engine.jit.cache import cache_folder

F = TypeVar("F", bound=Callable[..., Any])

OLDEST_TESTED_NUMBA, NEWEST_TESTED_NUMBA = (0, 61), (0, 68)
INTERPRETED = bool(numba.config.DISABLE_JIT)
PLAIN = (
    INTERPRETED
    or os.environ.get("GRIDFOLK_PLAIN_NUMBA", "").lower() not in ("", "0", "false")
    or not OLDEST_TESTED_NUMBA <= numba.version_info.short <= NEWEST_TESTED_NUMBA
)
"""Whether to leave Numba's internals alone. Results are the same, and only speed differs."""

SIMD_WIDTH = 16

simd: Callable[[int], range] = range
"""`range(count)`, for an innermost loop in which no iteration touches memory that another writes."""

read_cell: Callable[[Any, int], Any] = operator.getitem
"""`cells[index]` of C-contiguous int32 (n, 2), in one load. Read apart, it makes a `simd` loop gather."""

if not PLAIN:
    from gridfolk.engine.jit import dispatcher, loops

    simd, read_cell = loops.simd, loops.read_cell


@overload
def kernel(function: F, /) -> F: ...
@overload
def kernel(*, inline: bool = False, allocates: bool = False, vectorize: bool = True) -> Callable[[F], F]: ...
def kernel(
    function: Any = None, /, *, inline: bool = False, allocates: bool = False, vectorize: bool = True
) -> Any:
    """Compile a function with Numba. It can be called from Python, from other kernels, or as a pass.

    A kernel keeps no reference counts, which makes calls and array views free, so it cannot create
    arrays or copy slices (`a[:] = b`) unless it says `allocates=True`. `inline=True` forces a helper
    into its callers. `vectorize=False` keeps all but `simd` loops scalar, which is faster where they run
    over a few agents. Nothing checks bounds unless `NUMBA_BOUNDSCHECK=1` is set.
    """
    if function is None:
        return functools.partial(kernel, inline=inline, allocates=allocates, vectorize=vectorize)
    if INTERPRETED:
        # Random streams rely on integers that wrap around.
        interpreted = np.errstate(over="ignore")(function)
        interpreted.py_func = function
        return interpreted
    options = {"nogil": True, "error_model": "numpy", "forceinline": inline}
    if PLAIN:
        return numba.njit(function, **options)
    return dispatcher.make_dispatcher(function, allocates, vectorize, options)


def is_kernel(function: object) -> bool:
    return hasattr(function, "py_func")


def specialise(function: Any, arguments: tuple[Any, ...]) -> Callable[..., Any]:
    """The machine code for these arguments' types. It skips Numba's type checks on every call."""
    if INTERPRETED:
        return cast(Callable[..., Any], function)
    signature = tuple(map(numba.typeof, arguments))
    compiled = _compile_plainly(function, signature) if PLAIN else function.compile(signature)
    return cast(Callable[..., Any], compiled)


@functools.cache
def _compile_plainly(function: Any, signature: tuple[Any, ...]) -> Any:
    """Numba's public interface picks a cache folder as it decorates, so decorate again, now with one."""
    with cache_folder(function) as folder:
        return numba.jit(signature, cache=folder is not None, **function.targetoptions)(function.py_func)


@contextmanager
def recording_compilations() -> Iterator[list[str]]:
    """A list that, once the block ends, holds the name of each kernel that was compiled in it."""
    from numba.core.event import install_recorder  # Numba documents this one as public

    names: list[str] = []
    with install_recorder("numba:compile") as recorder:
        yield names
    names += (event.data["dispatcher"].py_func.__name__ for _, event in recorder.buffer)


def cpu_has(feature: str) -> bool:
    """Whether this processor has a feature, by LLVM's name for it."""
    return bool(get_host_cpu_features().get(feature))
