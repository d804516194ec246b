"""Working a number of hours at a wage that is one's skill."""

from typing import Any

import numpy as np
from pydantic import Field

from gridfolk._base.settings import Real, Settings
from gridfolk.engine import Array, Arrays, Calls, Rows, kernel
from gridfolk.worlds.economy.api.built_in import BuiltInComponent
from gridfolk.worlds.economy.api.component import component_registry
from gridfolk.worlds.economy.api.contract import AGENTS
from gridfolk.worlds.economy.api.options import Amount
from gridfolk.worlds.economy.builtin_components.skills import ranked_multipliers
from gridfolk.worlds.economy.runtime.layout import FieldSpec, FieldSpecs, OutputBuffers, observe_field

MOST_HOURS = 100


class LaborOptions(Settings):
    mask_first_step: bool = Field(True, description="mask all work at reset, so that the planner moves first")
    payment_max_skill_multiplier: Amount = Field(3, ge=1, description="the highest possible skill")
    pareto_param: Real = Field(4.0, gt=0, description="the shape of the skill distribution")


@component_registry.add
class SimpleLabor(BuiltInComponent):
    """Action h sets Labor to h hours, and adds h times `state["skill"]` to Coin and `production`."""

    name = "SimpleLabor"
    required_entities = ["Coin", "Labor"]
    _arguments = LaborOptions
    _fields = {"skill": 0, "production": 0}

    def _actions(self) -> Any:
        return MOST_HOURS

    def additional_reset_steps_batch(self, state: Arrays, rows: Rows) -> None:
        ranked = ranked_multipliers(self.n_agents, self.payment_max_skill_multiplier, self.pareto_param)
        state.skill[rows] = np.array(ranked)

    def _stepping(self, state: Arrays) -> Calls:
        pay = (state.skill, state.production, state.inventory, self.world._coin)
        yield (_work, state.choice, self._column, *pay, state.endogenous, self.world._labor)

    def _observed(self, compact: bool) -> FieldSpecs:
        return {AGENTS: {"skill": FieldSpec()}}

    def _observing(self, state: Arrays, target: OutputBuffers) -> Calls:
        highest = float(self.payment_max_skill_multiplier)
        yield (observe_field, state.skill, highest, target.agents, target.agent_at[0])

    def _allowing(self, state: Arrays, mask: Array, starts: Array) -> Calls:
        yield (_allow_work, state.step_count, bool(self.mask_first_step), mask, self.n_agents, starts[0])


@kernel(vectorize=False)
def _work(
    rows: Rows,
    choice: Array,
    column: int,
    skill: Array,
    production: Array,
    inventory: Array,
    coin: int,
    endogenous: Array,
    labor: int,
) -> None:
    for world in rows:
        for agent in range(skill.shape[1]):
            hours = choice[world, agent, column]
            if 0 < hours <= MOST_HOURS:
                endogenous[world, agent, labor] = hours
                production[world, agent] += hours * skill[world, agent]
                inventory[world, agent, coin] += hours * skill[world, agent]


@kernel(vectorize=False)
def _allow_work(rows: Rows, step_count: Array, waits: bool, mask: Array, n: int, start: int) -> None:
    for world in rows:
        allowed = not (waits and step_count[world] == 0)
        for agent in range(n):
            own = mask[world, agent, start:]
            for hours in range(MOST_HOURS):
                own[hours] = allowed
