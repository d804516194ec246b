"""The equilibrium check of rational synthesis: gains from deviating alone, and a verdict on them."""

import os
import sys
from collections.abc import Sequence
from dataclasses import replace
from statistics import NormalDist
from typing import Any

from gridfolk._base.errors import InputError, suggest
from gridfolk._base.settings import as_real, section, whole_in_range
from gridfolk.experiments.config.resolve import Experiment
from gridfolk.experiments.equilibrium.deviations import train_deviations
from gridfolk.experiments.evaluation.bootstrap import mean_interval
from gridfolk.experiments.evaluation.evaluate import Evaluation, evaluate, evaluation_seed, wilson_interval
from gridfolk.experiments.runs.run import Run
from gridfolk.policies import PolicyMap

_DEFAULT_TOLERANCE = 0.05
_RISK = 0.05
_PRESENT = "the present policy"


def check_equilibrium(
    run: str | os.PathLike[str],
    *,
    agents: Sequence[str] | None = None,
    steps: int | None = None,
    episodes: int | None = None,
    tolerance: float = _DEFAULT_TOLERANCE,
    seed: int | None = None,
    trust_plugins: bool = False,
    quiet: bool = False,
) -> dict[str, Any]:
    """What each agent of a run gains by training on alone, as `gridfolk eval --equilibrium --json` has it.

    `steps` is the budget of each search, and `episodes` the size of each evaluation; both are by default
    the run's own. `agents` names those to check, if not all. The run folder is left as it was.
    """
    opened = Run.open(run, trust_plugins, {} if episodes is None else {"evaluation.episodes": episodes})
    return check_policies(opened.reached(), opened.policies(), steps, tolerance, seed, quiet, agents)


def check_policies(
    experiment: Experiment,
    policies: PolicyMap,
    steps: int | None,
    tolerance: float | None,
    seed: int | None,
    quiet: bool,
    agents: Sequence[str] | None = None,
) -> dict[str, Any]:
    with section("tolerance"):
        if (tolerance := as_real(_DEFAULT_TOLERANCE if tolerance is None else tolerance)) < 0:
            raise InputError(f"must be at least 0, not {tolerance:g}")
    seed = experiment.config.seed if seed is None else whole_in_range("seed", seed, 0)
    names = _chosen(agents, experiment.spec.agents)
    judge, gains = _Judge(_with_budget(experiment, steps), policies, seed, len(names)), {}
    for agent in names:
        if not quiet:
            print(f"Seeking a better reply for {agent}", file=sys.stderr, flush=True)
        gains[agent] = judge.gain_of(agent)
    return {
        "verdict": _verdict(list(gains.values()), tolerance, len(names) == len(experiment.spec.agents)),
        "largest_gain": max(gain["gain"] for gain in gains.values()),
        "tolerance": tolerance,
        "level": judge.level,
        "budget": {judge.experiment.config.unit: judge.experiment.config.budget},
        "agents": gains,
        "evaluation": judge.present.summary(),
    }


def _chosen(agents: Sequence[str] | None, everyone: Sequence[str]) -> list[str]:
    names = list(
        map(str, [agents] if isinstance(agents, str | int) else everyone if agents is None else agents)
    )
    if not names:
        raise InputError("must name at least one agent", ["agents"])
    for name in names:
        if name not in everyone:
            raise InputError(f"{name!r} is not an agent; {suggest(name, everyone)}", ["agents"])
    return list(dict.fromkeys(names))


def _with_budget(experiment: Experiment, steps: int | None) -> Experiment:
    update: dict[str, int | None] = {"schedule": experiment.config.budget}
    if steps is not None:
        steps = whole_in_range("steps", steps, 1)
        update = {"steps": steps, "episodes": None, "schedule": steps}
    return replace(experiment, config=experiment.config.model_copy(update=update))


class _Judge:
    """Chooses among replies on one set of episodes, and measures the choice on another."""

    def __init__(self, experiment: Experiment, policies: PolicyMap, seed: int, agents: int) -> None:
        self.experiment, self._policies, self._seed = experiment, policies, seed
        self.level = 1 - _RISK / agents
        self._present_on_trial = self._evaluate(policies, "choice")
        self.present = self._evaluate(policies, "gain")
        with experiment.make_batch(1, seed, shaped=False) as batch:
            self._objective = batch.objective

    def gain_of(self, agent: str) -> dict[str, Any]:
        has_goal = (
            self._objective is not None and self._objective.paid[self.experiment.spec.agents.index(agent)]
        )
        payoff = "satisfaction" if has_goal else "return"
        name = f"{payoff}/{agent}"
        replies = {
            deviation.origin: deviation.policies
            for deviation in train_deviations(self.experiment, self._policies, agent, self._seed)
        }
        trials = {_PRESENT: self._present_on_trial.means()[name]}
        trials |= {
            origin: self._evaluate(deviation, "choice").means()[name] for origin, deviation in replies.items()
        }
        best = max(trials, key=trials.__getitem__)
        present = self.present.values[name]
        deviating = present if best == _PRESENT else self._evaluate(replies[best], "gain").values[name]
        z = NormalDist().inv_cdf((1 + self.level) / 2)
        return {
            "payoff": payoff,
            "present": float(present.mean()),
            "deviation": float(deviating.mean()),
            "gain": float((deviating - present).mean()),
            "gain_interval": mean_interval(deviating - present, self.level).tolist(),
            "gain_bound": 1 - wilson_interval(int(present.sum()), len(present), z)[0] if has_goal else None,
            "best_reply": best,
            "candidates": trials,
        }

    def _evaluate(self, policy: PolicyMap, purpose: str) -> Evaluation:
        seed = evaluation_seed(self._seed, f"equilibrium {purpose}")
        return evaluate(self.experiment, policy, self.experiment.config.evaluation.episodes or 0, seed)


def _verdict(agents: list[dict[str, Any]], tolerance: float, everyone: bool = True) -> str:
    if any(gain["gain_interval"][0] > tolerance for gain in agents):
        return "not an equilibrium"
    if everyone and all(gain["gain_bound"] is not None and gain["gain_bound"] < tolerance for gain in agents):
        return "equilibrium within tolerance"
    return "no profitable deviation found"
