"""The metrics of a batch's finished episodes: those of `env.metrics`, and incomes by rank."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from gridfolk.engine import Array, Arrays, Rows
from gridfolk.worlds.economy.api.contract import batch_array, shape_of
from gridfolk.worlds.economy.api.environment import BaseEnvironment, parts_of
from gridfolk.worlds.economy.api.module import call_reading, is_batched
from gridfolk.worlds.economy.builtin_components.tax import PeriodicBracketTax
from gridfolk.worlds.economy.runtime.instances import Instances
from gridfolk.worlds.economy.runtime.stages import SCENARIO

BEFORE_TAX, AFTER_TAX = "coin_before_tax/", "coin_after_tax/"


def measure_rows(instances: Instances, state: Arrays, rows: Rows) -> dict[str, Array]:
    metrics: dict[str, Array] = {}

    def keep(prefix: str, values: Mapping[str, Any], where: Any) -> None:
        for key, value in values.items():
            metrics.setdefault(f"{prefix}{key}", np.full(len(rows), np.nan))[where] = value

    for index, part in enumerate(parts_of(instances.prototype)):
        method, prefix = (
            ("scenario_metrics", "") if index == SCENARIO else ("get_metrics", f"{part.shorthand}/")
        )
        if is_batched(part, method):
            twin = f"{method}_batch"
            for env, chosen in instances.by_settings(rows):
                given = call_reading(parts_of(env)[index], twin, state, chosen).items()
                checked = {
                    key: batch_array(part, twin, repr(key), value, (len(chosen),)) for key, value in given
                }
                keep(prefix, checked, slice(None) if chosen is rows else np.searchsorted(rows, chosen))
        else:
            for line, row in enumerate(rows.tolist()):
                given = (getattr(parts_of(instances.view(state, row))[index], method)() or {}).items()
                keep(prefix, {key: value for key, value in given if shape_of(value) == ()}, line)
    return metrics | coin_by_rank(instances.prototype, state, rows)


def coin_by_rank(env: BaseEnvironment, state: Arrays, rows: Rows) -> dict[str, Array]:
    """Agents' Coin, from the lowest before taxes. Unlike an index, a rank means the same in every episode."""
    after = env.world._total_coin(state, rows)
    before = after + sum(
        tax._net_taxes(state, rows) for tax in env.components if isinstance(tax, PeriodicBracketTax)
    )
    ranked = np.take_along_axis(np.stack([before, after]), before.argsort(axis=1)[None], axis=2)
    return {
        f"{prefix}{rank}": coin[:, rank]
        for prefix, coin in zip((BEFORE_TAX, AFTER_TAX), ranked, strict=True)
        for rank in range(env.n_agents)
    }
