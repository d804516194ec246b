"""What the five wood-and-stone scenarios share: regrowth, starts, observations, rewards and metrics."""

import warnings
from abc import abstractmethod
from typing import Any, ClassVar, Literal

import numpy as np
from pydantic import Field

from gridfolk._base.errors import InputError
from gridfolk._base.limits import MAX_MAP_SIDE
from gridfolk._base.settings import Settings, Whole
from gridfolk.engine import Array, Arrays, Compiled, Rows, kernel, warn_of_unused
from gridfolk.worlds.economy.api.contract import AGENTS, PLANNER, PLANNER_VIEWS
from gridfolk.worlds.economy.api.entities import source_block
from gridfolk.worlds.economy.api.module import (
    ONE_ROW,
    Kernels,
    first_world,
    is_built_in,
    on_arrays,
    run_kernels,
)
from gridfolk.worlds.economy.api.options import Amount, Share
from gridfolk.worlds.economy.api.terrain import COL, NO_OWNER, OFF_MAP, ROW, random_open_cell
from gridfolk.worlds.economy.builtin_components.tax import PeriodicBracketTax
from gridfolk.worlds.economy.builtin_scenarios import views
from gridfolk.worlds.economy.builtin_scenarios.regrowth import regrow
from gridfolk.worlds.economy.builtin_scenarios.utility import USES_UTILITIES, Preferences, UtilityScenario
from gridfolk.worlds.economy.runtime.layout import FieldSpec, FieldSpecs

GOODS = ("Wood", "Stone")


class WoodAndStoneOptions(Settings):
    planner_gets_spatial_info: bool = Field(True, description="the planner sees the map and agents' places")
    full_observability: bool = Field(False, description="agents see the whole map, not a window")
    mobile_agent_observation_range: Whole = Field(5, ge=0, le=MAX_MAP_SIDE, description="the window's radius")
    starting_agent_coin: Amount = Field(0, description="each agent's Coin at reset")
    isoelastic_eta: Share = Field(0.23, description="the curvature of utility in Coin")
    energy_cost: Amount = Field(0.21, description="the utility that a unit of Labor costs")
    energy_warmup_constant: Amount = Field(0, description="K: Labor costs 1 - exp(-x / K) of that; 0 is off")
    energy_warmup_method: Literal["decay", "auto"] = Field(
        "decay", description="x counts episodes (`decay`) or steps with a positive mean reward (`auto`)"
    )
    planner_reward_type: Literal[
        "coin_eq_times_productivity", "inv_income_weighted_coin_endowments", "inv_income_weighted_utility"
    ] = Field("coin_eq_times_productivity", description="or one of the two `inv_income_weighted_` functions")
    mixing_weight_gini_vs_coin: Share = Field(0.0, description="1 makes the first of those ignore equality")
    anticipate_taxes: bool = Field(
        False, description="rewards count a tax as it falls due, not on tax day; an episode's sum is the same"
    )

    def warn_of_unused(self) -> None:
        off = not self.energy_warmup_constant
        warn_of_unused(self, ["energy_warmup_method"], off, "while energy_warmup_constant is 0")
        warn_of_unused(self, ["energy_warmup_constant"], not self.energy_cost, "while energy_cost is 0")
        welfare = self.planner_reward_type
        mixed = welfare == "coin_eq_times_productivity"
        warn_of_unused(self, ["mixing_weight_gini_vs_coin"], not mixed, f"with planner_reward_type {welfare}")


