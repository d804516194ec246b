"""AI Economist's members that are views of our arrays or other names for ours, and those that are absent."""

from collections.abc import Callable, Mapping
from operator import attrgetter
from typing import Any

import numpy as np

from gridfolk.worlds.economy.api.agents import BaseAgent
from gridfolk.worlds.economy.api.component import BaseComponent
from gridfolk.worlds.economy.api.entities import Landmark, source_block
from gridfolk.worlds.economy.api.environment import BaseEnvironment
from gridfolk.worlds.economy.api.maps import Maps
from gridfolk.worlds.economy.api.members import Alias, Log, View
from gridfolk.worlds.economy.api.world import World
from gridfolk.worlds.economy.builtin_components import order_book as book, saez, tax_rules
from gridfolk.worlds.economy.builtin_components.auction import ContinuousDoubleAuction
from gridfolk.worlds.economy.builtin_components.build import Build
from gridfolk.worlds.economy.builtin_components.gather import Gather
from gridfolk.worlds.economy.builtin_components.labor import MOST_HOURS, SimpleLabor
from gridfolk.worlds.economy.builtin_components.tax import PeriodicBracketTax
from gridfolk.worlds.economy.builtin_components.tax_options import FEDERAL_RATES, PLANNED, annealed_tax_limit
from gridfolk.worlds.economy.builtin_scenarios.from_file import LayoutFromFile, SplitLayout
from gridfolk.worlds.economy.builtin_scenarios.layouts import BARE, STONE, WATER, WOOD
from gridfolk.worlds.economy.builtin_scenarios.one_step import OneStepEconomy
from gridfolk.worlds.economy.builtin_scenarios.uniform import MultiZone, Quadrant, Uniform
from gridfolk.worlds.economy.builtin_scenarios.wood_and_stone import GOODS, WoodAndStone

_ORDER_KEYS = (("buyer", "bid", "bid_lifetime"), ("seller", "ask", "ask_lifetime"))


def _aliases(**paths: str) -> dict[str, Alias]:
    return {name: Alias(attrgetter(path)) for name, path in paths.items()}


def _underscored(names: str) -> dict[str, Alias]:
    return _aliases(**{f"_{name}": name for name in names.split()})


def _settable(names: str) -> dict[str, property]:
    """Options that AI Economist's users can change only under these names."""

    def alias(name: str) -> property:
        return property(attrgetter(name), lambda owner, value: setattr(owner, name, value))

    return {f"_{name}": alias(name) for name in names.split()}


def _array(module: Any, name: str) -> Any:
    return module.world.arrays[(module._renamed or {}).get(name, name)]


def _cells(name: str, *index: Any, convert: Callable[[Any], Any] = lambda cells: cells.tolist()) -> View:
    """Part of one world's array, as a number or a list."""

    def write(module: Any, value: Any) -> None:
        if np.shape(value) != _array(module, name)[(0, *index)].shape:
            raise ValueError
        _array(module, name)[(0, *index)] = value

    return View(lambda module: convert(_array(module, name)[(0, *index)]), write)


def _field(name: str, convert: Callable[[dict[int, Any]], Any]) -> View:
    """A state field of the agents that have it, from a dict by idx."""

    def write(module: Any, values: Any) -> None:
        for agent, value in [(a, float(values[a.idx])) for a in module.world.agents if name in a.state]:
            agent.state[name] = value

    return View(
        lambda module: convert({a.idx: a.state[name] for a in module.world.agents if name in a.state}), write
    )


