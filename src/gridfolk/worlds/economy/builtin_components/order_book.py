"""The auction's rules. Per world, commodity and side:

- `orders` lists (agent, price, age), oldest first and then by agent; `order_count` says how many.
- `book` counts the same orders by agent and price. Its last line is the sum over agents.
- `open_orders` counts each agent's, bids and asks together.
"""

import numpy as np

from gridfolk.engine import Array, Rows, kernel, simd
from gridfolk.worlds.economy.api.world import TRADED

BID, ASK = 0, 1
AGENT, PRICE, AGE = range(3)
TRADE_COLUMNS = ("commodity", "buyer", "bid", "bid_lifetime", "seller", "ask", "ask_lifetime", "price")
N_SALES, TURNOVER = 0, 1
AGENT_KEYS = ("market_rate", "price_history", "available_bids", "available_asks", "my_bids", "my_asks")
PLANNER_KEYS = ("market_rate", "price_history", "full_bids", "full_asks")
QUOTES = ("market_rate", "any_bid", "best_bid", "any_ask", "best_ask", "my_bids", "my_asks")
"""The compact observation of one commodity."""
HISTORY_DECAY = 0.995
_PLACE_BITS = 32
_PLACE, _NO_ORDER = 2**_PLACE_BITS - 1, 2**62 - 1


@kernel(inline=True)
def _open_prices(held: Array, side: int, prices: int, coin: int, good: int) -> int:
    """How many prices, from 0 up, an agent has the means to order at."""
    if side == ASK:
        return int(prices * (held[good] >= 1))
    return int(min(held[coin], prices - 1)) + 1 if held[coin] >= 0 else 0


@kernel(inline=True)
def _move_stake(source: Array, target: Array, side: int, price: int, coin: int, good: int) -> None:
    resource, amount = (coin, price) if side == BID else (good, 1)
    moved = max(0.0, min(source[resource], amount))
    source[resource] -= moved
    target[resource] += moved


@kernel(inline=True)
def _count(book: Array, open_orders: Array, agent: int, price: int, change: int) -> None:
    book[agent, price] += change
    book[len(book) - 1, price] += change
    open_orders[agent] += change


@kernel(vectorize=False)
def place_orders(
    rows: Rows,
    orders: Array,
    order_count: Array,
    book: Array,
    open_orders: Array,
    inventory: Array,
    escrow: Array,
    coin: int,
    goods: Array,
    choice: Array,
    columns: Array,
    most_orders: int,
    endogenous: Array,
    labor: int,
    order_labor: float,
) -> None:
    for world in rows:
        for market in range(len(goods)):
            for side in range(2):
                chosen = choice[world, :, columns[2 * market + side]]
                for agent in range(len(chosen)):
                    price = chosen[agent] - 1
                    if not 0 <= price < book.shape[-1]:
                        continue
                    listed, at = orders[world, market, side], order_count[world, market, side]
                    opened, held = open_orders[world, market], inventory[world, agent]
                    has_room = opened[agent] < most_orders and at < len(listed)
                    if has_room and price < _open_prices(held, side, book.shape[-1], coin, goods[market]):
                        listed[at, AGENT], listed[at, PRICE], listed[at, AGE] = agent, price, 0
                        order_count[world, market, side] += 1
                        _count(book[world, market, side], opened, agent, price, 1)
                        _move_stake(held, escrow[world, agent], side, price, coin, goods[market])
                        endogenous[world, agent, labor] += order_labor


@kernel(inline=True, vectorize=False)
def _best_ask(asks: Array, count: int, barred: int) -> int:
    """The key of the lowest ask that is not agent `barred`'s. Keys order by price and then by place."""
    best = _NO_ORDER
    for at in range(count):
        key = int(asks[at, PRICE]) << _PLACE_BITS | at
        if (key < best) & (asks[at, AGENT] != barred):
            best = key
    return best


