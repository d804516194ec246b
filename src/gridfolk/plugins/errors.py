"""Saying where a plug-in failed or broke its contract: the file, the line and the agent."""

import inspect
import reprlib
import traceback
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np

from gridfolk._base.errors import PluginError

Method = Callable[..., Any]


def method_name(method: Method) -> str:
    name = getattr(method, "__name__", type(method).__name__)
    return f"{type(method.__self__).__name__}.{name}" if inspect.ismethod(method) else name


class ContractError(PluginError, ValueError):
    """A plug-in gave something that its contract does not allow."""


def contract_error(method: Method, what: str, name: str = "") -> ContractError:
    """An error that points at the definition of `method`. `name` replaces its own in the message."""
    code = getattr(inspect.unwrap(method), "__code__", None)
    place = f"{code.co_filename}, line {code.co_firstlineno}: " if code else ""
    return ContractError(f"{place}{name or method_name(method)} {what}")


def failure(
    method: Method, error: BaseException, agents: Collection[str] = (), name: str = ""
) -> PluginError:
    """An error that points at the line which raised, and at the agents that its variables held."""
    failed = PluginError.caused_by(name or method_name(method), error)
    held: dict[str, str] = {}
    for frame, _ in traceback.walk_tb(error.__traceback__):
        if not frame.f_globals.get("__name__", "").startswith("gridfolk."):
            for variable, value in frame.f_locals.items():
                agent = value if type(value) is str else inspect.getattr_static(value, "agent_name", None)
                agent = value.agent_name if inspect.isdatadescriptor(agent) else agent
                if type(agent) is str and agent in agents:
                    held[variable] = agent
    clues = ", ".join(f"{variable} was {agent}" for variable, agent in held.items())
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


def not_finite(method: Method, agent: str, value: object) -> PluginError:
    shown = value.item() if isinstance(value, np.generic) else value
    return contract_error(method, f"gave {agent} {reprlib.repr(shown)}, which is not a finite number")


def class_error(cls: type, what: str) -> PluginError:
    """An error that points at the definition of a class."""
    place = ""
    with suppress(OSError, TypeError):
        place = f"{inspect.getfile(cls)}, line {inspect.getsourcelines(cls)[1]}: "
    return PluginError(f"{place}{cls.__name__} {what}")
