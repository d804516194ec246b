"""Experiments that train in a moment, and ways to compare their folders."""

import csv
import os
import signal
import textwrap

import pytest

import gridfolk
from gridfolk.assembly.registry import _WORLDS
from gridfolk.experiments.training.trainer import Trainer
from gridfolk.policies import POLICIES
from gridfolk.rewards.function import REWARDS

FORAGING = {
    "world": "Foraging-5x5-2p-1f-v3",
    "options": {"max_episode_steps": 10},
    "learner": {"name": "ippo", "hidden_layers": [8], "n_steps": 8},
    "steps": 800,
    "num_envs": 8,
    "evaluation": {"episodes": 12, "checkpoints": 2, "checkpoint_episodes": 4},
}
CHASE = {
    **FORAGING,
    "world": "PredatorPrey-v0",
    "options": {"size": 5, "predators": 1, "prey": 1, "max_steps": 10, "observation": "compact"},
}
COUNTING_REWARD = """
    import os

    from gridfolk.rewards import RewardFunction, register_reward

    class Counting(RewardFunction):
        calls = 0

        def compute(self, env):
            self.calls += 1
            if self.calls == int(os.environ.get("FAIL_AT_CALL", 0)):
                raise ValueError("out of luck")
            return {agent.agent_name: self.weight * (self.calls % 3) for agent in env.agents}

    register_reward("counting", Counting)
"""


def train(experiment, out, overrides=None, **keys):
    return gridfolk.train(experiment, out, overrides={**(overrides or {}), **keys}, quiet=True)


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(textwrap.dedent(text).lstrip("\n"), encoding="utf-8")
    return path


def rows(run):
    """`metrics.csv` without its timings."""
    with (run / "metrics.csv").open(newline="") as file:
        return [
            {name: cell for name, cell in row.items() if not name.startswith("time/")}
            for row in csv.DictReader(file)
        ]


def outcome(result, run):
    """All that must repeat exactly."""
    return {key: value for key, value in result.items() if key != "wall_seconds"}, rows(run)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def train_until(step, experiment, out, number=signal.SIGINT, **keys):
    """Send this process a signal during the step that reaches `step`."""
    usual = Trainer.step

    def signalling(trainer):
        if trainer.steps < step <= trainer.steps + trainer.collector.batch.num_envs:
            os.kill(os.getpid(), number)
        return usual(trainer)

    with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt) as stop:
        patch.setattr(Trainer, "step", signalling)
        train(experiment, out, **keys)
    return stop.value


def forget_plugins_afterwards(patch):
    for table in (_WORLDS, REWARDS, POLICIES):
        patch.setattr(table, "_entries", dict(table._entries))


def skip_pictures(patch):
    patch.setattr("gridfolk.experiments.training.train.draw_missing_pictures", lambda *arguments: None)


def train_and_die(experiment, run, fatal_call):
    """With `fatal_call`, die at that flush or rename, which is in the middle of a save."""
    patch, calls = pytest.MonkeyPatch(), []

    def fatal(function):
        def counted(*arguments):
            calls.append(function)
            if len(calls) == fatal_call:
                os.kill(os.getpid(), signal.SIGKILL)
            return function(*arguments)

        return counted

    skip_pictures(patch)
    for name in ("fsync", "replace"):
        patch.setattr(os, name, fatal(getattr(os, name)))
    train(experiment, run)