@kernel(inline=True, vectorize=False)
def _best_match(orders: Array, order_count: Array) -> tuple[int, int]:
    """The places of the best bid that another agent's ask meets, and of the best such ask; or (-1, -1).

    A buyer whose best bid finds no ask has no luck with its worse ones, which is why none needs to be
    set aside explicitly. Ties go to the earlier order.
    """
    bids, asks = orders[BID], orders[ASK]
    lowest = _best_ask(asks, order_count[ASK], -1)
    if lowest == _NO_ORDER:
        return -1, -1
    seller = asks[lowest & _PLACE, AGENT]
    rival, best = _best_ask(asks, order_count[ASK], seller), _NO_ORDER
    for at in range(order_count[BID]):
        offer = rival if bids[at, AGENT] == seller else lowest
        key = -int(bids[at, PRICE]) << _PLACE_BITS | at
        if (key < best) & (offer >> _PLACE_BITS <= bids[at, PRICE]):
            best = key
    if best == _NO_ORDER:
        return -1, -1
    return best & _PLACE, (rival if bids[best & _PLACE, AGENT] == seller else lowest) & _PLACE


@kernel(inline=True, vectorize=False)
def _remove(listed: Array, count: int, start: int, stop: int) -> None:
    later, moved = listed[stop:count].flat, listed[start:].flat
    for index in range(len(later)):
        moved[index] = later[index]


@kernel(inline=True)
def _has_new_order(listed: Array, count: int) -> bool:
    return bool((count > 0) & (listed[np.uint32(max(count, 1) - 1), AGE] == 0))


@kernel(vectorize=False)
def match_orders(
    rows: Rows,
    orders: Array,
    order_count: Array,
    book: Array,
    open_orders: Array,
    inventory: Array,
    escrow: Array,
    coin: int,
    goods: Array,
    price_history: Array,
    trades: Array,
    trade_count: Array,
    sales: Array,
    agent_labels: Array,
    decay: float,
    backlog: bool,
) -> None:
    """With a `backlog`, older orders may meet too, and it stops when `trades` is full."""
    for world in rows:
        trade_count[world], remembered = 0, price_history[world].flat
        for index in simd(len(remembered)):
            remembered[index] *= decay
        for market in range(len(goods)):
            listed, counts, history = (
                orders[world, market],
                order_count[world, market],
                price_history[world, market],
            )
            # Older orders have had their chance with each other.
            fresh = _has_new_order(listed[BID], counts[BID]) | _has_new_order(listed[ASK], counts[ASK])
            while (trade_count[world] < trades.shape[1]) if backlog else fresh:
                matched = _best_match(listed, counts)
                if matched[BID] < 0:
                    break
                buyer, bid, bid_age = listed[BID, matched[BID]]
                seller, ask, ask_age = listed[ASK, matched[ASK]]
                price = bid if bid_age > ask_age else ask
                escrow[world, buyer, coin] -= bid
                inventory[world, buyer, coin] += bid - price
                inventory[world, buyer, goods[market]] += 1
                escrow[world, seller, goods[market]] -= 1
                inventory[world, seller, coin] += price
                history[price] += 1
                if trade_count[world] < trades.shape[1]:
                    trade = (np.int32(market), buyer, bid, bid_age, seller, ask, ask_age, price)
                    for column in range(len(trade)):
                        trades[world, trade_count[world], column] = trade[column]
                    trade_count[world] += 1
                for side in range(2):
                    agent, limit = (buyer, bid) if side == BID else (seller, ask)
                    _count(book[world, market, side], open_orders[world, market], agent, limit, -1)
                    _remove(listed[side], counts[side], matched[side], matched[side] + 1)
                    counts[side] -= 1
                    sales[world, market, side, agent, N_SALES] += 1
                    sales[world, market, side, agent, TURNOVER] += price
                    agent_labels[world, agent, TRADED] = True


@kernel(vectorize=False)
def age_orders(
    rows: Rows,
    orders: Array,
    order_count: Array,
    book: Array,
    open_orders: Array,
    inventory: Array,
    escrow: Array,
    coin: int,
    goods: Array,
    duration: int,
) -> None:
    for world in rows:
        for market in range(len(goods)):
            for side in range(2):
                listed, count, expired = orders[world, market, side], order_count[world, market, side], 0
                for at in range(count):
                    listed[at, AGE] += 1
                while expired < count and listed[expired, AGE] > duration:
                    agent, price = listed[expired, AGENT], listed[expired, PRICE]
                    _count(book[world, market, side], open_orders[world, market], agent, price, -1)
                    _move_stake(
                        escrow[world, agent], inventory[world, agent], side, price, coin, goods[market]
                    )
                    expired += 1
                if expired:
                    _remove(listed, count, 0, expired)
                    order_count[world, market, side] -= expired


