"""Sharing all Coin equally, at every step."""

from gridfolk.engine import Array, Arrays, Calls, Rows, kernel
from gridfolk.worlds.economy.api.built_in import BuiltInComponent
from gridfolk.worlds.economy.api.component import component_registry


@component_registry.add
class WealthRedistribution(BuiltInComponent):
    """Sets each agent's inventory so that, with its escrow, it holds the mean amount of Coin."""

    name = "WealthRedistribution"
    required_entities = ["Coin"]

    def _stepping(self, state: Arrays) -> Calls:
        yield (_share_equally, state.inventory, state.escrow, self.world._coin, self.n_agents)


@kernel(vectorize=False)
def _share_equally(rows: Rows, inventory: Array, escrow: Array, coin: int, n: int) -> None:
    for world in rows:
        total = 0.0
        for agent in range(n):
            total += inventory[world, agent, coin] + escrow[world, agent, coin]
        for agent in range(n):
            inventory[world, agent, coin] = total / n - escrow[world, agent, coin]
