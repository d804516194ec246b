"""A market in which agents post bids and asks for single units."""

from functools import partial
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from gridfolk._base.errors import InputError, StateError, UnknownNameError, suggest
from gridfolk._base.limits import MAX_HORIZON
from gridfolk._base.settings import Settings, Whole
from gridfolk.engine import Array, Arrays, Compiled, Rows
from gridfolk.worlds.economy.api.agents import PLANNER_CLASS, BaseAgent
from gridfolk.worlds.economy.api.built_in import BuiltInComponent
from gridfolk.worlds.economy.api.component import component_registry
from gridfolk.worlds.economy.api.contract import AGENTS, PLANNER
from gridfolk.worlds.economy.api.module import (
    Kernels,
    first_world,
    masks_from_kernels,
    on_arrays,
    overrides,
    run_on_world,
)
from gridfolk.worlds.economy.api.options import Amount
from gridfolk.worlds.economy.builtin_components import order_book as rules
from gridfolk.worlds.economy.runtime.calls import plan_of
from gridfolk.worlds.economy.runtime.layout import FieldSpec, FieldSpecs

MAX_PRICE = 10_000
_SIDES = ("Buy", "Sell")
_HOOKS = ("can_bid", "can_ask", "create_bid", "create_ask", "match_orders", "remove_expired_orders")
_ANY_NUMBER = 2**31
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
    _log_names = ("executed_trades", "price_history")
    _relies_on = {
        "component_step": _HOOKS,
        "generate_masks": _HOOKS[:2],
        "get_metrics": ("component_step", *_HOOKS),
    }

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.max_num_orders: int = self.max_num_orders or self.order_duration
        self.commodities = list(self.world._layers.collectibles)
        self._goods = np.array([self.resources.index(name) for name in self.commodities], np.int64)
        n, markets, self._prices = self.n_agents, len(self.commodities), self.max_bid_ask + 1
        room = n * min(self.max_num_orders, self.order_duration + 1)
        self.declare_arrays(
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

    def get_n_actions(self, agent_cls_name: str) -> list[tuple[str, int]] | None:
        subspaces = [(f"{side}_{name}", self._prices) for name in self.commodities for side in _SIDES]
        return None if agent_cls_name == PLANNER_CLASS else subspaces

    def additional_reset_steps_batch(self, state: Arrays, rows: Rows) -> None:
        for name in ("order_count", "book", "open_orders", "price_history", "trade_count", "sales"):
            getattr(self._own(state), name)[rows] = 0

    def component_step_kernels(self, state: Any) -> Kernels:
        if len(state.columns) == 2 * len(self.commodities):
            yield self._placing(int(self.max_num_orders))
        yield from self._matching(state, rules.HISTORY_DECAY)
        yield from self._ageing(state)

    def _placing(self, most_orders: int) -> Compiled:
        labor = float(self.order_labor)
        return Compiled(rules.place_orders, goods=self._goods, most_orders=most_orders, order_labor=labor)

    def _matching(self, state: Any, decay: float, backlog: bool = False) -> Kernels:
        yield Compiled(rules.match_orders, goods=self._goods, decay=decay, backlog=backlog)

    def _ageing(self, state: Any) -> Kernels:
        yield Compiled(rules.age_orders, goods=self._goods, duration=int(self.order_duration))

    def component_step(self) -> None:
        """Order by order, for a subclass that overrides one of the methods below."""
        if not overrides(self, ContinuousDoubleAuction, _HOOKS):
            run_on_world(self, ContinuousDoubleAuction.component_step_kernels)
            self._log_step()
            return
        self.world._sync.write_back(recall=True)
        self._own(self.world.arrays).price_history[0] *= rules.HISTORY_DECAY
        for resource in self.commodities:
            for agent in self.world.agents:
                for side, create in zip(_SIDES, (self.create_bid, self.create_ask), strict=True):
                    if choice := agent.get_component_action(self.name, f"{side}_{resource}"):
                        create(resource, agent, choice - 1)
        logged = len(self._log_entries())
        self.match_orders()
        if len(self._log_entries()) == logged:
            self._log_entries().append([])
        self.remove_expired_orders()

    def can_bid(self, resource: str, agent: BaseAgent) -> bool:
        """Whether the agent has room for another order. It must also afford the price."""
        return bool(self._open_orders(resource, agent) < self.max_num_orders)

    def can_ask(self, resource: str, agent: BaseAgent) -> bool:
        return bool(
            self._open_orders(resource, agent) < self.max_num_orders and agent.inventory[resource] >= 1
        )

    def create_bid(self, resource: str, agent: BaseAgent, max_payment: int) -> None:
        if self.can_bid(resource, agent):
            self._create(resource, agent, rules.BID, max_payment)

    def create_ask(self, resource: str, agent: BaseAgent, min_income: int) -> None:
        if self.can_ask(resource, agent):
            self._create(resource, agent, rules.ASK, min_income)

    def match_orders(self) -> None:
        """Settle the orders that meet, and log the trades."""
        log, arrays, is_full = self._log_entries(), self._own(self.world.arrays), True
        logged = len(log)
        while is_full:
            run_on_world(self, ContinuousDoubleAuction._matching, 1.0, True)
            self._log_step()
            is_full = 0 < arrays.trade_count[0] == arrays.trades.shape[1]
        if log[logged:]:
            log[logged:] = [[trade for part in log[logged:] for trade in part]]

    def remove_expired_orders(self) -> None:
        """Age every order by a step, and refund those that are too old."""
        run_on_world(self, ContinuousDoubleAuction._ageing)

    def available_bids(self, resource: str, agent: BaseAgent | None) -> Array:
        """Other agents' open bids, counted by price."""
        return self._available(resource, agent, rules.BID)

    def available_asks(self, resource: str, agent: BaseAgent | None) -> Array:
        return self._available(resource, agent, rules.ASK)

    def _market(self, resource: str) -> int:
        """Its index, once the arrays hold any edits to `bids` and `asks`."""
        if resource not in self.commodities:
            raise UnknownNameError(f"{resource!r} is not traded; {suggest(resource, self.commodities)}")
        self.world._sync.write_back()
        return self.commodities.index(resource)

    def _open_orders(self, resource: str, agent: BaseAgent) -> int:
        return self._own(self.world.arrays).open_orders[0, self._market(resource), agent.idx]

    def _available(self, resource: str, agent: BaseAgent | None, side: int) -> Array:
        book = self._own(self.world.arrays).book[0, self._market(resource), side].astype(np.float64)
        return book[-1] if agent is None else book[-1] - book[agent.idx]

    def _create(self, resource: str, agent: BaseAgent, side: int, price: int) -> None:
        market, arrays = self._market(resource), self._own(self.world.arrays)
        if price not in range(self._prices):
            raise InputError(f"a price must be a whole number from 0 to {self._prices - 1}, not {price}")
        if arrays.order_count[0, market, side] == arrays.orders.shape[3]:
            raise StateError(f"the order book of {resource} is full; raise max_num_orders")
        choice = plan_of(
            self, ContinuousDoubleAuction._ordering, self.world.arrays, outputs=self._no_orders
        ).outputs["choice"]
        choice[...] = 0
        choice[0, agent.idx, 2 * market + side] = price + 1
        run_on_world(self, ContinuousDoubleAuction._ordering)

    def _no_orders(self) -> dict[str, Array]:
        columns = np.arange(2 * len(self.commodities))
        return {"choice": np.zeros((1, self.n_agents, len(columns)), np.int32), "columns": columns}

    def _ordering(self, state: Any) -> Kernels:
        yield self._placing(_ANY_NUMBER)

    def dense_log_entry(self, state: Arrays) -> list[dict[str, Any]]:
        if not (count := state.trade_count.item(0)):
            return []
        lines = state.trades[0, :count].tolist()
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

    def observation_fields(self, compact: bool) -> FieldSpecs:
        def by_commodity(keys: tuple[str, ...]) -> dict[str, FieldSpec]:
            if compact:
                return {f"quotes-{name}": FieldSpec((len(rules.QUOTES),)) for name in self.commodities}
            shapes = {key: FieldSpec(() if key == "market_rate" else (self._prices,)) for key in keys}
            return {f"{key}-{name}": spec for name in self.commodities for key, spec in shapes.items()}

        return {AGENTS: by_commodity(rules.AGENT_KEYS), PLANNER: by_commodity(rules.PLANNER_KEYS)}

    def generate_observations_kernels(self, state: Any) -> Kernels:
        yield (
            rules.observe_quotes
            if state.compact
            else Compiled(rules.observe_books, scale=float(self.inv_scale))
        )

    def generate_masks_kernels(self, state: Any) -> Kernels:
        yield Compiled(
            rules.allow_orders, goods=self._goods, most_orders=int(self.max_num_orders), prices=self._prices
        )

    def _allowing_any_number(self, state: Any) -> Kernels:
        yield Compiled(rules.allow_orders, goods=self._goods, most_orders=_ANY_NUMBER, prices=self._prices)

    def generate_masks(self, completions: int = 0) -> dict[Any, Any]:
        affordable = on_arrays(
            self.world, partial(masks_from_kernels, self, ContinuousDoubleAuction._allowing_any_number)
        )
        return {
            agent.idx: {
                f"{side}_{name}": np.float32(bool(can(name, agent)))
                * affordable[AGENTS][f"{side}_{name}"][0, agent.idx]
                for name in self.commodities
                for side, can in zip(_SIDES, (self.can_bid, self.can_ask), strict=True)
            }
            for agent, served in zip(self.world.agents, self._served_mask(), strict=True)
            if served
        }

    def get_metrics(self) -> dict[str, float]:
        """A subclass with its own matching may have logged trades that no kernel counted."""
        sales, trades = self._own(self.world.arrays).sales[0], self._logged_with("seller")
        if len(trades) > sales[:, rules.BID, :, rules.N_SALES].sum():
            sales[:] = 0
            for trade in trades:
                for side, role in enumerate(("buyer", "seller")):
                    sales[self._market(trade["commodity"]), side, trade[role]] += (1, round(trade["price"]))
        return first_world(
            self, on_arrays(self.world, partial(ContinuousDoubleAuction.get_metrics_batch, self))
        )

    def _outcomes(self, state: Arrays, rows: Rows) -> dict[str, Array]:
        return {"trades": self._own(state).sales[rows, ..., rules.N_SALES].sum(axis=(1, 2))}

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
