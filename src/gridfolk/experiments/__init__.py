"""Training, run folders and evaluation.

Names load on first use, so that a mistake in a file is reported before Numba has loaded.
"""

import lazy_loader

__getattr__, __dir__, _ = lazy_loader.attach_stub(__name__, __file__)

__all__ = [
    "Outcome",
    "Policy",
    "check_equilibrium",
    "evaluate",
    "load_env",
    "load_policy",
    "record",
    "report",
    "run_chemistry_experiments",
    "sweep",
    "train",
]
