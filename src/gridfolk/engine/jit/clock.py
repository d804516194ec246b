"""A clock for speeds. Kernels compile when they are first called, in the midst of what is being timed."""

import time

from numba.core import event  # Numba documents this one as public

_compiling = event.TimingListener()
event.register("numba:compiler_lock", _compiling)


def running_time() -> float:
    """Like `time.perf_counter`, but without the time that went into compiling and loading kernels."""
    return time.perf_counter() - float(_compiling.duration if _compiling.done else 0)
