"""gridfolk's learners, in the loop that `gridfolk train` runs, less its evaluations and files."""

from collections.abc import Iterator
from typing import Any

import gridfolk
from gridfolk.experiments.config.raw import read_raw_config
from gridfolk.experiments.config.resolve import resolve_experiment
from gridfolk.experiments.training.trainer import Trainer
from worker import Stopwatch
from workloads.returns import TeamReturns

_TABULAR_STEPS = 500_000
# What TorchRL's PPO does not have is turned off.
_PLAIN_PPO = {"name": "ippo", "shared_trunk": False, "normalize_returns": False, "lr_decay": 0}


def tabular(watch: Stopwatch, world: str, options: dict[str, Any], num_envs: int) -> Iterator[int]:
    """Training from empty tables, so that their growth is paid for."""
    experiment = {"world": world, **options, "learner": "iql", "num_envs": num_envs}
    while True:
        trainer = new_trainer(experiment)
        with watch:
            train(trainer, min(_TABULAR_STEPS // num_envs, trainer.experiment.spec.horizon))
        yield trainer.steps


def ippo(
    watch: Stopwatch, world: str, num_envs: int, goal: float, settings: dict[str, Any], seed: int
) -> Iterator[int]:
    """Train until the goal."""
    experiment = {"world": world, "learner": _PLAIN_PPO | settings, "num_envs": num_envs, "seed": seed}
    # A first update imports parts of PyTorch, which the other side does before its clock starts.
    train(new_trainer(experiment), settings["n_steps"])
    while True:
        trainer, returns = new_trainer(experiment), TeamReturns(num_envs, goal)
        with watch:
            while not returns.reached_goal():
                for _ in range(settings["n_steps"]):
                    trainer.step()
                    returns.add(
                        trainer.collector.batch.latest.reward.all, trainer.collector.batch.latest.done
                    )
        yield returns.steps


def beside(watch: Stopwatch, world: str, options: dict[str, Any], policies: dict[str, Any]) -> Iterator[int]:
    """Default training, past a schedule that is short enough for every snapshot to have been taken."""
    experiment = {"world": world, "options": options, "policies": policies, "steps": 50_000, "num_envs": 256}
    trainer = new_trainer(experiment)
    train(trainer, 200)
    while True:
        before = trainer.steps
        with watch:
            train(trainer, trainer.collector.learners[0].settings.n_steps)
        yield trainer.steps - before


def untrained_runs(world: str, options: dict[str, Any], folder: str, count: int) -> None:
    experiment = {"world": world, "options": options, "steps": 8, "pictures": False}
    for seed in range(count):
        evaluation = {"episodes": 1, "checkpoints": 0}
        gridfolk.train({**experiment, "seed": seed, "evaluation": evaluation}, f"{folder}/{seed}", quiet=True)


def train(trainer: Trainer, steps: int) -> None:
    for _ in range(steps):
        trainer.step()


def new_trainer(experiment: dict[str, Any]) -> Trainer:
    return Trainer(resolve_experiment(read_raw_config({**experiment, "evaluation": {"checkpoints": 0}})))
