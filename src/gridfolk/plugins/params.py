"""The keyword arguments of built-in plug-ins.

Every plug-in takes any keyword and keeps it in `params`. A built-in class also declares those that it
reads, as `_Params`, so that a misspelt one can be told. Its subclasses may read more, and go unchecked.
"""

import functools
import warnings
from collections.abc import Iterable, Mapping
from typing import Any

from gridfolk._base.errors import InputError, suggest
from gridfolk._base.settings import Settings


def unknown_params(plugin: type, params: Mapping[str, Any], beside: Iterable[str] = ()) -> list[InputError]:
    """An error, not yet raised, for each key that a built-in class would ignore.

    `beside` are the other keys that may have been meant.
    """
    if "_Params" not in vars(plugin):
        return []
    known = _names(vars(plugin)["_Params"])
    return [
        InputError(f"unknown key for {plugin.__name__}; {suggest(key, [*known, *beside])}", [key])
        for key in params
        if str(key).lower() not in known
    ]


def screen_params(plugin: Any) -> None:
    """For a constructor: warn of the keys that a built-in ignores, and refuse bad values of the others."""
    if "_Params" in vars(type(plugin)):
        for unknown in unknown_params(type(plugin), plugin.params):
            warnings.warn(str(unknown), stacklevel=3)
        read_params(plugin)


def read_params(plugin: Any) -> Any:
    """The declared parameters as they are now, since users may change `params` at any time."""
    # A subclass's constructor need not call ours.
    declared, params = plugin._Params, getattr(plugin, "params", {})
    try:
        return _parsed(declared, *params.items())
    except TypeError:  # a value that cannot be hashed
        return _parsed.__wrapped__(declared, *params.items())


@functools.lru_cache(maxsize=256)
def _parsed(declared: type[Settings], *items: tuple[str, Any]) -> Settings:
    return declared.parse({key: value for key, value in items if str(key).lower() in _names(declared)})


def _names(declared: type[Settings]) -> list[str]:
    return list(declared.model_fields)
