"""Public names that are imported on first use."""

import importlib
import time
from collections.abc import Mapping
from typing import Any

IMPORTED_AT = time.time()
"""When this process imported gridfolk."""


def load_lazily(package: str, homes: Mapping[str, str], name: str) -> Any:
    """The body of a package's `__getattr__`. `homes` gives each name's module within the package."""
    if name not in homes:
        raise AttributeError(f"module {package!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{package}.{homes[name]}"), name)
