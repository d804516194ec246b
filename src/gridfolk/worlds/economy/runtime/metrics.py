"""The metrics of a batch's finished episodes: those of `env.metrics`, and outcomes by rank and by class."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from gridfolk.engine import Array, Arrays, Rows
from gridfolk.worlds.economy.api.contract import batch_array, shape_of
from gridfolk.worlds.economy.api.environment import BaseEnvironment
from gridfolk.worlds.economy.api.module import Route, call_reading, route_of
from gridfolk.worlds.economy.api.outcomes import by_class, outcomes_of
from gridfolk.worlds.economy.builtin_components.tax import PeriodicBracketTax
from gridfolk.worlds.economy.builtin_scenarios.utility import SOCIAL_METRICS, UtilityScenario, measure_society
from gridfolk.worlds.economy.runtime.driver import SCENARIO, modules_of
from gridfolk.worlds.economy.runtime.instances import Instances

BEFORE_TAX, AFTER_TAX = "coin_before_tax/", "coin_after_tax/"
_SKILLS = ("build_payment", "skill", "bonus_gather_prob")
"""The state fields that rank agents. Ties go to the next."""


def measure_rows(instances: Instances, state: Arrays, rows: Rows) -> dict[str, Array]:
    metrics: dict[str, Array] = {}

    def keep(prefix: str, values: Mapping[str, Any], where: Any) -> None:
        for key, value in values.items():
            metrics.setdefault(f"{prefix}{key}", np.full(len(rows), np.nan))[where] = value

    env = instances.prototype
    for index, module in enumerate(modules_of(env)):
        method, prefix = (
            ("scenario_metrics", "") if index == SCENARIO else ("get_metrics", f"{module.shorthand}/")
        )
        if route_of(module, method) is not Route.PYTHON:
            twin = f"{method}_batch"
            for owner, chosen in instances.by_settings(rows):
                returned = call_reading(modules_of(owner)[index], twin, state, chosen).items()
                checked = {
                    key: batch_array(module, twin, repr(key), value, (len(chosen),))
                    for key, value in returned
                }
                keep(prefix, checked, slice(None) if chosen is rows else np.searchsorted(rows, chosen))
        else:
            for line, row in enumerate(rows.tolist()):
                returned = (getattr(modules_of(instances.view(state, row))[index], method)() or {}).items()
                keep(prefix, {key: value for key, value in returned if shape_of(value) == ()}, line)
    outcomes = outcomes_of(env, state, rows)
    added = society(env, state, rows) | _by_skill(instances, state, rows, outcomes) | by_class(env, outcomes)
    return metrics | coin_by_rank(env, state, rows) | {key: added[key] for key in added if key not in metrics}


def coin_by_rank(env: BaseEnvironment, state: Arrays, rows: Rows) -> dict[str, Array]:
    """Agents' Coin, from the lowest before taxes. Unlike an index, a rank means the same in every episode."""
    after = env.world._total_coin(state, rows)
    taxes = (component for component in env.components if isinstance(component, PeriodicBracketTax))
    before = after + sum(tax._net_taxes(state, rows) for tax in taxes)
    ranked = np.take_along_axis(np.stack([before, after]), before.argsort(axis=1)[None], axis=2)
    return {
        f"{prefix}{rank}": coin[:, rank]
        for prefix, coin in zip((BEFORE_TAX, AFTER_TAX), ranked, strict=True)
        for rank in range(env.n_agents)
    }


def society(env: BaseEnvironment, state: Arrays, rows: Rows) -> dict[str, Array]:
    """Those of the built-in scenarios' measures that need only Coin."""
    if isinstance(env, UtilityScenario):
        return {}
    coin = np.ascontiguousarray(env.world._total_coin(state, rows))
    measure_society(coin, coin, coin, measured := np.empty((len(SOCIAL_METRICS), len(rows))))
    return dict(zip(SOCIAL_METRICS[:-1], measured, strict=False))


def _by_skill(
    instances: Instances, state: Arrays, rows: Rows, outcomes: Mapping[str, Array]
) -> dict[str, Array]:
    """Rank 0 is the least skilled of those who have a skill."""
    world = (instances.view(state, rows[0]) if instances.envs else instances.prototype).world
    names = [name for name in _SKILLS if any(name in agent.state for agent in world.agents)]
    skilled = [agent.idx for agent in world.agents if names and names[0] in agent.state]
    skills = []
    for name in names:
        if name in world._fields:
            skills.append(state[name][rows][:, skilled])
        elif all(shape_of(world.agents[idx].state.get(name)) == () for idx in skilled):
            agents = (instances.view(state, row).world.agents for row in rows.tolist())
            skills.append(np.array([[members[idx].state[name] for idx in skilled] for members in agents]))
    if not skills:
        return {}
    order = np.array(skilled)[np.lexsort(skills[::-1])]
    ranked = {name: np.take_along_axis(values, order, axis=1) for name, values in outcomes.items()}
    return {
        f"{name}_by_skill/{rank}": ranked[name][:, rank] for name in ranked for rank in range(len(skilled))
    }
