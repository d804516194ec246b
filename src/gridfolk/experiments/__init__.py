"""Training, run folders and evaluation.

Names load on first use, so that a mistake in a file is reported before Numba has loaded.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from gridfolk.experiments._policy import Policy, load_env, load_policy
    from gridfolk.experiments._training import train

_HOMES = {"Policy": "_policy", "load_env": "_policy", "load_policy": "_policy", "train": "_training"}

__all__ = ["Policy", "load_env", "load_policy", "train"]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