def _orders(side: int) -> View:
    """By commodity, the best first."""

    def read(auction: Any) -> dict[str, list[dict[str, int]]]:
        orders, counts, found = (
            _array(auction, "orders")[0, :, side],
            _array(auction, "order_count")[0, :, side],
            {},
        )
        for name, listed, count in zip(auction.commodities, orders.tolist(), counts, strict=True):
            ranked = sorted(
                listed[:count], key=lambda order: order[book.PRICE] * (-1 if side == book.BID else 1)
            )
            found[name] = [dict(zip(_ORDER_KEYS[side], order, strict=True)) for order in ranked]
        return found

    def write(auction: Any, by_commodity: Any) -> None:
        orders, counts, books = (_array(auction, name)[0] for name in ("orders", "order_count", "book"))
        for market, name in enumerate(auction.commodities):
            listed = np.array(
                [[order[key] for key in _ORDER_KEYS[side]] for order in by_commodity[name]], np.int32
            )
            listed, histogram = listed.reshape(-1, 3), np.zeros_like(books[market, side])
            np.add.at(histogram[:-1], tuple(listed[:, :2].astype(np.uint32).T), 1)
            histogram[-1] = histogram.sum(axis=0)
            orders[market, side, : len(listed)] = listed[
                np.lexsort((listed[:, book.AGENT], -listed[:, book.AGE]))
            ]
            counts[market, side], books[market, side] = len(listed), histogram
        _array(auction, "open_orders")[0] = books[:, :, :-1].sum(axis=(1, 3))

    return View(read, write)


def _by_market(
    read: Callable[[Any], Any], write: Callable[[Any, Any], Any] = lambda auction, value: None
) -> View:
    """`{commodity: {idx: value}}`. Counts of orders follow `bids` and `asks`, so edits are dropped."""

    def by_name(auction: Any) -> dict[str, Any]:
        return {
            name: dict(enumerate(lines))
            for name, lines in zip(auction.commodities, read(auction), strict=True)
        }

    return View(by_name, write)


def _price_history(auction: Any) -> Any:
    """By seller. The arrays hold only the sum, so the log says whose trades they were."""
    total, steps = _array(auction, "price_history")[0], auction._checked_events()
    history = np.zeros((len(total), auction.n_agents, total.shape[1]))
    for age, trades in enumerate(reversed(steps)):
        for trade in trades:
            market = auction.commodities.index(trade["commodity"])
            history[market, trade["seller"], int(trade["price"])] += book.HISTORY_DECAY**age
    history[:, 0] += np.where(history.sum(axis=1) > 0, 0, total)
    return history * (total / np.maximum(history.sum(axis=1), 1e-300))[:, None]


def _set_price_history(auction: Any, history: Any) -> None:
    _array(auction, "price_history")[0] = [sum(history[name].values()) for name in auction.commodities]


def _rate_indices(tax: Any) -> list[int]:
    nearest = np.abs(_array(tax, "tax_rates")[0, :, None] - tax._grid).argmin(axis=1)
    return (nearest * (tax.tax_model == PLANNED)).tolist()


def _set_rate_indices(tax: Any, indices: Any) -> None:
    if tax.tax_model == PLANNED:
        _array(tax, "tax_rates")[0] = tax._grid[indices]


def _layout_specs(env: Any) -> dict[str, dict[str, float]]:
    keys = ("regen_weight", "regen_halfwidth", "max_health")
    specs = {
        good: dict(zip(keys, rule, strict=True)) for good, rule in zip(GOODS, env._regrowth(), strict=True)
    }
    for good, count in zip(GOODS, env._source_counts() if isinstance(env, Uniform) else (), strict=False):
        specs[good]["starting_coverage"] = float(count / np.prod(env.world_size))
    return specs


def _source_chances(env: Any) -> dict[str, Any]:
    """Each map sums to its good's number of sources."""
    goods = zip(GOODS, _array(env, "source_weights")[0], env._source_counts(), strict=True)
    return {good: weights * count / (weights.sum() or 1) for good, weights, count in goods}


def _layout_rows(env: Any) -> list[str]:
    return ["".join(row) for row in np.select([*env._sources, env._water], [WOOD, STONE, WATER], BARE)]


def _flatten_masks(agent: BaseAgent, mask_dict: Mapping[str, Any]) -> Any:
    """One mask from those of the subspaces."""
    mask = np.ones(sum(agent._table.heads), np.float32)
    for name, span in agent._table.mask_spans.items():
        mask[span] = mask_dict[name]
    return mask


def _with_names(by_idx: Any) -> dict[str, Any]:
    return {str(idx): value for idx, value in (by_idx or {}).items()}


def _bill(column: int) -> View:
    return _cells("tax_bill", slice(None), column)


