"""The time for IPPO to learn foraging: ours, and a plain TorchRL one with the same settings."""

from harness.bench import Bench, Sample, Side
from harness.page import ABSENT, count, figure, table, times
from sections.setups import FORAGING

_GOAL = 0.9
SETTINGS = {
    "gamma": 0.95,
    "gae_lambda": 0.9,
    "lr": 4e-3,
    "n_steps": 32,
    "epochs": 1,
    "minibatch_size": 2048,
    "hidden_layers": [128, 128],
    "clip": 0.2,
    "entropy_coef": 0.01,
    "value_coef": 0.25,
    "grad_clip": 0.5,
}


def measure(bench: Bench) -> list[str]:
    task = {"world": FORAGING.world, "num_envs": 256, "goal": _GOAL, "settings": SETTINGS}
    task |= {"num_envs": 8, "goal": 0} if bench.quick else {}
    seeds = [0] if bench.quick else [0, 1, 2]
    ours = _middle_run(bench, Side("training.ippo", task), seeds)
    mixed = _middle_run(bench, Side("torchrl.gridfolk_ippo", task), seeds[:1])
    rows = [_row("gridfolk's `ippo`", seeds, ours), _row("TorchRL's PPO on `GridfolkEnv`", seeds[:1], mixed)]
    comparison = [ABSENT] * 2

    if bench.can_run(plain := Side("torchrl.peer_ippo", task, "torchrl")):
        theirs = _middle_run(bench, plain, seeds[:1])
        rows.append(_row("TorchRL's PPO on lbforaging", seeds[:1], theirs))
        comparison = [*(times(theirs.cpu_seconds / run.cpu_seconds) for run in (ours, mixed)), ABSENT]
    header = ("Learner", "Seeds", f"Steps to {_GOAL}", "CPU seconds", "Ratio")
    return [table(header, [[*row, ratio] for row, ratio in zip(rows, comparison, strict=True)])]


def _middle_run(bench: Bench, side: Side, seeds: list[int]) -> Sample:
    runs = sorted((bench.sample(side.but(seed=seed)) for seed in seeds), key=lambda run: run.cpu_seconds)
    return runs[len(runs) // 2]


def _row(title: str, seeds: list[int], run: Sample) -> list[str]:
    return [title, ", ".join(map(str, seeds)), count(run.steps), figure(run.cpu_seconds)]
