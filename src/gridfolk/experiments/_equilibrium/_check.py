"""The equilibrium check of rational synthesis: gains from deviating alone, and a verdict on them."""

import os
import sys
from dataclasses import replace
from statistics import NormalDist
from typing import Any

from gridfolk._base.errors import InputError
from gridfolk._base.settings import as_real, section, whole_in_range
from gridfolk.experiments._equilibrium._deviations import train_deviations
from gridfolk.experiments._evaluation import Evaluation, evaluate, evaluation_seed, wilson_interval
from gridfolk.experiments._lineup import Lineup, Players
from gridfolk.experiments._plan import Plan
from gridfolk.experiments._run import Run
from gridfolk.experiments._statistics import mean_interval

_DEFAULT_TOLERANCE = 0.05
_RISK = 0.05
_PRESENT = "the present policy"


def check_equilibrium(
    run: str | os.PathLike[str],
    *,
    steps: int | None = None,
    episodes: int | None = None,
    tolerance: float = _DEFAULT_TOLERANCE,
    seed: int | None = None,
    trust_plugins: bool = False,
    quiet: bool = False,
) -> dict[str, Any]:
    """What each agent of a run gains by training on alone, as `gridfolk eval --equilibrium --json` has it.

    `steps` is the budget of each search, and `episodes` the size of each evaluation; both are by default
    the run's own. The run folder is left as it was.
    """
    opened = Run.open(run, trust_plugins, {} if episodes is None else {"evaluation.episodes": episodes})
    return check_lineup(opened.reached(), opened.lineup(), steps, tolerance, seed, quiet)


def check_lineup(
    plan: Plan, lineup: Lineup, steps: int | None, tolerance: float | None, seed: int | None, quiet: bool
) -> dict[str, Any]:
    with section("tolerance"):
        if (tolerance := as_real(_DEFAULT_TOLERANCE if tolerance is None else tolerance)) < 0:
            raise InputError(f"must be at least 0, not {tolerance:g}")
    seed = plan.config.seed if seed is None else whole_in_range("seed", seed, 0)
    judge = _Judge(_with_budget(plan, steps), lineup, seed)
    agents = {}
    for agent in plan.spec.agents:
        if not quiet:
            print(f"Seeking a better reply for {agent}", file=sys.stderr, flush=True)
        agents[agent] = judge.gain_of(agent)
    return {
        "verdict": _verdict(list(agents.values()), tolerance),
        "largest_gain": max(each["gain"] for each in agents.values()),
        "tolerance": tolerance,
        "level": judge.level,
        "budget": {judge.plan.config.unit: judge.plan.config.budget},
        "agents": agents,
        "evaluation": judge.present.summary(),
    }


def _with_budget(plan: Plan, steps: int | None) -> Plan:
    update: dict[str, int | None] = {"schedule": plan.config.budget}
    if steps is not None:
        steps = whole_in_range("steps", steps, 1)
        update = {"steps": steps, "episodes": None, "schedule": steps}
    return replace(plan, config=plan.config.model_copy(update=update))


class _Judge:
    """Chooses among replies on one set of episodes, and measures the choice on another."""

    def __init__(self, plan: Plan, lineup: Lineup, seed: int) -> None:
        self.plan, self._lineup, self._seed = plan, lineup, seed
        self.level = 1 - _RISK / len(plan.spec.agents)
        self._present_on_trial = self._evaluate(lineup, "choice")
        self.present = self._evaluate(lineup, "gain")
        with plan.make_batch(1, seed, shaped=False) as batch:
            self._objective = batch.objective

    def gain_of(self, agent: str) -> dict[str, Any]:
        has_goal = self._objective is not None and self._objective.paid[self.plan.spec.agents.index(agent)]
        payoff = "satisfaction" if has_goal else "return"
        name = f"{payoff}/{agent}"
        replies = {each.origin: each for each in train_deviations(self.plan, self._lineup, agent, self._seed)}
        trials = {_PRESENT: self._present_on_trial.means()[name]}
        trials |= {origin: self._evaluate(each, "choice").means()[name] for origin, each in replies.items()}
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

    def _evaluate(self, players: Players, purpose: str) -> Evaluation:
        seed = evaluation_seed(self._seed, f"equilibrium {purpose}")
        return evaluate(self.plan, players, self.plan.config.evaluation.episodes or 0, seed)


def _verdict(agents: list[dict[str, Any]], tolerance: float) -> str:
    if any(each["gain_interval"][0] > tolerance for each in agents):
        return "not an equilibrium"
    if all(each["gain_bound"] is not None and each["gain_bound"] < tolerance for each in agents):
        return "equilibrium within tolerance"
    return "no profitable deviation found"
