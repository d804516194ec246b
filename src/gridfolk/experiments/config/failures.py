"""Failures that would otherwise say nothing useful: errors of users' code, and crashes of kernels."""

import faulthandler
import inspect
import subprocess
import sys
import threading
import traceback
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from gridfolk._base.errors import GridfolkError, PluginError

_CRASH = (
    "Crash: the process died in compiled code, most likely in a kernel that went outside an array. "
    "Run `gridfolk check` on your world or plug-in to find the place.\n"
)
# A crashed process can write to one file only, so a second process copies what it writes.
_COPIER = """
import os, sys
message, log, config = sys.argv[1:]
text = os.read(0, 65536)
if text:
    with open(log if os.path.exists(config) else os.devnull, "wb", 0) as file:
        file.write(message.encode())
        while text:
            file.write(text)
            os.write(2, text)
            text = os.read(0, 65536)
    os.write(2, message.encode())
"""


@contextmanager
def reporting_crashes(log: Path, config: Path) -> Iterator[None]:
    """Send a crash's traceback to standard error, and to `log` once the run has its `config`."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    command = [sys.executable, "-I", "-S", "-c", _COPIER, _CRASH, str(log), str(config)]
    was_enabled = faulthandler.is_enabled()
    with subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True) as copier:
        assert copier.stdin is not None
        faulthandler.enable(copier.stdin)
        try:
            yield
        finally:
            faulthandler.disable()
            if was_enabled:
                faulthandler.enable(2)
            copier.kill()


@contextmanager
def blaming_plugins(files: Collection[Path]) -> Iterator[None]:
    """Turn an error that the code in `files` caused into one message with its file and line."""
    try:
        yield
    except GridfolkError:
        raise
    except (Exception, SystemExit) as error:
        frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
        if any(Path(frame.f_code.co_filename) in files for frame in frames):
            raise PluginError.caused_by("a plug-in", error) from error
        if not isinstance(error, TypeError | ValueError | AttributeError | LookupError):
            raise
        # What a method returned fails only later, in the frame that called it.
        for value in (value for frame in reversed(frames) for value in _objects_in(frame.f_locals)):
            kind = value if isinstance(value, type) else type(value)
            if place := place_of(kind, files):
                raise PluginError(
                    f"{place}: gridfolk cannot use {kind.__name__}, or what it returned "
                    f"({type(error).__name__}: {error}). `gridfolk check` may say more"
                ) from error
        raise


def place_of(kind: type, files: Collection[Path]) -> str | None:
    """The file and line of a class, if it is defined in one of `files`."""
    with suppress(TypeError, OSError, SyntaxError):
        if Path(path := inspect.getfile(kind)) in files:
            return f"{path}, line {inspect.getsourcelines(kind)[1]}"
    return None


def _objects_in(variables: dict[str, object]) -> list[object]:
    """A frame's variables, and then the world of any batch among them."""
    values = list(variables.values())
    return [*values, *(getattr(value, "__dict__", {}).get("world") for value in values)]
