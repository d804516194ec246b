"""Random (world id, options, options of `reset`) for each family: mostly valid, and often at an edge."""

import copy
import math

from registry.every_world import EVERY_ID

JUNK = [
    None,
    True,
    -1,
    0,
    1,
    2.5,
    10**12,
    2**70,
    math.nan,
    math.inf,
    "",
    "x",
    "3",
    [],
    [1],
    [[0, 0]],
    {},
    {"x": 1},
]
OBSERVATIONS = ["default", "local_only", "local_radius", "absolute", "relative", "compact"]


def some(draw, **choices):
    """About half of these options, each with one of its values."""
    return {name: draw.choice(values) for name, values in choices.items() if draw.random() < 0.5}


def cells(draw, height, width, count):
    return [
        list(divmod(cell, width)) for cell in draw.sample(range(height * width), min(count, height * width))
    ]


def foraging(draw):
    side, players, foods = draw.randint(3, 9), draw.randint(1, 7), draw.randint(1, 6)
    grid, sight, coop, ind, pen = (
        draw.choice(["", part]) for part in ("-grid", "-1s", "-coop", "-ind", "-pen")
    )
    world_id = (
        f"Foraging{grid}{sight}-{side}x{side}-{players}p-{foods}f{coop}{ind}{pen}-v{draw.randint(1, 3)}"
    )
    options = some(
        draw,
        field_size=[(side, 3), (3, side), (side, side + 4)],
        sight=[1, 2, 20],
        max_player_level=[1, 5, [draw.randint(1, 9) for _ in range(players)]],
        max_food_level=[1, 30, [draw.randint(1, 9) for _ in range(foods)]],
        max_steps=[1, 7],
        normalize_reward=[False],
        observe_agent_levels=[False],
        observation=["compact"],
    )
    placed = [[*cell, 1] for cell in cells(draw, *options.get("field_size", (side, side)), players + foods)]
    return world_id, options, some(draw, layout=[{"players": placed[:players], "food": placed[players:]}])


def predator_prey(draw):
    options = some(
        draw,
        size=[2, 3, 5, 17],
        predators=[1, 3, 6],
        prey=[1, 3, 6],
        predator_speed=[0, 1, 3],
        prey_speed=[0, 1, 2],
        predator_stamina=[0, 2, 9],
        prey_stamina=[0, 2, 9],
        obstacle_percentage=[0, 50, 95, 100],
        max_steps=[1, 7, None],
        capture_threshold=[2, 9],
        allow_cell_sharing=[False],
        block_agents_by_obstacles=[False],
        observation=OBSERVATIONS,
        local_radius=[0, 1, 30],
        actions=["cross", "speed_discrete_5"],
        rewards=[{"shaping": [{"name": "predator_distance"}, {"name": "survival"}]}],
    )
    return "PredatorPrey-v0", options, {}


def chemistry(draw):
    players = draw.choice([1, 2, 5, 8])
    options = some(
        draw, max_episode_steps=[1, 7], observation=["flat", "compact", "rgb"], global_observations=[True]
    )
    compounds = ["ax", "bx", "cx", "ay", "x", "y", "ix", "energy", "food1"]
    # A crowd in one corner, so that things happen.
    molecules = {name: [] for name in compounds}
    for cell in cells(draw, 4, 4, 12):
        molecules[draw.choice(compounds)].append(cell)
    crowd = [
        {"position": cell, **some(draw, facing="NESW", held=compounds)} for cell in cells(draw, 4, 4, players)
    ]
    world_id = draw.choice([name for name in EVERY_ID if name.startswith("chemistry")])
    return (
        world_id,
        {"num_players": players, **options},
        {"layout": some(draw, molecules=[molecules], players=[crowd])},
    )


