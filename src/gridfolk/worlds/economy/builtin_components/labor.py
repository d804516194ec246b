"""Working a number of hours at a wage that is one's skill."""

from typing import Any

import numpy as np
from pydantic import Field

from gridfolk._base.settings import Real, Settings
from gridfolk.engine import Array, Arrays, Compiled, Rows, kernel
from gridfolk.worlds.economy.api.agents import PLANNER_CLASS
from gridfolk.worlds.economy.api.built_in import BuiltInComponent
from gridfolk.worlds.economy.api.component import component_registry
from gridfolk.worlds.economy.api.contract import AGENTS
from gridfolk.worlds.economy.api.module import Kernels
from gridfolk.worlds.economy.api.options import Amount
from gridfolk.worlds.economy.builtin_components.skills import ranked_multipliers
from gridfolk.worlds.economy.runtime.layout import FieldSpec, FieldSpecs, observe_field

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

    def get_n_actions(self, agent_cls_name: str) -> int | None:
        return None if agent_cls_name == PLANNER_CLASS else MOST_HOURS

    def additional_reset_steps_batch(self, state: Arrays, rows: Rows) -> None:
        served, shape = (
            np.flatnonzero(self._served_mask()),
            (self.payment_max_skill_multiplier, self.pareto_param),
        )
        state.skill[np.ix_(rows, served)] = ranked_multipliers(len(served), *shape)

    def component_step_kernels(self, state: Any) -> Kernels:
        yield _work

    def observation_fields(self, compact: bool) -> FieldSpecs:
        return {AGENTS: {"skill": FieldSpec()}}

    def generate_observations_kernels(self, state: Any) -> Kernels:
        highest = float(self.payment_max_skill_multiplier)
        yield Compiled(observe_field, values="skill", unit=highest, column=state.agent_at[0])

    def generate_masks_kernels(self, state: Any) -> Kernels:
        yield Compiled(_allow_work, waits=bool(self.mask_first_step))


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
            allowed_hours = mask[world, agent, start:]
            for hours in range(MOST_HOURS):
                allowed_hours[hours] = allowed