MEMBERS: dict[type, dict[str, Any]] = {
    BaseEnvironment: {
        **_underscored(
            "components episode_length flatten_observations flatten_masks allow_observation_scaling"
        ),
        **_underscored("dense_log replay_log world_dense_log_frequency"),
        **_aliases(
            _agent_lookup="_driver.agents",
            _dense_log_this_episode="_driver.logging",
            _create_dense_log_every="dense_log_frequency",
            _last_ep_dense_log="previous_episode_dense_log",
            _last_ep_replay_log="previous_episode_replay_log",
            _last_ep_metrics="previous_episode_metrics",
        ),
        "_components_dict": Alias(lambda env: {component.name: component for component in env.components}),
        "_shorthand_lookup": Alias(
            lambda env: {component.shorthand: component for component in env.components}
        ),
        **dict.fromkeys(
            ("generate_rewards", "_generate_rewards"), lambda env: _with_names(env.compute_reward())
        ),
    },
    WoodAndStone: {
        **_underscored("full_observability mobile_agent_observation_range planner_gets_spatial_info"),
        "_auto_warmup_integrator": _cells("rewarding_steps"),
        "layout_specs": View(_layout_specs),
    },
    Uniform: {
        **_underscored("checker_source_blocks"),
        "clumpiness": View(lambda env: {"Wood": env.wood_clumpiness, "Stone": env.stone_clumpiness}),
        "source_maps": View(lambda env: {good: env.world.maps.get(source_block(good)) > 0 for good in GOODS}),
        "source_prob_maps": View(_source_chances),
    },
    MultiZone: {
        "zone_specs": View(
            lambda env: {
                "Wood": (0, env.num_wood_zones),
                "Stone": (1, env.num_stone_zones),
                "WoodStone": (2, env.num_wood_and_stone_zones),
            }
        )
    },
    LayoutFromFile: {
        "env_layout": View(_layout_rows),
        "env_layout_string": View(lambda env: "".join(f"{row};" for row in _layout_rows(env))),
        "_source_maps": View(
            lambda env: dict(zip((*GOODS, "Water"), 1.0 * np.array([*env._sources, env._water]), strict=True))
        ),
    },
    OneStepEconomy: {
        **_aliases(curr_optimization_metrics="curr_optimization_metric"),
        "planner_starting_coin": View(lambda env: 0),
    },
    World: {
        **_underscored("agents planner"),
        **_aliases(multi_action_mode_planner="planner.multi_action_mode"),
        "multi_action_mode_agents": Alias(lambda world: world.agents[0].multi_action_mode),
        "use_cuda": False,
    },
    Maps: {
        **_aliases(**{name: f"_world.{name}" for name in ("n_agents", "resources", "landmarks")}),
        **_aliases(
            location_resources="_world.location_resources", location_landmarks="_world.location_landmarks"
        ),
        **_aliases(_maps="state_dict", _map_keys="_layers.listed", _resources="_layers.collectibles"),
        **_aliases(_unoccupied="unoccupied", _net_accessibility="accessibility"),
        "_agent_locs": Alias(lambda maps: [list(agent.loc) for agent in maps._world.agents]),
        "entities": Alias(
            lambda maps: [*maps.resources, *maps.landmarks[: -len(maps._layers.collectibles) or None]]
        ),
    },
    BaseAgent: {
        **_underscored("idx"),
        "_action_names": Alias(lambda agent: list(agent.action_dim)),
        "flatten_masks": _flatten_masks,
    },
    Landmark: {
        "blocking": Alias(lambda landmark: landmark.solid and not landmark.ownable),
        "private": Alias(lambda landmark: landmark.solid and landmark.ownable),
        "public": Alias(lambda landmark: not landmark.solid and not landmark.ownable),
    },
    BaseComponent: {
        **_underscored("world episode_length"),
        **_aliases(_inventory_scale="inv_scale"),
        "timescale": 1,
        "obs": lambda component: _with_names(component.generate_observations()),
    },
    Gather: {"gathers": Log()},
    Build: {"builds": Log(), "sampled_skills": _field("build_skill", dict)},
    SimpleLabor: {
        "skills": _field("skill", lambda skills: np.array([*skills.values()])),
        "num_labor_hours": View(lambda labor: MOST_HOURS),
        "is_first_step": View(lambda labor: False),
    },
    ContinuousDoubleAuction: {
        "executed_trades": Log(),
        "bids": _orders(book.BID),
        "asks": _orders(book.ASK),
        "n_orders": _by_market(lambda auction: _array(auction, "open_orders")[0].tolist()),
        "bid_hists": _by_market(lambda auction: 1.0 * _array(auction, "book")[0, :, book.BID, :-1]),
        "ask_hists": _by_market(lambda auction: 1.0 * _array(auction, "book")[0, :, book.ASK, :-1]),
        "price_history": _by_market(_price_history, _set_price_history),
        "price_floor": View(lambda auction: 0),
        "price_ceiling": View(lambda auction: auction._prices - 1),
        "_price_zeros": lambda auction: np.zeros(auction._prices),
    },
    PeriodicBracketTax: {
        "taxes": Log(),
        "tax_cycle_pos": _cells("tax_clock"),
        "curr_rate_indices": View(_rate_indices, _set_rate_indices),
        "curr_bracket_tax_rates": _cells("tax_rates", convert=np.array),
        "running_avg_tax_rates": _cells("saez_average", convert=np.array),
        "elas_t": _cells("elasticity", saez.LATEST),
        "elas_tm1": _cells("elasticity", saez.PREVIOUS),
        "last_coin": _cells("tax_baseline"),
        "last_income": _bill(tax_rules.INCOME),
        "last_marginal_rate": _bill(tax_rules.MARGINAL_RATE),
        "last_effective_tax_rate": _bill(tax_rules.EFFECTIVE_RATE),
        "total_collected_taxes": View(
            lambda tax: float(_array(tax, "tax_totals")[0, :, tax_rules.PAID].sum())
        ),
        "all_effective_tax_rates": View(
            lambda tax: [
                day[str(i)]["effective_rate"]
                for day in tax._checked_events()
                if day
                for i in range(tax.n_agents)
            ]
        ),
        "bracket_edges": View(lambda tax: np.append(tax.bracket_cutoffs, np.inf)),
        "bracket_sizes": View(lambda tax: np.diff(tax.bracket_cutoffs, append=np.inf)),
        "curr_rate_max": View(
            lambda tax: annealed_tax_limit(
                _array(tax, "completions").item(),
                tax._annealing()["warmup"],
                tax._annealing()["slope"],
                tax.rate_max,
            )
        ),
        "disc_rates": View(lambda tax: tax._grid.copy() if tax.tax_model == PLANNED else None),
        "n_disc_rates": View(lambda tax: len(tax._grid) if tax.tax_model == PLANNED else 0),
        "use_discretized_rates": View(lambda tax: tax.tax_model == PLANNED),
        "usd_scale": View(lambda tax: float(tax.usd_scaling)),
        "us_federal_single_filer_2018_scaled": View(lambda tax: list(FEDERAL_RATES)),
        "income_bin": lambda tax, income: tax._cutoffs()[tax_rules.bracket_of(tax._cutoffs(), float(income))],
        "_saez_income_bin_edges": Alias(lambda tax: tax._bins()[0]),
        "_saez_income_bin_sizes": Alias(lambda tax: tax._bins()[1]),
        "_local_saez_buffer": Alias(lambda tax: tax.get_local_saez_buffer()),
        "_global_saez_buffer": Alias(lambda tax: tax._global_buffer.tolist()),
        "_buffer_size": View(lambda tax: saez.BUFFER_SIZE),
        "_saez_n_estimation_bins": View(lambda tax: saez.BINS),
        "_saez_top_rate_cutoff": View(lambda tax: float(tax._cutoffs()[-1])),
        "_reached_min_samples": View(lambda tax: len(tax.saez_buffer) >= saez.BUFFER_SIZE),
        "_last_completions": View(lambda tax: _array(tax, "completions").item()),
        "_annealed_rate_max": View(attrgetter("curr_rate_max")),
        **_settable("saez_fixed_elas fixed_bracket_rates"),
    },
}
ABSENT: dict[type, dict[str, str]] = {
    BaseEnvironment: {
        "_generate_observations _generate_masks": "use what `reset` and `step` return",
        "_finalize_logs": "a log is finished with its episode; read `dense_log` before that",
        "_package _packagers _build_packager": "`flat` holds the keys in sorted order",
        "_register_entities _entities": "use `required_entities` and `resources`",
    },
    WoodAndStone: {
        "init_optimization_metric prev_optimization_metric": "keep a copy of `curr_optimization_metric`"
    },
    LayoutFromFile: {
        "agent_starting_pos _ranked_locs _avg_ranked_skill": "read `loc` and `build_payment` at a reset"
    },
    Uniform: {"_checker_mask": "sources lie where row + column is odd"},
    Quadrant: {"_water": 'use `world.maps.get("Water")`'},
    SplitLayout: {"_water_line": "use `water_row`"},
    Maps: {
        "_accessibility _accessibility_lookup _idx_map _idx_array": "use `accessibility`",
        "_blocked _private _public _private_landmark_types _resource_source_blocks": (
            "use each landmark's `blocking`, `private` and `public`"
        ),
    },
    World: {"cuda_data_manager cuda_function_manager": "there is no GPU code; use `gridfolk.make_batch`"},
    BaseAgent: {
        "register_inventory register_endogenous register_components _incorporate_component "
        "_registered_inventory _registered_endogenous _registered_components": "the environment does that",
        "_multi_action_dict _noop_action_dict _one_component_single_action _passive_multi_action_agent "
        "_premask _total_actions _unique_actions": "use `action_dim` and `action_spaces`",
    },
    BaseComponent: {"check_world": "the constructor checks the world"},
    Gather: {"_aidx _roff _coff": "use `generate_masks()`"},
    SimpleLabor: {"common_mask_on common_mask_off": "use `generate_masks()`"},
    PeriodicBracketTax: {
        "log_z0_t log_z0_tm1": "`estimate_uniform_income_elasticity` returns the intercept",
        "_schedules _occupancy": "use `get_metrics()` or `taxes`",
        "_curr_rates_obs _last_income_obs _last_income_obs_sorted": "use `generate_observations()`",
        "_update_saez_buffer _additions_this_episode": "`enact_taxes` adds the samples",
        "_annealing_warmup _annealing_slope": "use `tax_annealing_schedule`",
        "_planner_masks _planner_tax_val_dict": "use `generate_masks()` and `disc_rates`",
    },
}
"""From names, with spaces between them, to what to use. The manual's table is made from it."""
UNCALLED: dict[type, dict[str, str]] = {
    BaseEnvironment: {
        "_generate_observations": "override generate_observations",
        "_generate_masks": "override a component's generate_masks",
        "generate_rewards _generate_rewards": "override compute_reward",
        "_finalize_logs": "override a component's get_dense_log",
        "_register_entities _package _build_packager": "the environment does that itself",
    },
    BaseAgent: {
        "parse_actions flatten_masks": "change the components' actions and masks",
        "register_inventory register_endogenous register_components": "use required_entities",
        "_incorporate_component": "override a component's get_n_actions",
    },
    BaseComponent: {"obs": "override generate_observations", "check_world": "check it in the constructor"},
    ContinuousDoubleAuction: {"available_bids available_asks": "override generate_observations"},
    PeriodicBracketTax: {
        "curr_rate_max us_federal_single_filer_2018_scaled": "override curr_marginal_rates",
        "income_bin": "override get_metrics",
        "_update_saez_buffer": "override saez_buffer",
    },
}
"""Hooks that AI Economist calls and we do not. A class that overrides one is refused."""


def _absent(name: str, advice: str) -> Alias:
    def refuse(owner: Any) -> None:
        raise AttributeError(f"gridfolk's {type(owner).__name__} has no {name!r}: {advice}")

    return Alias(refuse)


def add_peer_members() -> None:
    """As descriptors, since a `__getattr__` would slow every attribute that users' steps read."""
    for cls in {*MEMBERS, *ABSENT, *UNCALLED}:
        absent = {
            name: _absent(name, advice)
            for names, advice in ABSENT.get(cls, {}).items()
            for name in names.split()
        }
        for name, member in {**MEMBERS.get(cls, {}), **absent, "_UNCALLED": UNCALLED.get(cls, {})}.items():
            setattr(cls, name, member)
            if isinstance(member, Alias):
                member.name = name
