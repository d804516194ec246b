"""What training shows while it runs: a live display in a terminal, and plain lines elsewhere."""

import time
from collections import deque
from collections.abc import Mapping
from datetime import timedelta
from typing import NamedTuple, Self

from rich.console import Console, Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.text import Text

from gridfolk.assembly import STEPS_WORTH_COMPILING
from gridfolk.engine import running_time
from gridfolk.experiments.runs.metrics import recent_mean
from gridfolk.experiments.training.trainer import Trainer, title_of

_LIVE_SECONDS = 0.25
_PLAIN_SECONDS = 5.0
_FIRST_PLAIN_SECONDS = 2.0


class _Mark(NamedTuple):
    steps: int
    seconds: float
    """Less those of evaluation, which plays in other batches."""
    passes: dict[str, float]


class Progress:
    """Writes to standard error. `due` is the clock time at which `update` next has something to show."""

    def __init__(self, trainer: Trainer, quiet: bool) -> None:
        self._trainer = trainer
        self._console = Console(
            stderr=True, quiet=quiet, highlight=False, markup=False, emoji=False, soft_wrap=True
        )
        live = self._console.is_terminal and not quiet
        self._live = Live(console=self._console, auto_refresh=False, transient=True) if live else None
        self._began, self._first_steps, self._first_done = running_time(), trainer.steps, trainer.done
        self._said: set[str] = set()
        self._marks: deque[_Mark] = deque()
        self.mark()
        self.due = time.perf_counter() + (_LIVE_SECONDS if live else _FIRST_PLAIN_SECONDS)

    def __enter__(self) -> Self:
        config, trainer = self._trainer.experiment.config, self._trainer
        pools = (
            f"{' or '.join(entry.name for entry in pool.entries)} for {pool.seat}"
            for pool in trainer.experiment.pools
        )
        players = ", ".join((*map(title_of, trainer.experiment.assignments), *pools))
        size = f"{config.num_envs:,} worlds, {config.budget:,} {config.unit}"
        start = f", resuming at {trainer.done:,}" if trainer.steps else ""
        stage = f", stage {trainer.stage.name}" if trainer.stage.names else ""
        self.say(f"Training {config.world}{stage}: {players}; {size}{start}")
        if self._live is not None:
            self._live.start()
        return self

    def __exit__(self, *exception: object) -> None:
        if self._live is not None:
            self._live.stop()
        if self._trainer.steps > self._first_steps:
            self._note_compiling()
            self._note_python_passes()
            self.say(" | ".join(self._status()))

    def say(self, message: str) -> None:
        self._console.print(message)

    def note(self, message: str) -> None:
        """Say something once."""
        if message not in self._said:
            self._said.add(message)
            self.say(f"Note: {message}")

    def update(self) -> None:
        now = time.perf_counter()
        self.due = now + (_PLAIN_SECONDS if self._live is None else _LIVE_SECONDS)
        self.mark()
        self._note_compiling()
        if self._live is None:
            self.say(" | ".join(self._status()))
        else:
            bar = ProgressBar(self._trainer.experiment.config.budget, self._trainer.done, width=60)
            self._live.update(Group(bar, Text(), *map(Text, self._status())), refresh=True)

    def _status(self) -> list[str]:
        trainer, config = self._trainer, self._trainer.experiment.config
        elapsed, done = running_time() - self._began, min(trainer.done, config.budget)
        speed = (trainer.steps - self._first_steps) / elapsed
        pace = f"{done:,}/{config.budget:,} {config.unit}, {speed:,.0f} steps/s"
        if self._first_done < done < config.budget:
            left = elapsed * (config.budget - done) / (done - self._first_done)
            pace += f", {timedelta(seconds=round(min(left, 1e9)))} left"
        spent = {**trainer.collector.seconds, "evaluate": trainer.evaluation_seconds}
        python = self._python_shares()
        lately = f"; lately {sum(python.values()):.0%} Python passes" if python else ""
        return [pace, self._scores(), _shares(spent, elapsed) + lately]

    def _scores(self) -> str:
        trainer = self._trainer
        columns = {
            f"{group.name} return": f"group_return/{group.name}" for group in trainer.experiment.spec.groups
        }
        columns |= {"joint satisfaction": "satisfaction/joint", "length": "length"}
        pooled = trainer.collector.batch.num_envs
        means = {label: recent_mean(trainer.rows, name, pooled) for label, name in columns.items()}
        scores = [f"{label} {mean:.4g}" for label, mean in means.items() if mean is not None]
        return ", ".join(scores) or "few episodes have ended yet"

    def mark(self) -> None:
        """Read the clocks. Shares are taken over the later half of the steps, as start-up would hide them."""
        trainer, marks = self._trainer, self._marks
        marks.append(_Mark(trainer.steps, running_time() - trainer.evaluation_seconds, trainer.python_passes))
        while len(marks) > 2 and 2 * marks[1].steps <= self._first_steps + trainer.steps:
            marks.popleft()

    def _python_shares(self) -> dict[str, float]:
        first, last = self._marks[0], self._marks[-1]
        whole = max(last.seconds - first.seconds, 1e-9)
        return {name: (part - first.passes.get(name, 0.0)) / whole for name, part in last.passes.items()}

    def _note_compiling(self) -> None:
        outcomes = self._trainer.compiling
        if compiled := [name for name, reason in outcomes.items() if not reason]:
            self.note(f"compiled from plain Python: {', '.join(compiled)}")
        for name, reason in outcomes.items():
            if reason:
                self.note(f"{name} is not compiled: {reason}")

    def _note_python_passes(self) -> None:
        if shares := _shares(self._python_shares(), 1.0):
            self.note(f"these passes run in Python, and take this share of the time: {shares}")
            if not self._trainer.experiment.config.compile_plugins:
                why = f"as auto chooses below {STEPS_WORTH_COMPILING:,} steps"
                self.note(f"nothing was compiled, because compile_plugins is false, {why}")


def _shares(seconds: Mapping[str, float], whole: float) -> str:
    return ", ".join(f"{name} {part / whole:.0%}" for name, part in seconds.items())
