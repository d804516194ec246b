"""300 scripted steps of the whole economy. Each agent has its own pen, so move order is moot."""

from _stage import Picker, from_rows, holdings, metrics, plain, start


def run(api):
    rows = ["W...@...S", "....@....", "..W.@.S..", "@@@@@@@@@", "W...@....", "....@....", "..S.@...."]
    tax = {
        "period": 50,
        "bracket_spacing": "linear",
        "n_brackets": 3,
        "top_bracket_cutoff": 16,
        "rate_disc": 0.25,
    }
    components = [
        ("Build", {}),
        ("ContinuousDoubleAuction", {"max_bid_ask": 5, "order_duration": 12, "max_num_orders": 3}),
        ("Gather", {}),
        ("PeriodicBracketTax", tax),
    ]
    env = from_rows(
        api,
        rows,
        components,
        4,
        resource_regen_prob=1,
        starting_agent_coin=8,
        episode_length=300,
        flatten_observations=True,
        planner_gets_spatial_info=False,
    )
    start(env, [(1, 1), (1, 7), (5, 1), (5, 7)])
    for agent, payment in zip(env.world.agents, (10, 12, 16, 22), strict=False):
        agent.state["build_payment"] = payment
    pick, checkpoints = Picker(2024), []
    obs = env.step({})[0]
    for t in range(2, 301):
        actions = {"p": pick.allowed_each(obs["p"]["action_mask"], env.world.planner.action_spaces)}
        for i in "0123":
            mask = obs[i]["action_mask"]
            n = len(mask)
            moves = [k for k in range(n - 4, n) if mask[k]]
            actions[i] = pick.among([pick.allowed(mask), pick.among(moves), 1 if mask[1] else 0])
        obs, rew, done, _ = env.step(actions)
        if t % 30 == 0:
            flat = {i: obs[i]["flat"] for i in "03p"}
            checkpoints.append(plain([holdings(env), rew, done, flat, obs["p"]["p1"]]))
    return {"checkpoints": checkpoints, "owner": env.world.maps.owner_state, "metrics": metrics(env)}
