"""The speed of training with a network, and of its gradient steps alone."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from gridfolk.learners.rollout import minibatches
from worker import Stopwatch
from workloads.training import new_trainer, train


def ippo(
    watch: Stopwatch,
    world: str,
    options: dict[str, Any],
    num_envs: int,
    settings: dict[str, Any],
    threads: int = 1,
) -> Iterator[int]:
    """IPPO, one whole rollout of every learner at a time."""
    experiment = {"world": world, "options": options, "learner": settings, "num_envs": num_envs}
    trainer = new_trainer(experiment | {"steps": 10**9, "threads": threads})
    steps = max(learner.settings.n_steps for learner in trainer.collector.learners)
    while True:
        with trainer.experiment.threads(), watch:
            train(trainer, steps)
        yield steps * num_envs


def arithmetic(
    watch: Stopwatch, world: str, options: dict[str, Any], num_envs: int, settings: dict[str, Any]
) -> Iterator[int]:
    """The floating-point operations that whole gradient steps need for their products, without padding."""
    trainer = new_trainer({"world": world, "options": options, "learner": settings, "num_envs": num_envs})
    train(trainer, settings["n_steps"])
    (learner,), random = trainer.collector.learners, np.random.default_rng(0)
    first, *others = (array.size for name, array in learner.weights().items() if name.endswith("weight"))
    useful = learner.rollout.arrays["counted"]
    while True:
        with watch:
            for rows in minibatches(useful, 1, 1, settings["minibatch_size"], random, False):
                learner.model.update(learner.rollout, rows, 1, learner.losses, 1.0)
        yield int(useful.sum()) * (4 * first + 6 * sum(others))
