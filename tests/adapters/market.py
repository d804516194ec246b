"""A tiny world with all that adapters find hard: two groups, several heads, masks, dicts, random ends."""

import numpy as np
from gymnasium import spaces

import gridfolk
from gridfolk.engine import Group, Scene, Sprite, World, WorldSpec, kernel, random_below

MARKET = "test-market-v0"
HORIZON = 6


@kernel
def open_market(rows, rng, stock):
    for world in rows:
        stock[world, 0, 0] = 2 + random_below(rng, world, 8)


@kernel
def trade(rows, head_action, stock, reward, agent_labels, terminated):
    for world in rows:
        for buyer in range(2):
            agent_labels[world, buyer, 0] = bought = (
                head_action[world, buyer, 0] == 1 and stock[world, 0, 0] > 0
            )
            stock[world, 0, 0] -= bought
            reward[world, buyer] += bought
        reward[world, 2] += 10 * head_action[world, 2, 0] + head_action[world, 2, 1]
        terminated[world] = stock[world, 0, 0] == 0


@kernel
def look(rows, stock, step_count, seen, clock, mask):
    for world in rows:
        for buyer in range(2):
            seen[world, buyer, 0], seen[world, buyer, 1] = stock[world, 0, 0], buyer
        clock[world, 0, 0] = step_count[world]
        mask[world, 2, 4] = step_count[world] % 2 == 0


class Market(World):
    def __init__(self, options):
        super().__init__(options)
        seller = spaces.Dict(stock=spaces.Box(0, 9, (1,), np.int32), clock=spaces.Box(0, HORIZON, (1,)))
        groups = (
            Group("buyers", ("buyer_0", "buyer_1"), spaces.Box(0, 9, (2,)), spaces.Discrete(2)),
            Group("seller", ("seller_0",), seller, spaces.MultiDiscrete([2, 3]), masked=True, planner=True),
        )
        self.spec = WorldSpec(groups, horizon=HORIZON, agent_atoms=("bought",))
        self.reset, self.advance, self.observe = [open_market], [trade], [look]

    def allocate(self, count):
        return {
            "stock": np.zeros((count, 1, 1), np.int32),
            "clock": np.zeros((count, 1, 1), np.float32),
            "seen": np.zeros((count, 2, 2), np.float32),
        }

    def observations(self, arrays):
        return {"buyers": arrays.seen, "seller": {"stock": arrays.stock, "clock": arrays.clock}}

    def tiles(self, arrays, row):
        return Scene(1, 10, [Sprite(0, int(arrays.stock[row, 0, 0]), "square", (0, 0, 0))])


gridfolk.register_world(MARKET, Market)