@kernel(vectorize=False)
def allow_orders(
    rows: Rows,
    open_orders: Array,
    inventory: Array,
    coin: int,
    goods: Array,
    most_orders: int,
    prices: int,
    mask: Array,
    starts: Array,
) -> None:
    for world in rows:
        for agent in range(open_orders.shape[2]):
            held, allowed = inventory[world, agent], mask[world, agent]
            for market in range(len(goods)):
                has_room = open_orders[world, market, agent] < most_orders
                bids = np.int32(has_room * _open_prices(held, BID, prices, coin, goods[market]))
                asks = np.int32(has_room * _open_prices(held, ASK, prices, coin, goods[market]))
                bids_at, asks_at = starts[2 * market + BID], starts[2 * market + ASK]
                for price in simd(prices):
                    allowed[bids_at + price], allowed[asks_at + price] = (
                        np.int32(price) < bids,
                        np.int32(price) < asks,
                    )


@kernel(inline=True, vectorize=False)
def _market_rate(history: Array) -> float:
    trades, turnover = 0.0, 0.0
    for price in range(len(history)):
        trades += history[price]
        turnover += price * history[price]
    return turnover / max(0.001, trades)


@kernel(vectorize=False)
def observe_books(
    rows: Rows,
    book: Array,
    price_history: Array,
    scale: float,
    agents: Array,
    agent_at: Array,
    planner: Array,
    planner_at: Array,
) -> None:
    n, prices = agents.shape[1], book.shape[-1]
    for world in rows:
        for market in range(book.shape[1]):
            history, bids, asks = (
                price_history[world, market],
                book[world, market, BID],
                book[world, market, ASK],
            )
            rate, vector, at = _market_rate(history), planner[world], planner_at[len(PLANNER_KEYS) * market :]
            vector[at[0]] = rate
            past, all_bids, all_asks = at[1], at[2], at[3]
            for price in simd(prices):
                vector[past + price] = history[price] * scale
                vector[all_bids + price], vector[all_asks + price] = bids[n, price], asks[n, price]
            at = agent_at[len(AGENT_KEYS) * market :]
            past, other_bids, other_asks = at[1], at[2], at[3]
            my_bids, my_asks = at[4], at[5]
            for agent in range(n):
                vector = agents[world, agent]
                vector[at[0]] = rate
                for price in simd(prices):
                    vector[past + price] = history[price] * scale
                    vector[my_bids + price], vector[my_asks + price] = bids[agent, price], asks[agent, price]
                    vector[other_bids + price] = np.int32(bids[n, price] - bids[agent, price])
                    vector[other_asks + price] = np.int32(asks[n, price] - asks[agent, price])


@kernel(inline=True, vectorize=False)
def _put_quotes(vector: Array, book: Array, agent: int, rate: float) -> None:
    """`QUOTES`, with prices as shares of the highest. The planner, as agent n, has no orders of its own."""
    n, top = book.shape[1] - 1, book.shape[2] - 1
    vector[0] = rate / top
    for side in range(2):
        best, mine = -1, 0
        for price in range(top + 1):
            placed = book[side, agent, price] if agent < n else 0
            mine += placed
            if book[side, n, price] > placed and (side == BID or best < 0):
                best = price
        vector[1 + 2 * side], vector[2 + 2 * side], vector[5 + side] = (
            best >= 0,
            max(best, 0) / top,
            mine / (mine + 1),
        )


@kernel(vectorize=False)
def observe_quotes(
    rows: Rows,
    book: Array,
    price_history: Array,
    agents: Array,
    agent_at: Array,
    planner: Array,
    planner_at: Array,
) -> None:
    n = agents.shape[1]
    for world in rows:
        for market in range(book.shape[1]):
            rate = _market_rate(price_history[world, market])
            for agent in range(n + 1):
                vector = (
                    agents[world, agent, agent_at[market] :]
                    if agent < n
                    else planner[world, planner_at[market] :]
                )
                _put_quotes(vector, book[world, market], agent, rate)
