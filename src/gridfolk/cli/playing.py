"""`gridfolk eval`, `render` and `play`."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from gridfolk._base.errors import InputError
from gridfolk.cli.arguments import Best, Opponents, Overrides, Plugins, Seed, Target, Trust, parse_opponents
from gridfolk.cli.printing import print_scores, print_table

if TYPE_CHECKING:
    from gridfolk.experiments import Game
    from gridfolk.rendering import Viewer

_FRAMES = 250

Equilibrium = Annotated[
    bool, typer.Option("--equilibrium", help="Train each agent alone, to see what it gains by deviating.")
]
Deviators = Annotated[
    list[str] | None, typer.Option(help="With --equilibrium: check only this agent. May be repeated.")
]
SearchSteps = Annotated[
    int | None, typer.Option(min=1, help="With --equilibrium: steps for each search. By default, the run's.")
]
Tolerance = Annotated[
    float | None, typer.Option(help="With --equilibrium: the largest gain that does not count. 0.05.")
]


def print_equilibrium(check: Mapping[str, Any]) -> None:
    print_scores(check["evaluation"], all_metrics=False)
    ((unit, budget),) = check["budget"].items()
    print(f"Gains from deviating alone, with {budget:,} {unit} for each search:")
    rows = [
        (
            "agent",
            "payoff",
            "present",
            "deviating",
            "gain",
            f"{check['level'] * 100:.4g}% interval",
            "at most",
            "best reply",
        )
    ]
    for agent, gain in check["agents"].items():
        scores = (f"{gain['present']:.3f}", f"{gain['deviation']:.3f}", f"{gain['gain']:+.3f}")
        interval = " to ".join(f"{end:+.3f}" for end in gain["gain_interval"])
        bound = "unknown" if gain["gain_bound"] is None else f"{gain['gain_bound']:.3f}"
        rows.append((agent, gain["payoff"], *scores, interval, bound, gain["best_reply"]))
    print_table(rows)
    print(f"The largest gain is {check['largest_gain']:+.3f}; a longer search might find more.")
    print(f"Verdict, with a tolerance of {check['tolerance']:g}: {check['verdict']}")


def evaluate(
    target: Target,
    overrides: Overrides = None,
    episodes: Annotated[
        int | None, typer.Option(help="By default, as many as the run's own evaluation.")
    ] = None,
    seed: Seed = None,
    policy: Opponents = None,
    best: Best = False,
    as_json: Annotated[
        bool, typer.Option("--json", help="Print the scores as result.json has them.")
    ] = False,
    dense_log: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write the log of one episode of an economy.")
    ] = None,
    equilibrium: Equilibrium = False,
    agent: Deviators = None,
    steps: SearchSteps = None,
    tolerance: Tolerance = None,
    plugin: Plugins = None,
    trust_plugins: Trust = False,
) -> None:
    """Score a run's policy, or a mix of several runs' policies."""
    if not equilibrium and (agent, steps, tolerance) != (None, None, None):
        raise InputError("--agent, --steps and --tolerance belong to --equilibrium")
    from gridfolk.experiments import (
        check_policies,
        evaluate_finally,
        load_policies,
        notes_on_gaps,
        parse_overrides,
        save_dense_log,
    )

    keys = parse_overrides(overrides or ()) | ({} if episodes is None else {"evaluation.episodes": episodes})
    experiment, policies = load_policies(
        target, keys, parse_opponents(policy), best, plugin or (), trust_plugins
    )
    if dense_log is not None:
        save_dense_log(experiment, policies, dense_log, seed)
    if equilibrium:
        summary = check_policies(experiment, policies, steps, tolerance, seed, quiet=False, agents=agent)
    else:
        summary = evaluate_finally(experiment, policies, seed).summary()
    if as_json:
        print(json.dumps(summary, indent=2))
        return
    print(f"{experiment.config.world}, with {policies}:")
    (print_equilibrium if equilibrium else print_scores)(summary)
    for note in notes_on_gaps(summary.get("evaluation", summary)):
        print(f"Note: {note}")
    if dense_log is not None:
        print(f"Wrote {dense_log}, JSON in an LZ4 frame, for gridfolk.worlds.economy.load_episode_log")


def render(
    target: Target,
    overrides: Overrides = None,
    out: Annotated[
        Path, typer.Option(metavar="FILE", help="The GIF to write or, ending in .html, the replay page.")
    ] = Path("episode.gif"),
    seed: Seed = None,
    fps: Annotated[float, typer.Option(min=0.1, help="Frames a second.")] = 8,
    frames: Annotated[
        int, typer.Option(min=1, max=2000, help="The GIF of a longer episode skips steps.")
    ] = _FRAMES,
    policy: Opponents = None,
    best: Best = False,
    plugin: Plugins = None,
    trust_plugins: Trust = False,
) -> None:
    """Draw a typical episode as a GIF, or write the replay page."""
    from gridfolk.experiments import load_policies, parse_overrides, record_episodes
    from gridfolk.rendering import PAGE_SUFFIXES

    is_page = out.suffix.lower() in PAGE_SUFFIXES
    if is_page and frames != _FRAMES:
        raise InputError("--frames belongs to a GIF; the page skips no steps")
    keys = parse_overrides(overrides or ())
    experiment, policies = load_policies(
        target, keys, parse_opponents(policy), best, plugin or (), trust_plugins
    )
    recording = record_episodes(experiment, policies, seed, frames)
    (recording.save if is_page else recording.save_gif)(out, fps)
    print(f"Wrote {out}" if is_page or out.suffix.lower() == ".gif" else f"Wrote {out}, which is a GIF")


def play(
    target: Target,
    overrides: Overrides = None,
    agent: Annotated[
        str | None, typer.Option(metavar="NAME", help="Whom you play. By default, the first.")
    ] = None,
    seed: Seed = None,
    text: Annotated[bool, typer.Option("--text", help="Play in the terminal, with no window.")] = False,
    policy: Opponents = None,
    best: Best = False,
    plugin: Plugins = None,
    trust_plugins: Trust = False,
) -> None:
    """Play one agent with the keyboard, beside random or trained ones."""
    from gridfolk.experiments import Game, load_policies, parse_overrides
    from gridfolk.rendering import Viewer

    keys = parse_overrides(overrides or ())
    experiment, policies = load_policies(
        target, keys, parse_opponents(policy), best, plugin or (), trust_plugins
    )
    with experiment.running():
        game = Game(experiment, policies, agent, experiment.config.seed if seed is None else seed)
        _play(game, None if text else Viewer("human", fps=30, title=f"gridfolk: {experiment.config.world}"))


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
