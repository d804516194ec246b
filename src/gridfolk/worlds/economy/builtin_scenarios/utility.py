"""The base of the built-in scenarios: everyone is paid the change in their utility."""

from abc import abstractmethod
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from gridfolk.engine import Array, Arrays, Compiled, Rows, kernel
from gridfolk.worlds.economy.api.agents import PLANNER_IDX
from gridfolk.worlds.economy.api.built_in import BuiltIn
from gridfolk.worlds.economy.api.contract import number_for_each
from gridfolk.worlds.economy.api.environment import BaseEnvironment
from gridfolk.worlds.economy.api.module import (
    Kernels,
    on_arrays,
    rewards_by_idx,
    rewards_from_kernels,
    run_kernels,
)
from gridfolk.worlds.economy.api.sync import Table
from gridfolk.worlds.economy.api.terrain import OFF_MAP
from gridfolk.worlds.economy.welfare import (
    equality_times_productivity,
    gini,
    inverse_income_mean,
    isoelastic_utility,
    quasilinear_utility,
)

WELFARE_TYPES = (
    "coin_eq_times_productivity",
    "inv_income_weighted_coin_endowments",
    "inv_income_weighted_utility",
)
_EQUALITY_TIMES_PRODUCTIVITY, _WEIGHTED_COIN, _WEIGHTED_UTILITY = range(3)
SOCIAL_METRICS = (
    "social/productivity",
    "social/equality",
    "social_welfare/coin_eq_times_productivity",
    "social_welfare/inv_income_weighted_coin_endow",
    "social_welfare/inv_income_weighted_utility",
)
USES_UTILITIES: dict[str, tuple[str, ...]] = dict.fromkeys(
    ("compute_reward", "additional_reset_steps"), ("get_current_optimization_metrics",)
)


class Preferences(NamedTuple):
    isoelastic: bool
    parameter: float
    """Eta if isoelastic, or else the exponent of labor."""
    labor_cost: float


class UtilityScenario(BuiltIn, BaseEnvironment):
    _relies_on = USES_UTILITIES
    _weighted_by = "coin_held"
    """The array whose inverse weights the planner's welfare."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        world, n = self.world, self.n_agents
        world.declare_array("utility", (n + 1,))
        world.declare_array("present_utility", (n + 1,))
        world.declare_array("coin_held", (n,))
        world.declare_array("labor_weight", fill=1)
        world.declare_array("rewarding_steps", (), np.int64)
        world._lasting.add("rewarding_steps")
        world._per_episode |= {"utility", "present_utility", "coin_held", "labor_weight"}
        self.curr_optimization_metric: dict[Any, float] = dict.fromkeys([*range(n), PLANNER_IDX], 0.0)
        """The utilities as they were at the last reward or reset."""
        world._sync.link(
            Table("utility", [self], "curr_optimization_metric", list(self.curr_optimization_metric))
        )

    @abstractmethod
    def _preferences(self) -> Preferences: ...

    def _weighing_labor(self, state: Any) -> Kernels:
        """Bring `labor_weight`, which scales the cost of labor, up to date."""
        yield from ()

    def _weigh_own_labor(self) -> None:
        """The same for one world, heeding what a subclass has overridden."""

    def _arrange(self, state: Arrays, rows: Rows) -> None:
        """What a reset does after the components' resets, and before utilities are recorded."""

    def _emptying_hands(self, coin: float) -> Compiled:
        return Compiled(_empty_hands, starting_coin=coin)

    def scenario_step_kernels(self, state: Any) -> Kernels:
        yield from ()

    def _counting_coin(self, state: Any) -> Kernels:
        """Write `coin_held`, which is what utilities count."""
        yield Compiled(_count_coin)

    def _evaluating(self, state: Any) -> Kernels:
        yield from self._counting_coin(state)
        yield Compiled(
            _evaluate,
            **self._preferences()._asdict(),
            welfare=WELFARE_TYPES.index(self.planner_reward_type),
            equality_weight=1 - float(self.mixing_weight_gini_vs_coin),
            incomes=self._weighted_by,
            utility="present_utility",
        )

    def _evaluate(self, state: Arrays, rows: Rows) -> Array:
        run_kernels(self, UtilityScenario._evaluating, state, rows)
        return state.present_utility

    def _weigh_labor(self, state: Arrays, rows: Rows) -> None:
        run_kernels(self, type(self)._weighing_labor, state, rows)

    def _paying(self, state: Any) -> Kernels:
        yield Compiled(_pay_changes, present="present_utility", paid="reward")

    def compute_reward_kernels(self, state: Any) -> Kernels:
        yield from self._weighing_labor(state)
        yield from self._evaluating(state)
        yield from self._paying(state)

    def get_current_optimization_metrics(self) -> dict[Any, float]:
        """The present utility of each agent and of the planner, by idx."""
        self._weigh_own_labor()
        return rewards_by_idx(self, on_arrays(self.world, self._evaluate))

    def _ask_for_utilities(self, *args: Any, **kwargs: Any) -> list[float]:
        returned, names = self.get_current_optimization_metrics(*args, **kwargs), list(self._driver.agents)
        return number_for_each(self, "get_current_optimization_metrics", returned, names)

    def additional_reset_steps(self) -> None:
        on_arrays(self.world, self._arrange)
        everyone = [agent.idx for agent in self.all_agents]
        self.curr_optimization_metric = dict(zip(everyone, self._ask_for_utilities(), strict=True))

    def additional_reset_steps_batch(self, state: Arrays, rows: Rows) -> None:
        self._arrange(state, rows)
        self._weigh_labor(state, rows)
        state.utility[rows] = self._evaluate(state, rows)[rows]

    def compute_reward(self) -> dict[Any, float]:
        self.world.arrays.present_utility[0] = self._ask_for_utilities()
        return rewards_by_idx(
            self, on_arrays(self.world, partial(rewards_from_kernels, self, UtilityScenario._paying))
        )

    def _outcomes(self, state: Arrays, rows: Rows) -> dict[str, Array]:
        return {"utility": state.utility[rows, :-1]}

    def _social_metrics(self, state: Arrays, rows: Rows) -> dict[str, Array]:
        coin = np.ascontiguousarray(self.world._total_coin(state, rows))
        incomes = coin if self._weighted_by == "coin_held" else state[self._weighted_by][rows]
        measured = np.empty((len(SOCIAL_METRICS), len(rows)))
        measure_society(coin, incomes, state.utility[rows], measured)
        return dict(zip(SOCIAL_METRICS, measured, strict=True))


