"""Saying where a user's learner failed, or gave actions or weights of the wrong form."""

import functools
import inspect
import reprlib
import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np

from gridfolk._base.errors import GridfolkError, PluginError, is_users_file
from gridfolk.engine import Array, Group
from gridfolk.plugins import Method, contract_error

_METHODS = (
    *("__init__", "create", "needs_state", "preferred_envs", "act", "learn", "alter_starts", "actor"),
    *("weights", "load_weights", "state_dict", "load_state_dict", "closing_notes", "unused_settings"),
    "explain",
    "settled",
)


def guard_methods(cls: type) -> None:
    """Wrap the contract's methods that a user wrote, so that every caller gets the same message."""
    for name in _METHODS:
        found = inspect.getattr_static(cls, name)
        function = getattr(found, "__func__", found)
        if not inspect.isfunction(function) or hasattr(function, "_guarded"):
            continue
        if is_users_file(inspect.unwrap(function).__code__.co_filename):
            guarded = _guarded(function, name, f"{cls.__name__}.{name}")
            setattr(cls, name, guarded if found is function else type(found)(guarded))


def _guarded(function: Method, name: str, title: str) -> Method:
    @functools.wraps(function)
    def guarded(*arguments: Any, **keywords: Any) -> Any:
        with _running(function, title):
            result = function(*arguments, **keywords)
        # What a subclass gets from `super()` is its own business.
        if not arguments or getattr(type(arguments[0]), name, None) is not guarded:
            return result
        learner = arguments[0]
        method = getattr(learner, name)
        if name == "act" and len(arguments) == 3:
            _check_actions(method, result, learner.task.groups, len(arguments[2]))
        elif name == "weights":
            _check_weights(method, result)
        elif name == "actor":
            return _guarded_actor(method, result, learner.task.groups)
        return result

    vars(guarded)["_guarded"] = True
    return guarded


def _guarded_actor(method: Method, actor: Any, groups: tuple[Group, ...]) -> Method:
    if not callable(actor):
        raise contract_error(method, f"gave {reprlib.repr(actor)}, not a function of (percept, starts)")

    def act(percept: Any, starts: Array) -> Any:
        with _running(method, f"the actor of {method.__qualname__.partition('.')[0]}"):
            actions = actor(percept, starts)
        _check_actions(method, actions, groups, len(starts))
        return actions

    vars(act)["__wrapped__"] = actor
    return act


@contextmanager
def _running(method: Method, title: str) -> Iterator[None]:
    try:
        yield
    except GridfolkError:
        raise
    except (Exception, SystemExit) as error:
        if any(is_users_file(frame.filename) for frame in traceback.extract_tb(error.__traceback__)):
            raise PluginError.caused_by(title, error) from error
        raise contract_error(method, f"cannot be called: {error}") from error


def _check_actions(method: Method, actions: Any, groups: tuple[Group, ...], worlds: int) -> None:
    names = [group.name for group in groups]
    if not isinstance(actions, Mapping) or set(actions) != set(names):
        found = f"actions for {list(actions)}" if isinstance(actions, Mapping) else type(actions).__name__
        raise contract_error(method, f"gave {found}, not a dict of actions for {names}")
    for group in groups:
        chosen = _as_numbers(actions[group.name])
        shape = (worlds, len(group.agents), *(group.action_space.shape or ()))
        if chosen is None or chosen.shape != shape or chosen.dtype.kind not in "iu":
            found = (
                reprlib.repr(actions[group.name])
                if chosen is None
                else f"{chosen.dtype} of shape {chosen.shape}"
            )
            raise contract_error(method, f"gave {group.name} {found}, not integers of shape {shape}")
        valid = (chosen >= 0) & (chosen < group.heads)
        if not valid.all():
            limit = group.heads if group.multi_head else group.heads[0]
            raise contract_error(
                method,
                f"gave {group.name} the action {chosen[~valid][0]}, not an integer from 0 to below {limit}",
            )


def _check_weights(method: Method, weights: Any) -> None:
    if not isinstance(weights, Mapping):
        raise contract_error(method, f"gave {type(weights).__name__}, not a dict of arrays by name")
    for name, value in weights.items():
        if not isinstance(name, str) or _as_numbers(value) is None:
            raise contract_error(
                method, f"gave {name!r}: {reprlib.repr(value)}, not a string and a NumPy array"
            )


def _as_numbers(value: Any) -> Array | None:
    try:
        array = np.asarray(value)
    except (ValueError, TypeError, RuntimeError):
        return None
    return array if array.dtype.kind in "biuf" else None
