"""The list of commands, and how their failures become messages and exit statuses."""

import faulthandler
import functools
import sys
import warnings
from collections.abc import Callable, Sequence
from typing import Annotated, Any

import typer

import gridfolk
from gridfolk._base.errors import GridfolkError, InputError, MissingExtraError
from gridfolk.cli import playing, tools, training

FAILED, BAD_INPUT, INTERRUPTED = 1, 2, 130
_COMMANDS: dict[str, Callable[..., None]] = {
    "train": training.train,
    "eval": playing.evaluate,
    "sweep": training.sweep,
    "report": training.report,
    "crossplay": training.crossplay,
    "render": playing.render,
    "play": playing.play,
    "list": tools.list_names,
    "bench": tools.bench,
    "check": tools.check,
    "init": tools.init,
}


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command, and give its exit status: 0 done, 1 a run or check failed, 2 bad input."""
    if sys.__stderr__ and not faulthandler.is_enabled():
        faulthandler.enable(sys.__stderr__)
    app = typer.Typer(
        add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None
    )
    app.callback()(_overview)
    for name, command in _COMMANDS.items():
        app.command(name)(_reporting(command))
    try:
        app(None if arguments is None else list(arguments), prog_name="gridfolk")
    except SystemExit as end:
        return int(end.code or 0)
    return 0


def _print_version(asked: bool) -> None:
    if asked:
        print(f"gridfolk {gridfolk.__version__}")
        raise typer.Exit


def _overview(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version.")
    ] = False,
) -> None:
    """A fast, repeatable laboratory for multi-agent reinforcement learning on grids."""


def _reporting(command: Callable[..., None]) -> Callable[..., None]:
    @functools.wraps(command)
    def run(**arguments: Any) -> None:
        try:
            with warnings.catch_warnings():
                warnings.showwarning = functools.partial(_show_warning, set())
                _after_a_crash_run_gridfolk_check_on_your_plugins(command, arguments)
        except BrokenPipeError:
            raise
        except (GridfolkError, OSError) as error:
            print(f"Error: {error}", file=sys.stderr)
            raise typer.Exit(
                BAD_INPUT if isinstance(error, InputError | MissingExtraError) else FAILED
            ) from None
        except KeyboardInterrupt as stop:
            print(f"Interrupted: {stop}" if stop.args else "Interrupted", file=sys.stderr)
            raise typer.Exit(getattr(stop, "status", INTERRUPTED)) from None

    return run


def _after_a_crash_run_gridfolk_check_on_your_plugins(command: Callable[..., None], arguments: Any) -> None:
    """No Python runs after a kernel has crashed, so this name in the traceback is the only advice to give."""
    command(**arguments)


def _show_warning(shown: set[str], message: Warning | str, *origin: Any, **more: Any) -> None:
    if str(message) not in shown:
        shown.add(str(message))
        print(f"Warning: {message}", file=sys.stderr)
