"""The textbook setting of optimal taxation: the planner sets rates, and then agents choose their hours."""

import inspect
from typing import Any, Literal

from pydantic import Field

from gridfolk._base.errors import InputError
from gridfolk._base.settings import Real, Settings
from gridfolk.engine import Array, Arrays, Compiled, Rows, kernel, warn_of_unused
from gridfolk.worlds.economy.api.contract import AGENTS, PLANNER
from gridfolk.worlds.economy.api.environment import scenario_registry
from gridfolk.worlds.economy.api.module import Kernels
from gridfolk.worlds.economy.api.options import Amount, Share
from gridfolk.worlds.economy.builtin_scenarios.utility import Preferences, UtilityScenario
from gridfolk.worlds.economy.runtime.layout import FieldSpec, FieldSpecs
from gridfolk.worlds.economy.welfare import gini

_PRODUCTIVITY_UNIT = 1000


class OneStepOptions(Settings):
    agent_reward_type: Literal["coin_minus_labor_cost", "isoelastic_coin_minus_labor"] = Field(
        "coin_minus_labor_cost", description="or `isoelastic_coin_minus_labor`"
    )
    isoelastic_eta: Share = Field(0.23, description="the curvature of isoelastic utility")
    labor_exponent: Real = Field(2.0, gt=1, description="for `coin_minus_labor_cost`")
    labor_cost: Amount = Field(1.0, description="the coefficient of labor in utility")
    planner_reward_type: Literal["inv_income_weighted_utility", "coin_eq_times_productivity"] = Field(
        "inv_income_weighted_utility", description="or `coin_eq_times_productivity`"
    )
    mixing_weight_gini_vs_coin: Share = Field(0, description="1 makes the latter ignore equality")

    def warn_of_unused(self) -> None:
        unused = "isoelastic_eta" if self.agent_reward_type == "coin_minus_labor_cost" else "labor_exponent"
        warn_of_unused(self, [unused], True, f"with agent_reward_type {self.agent_reward_type}")
        welfare = self.planner_reward_type
        mixed = welfare == "coin_eq_times_productivity"
        warn_of_unused(self, ["mixing_weight_gini_vs_coin"], not mixed, f"with planner_reward_type {welfare}")


@scenario_registry.add
class OneStepEconomy(UtilityScenario):
    """No map. Meant for `SimpleLabor` and `PeriodicBracketTax(period=2)`, over two steps."""

    name = "one-step-economy"
    required_entities = ["Coin"]
    _arguments = OneStepOptions
    _weighted_by = "production"

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if not any("production" in agent.state for agent in self.world.agents):
            raise InputError(
                "one must supply the state field 'production', as SimpleLabor does", ["components"]
            )
        self.world.declare_field("production")

    def _preferences(self) -> Preferences:
        isoelastic = self.agent_reward_type == "isoelastic_coin_minus_labor"
        parameter = self.isoelastic_eta if isoelastic else self.labor_exponent
        return Preferences(isoelastic, float(parameter), float(self.labor_cost))

    def get_current_optimization_metrics(
        self,
        agents: Any = None,
        isoelastic_eta: float | None = None,
        labor_exponent: float | None = None,
        labor_coefficient: float | None = None,
    ) -> dict[Any, float]:
        """With AI Economist's arguments, which stand in for the scenario's own settings."""
        if agents is not None and list(agents) != self.world.agents:
            raise InputError("must be all of world.agents", ["agents"])
        given = {
            "isoelastic_eta": isoelastic_eta,
            "labor_exponent": labor_exponent,
            "labor_cost": labor_coefficient,
        }
        usual = {name: getattr(self, name) for name in given}
        vars(self).update({name: value for name, value in given.items() if value is not None})
        try:
            return super().get_current_optimization_metrics()
        finally:
            vars(self).update(usual)

    def _ask_for_utilities(self, *args: Any, **kwargs: Any) -> list[float]:
        if not inspect.signature(self.get_current_optimization_metrics).parameters:
            return super()._ask_for_utilities()
        return super()._ask_for_utilities(
            self.world.agents,
            isoelastic_eta=self.isoelastic_eta,
            labor_exponent=self.labor_exponent,
            labor_coefficient=self.labor_cost,
        )

    def reset_starting_layout_batch(self, state: Arrays, rows: Rows) -> None:
        pass

    def reset_agent_states_kernels(self, state: Any) -> Kernels:
        yield self._emptying_hands(0.0)

    def observation_fields(self, compact: bool) -> FieldSpecs:
        return {
            AGENTS: {},
            PLANNER: {"equality": FieldSpec(), "normalized_per_capita_productivity": FieldSpec()},
        }

    def generate_observations_kernels(self, state: Any) -> Kernels:
        yield Compiled(_observe_society, at="planner_at")

    def scenario_metrics_batch(self, state: Arrays, rows: Rows) -> dict[str, Array]:
        metrics = self._social_metrics(state, rows)
        del metrics["social_welfare/inv_income_weighted_coin_endow"]
        held, utility = state.inventory[rows] + state.escrow[rows], state.utility[rows]
        for index, resource in enumerate(self.resources):
            metrics[f"endow/avg_agent/{resource}"] = held[:, :-1, index].mean(axis=1)
            metrics[f"endow/p/{resource}"] = held[:, -1, index]
        for index, name in enumerate(self.endogenous):
            metrics[f"endogenous/avg_agent/{name}"] = state.endogenous[rows, :, index].mean(axis=1)
        return {**metrics, "util/avg_agent": utility[:, :-1].mean(axis=1), "util/p": utility[:, -1]}


@kernel(vectorize=False)
def _observe_society(
    rows: Rows, inventory: Array, escrow: Array, coin: int, coin_held: Array, planner: Array, at: Array
) -> None:
    for world in rows:
        held = coin_held[world]
        for agent in range(len(held)):
            held[agent] = inventory[world, agent, coin] + escrow[world, agent, coin]
        planner[world, at[0]] = 1 - gini(held)
        planner[world, at[1]] = held.sum() / len(held) / _PRODUCTIVITY_UNIT
