"""`gridfolk render` and `gridfolk play`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gridfolk.cli._arguments import Best, Guests, Overrides, Plugins, Seed, Target, Trust, parse_guests
from gridfolk.cli._printing import print_table

if TYPE_CHECKING:
    from gridfolk.experiments._keyboard import Game
    from gridfolk.rendering import Viewer


def render(
    target: Target,
    overrides: Overrides = None,
    out: Annotated[Path, typer.Option(metavar="FILE", help="The GIF to write.")] = Path("episode.gif"),
    seed: Seed = None,
    fps: Annotated[float, typer.Option(min=0.1, help="Frames a second.")] = 8,
    frames: Annotated[int, typer.Option(min=1, max=2000, help="A longer episode skips steps.")] = 250,
    policy: Guests = None,
    best: Best = False,
    plugin: Plugins = None,
    trust_plugins: Trust = False,
) -> None:
    """Draw one episode as a GIF."""
    from gridfolk.experiments._match import open_match
    from gridfolk.experiments._overrides import parse_overrides
    from gridfolk.experiments._pictures import save_episode

    keys = parse_overrides(overrides or ())
    plan, lineup = open_match(target, keys, parse_guests(policy), best, plugin or (), trust_plugins)
    save_episode(out, plan, lineup, plan.config.seed if seed is None else seed, fps, frames)
    print(f"Wrote {out}")


def play(
    target: Target,
    overrides: Overrides = None,
    agent: Annotated[
        str | None, typer.Option(metavar="NAME", help="Whom you play. By default, the first.")
    ] = None,
    seed: Seed = None,
    text: Annotated[bool, typer.Option("--text", help="Play in the terminal, with no window.")] = False,
    policy: Guests = None,
    best: Best = False,
    plugin: Plugins = None,
    trust_plugins: Trust = False,
) -> None:
    """Play one agent with the keyboard, beside random or trained ones."""
    from gridfolk.experiments._keyboard import Game
    from gridfolk.experiments._match import open_match
    from gridfolk.experiments._overrides import parse_overrides
    from gridfolk.rendering import Viewer

    keys = parse_overrides(overrides or ())
    plan, lineup = open_match(target, keys, parse_guests(policy), best, plugin or (), trust_plugins)
    with plan.running():
        game = Game(plan, lineup, agent, plan.config.seed if seed is None else seed)
        _play(game, None if text else Viewer("human", fps=30, title=f"gridfolk: {plan.config.world}"))


def _play(game: "Game", window: "Viewer | None") -> None:
    from gridfolk.rendering import to_text

    print(f"You are {game.agent}. The world moves when you do.")
    print_table(game.key_table())
    try:
        while not game.is_over:
            if window is None:
                print(to_text(game.scene()))
                pressed = _typed_keys()
            else:
                window.show(game.scene())
                pressed = window.keys(wait=True) or ["escape"]
            for message in filter(None, map(game.press, pressed)):
                print(message)
    finally:
        if window is not None:
            window.close()


def _typed_keys() -> list[str]:
    try:
        return input("keys> ").lower().split() or ["space"]
    except EOFError:
        return ["escape"]
