"""What each mobile agent did and got in an episode, and the means of that by class."""

import numbers
from collections.abc import Mapping
from typing import Any

from gridfolk.engine import Array, Arrays, Rows
from gridfolk.worlds.economy.api.contract import AGENTS


def outcomes_of(env: Any, state: Arrays, rows: Rows) -> dict[str, Array]:
    """(len(rows), n) of each thing that this economy has. Income is before taxes and lump sums."""
    start = getattr(env, "starting_agent_coin", 0)
    outcomes = {
        "income": env.world._total_coin(state, rows) - (start if isinstance(start, numbers.Real) else 0),
        "labor": state.endogenous[rows, :, env.world._labor],
    }
    for module in (env, *env.components):
        for name, values in module._outcomes(state, rows).items():
            outcomes[name] = outcomes.get(name, 0) + values
    return outcomes


def by_class(env: Any, outcomes: Mapping[str, Array]) -> dict[str, Array]:
    return {
        f"{group}/{name}": values[:, members].mean(axis=1)
        for group, members in env.world._classes.items()
        if group != AGENTS and group in env.world._groups
        for name, values in outcomes.items()
    }