class WoodAndStone(UtilityScenario):
    required_entities = list(GOODS)
    _arguments: ClassVar[type[Settings]] = WoodAndStoneOptions
    _compact_omits = ("map", "idx_map")
    _relies_on = {
        **{method: (*helpers, "energy_weight") for method, helpers in USES_UTILITIES.items()},
        "scenario_metrics": ("energy_weight",),
    }

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        (height, width), channel = self.world_size, self.world.maps.channel
        if self.n_agents > height * width:
            raise InputError(f"{self.n_agents} agents do not fit on a {height} x {width} map", ["n_agents"])
        if self.anticipate_taxes:
            self._check_anticipation()
        self._channels = np.array([(channel(good), channel(source_block(good))) for good in GOODS], np.int64)
        # Each good's source cells, as row * width + col. They are listed anew when `map_edited` is set.
        self.world.declare_array("sources", (len(GOODS), height * width), np.int32)
        self.world.declare_array("source_count", (len(GOODS),), np.int32)
        self.world.declare_array("highest_health", (len(GOODS),))
        self.world._per_episode |= {"sources", "source_count", "highest_health"}

    @abstractmethod
    def _regrowth(self) -> list[tuple[float, int, float]]:
        """The weight, halfwidth and maximum health of each of `GOODS`."""

    def _lay_out(self, state: Arrays, rows: Rows, sources: Array, water: Array | None = None) -> None:
        """Clear the map, and place bool (goods, H, W) sources, which may have a first axis of worlds."""
        state.layers[rows], state.owners[rows], state.map_edited[rows] = 0, NO_OWNER, True
        for good, channels in enumerate(self._channels):
            for channel in channels:
                state.layers[rows, :, :, channel] = sources[..., good, :, :]
        if water is not None:
            state.layers[rows, :, :, self.world.maps.channel("Water")] = water

    def _terrain(self, state: Arrays) -> tuple[Array, Array, Array, Array, Array]:
        return state.rng, state.layers, state.owners, state.loc, self.world._layers.solid

    def _require_room(self, placed: bool) -> None:
        if not placed:
            raise InputError(f"the map has no free cell for all {self.n_agents} agents", ["n_agents"])

    def reset_agent_states_batch(self, state: Arrays, rows: Rows) -> None:
        run_kernels(self, WoodAndStone._starting_hands, state, rows)
        self._require_room(_scatter_agents(rows, *self._terrain(state)))

    def _starting_hands(self, state: Any) -> Kernels:
        yield self._emptying_hands(float(self.starting_agent_coin))

    def scenario_step_kernels(self, state: Any) -> Kernels:
        yield Compiled(regrow, channels=self._channels, rules=np.array(self._regrowth(), np.float64))

    def _preferences(self) -> Preferences:
        return Preferences(True, float(self.isoelastic_eta), float(self.energy_cost))

    def _taxes(self) -> list[PeriodicBracketTax]:
        return [component for component in self.components if isinstance(component, PeriodicBracketTax)]

    def _check_anticipation(self) -> None:
        taxes, key = self._taxes(), ["anticipate_taxes"]
        if len(taxes) != 1 or not is_built_in(taxes[0], "component_step"):
            raise InputError("needs one PeriodicBracketTax among the components, with its own rules", key)
        if self.energy_warmup_constant and self.energy_warmup_method == "auto":
            raise InputError("would change the rewards that energy_warmup_method: auto counts", key)
        if taxes[0].disable_taxes or taxes[0].period > self.episode_length:
            warnings.warn("anticipate_taxes has no effect while no tax is collected", stacklevel=1)

    def _counting_coin(self, state: Any) -> Kernels:
        yield from super()._counting_coin(state)
        if self.anticipate_taxes:
            yield self._taxes()[0]._anticipating(self.episode_length)

    @property
    def energy_weight(self) -> float:
        """The share of `energy_cost` that Labor costs at this point of the warm-up."""
        self.world._sync.write_back()
        self._weigh_labor(self.world.arrays, ONE_ROW)
        return self.world.arrays.labor_weight.item()

    def _weighing_labor(self, state: Any) -> Kernels:
        progress = "completions" if self.energy_warmup_method == "decay" else "rewarding_steps"
        yield Compiled(
            _warm_up, progress=progress, constant=float(self.energy_warmup_constant), weight="labor_weight"
        )

    def _weigh_own_labor(self) -> None:
        self.world.arrays.labor_weight[0] = self.energy_weight

    def observation_fields(self, compact: bool) -> FieldSpecs:
        layers, side = self.world._layers, 2 * self.mobile_agent_observation_range + 1
        planes = len(layers.private) + 1

        def maps(channels: int, *size: int) -> dict[str, FieldSpec]:
            both = {
                "map": FieldSpec((channels, *size), channel_last=True),
                "idx_map": FieldSpec((planes, *size), np.int16),
            }
            return {} if compact else both

        held = {f"inventory-{resource}": FieldSpec() for resource in self.resources}
        place, whole = (
            {"loc-row": FieldSpec(), "loc-col": FieldSpec()},
            maps(len(layers.listed), *self.world_size),
        )
        spatial = self.planner_gets_spatial_info
        planner = {**held, **(whole if spatial else {})}
        if self.full_observability:
            return {AGENTS: {**held, **whole}, PLANNER: planner}
        window = maps(layers.depth, side, side)
        return {
            AGENTS: {**held, **place, **window},
            PLANNER: planner,
            PLANNER_VIEWS: held | (place if spatial else {}),
        }

    def generate_observations_kernels(self, state: Any) -> Kernels:
        layers, (count, height, width, depth) = state.layers, state.layers.shape
        yield Compiled(views.observe_holdings, scale=float(self.inv_scale), height=height, width=width)
        for receiver in (receiver for receiver in (AGENTS, PLANNER) if f"{receiver}.map" in state):
            maps = state[f"{receiver}.map"]
            observers, windowed = maps.shape[1], maps.shape[-1] == depth
            if windowed:
                yield Compiled(
                    views.observe_layers,
                    layers=layers.reshape(count, -1),
                    windows=maps.reshape(count, observers, -1),
                    flags=views.on_map_flags(maps.shape[2], depth),
                    size=(height, width, depth),
                )
            else:
                cells = maps.reshape(count, observers, height * width, -1)
                yield Compiled(views.observe_whole_map, layers=layers.reshape(count, -1, depth), maps=cells)
            yield Compiled(
                views.observe_indices,
                maps=f"{receiver}.idx_map",
                windowed=windowed,
                mobile=receiver == AGENTS,
            )

    def scenario_metrics(self) -> dict[str, float]:
        self._weigh_own_labor()
        return first_world(self, on_arrays(self.world, self._measure))

    def scenario_metrics_batch(self, state: Arrays, rows: Rows) -> dict[str, Array]:
        self._weigh_labor(state, rows)
        return self._measure(state, rows)

    def _measure(self, state: Arrays, rows: Rows) -> dict[str, Array]:
        metrics = self._social_metrics(state, rows)
        held, endogenous, utility = (
            state.inventory[rows] + state.escrow[rows],
            state.endogenous[rows],
            state.utility[rows],
        )
        for line, agent in enumerate(self.all_agents):
            metrics |= {
                f"endow/{agent.idx}/{name}": held[:, line, k] for k, name in enumerate(self.resources)
            }
            if line < self.n_agents:
                metrics |= {
                    f"endogenous/{line}/{name}": endogenous[:, line, k]
                    for k, name in enumerate(self.endogenous)
                }
            metrics[f"util/{agent.idx}"] = utility[:, line]
        metrics["labor/weighted_cost"] = self.energy_cost * state.labor_weight[rows]
        metrics["labor/warmup_integrator"] = state.rewarding_steps[rows]
        return metrics


@kernel(vectorize=False)
def _warm_up(rows: Rows, progress: Array, constant: float, weight: Array) -> None:
    for world in rows:
        weight[world] = 1 - np.exp(-progress[world] / constant) if constant else 1.0


@kernel(vectorize=False)
def _scatter_agents(rows: Rows, rng: Array, layers: Array, owners: Array, loc: Array, solid: Array) -> bool:
    for world in rows:
        stream, places = rng[world : world + 1], loc[world]
        for agent in range(len(places)):
            row, col = random_open_cell(
                stream, layers[world], owners[world], places, solid, agent, 0, layers.shape[1]
            )
            if row == OFF_MAP:
                return False
            places[agent, ROW], places[agent, COL] = row, col
    return True