@kernel(vectorize=False)
def _empty_hands(
    rows: Rows,
    inventory: Array,
    escrow: Array,
    endogenous: Array,
    loc: Array,
    coin: int,
    starting_coin: float,
) -> None:
    n = loc.shape[1]
    for world in rows:
        for agent in range(n + 1):
            for resource in range(inventory.shape[2]):
                inventory[world, agent, resource] = escrow[world, agent, resource] = 0
        for agent in range(n):
            inventory[world, agent, coin] = starting_coin
            loc[world, agent, 0] = loc[world, agent, 1] = OFF_MAP
            for quantity in range(endogenous.shape[2]):
                endogenous[world, agent, quantity] = 0


@kernel(vectorize=False)
def _count_coin(rows: Rows, inventory: Array, escrow: Array, coin: int, coin_held: Array) -> None:
    for world in rows:
        for agent in range(coin_held.shape[1]):
            coin_held[world, agent] = inventory[world, agent, coin] + escrow[world, agent, coin]


@kernel(vectorize=False)
def _evaluate(
    rows: Rows,
    endogenous: Array,
    labor: int,
    coin_held: Array,
    isoelastic: bool,
    parameter: float,
    labor_cost: float,
    labor_weight: Array,
    welfare: int,
    equality_weight: float,
    incomes: Array,
    utility: Array,
) -> None:
    n = coin_held.shape[1]
    for world in rows:
        held, utilities, cost = coin_held[world], utility[world], labor_cost * labor_weight[world]
        for agent in range(n):
            if isoelastic:
                utilities[agent] = isoelastic_utility(
                    held[agent], endogenous[world, agent, labor], parameter, cost
                )
            else:
                utilities[agent] = quasilinear_utility(
                    held[agent], endogenous[world, agent, labor], parameter, cost
                )
        if welfare == _EQUALITY_TIMES_PRODUCTIVITY:
            utilities[n] = equality_times_productivity(held, equality_weight)
        else:
            utilities[n] = inverse_income_mean(
                incomes[world], held if welfare == _WEIGHTED_COIN else utilities
            )


@kernel(vectorize=False)
def _pay_changes(rows: Rows, utility: Array, present: Array, rewarding_steps: Array, paid: Array) -> None:
    n = utility.shape[1] - 1
    for world in rows:
        total = 0.0
        for agent in range(n + 1):
            change = present[world, agent] - utility[world, agent]
            utility[world, agent] = present[world, agent]
            total += change if agent < n else 0.0
            if agent < paid.shape[1]:
                paid[world, agent] += change
        rewarding_steps[world] += total > 0


@kernel(vectorize=False)
def measure_society(coin: Array, incomes: Array, utility: Array, measured: Array) -> None:
    for line in range(len(coin)):
        measured[0, line] = coin[line].sum()
        measured[1, line] = 1 - gini(coin[line])
        measured[2, line] = equality_times_productivity(coin[line], 1.0)
        measured[3, line] = inverse_income_mean(incomes[line], coin[line])
        measured[4, line] = inverse_income_mean(incomes[line], utility[line])
