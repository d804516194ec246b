"""Saying where a plug-in failed or broke its contract: the file, the line and the agent."""

import inspect
import math
import numbers
import reprlib
import traceback
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np

from gridfolk._base.errors import PluginError, suggest
from gridfolk.engine._roster import agent_name

Method = Callable[..., Any]


def method_name(method: Method) -> str:
    name = getattr(method, "__name__", type(method).__name__)
    return f"{type(method.__self__).__name__}.{name}" if inspect.ismethod(method) else name


def breach(method: Method, what: str) -> PluginError:
    """An error that points at the definition of `method`."""
    code = getattr(inspect.unwrap(method), "__code__", None)
    place = f"{code.co_filename}, line {code.co_firstlineno}: " if code else ""
    return PluginError(f"{place}{method_name(method)} {what}")


def failure(method: Method, error: BaseException, agents: Collection[str] = ()) -> PluginError:
    """An error that points at the line which raised, and at the agents that its variables held."""
    failed = PluginError.caused_by(method_name(method), error)
    held: dict[str, str] = {}
    for frame, _ in traceback.walk_tb(error.__traceback__):
        if not frame.f_globals.get("__name__", "").startswith("gridfolk."):
            for variable, value in frame.f_locals.items():
                name = value if type(value) is str else inspect.getattr_static(value, "agent_name", None)
                name = value.agent_name if inspect.isdatadescriptor(name) else name
                if type(name) is str and name in agents:
                    held[variable] = name
    clues = ", ".join(f"{variable} was {name}" for variable, name in held.items())
    return PluginError(f"{failed} (while {clues})") if clues else failed


@contextmanager
def running(method: Method, agents: Collection[str] = ()) -> Iterator[None]:
    """Turn whatever a plug-in's method raises into a `failure`."""
    try:
        yield
    except PluginError:
        raise
    except (Exception, SystemExit) as error:
        raise failure(method, error, agents) from error


def checked_payments(method: Method, paid: object, agents: Collection[str]) -> dict[str, float]:
    """What `method` gave, as one finite float for each agent, in order. An agent left out gets 0."""
    if not (type(paid) is dict or isinstance(paid, Mapping)):
        raise breach(method, f"gave {reprlib.repr(paid)}, not a dict from agents' names to numbers")
    payments = dict.fromkeys(agents, 0.0)
    for name, value in paid.items():
        if name not in payments and (name := agent_name(name)) not in payments:
            raise breach(method, f"paid {name!r}, which is no agent; {suggest(name, map(str, agents))}")
        payments[name] = number = value if type(value) is float else _as_float(value)
        if not math.isfinite(number):
            raise not_finite(method, name, value)
    return payments


def not_finite(method: Method, agent: str, value: object) -> PluginError:
    shown = value.item() if isinstance(value, np.generic) else value
    return breach(method, f"gave {agent} {reprlib.repr(shown)}, which is not a finite number")


def _as_float(value: Any) -> float:
    """NaN for whatever is no number."""
    if isinstance(value, np.ndarray) and value.shape == ():
        value = value.item()
    try:
        return float(value) if isinstance(value, float | int | np.bool_ | numbers.Real) else math.nan
    except OverflowError:
        return math.nan
