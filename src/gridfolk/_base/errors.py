"""Every error that gridfolk raises on purpose, and the wording they share."""

import difflib
import re
import shlex
import sys
import sysconfig
import traceback
from collections.abc import Iterable
from pathlib import Path
from typing import Self

LISTED_CHOICES = 12
_LISTED_IF_NONE_IS_NEAR = 50
_NEAR = 0.72
_LIBRARY_FOLDERS = (
    str(Path(__file__).parents[1]),
    sysconfig.get_path("stdlib"),
    sysconfig.get_path("purelib"),
)


class GridfolkError(Exception):
    """The base of gridfolk's errors. Each also derives from the fitting built-in."""


class InputError(GridfolkError, ValueError):
    """A bad id, option, action or file. Nothing has changed when it is raised.

    `key` is the path to the setting at fault, so that whoever read it from a file can add the line.
    """

    def __init__(self, cause: str, key: Iterable[str | int] = ()) -> None:
        super().__init__(cause)
        self.cause = cause
        self.key = tuple(key)

    def under(self, *sections: str | int) -> Self:
        """The same error, as seen from an enclosing section."""
        self.key = (*sections, *self.key)
        return self

    def __str__(self) -> str:
        return f"{'.'.join(map(str, self.key))}: {self.cause}" if self.key else self.cause


class UnknownNameError(InputError, KeyError):
    """A name that no registry holds."""


class UnknownKeyError(InputError):
    """A key that no setting has."""


class MissingKeyError(InputError):
    """A setting that is required."""


class InputTypeError(InputError, TypeError):
    """An object or class of the wrong kind."""


class StateError(GridfolkError, RuntimeError):
    """A call that the present state does not allow, such as `step` before `reset`."""


class StorageError(GridfolkError, OSError):
    """A file that cannot be written, or a stored one that is damaged."""


class MissingExtraError(GridfolkError, ImportError):
    """An optional dependency is not installed."""

    @classmethod
    def naming(cls, extra: str, purpose: str) -> Self:
        # This interpreter's pip has gridfolk already, from wherever it came, and fetches only the extra.
        command = shlex.join([sys.executable, "-m", "pip", "install", f"gridfolk[{extra}]"])
        return cls(f"{purpose} needs the {extra} extra: run {command}")


class PluginError(GridfolkError, RuntimeError):
    """A user's code failed, or broke its contract."""

    @classmethod
    def caused_by(cls, culprit: str, error: BaseException) -> Self:
        """Name the innermost line of the user's own code that `error` passed through."""
        frames = traceback.extract_tb(error.__traceback__)
        users_frames = [frame for frame in frames if is_users_file(frame.filename)]
        place, detail = "", str(error)
        if isinstance(error, SyntaxError):
            place = f"{error.filename}, line {error.lineno}: "
        elif frames:
            frame = (users_frames or frames)[-1]
            place = f"{frame.filename}, line {frame.lineno}: "
            # A bare `assert` has no message, so its own text must say what went wrong.
            detail = detail or frame.line or ""
        return cls(f"{place}{culprit} raised {type(error).__name__}: {detail}")


def is_users_file(filename: str) -> bool:
    return not filename.startswith((*_LIBRARY_FOLDERS, "<frozen"))


def suggest(name: object, choices: Iterable[str], most: int = LISTED_CHOICES) -> str:
    """The end of a message about an unknown name: a valid one that is near, and all of a short list."""
    by_lower = {choice.lower(): choice for choice in choices}
    if not by_lower:
        return "there are none to choose from"
    near = [by_lower[choice] for choice in _near(str(name)[:200].lower(), list(by_lower))]
    hint = f"did you mean {near[0]!r}?" if near else ""
    if len(by_lower) <= most:
        return f"{hint} Choices: {', '.join(by_lower.values())}".lstrip()
    if near:
        return f"{hint} Also near: {', '.join(near[1:])}" if near[1:] else hint
    rest = len(by_lower) - _LISTED_IF_NONE_IS_NEAR
    listed = ", ".join(list(by_lower.values())[:_LISTED_IF_NONE_IS_NEAR])
    return f"Choices: {listed}" + (f" and {rest} more" if rest > 0 else "")


def _near(name: str, choices: list[str]) -> list[str]:
    """Up to three choices that differ by a typo, or by a missing or added word."""
    words = _words(name)
    typos = difflib.get_close_matches(name, choices, n=3, cutoff=_NEAR)
    overlapping = [c for c in choices if words <= _words(c) or words >= _words(c)]
    return list(dict.fromkeys(typos + overlapping))[:3]


def _words(name: str) -> set[str]:
    return set(re.split("[-_]+", name))
