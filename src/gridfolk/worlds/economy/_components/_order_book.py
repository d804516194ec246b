"""The auction's rules. Per world, commodity and side:

- `orders` lists (agent, price, age), oldest first and then by agent; `order_count` says how many.
- `book` counts the same orders by agent and price. Its last line is the sum over agents.
- `open_orders` counts each agent's, bids and asks together.
"""

import numpy as np

from gridfolk.engine import Array, Rows, kernel
from gridfolk.worlds.economy._face import TRADED

BID, ASK = 0, 1
AGENT, PRICE, AGE = range(3)
TRADE_COLUMNS = ("commodity", "buyer", "bid", "bid_lifetime", "seller", "ask", "ask_lifetime", "price")
N_SALES, TURNOVER = 0, 1
AGENT_KEYS = ("market_rate", "price_history", "available_bids", "available_asks", "my_bids", "my_asks")
PLANNER_KEYS = ("market_rate", "price_history", "full_bids", "full_asks")
QUOTES = ("market_rate", "any_bid", "best_bid", "any_ask", "best_ask", "my_bids", "my_asks")
"""The compact observation of one commodity."""
_HISTORY_DECAY = 0.995


@kernel(inline=True)
def _may_order(held: Array, side: int, price: int, coin: int, good: int, has_room: bool) -> bool:
    return has_room & (held[coin] >= price if side == BID else held[good] >= 1)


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


@kernel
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
                listed, opened = orders[world, market, side], open_orders[world, market]
                for agent in range(len(opened)):
                    price, held = (
                        choice[world, agent, columns[2 * market + side]] - 1,
                        inventory[world, agent],
                    )
                    if not 0 <= price < book.shape[-1]:
                        continue
                    at = order_count[world, market, side]
                    has_room = opened[agent] < most_orders and at < len(listed)
                    if _may_order(held, side, price, coin, goods[market], has_room):
                        listed[at, AGENT], listed[at, PRICE], listed[at, AGE] = agent, price, 0
                        order_count[world, market, side] += 1
                        _count(book[world, market, side], opened, agent, price, 1)
                        _move_stake(held, escrow[world, agent], side, price, coin, goods[market])
                        endogenous[world, agent, labor] += order_labor


@kernel(inline=True)
def _best_price(counts: Array, side: int) -> int:
    """The highest bid or lowest ask in a histogram, or -1."""
    for step in range(len(counts)):
        price = len(counts) - 1 - step if side == BID else step
        if counts[price]:
            return price
    return -1


@kernel
def _best_match(orders: Array, order_count: Array, book: Array) -> tuple[int, int]:
    """The best bid that another agent's ask meets, and the best such ask; or (-1, -1).

    A buyer whose best bid finds no ask has no luck with its worse ones, which is why none needs to be
    set aside explicitly. Strict comparisons leave ties to the order of the lists.
    """
    everyone = book.shape[1] - 1
    lowest = _best_price(book[ASK, everyone], ASK)
    if lowest < 0 or _best_price(book[BID, everyone], BID) < lowest:
        return -1, -1
    bids, asks = orders[BID], orders[ASK]
    best = rival = -1
    for at in range(order_count[ASK]):
        if best < 0 or asks[at, PRICE] < asks[best, PRICE]:
            best = at
    for at in range(order_count[ASK]):
        if asks[at, AGENT] != asks[best, AGENT] and (rival < 0 or asks[at, PRICE] < asks[rival, PRICE]):
            rival = at
    bid = ask = -1
    for at in range(order_count[BID]):
        offer = rival if bids[at, AGENT] == asks[best, AGENT] else best
        if (
            offer >= 0
            and asks[offer, PRICE] <= bids[at, PRICE]
            and (bid < 0 or bids[at, PRICE] > bids[bid, PRICE])
        ):
            bid, ask = at, offer
    return bid, ask


@kernel(inline=True)
def _remove(listed: Array, count: int, at: int) -> None:
    for later in range(at, count - 1):
        for column in range(3):
            listed[later, column] = listed[later + 1, column]


