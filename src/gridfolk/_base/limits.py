"""Sizes past which input is refused before anything large is allocated."""

import os

from gridfolk._base.errors import InputError

MAX_FILE_BYTES = 4 * 2**20
MAX_MAP_SIDE = 1024
MAX_AGENTS = 1024
MAX_HORIZON = 2**31 - 2
MAX_THREADS = 256
DEFAULT_MEMORY_GIB = 8.0


def check_memory(size: float, what: str, remedy: str) -> None:
    """Refuse `what` if its `size` in bytes is past the limit on one allocation."""
    setting = os.environ.get("GRIDFOLK_MEMORY_GIB", str(DEFAULT_MEMORY_GIB))
    try:
        limit = float(setting)
    except ValueError:
        raise InputError(f"GRIDFOLK_MEMORY_GIB must be a number, not {setting!r}") from None
    if size > limit * 2**30:
        raise InputError(
            f"{what} would take {size / 2**30:,.1f} GiB, and the limit is {limit:g} GiB. "
            f"{remedy}, or raise GRIDFOLK_MEMORY_GIB"
        )
