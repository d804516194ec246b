import numpy as np
import pytest
from hypothesis import given, settings, strategies as st
from small_economies import ask, bid, drawn, give, held, labor, legal_actions

PREFIX = "ContinuousDoubleAuction-"


def market(n=3, **options):
    env = drawn("0123"[:n], [("ContinuousDoubleAuction", options)], starting_agent_coin=20)
    give(env, Wood=[3] * n)
    return env


def trades(env):
    log = env.get_component("Trade").get_dense_log()
    return [(trade["buyer"], trade["seller"], trade["price"]) for step in log for trade in step]


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ([{0: bid(6), 1: ask(2)}], [(0, 1, 2)]),
        ([{0: bid(6)}, {1: ask(2)}], [(0, 1, 6)]),
        ([{1: ask(2)}, {0: bid(6)}], [(0, 1, 2)]),
        ([{0: bid(4), 1: bid(5)}, {2: ask(0)}], [(1, 2, 5)]),
        ([{1: bid(4)}, {0: bid(4)}, {2: ask(0)}], [(1, 2, 4)]),
        ([{0: bid(4), 1: bid(4), 2: ask(0)}], [(0, 2, 0)]),
        ([{0: ask(1)}, {0: bid(9)}, {1: bid(2)}], [(1, 0, 1)]),
        ([{0: bid(3), 1: ask(4)}], []),
    ],
    ids=[
        "ask's price",
        "older bid",
        "older ask",
        "higher",
        "earlier",
        "lower index",
        "not oneself",
        "no cross",
    ],
)
def test_who_trades_and_at_what_price(script, expected):
    env = market()
    for actions in script:
        env.step(actions)
    assert trades(env) == expected


@pytest.mark.parametrize(("wait", "matches"), [(1, True), (2, False)])
def test_an_order_lasts_order_duration_further_steps(wait, matches):
    env = market(order_duration=2)
    for actions in [{0: bid(5)}, *[{}] * wait, {1: ask(5)}]:
        env.step(actions)
    assert bool(trades(env)) == matches
    assert held(env, "Coin")[0] == (15 if matches else 20)


def test_a_refused_order_costs_nothing():
    env = market(max_num_orders=1)
    env.step({0: ask(9), 1: ask(1, "Stone")})
    env.step({0: bid(1)})
    assert (labor(env), held(env, "Coin", "escrow")) == ([0.25, 0, 0], [0, 0, 0])


def by_the_book(book, step, actions):
    """The matching rule, word for word, on a list of (side, price, step placed, agent)."""
    book += [(side, price, step, agent) for agent, (side, price) in actions.items()]
    made, aside = [], set()
    while bids := sorted(
        (o for o in book if o[0] is bid and o[3] not in aside), key=lambda o: (-o[1], *o[2:])
    ):
        buy = bids[0]
        sell = min((o for o in book if o[0] is ask and o[3] != buy[3]), key=lambda o: o[1:], default=None)
        if sell is None or sell[1] > buy[1]:
            aside.add(buy[3])
        else:
            made.append((buy[3], sell[3], buy[1] if buy[2] < sell[2] else sell[1]))
            book.remove(buy)
            book.remove(sell)
    book[:] = [order for order in book if step - order[2] < 6]
    return made


ORDER = st.tuples(st.sampled_from([bid, ask]), st.integers(0, 4))


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.lists(st.dictionaries(st.integers(0, 3), ORDER), max_size=25))
def test_matching_equals_a_plain_reading_of_the_rule(script):
    env, book, expected = market(4, order_duration=6, max_num_orders=99), [], []
    give(env, Coin=[1000] * 4, Wood=[100] * 4)
    for step, orders in enumerate(script):
        env.step({agent: side(price) for agent, (side, price) in orders.items()})
        expected += by_the_book(book, step, orders)
    assert trades(env) == expected


@settings(max_examples=25, deadline=None, derandomize=True)
@given(
    seed=st.integers(0, 2**32),
    auction=st.fixed_dictionaries(
        {
            "max_bid_ask": st.integers(1, 6),
            "order_duration": st.integers(1, 8),
            "max_num_orders": st.integers(1, 5),
        }
    ),
    tax=st.fixed_dictionaries(
        {
            "period": st.integers(1, 6),
            "keep_revenue": st.booleans(),
            "tax_model": st.sampled_from(["model_wrapper", "saez", "us-federal-single-filer-2018-scaled"]),
        }
    ),
    multi=st.booleans(),
    legal=st.booleans(),
)
def test_trades_and_taxes_conserve_everything_and_escrow_equals_the_open_orders(
    seed, auction, tax, multi, legal
):
    components = [("ContinuousDoubleAuction", auction), ("PeriodicBracketTax", tax)]
    env = drawn("0123", components, starting_agent_coin=9.5, multi_action_mode_agents=multi, seed=seed)
    give(env, Wood=[4, 0, 1, 0], Stone=[0, 3, 1, 0])
    stream, seen = np.random.default_rng(seed), env.step()[0]
    for _ in range(30):
        wild = {agent.idx: stream.integers(agent.action_spaces) for agent in env.all_agents}
        seen = env.step(legal_actions(env, seen, stream) if legal else wild)[0]
        totals = {
            name: sum(agent.total_endowment(name) for agent in env.all_agents) for name in env.resources
        }
        assert totals == pytest.approx({"Coin": 38, "Stone": 4, "Wood": 5})
        for agent in env.world.agents:
            own, goods = seen[str(agent.idx)], ("Stone", "Wood")
            staked = sum(
                price * n for good in goods for price, n in enumerate(own[f"{PREFIX}my_bids-{good}"])
            )
            offered = {good: own[f"{PREFIX}my_asks-{good}"].sum() for good in goods}
            assert agent.escrow == {"Coin": staked, **offered}
            assert min(agent.inventory.values()) >= 0
