"""A fast, repeatable laboratory for multi-agent reinforcement learning on grids.

`__init__.pyi` lists the names. They load on first use, so importing this loads no world, Numba or PyTorch.
"""

import importlib
from typing import Any

import lazy_loader

from gridfolk.adapters import register_presets as _register_presets

_load, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return importlib.import_module("importlib.metadata").version(__name__)
    return _load(name)


_register_presets()