@kernel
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
) -> None:
    for world in rows:
        trade_count[world] = 0
        for market in range(len(goods)):
            listed, counts, history = (
                orders[world, market],
                order_count[world, market],
                price_history[world, market],
            )
            for price in range(len(history)):
                history[price] *= _HISTORY_DECAY
            while True:
                matched = _best_match(listed, counts, book[world, market])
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
                    _remove(listed[side], counts[side], matched[side])
                    counts[side] -= 1
                    sales[world, market, side, agent, N_SALES] += 1
                    sales[world, market, side, agent, TURNOVER] += price
                    agent_labels[world, agent, TRADED] = True


@kernel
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
                listed, kept = orders[world, market, side], 0
                for at in range(order_count[world, market, side]):
                    agent, price, age = listed[at, AGENT], listed[at, PRICE], listed[at, AGE] + 1
                    if age > duration:
                        _count(book[world, market, side], open_orders[world, market], agent, price, -1)
                        _move_stake(
                            escrow[world, agent], inventory[world, agent], side, price, coin, goods[market]
                        )
                    else:
                        listed[kept, AGENT], listed[kept, PRICE], listed[kept, AGE] = agent, price, age
                        kept += 1
                order_count[world, market, side] = kept


@kernel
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
            held = inventory[world, agent]
            for market in range(len(goods)):
                has_room = open_orders[world, market, agent] < most_orders
                for side in range(2):
                    own = mask[world, agent, starts[2 * market + side] :]
                    for price in range(prices):
                        own[price] = _may_order(held, side, price, coin, goods[market], has_room)


@kernel(inline=True)
def _market_rate(history: Array) -> float:
    trades, turnover = 0.0, 0.0
    for price in range(len(history)):
        trades += history[price]
        turnover += price * history[price]
    return turnover / max(0.001, trades)


@kernel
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
    n, prices = agents.shape[1], np.uint64(book.shape[-1])
    for world in rows:
        for market in range(book.shape[1]):
            history, bids, asks = (
                price_history[world, market],
                book[world, market, BID],
                book[world, market, ASK],
            )
            rate, seen, at = _market_rate(history), planner[world], planner_at[len(PLANNER_KEYS) * market :]
            seen[at[0]] = rate
            past, all_bids, all_asks = np.uint64(at[1]), np.uint64(at[2]), np.uint64(at[3])
            for price in range(prices):
                seen[past + price] = history[price] * scale
                seen[all_bids + price], seen[all_asks + price] = bids[n, price], asks[n, price]
            at = agent_at[len(AGENT_KEYS) * market :]
            past, other_bids, other_asks = np.uint64(at[1]), np.uint64(at[2]), np.uint64(at[3])
            my_bids, my_asks = np.uint64(at[4]), np.uint64(at[5])
            for agent in range(n):
                seen = agents[world, agent]
                seen[at[0]] = rate
                for price in range(prices):
                    seen[past + price] = history[price] * scale
                    seen[my_bids + price], seen[my_asks + price] = bids[agent, price], asks[agent, price]
                    seen[other_bids + price] = bids[n, price] - bids[agent, price]
                    seen[other_asks + price] = asks[n, price] - asks[agent, price]


@kernel(inline=True)
def _put_quotes(seen: Array, book: Array, agent: int, rate: float) -> None:
    """`QUOTES`, with prices as shares of the highest. The planner, as agent n, has no orders of its own."""
    n, top = book.shape[1] - 1, book.shape[2] - 1
    seen[0] = rate / top
    for side in range(2):
        best, mine = -1, 0
        for price in range(top + 1):
            own = book[side, agent, price] if agent < n else 0
            mine += own
            if book[side, n, price] > own and (side == BID or best < 0):
                best = price
        seen[1 + 2 * side], seen[2 + 2 * side], seen[5 + side] = (
            best >= 0,
            max(best, 0) / top,
            mine / (mine + 1),
        )


@kernel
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
                seen = (
                    agents[world, agent, agent_at[market] :]
                    if agent < n
                    else planner[world, planner_at[market] :]
                )
                _put_quotes(seen, book[world, market], agent, rate)
