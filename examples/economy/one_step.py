"""Learned hours and a learned planner in the one-step economy, beside what theory says.

python examples/economy/one_step.py runs/one_step 0 1 2
"""

import sys
from pathlib import Path

import numpy as np

import gridfolk
from gridfolk.worlds import economy

HERE = Path(__file__).parent
# These repeat the two experiment files.
AGENTS, LABOR_COST, TOP_SKILL, FLAT_RATE = 4, 0.04, 10, 0.3
HOURS = np.arange(101)


def taxed_economy(rates):
    tax = {"period": 2, "tax_model": "fixed-bracket-rates", "fixed_bracket_rates": rates}
    components = [("SimpleLabor", {"payment_max_skill_multiplier": TOP_SKILL}), ("PeriodicBracketTax", tax)]
    env = economy.OneStepEconomy(components, AGENTS, [1, 1], episode_length=2, labor_cost=LABOR_COST)
    env.reset()
    return env


def welfare(rates):
    """The planner's return if every agent works its best hours. Of its own tax, 1/n comes back to it."""
    env = taxed_economy(rates)
    taxes_due, actions = np.vectorize(env.get_component("PeriodicTax").taxes_due), {}
    for agent in env.world.agents:
        income = HOURS * agent.state["skill"]
        utility = income - taxes_due(income) * (1 - 1 / AGENTS) - LABOR_COST * HOURS**2
        actions[agent.idx] = utility.argmax()
    env.step()
    return env.step(actions)[1]["p"]


def learned_hours(out, seed):
    """Each agent's mean hours after training, and the optimum."""
    result = gridfolk.train(HERE / "one_step_flat_tax.yaml", out, overrides={"seed": seed}, quiet=True)
    skills = np.array([agent.state["skill"] for agent in taxed_economy([FLAT_RATE] * 7).world.agents])
    incomes = [result["evaluation"]["metrics"][f"coin_before_tax/{rank}"] for rank in range(AGENTS)]
    return incomes / skills, skills * (1 - FLAT_RATE * (1 - 1 / AGENTS)) / (2 * LABOR_COST)


def planner_gains(out, seed):
    """Its share of the best flat tax's gain over no tax: with the learned agents, and with perfect ones."""
    result = gridfolk.train(HERE / "one_step_planner.yaml", out, overrides={"seed": seed}, quiet=True)
    metrics = result["evaluation"]["metrics"]
    labels = sorted(name for name in metrics if "avg_bracket_rate" in name)
    reached = [result["evaluation"]["return"]["p"], welfare([metrics[name] for name in labels])]
    flat = [welfare([rate] * 7) for rate in np.linspace(0, 1, 21)]
    return (np.array(reached) - flat[0]) / (max(flat) - flat[0])


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    for seed in map(int, sys.argv[2:] or [0]):
        hours, best = learned_hours(folder / f"flat_tax_{seed}", seed)
        print(f"seed {seed}: hours {hours.round(1)}, optimum {best.round(1)}")
        learned, perfect = planner_gains(folder / f"planner_{seed}", seed)
        print(f"seed {seed}: gain {learned:.0%} with the learned agents, {perfect:.0%} with perfect ones")
