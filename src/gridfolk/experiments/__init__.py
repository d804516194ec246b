"""Training, run folders and evaluation.

Names load on first use, so that a mistake in a file is reported before Numba has loaded.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from gridfolk.experiments._chemistry_suite import run_chemistry_experiments
    from gridfolk.experiments._policy import Policy, load_env, load_policy
    from gridfolk.experiments._sweep._sweep import Outcome, sweep
    from gridfolk.experiments._training import train

_HOMES = {
    "Outcome": "_sweep._sweep",
    "Policy": "_policy",
    "load_env": "_policy",
    "load_policy": "_policy",
    "run_chemistry_experiments": "_chemistry_suite",
    "sweep": "_sweep._sweep",
    "train": "_training",
}

__all__ = ["Outcome", "Policy", "load_env", "load_policy", "run_chemistry_experiments", "sweep", "train"]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
