"""Where the time goes, by Python's own profiler."""

import cProfile
import pstats
import re
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any
from unittest import mock

from worker import Stopwatch
from workloads.batch import replay
from workloads.training import new_trainer, train

_LEARNING = {
    "the world": ("batch.py", "step"),
    "gradient steps": ("model.py", "update"),
    "inference": ("base.py", "predict"),
    "sampling": ("sampling.py", "sample"),
    "transitions": ("transition_builder.py", "transition"),
    "advantages": ("learner.py", "_add_targets"),
}


def stepping(world: str, options: dict[str, Any], num_envs: int) -> dict[str, float]:
    """Each function's own share of a batch's steps."""
    # The profiler sees a kernel only if Python calls it.
    with mock.patch("gridfolk.engine.jit.chains._entry", return_value=0):
        rounds = replay(Stopwatch(), world, options, num_envs)
        next(rounds)
        stats = _profile(lambda: next(rounds))
    shares: Counter[str] = Counter()
    for (_, _, name), (_, _, own, _, _) in stats.stats.items():
        shares[_plain_name(name)] += own / stats.total_tt
    del shares["lambda"]  # The calls that a chain would have made itself.
    return dict(shares.most_common())


def learning(world: str, options: dict[str, Any], num_envs: int, updates: int) -> dict[str, float]:
    """Each part's share of training with the default settings."""
    trainer = new_trainer({"world": world, "options": options, "num_envs": num_envs})
    steps = trainer.collector.learners[0].settings.n_steps
    train(trainer, steps)
    stats = _profile(lambda: train(trainer, steps * updates))
    spent: Counter[tuple[str, str]] = Counter()
    for (file, _, name), (_, _, _, whole, _) in stats.stats.items():
        spent[Path(file).name, name] += whole
    return {part: spent[function] / stats.total_tt for part, function in _LEARNING.items()}


def _plain_name(name: str) -> str:
    """The profiler calls a C method `<method 'reduce' of 'numpy.ufunc' objects>`."""
    method = re.match(r"<method '(\w+)'", name)
    return method[1] if method else name.rpartition(".")[2].strip("<>").removeprefix("_")


def _profile(work: Callable[[], object]) -> pstats.Stats:
    with cProfile.Profile() as profile:
        work()
    return pstats.Stats(profile)