def economy(draw):
    skills = ["none", "pareto", "lognormal"]
    tax = some(
        draw,
        tax_model=["us-federal-single-filer-2018-scaled", "saez"],
        period=[1, 2, 3],
        rate_disc=[0.3, 1],
        bracket_spacing=["linear", "log"],
        n_brackets=[2, 9],
        disable_taxes=[True],
        tax_annealing_schedule=[[1, 0.5]],
    )
    parts = {
        "Build": some(draw, payment=[0, 1000], skill_dist=skills, payment_max_skill_multiplier=[3]),
        "ContinuousDoubleAuction": some(
            draw, max_bid_ask=[1, 3], order_duration=[1, 2], max_num_orders=[1, 4]
        ),
        "Gather": some(draw, skill_dist=skills, move_labor=[0]),
        "PeriodicBracketTax": tax,
        "WealthRedistribution": {},
    }
    on_map = some(
        draw,
        planner_gets_spatial_info=[False],
        full_observability=[True],
        mobile_agent_observation_range=[0, 1, 12],
        starting_agent_coin=[3, 50],
        isoelastic_eta=[0, 1],
        energy_warmup_constant=[2],
        planner_reward_type=["inv_income_weighted_utility", "inv_income_weighted_coin_endowments"],
    )
    grown = {
        "world_size": draw.choice([[2, 2], [3, 8], [9, 4], [12, 12]]),
        "starting_wood_coverage": draw.choice([0.05, 0.3]),
        "starting_stone_coverage": draw.choice([0.05, 0.3]),
        **some(draw, wood_regen_halfwidth=[1, 3], wood_regen_weight=[1], stone_max_health=[3]),
    }
    chosen = [{name: parts[name]} for name in draw.sample(list(parts), draw.randint(1, len(parts)))]
    world_id, own = draw.choice(
        [
            ("GatherTradeBuild-v0", {**on_map, "PeriodicBracketTax": tax, "fixed_four_skill_and_loc": False}),
            ("OneStepEconomy-v0", {"PeriodicBracketTax": tax}),
            *(
                (f"{kind}/simple_wood_and_stone", {**on_map, **grown, "components": chosen})
                for kind in ("uniform", "quadrant", "multi_zone")
            ),
        ]
    )
    shared = some(
        draw,
        n_agents=[1, 2, 7],
        episode_length=[1, 6],
        multi_action_mode_agents=[True],
        multi_action_mode_planner=[False],
        flatten_observations=[False],
        allow_observation_scaling=[False],
        observation=["compact"],
    )
    return world_id, own | shared, {}


def commons(draw):
    options = some(
        draw, size=[5, 6], harvesters=[1, 20], seeds=[0, 50], max_steps=[1, 7], observation=["compact"]
    )
    return "CommonsHarvest-v0", options, {}


def warehouse(draw):
    robots, reach = draw.choice([1, 2, 5, 9]), draw.choice(["", "-0s", "-3s"])
    options = some(
        draw,
        max_steps=[None, 1, 7],
        max_inactivity_steps=[3],
        reward_type=["global", "two_stage"],
        observation=["compact"],
        normalised_coordinates=[True],
    )
    if draw.random() < 0.5:
        return f"rware{reach}-1x3-{draw.randint(1, 3)}h-{robots}ag-3req-indiv-v2", options, {}
    # A small floor, so that robots meet and deliver.
    floor = draw.choice(["xgx\ngxg\nxgx", "xgxgxgxgx"])
    width = len(floor.split()[0])
    racks = [list(divmod(cell, width)) for cell in range(0, 9, 2)]
    crowd = [
        [*cell, draw.randrange(4), int(cell in racks)] for cell in cells(draw, 9 // width, width, robots)
    ]
    start = some(draw, layout=[{"players": crowd, "requests": racks[:4]}])
    return f"rware{reach}-tiny-{robots}ag-v2", {"layout": floor, "request_queue_size": 4, **options}, start


def dilemmas(draw):
    players = draw.choice([1, 2, 7, 15])
    options = some(draw, max_steps=[1, 7], observation=["flat", "compact", "rgb"], global_observations=[True])
    # A crowd in the corner, so that beams and windows reach the edge.
    crowd = [{"position": [1 + y, 1 + x], **some(draw, facing="NESW")} for y, x in cells(draw, 4, 4, players)]
    layout = {"apples": [], **some(draw, players=[crowd], dirt=[[]])}
    world_id = draw.choice(["clean_up", "commons_harvest__open"])
    return world_id, {"num_players": players, **options}, some(draw, layout=[layout])


def spoiled(case, draw):
    """The case with one value, at any depth, replaced by junk, or with a slip in its id."""
    world_id, *parts = copy.deepcopy(case)
    if not any(parts) or draw.random() < 0.15:
        cut = draw.randrange(len(world_id))
        return world_id[:cut] + draw.choice(["", "0", "9", "-", "x", "é", ":", "\n"]) + world_id[
            cut + 1 :
        ], *parts
    holder = draw.choice([part for part in parts if part])
    while True:
        key = draw.choice(list(holder) if isinstance(holder, dict) else range(len(holder)))
        if not (isinstance(holder[key], dict | list) and holder[key] and draw.random() < 0.8):
            holder[key] = draw.choice(JUNK)
            return world_id, *parts
        holder = holder[key]


FAMILIES = {
    family.__name__: family
    for family in (foraging, predator_prey, chemistry, economy, commons, warehouse, dilemmas)
}
