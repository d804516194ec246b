"""Training, run folders and evaluation.

Names load on first use, so that a mistake in a file is reported before Numba has loaded.
"""

from typing import TYPE_CHECKING, Any

from gridfolk._base.lazy import load_lazily as _load_lazily

if TYPE_CHECKING:
    from gridfolk.experiments._chemistry_suite import run_chemistry_experiments
    from gridfolk.experiments._equilibrium._check import check_equilibrium
    from gridfolk.experiments._policy import Policy, load_env, load_policy
    from gridfolk.experiments._report._report import report
    from gridfolk.experiments._sweep._sweep import Outcome, sweep
    from gridfolk.experiments._training import train

_HOMES = {
    "Outcome": "_sweep._sweep",
    "Policy": "_policy",
    "check_equilibrium": "_equilibrium._check",
    "load_env": "_policy",
    "load_policy": "_policy",
    "report": "_report._report",
    "run_chemistry_experiments": "_chemistry_suite",
    "sweep": "_sweep._sweep",
    "train": "_training",
}

__all__ = [
    "Outcome",
    "Policy",
    "check_equilibrium",
    "load_env",
    "load_policy",
    "report",
    "run_chemistry_experiments",
    "sweep",
    "train",
]


def __getattr__(name: str) -> Any:
    return _load_lazily(__name__, _HOMES, name)


def __dir__() -> list[str]:
    return __all__
