"""A market in which agents post bids and asks for single units."""

from typing import Annotated, Any

import numpy as np
from pydantic import Field

from gridfolk._base.limits import MAX_HORIZON
from gridfolk._base.settings import Settings, Whole
from gridfolk.engine import Array, Arrays, Calls, Rows
from gridfolk.worlds.economy.api.built_in import BuiltInComponent
from gridfolk.worlds.economy.api.component import component_registry
from gridfolk.worlds.economy.api.contract import AGENTS, PLANNER
from gridfolk.worlds.economy.api.options import Amount
from gridfolk.worlds.economy.builtin_components import order_book as rules
from gridfolk.worlds.economy.runtime.layout import FieldSpec, FieldSpecs, OutputBuffers

MAX_PRICE = 10_000
_SIDES = ("Buy", "Sell")
_Count = Annotated[Whole, Field(ge=1, le=MAX_HORIZON)]


class AuctionOptions(Settings):
    max_bid_ask: Whole = Field(10, ge=1, le=MAX_PRICE, description="the highest price")
    order_labor: Amount = Field(0.25, description="Labor for an order")
    order_duration: _Count = Field(50, description="further steps in which an order can match")
    max_num_orders: _Count | None = Field(
        None, description="open orders for each agent and commodity; by default `order_duration`"
    )


@component_registry.add
class ContinuousDoubleAuction(BuiltInComponent):
    """Each collectible resource has subspaces `Buy_<c>` and `Sell_<c>`. Action k orders at price k - 1."""

    name = "ContinuousDoubleAuction"
    component_type = "Trade"
    required_entities = ["Coin", "Labor"]
    _arguments = AuctionOptions
    _keeps_log = True

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.max_num_orders: int = self.max_num_orders or self.order_duration
        self.commodities = list(self.world._layers.collectibles)
        self._goods = np.array([self.resources.index(name) for name in self.commodities], np.int64)
        n, markets, self._prices = self.n_agents, len(self.commodities), self.max_bid_ask + 1
        room = n * min(self.max_num_orders, self.order_duration + 1)
        self._declare(
            orders=((markets, 2, room, 3), np.int32),
            order_count=((markets, 2), np.int32),
            book=((markets, 2, n + 1, self._prices), np.int32),
            open_orders=((markets, n), np.int32),
            price_history=((markets, self._prices), np.float64),
            # Every trade of a step fills an order that was placed in that step.
            trades=((2 * markets * n, len(rules.TRADE_COLUMNS)), np.int32),
            trade_count=((), np.int32),
            sales=((markets, 2, n, 2), np.int64),
        )

    def _actions(self) -> list[tuple[str, int]]:
        return [(f"{side}_{name}", self._prices) for name in self.commodities for side in _SIDES]

    def additional_reset_steps_batch(self, state: Arrays, rows: Rows) -> None:
        own = self._own(state)
        for array in (
            own.order_count,
            own.book,
            own.open_orders,
            own.price_history,
            own.trade_count,
            own.sales,
        ):
            array[rows] = 0

    def _stepping(self, state: Arrays) -> Calls:
        own, world = self._own(state), self.world
        market = (own.orders, own.order_count, own.book, own.open_orders)
        shared = (*market, state.inventory, state.escrow, world._coin, self._goods)
        work = (state.endogenous, world._labor, float(self.order_labor))
        yield (rules.place_orders, *shared, state.choice, self._columns[0], int(self.max_num_orders), *work)
        yield (
            rules.match_orders,
            *shared,
            own.price_history,
            own.trades,
            own.trade_count,
            own.sales,
            state.agent_labels,
        )
        yield (rules.age_orders, *shared, int(self.order_duration))

    def _log_entry(self, state: Arrays) -> list[dict[str, Any]]:
        own = self._own(state)
        if not (count := own.trade_count.item(0)):
            return []
        lines = own.trades[0, :count].tolist()
        trades = [dict(zip(rules.TRADE_COLUMNS, line, strict=True)) for line in lines]
        return [
            {
                **trade,
                "commodity": self.commodities[trade["commodity"]],
                "cost": trade["price"],
                "income": trade["price"],
            }
            for trade in trades
        ]

    def _observed(self, compact: bool) -> FieldSpecs:
        def by_commodity(keys: tuple[str, ...]) -> dict[str, FieldSpec]:
            if compact:
                return {f"quotes-{name}": FieldSpec((len(rules.QUOTES),)) for name in self.commodities}
            shapes = {key: FieldSpec(() if key == "market_rate" else (self._prices,)) for key in keys}
            return {f"{key}-{name}": seen for name in self.commodities for key, seen in shapes.items()}

        return {AGENTS: by_commodity(rules.AGENT_KEYS), PLANNER: by_commodity(rules.PLANNER_KEYS)}

    def _observing(self, state: Arrays, target: OutputBuffers) -> Calls:
        own = self._own(state)
        if target.compact:
            yield (rules.observe_quotes, own.book, own.price_history, *target[:4])
        else:
            yield (rules.observe_books, own.book, own.price_history, float(self.inv_scale), *target[:4])

    def _allowing(self, state: Arrays, mask: Array, starts: Array) -> Calls:
        holdings = (self._own(state).open_orders, state.inventory, self.world._coin, self._goods)
        yield (rules.allow_orders, *holdings, int(self.max_num_orders), self._prices, mask, starts)

    def get_metrics_batch(self, state: Arrays, rows: Rows) -> dict[str, Array]:
        sales = self._own(state).sales[rows]
        counts = sales[..., rules.N_SALES]
        means = np.divide(
            sales[..., rules.TURNOVER], counts, out=np.full(counts.shape, np.nan), where=counts > 0
        )
        metrics: dict[str, Array] = {}
        for agent, market, side in np.ndindex(self.n_agents, len(self.commodities), 2):
            name = f"{agent}/{_SIDES[side]}{self.commodities[market]}"
            metrics |= {f"{name}/{key}": means[:, market, side, agent] for key in ("price", "cost", "income")}
            metrics[f"{name}/n_sales"] = counts[:, market, side, agent]
        return {**metrics, "n_trades": counts[:, :, rules.BID].sum(axis=(1, 2))}
