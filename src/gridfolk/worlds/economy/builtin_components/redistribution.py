"""Sharing all Coin equally, at every step."""

from typing import Any

from gridfolk.engine import Array, Rows, kernel
from gridfolk.worlds.economy.api.built_in import BuiltInComponent
from gridfolk.worlds.economy.api.component import component_registry
from gridfolk.worlds.economy.api.module import (
    Kernels,
)


@component_registry.add
class WealthRedistribution(BuiltInComponent):
    """Sets each agent's inventory so that, with its escrow, it holds the mean amount of Coin."""

    name = "WealthRedistribution"
    required_entities = ["Coin"]

    def component_step_kernels(self, state: Any) -> Kernels:
        yield _share_equally


@kernel(vectorize=False)
def _share_equally(rows: Rows, inventory: Array, escrow: Array, coin: int, served: Array) -> None:
    for world in rows:
        total, count = 0.0, 0
        for agent in range(len(served)):
            if served[agent]:
                total += inventory[world, agent, coin] + escrow[world, agent, coin]
                count += 1
        for agent in range(len(served)):
            if served[agent]:
                inventory[world, agent, coin] = total / count - escrow[world, agent, coin]
