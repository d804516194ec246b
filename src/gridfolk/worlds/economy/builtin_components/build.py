"""Turning resources into houses, for pay."""

from functools import partial
from typing import Any, Literal

import numpy as np
from pydantic import Field

from gridfolk._base.errors import UnknownNameError, suggest
from gridfolk._base.settings import Settings
from gridfolk.engine import (
    Array,
    Arrays,
    Compiled,
    Rows,
    kernel,
    on_grid,
    random_order,
    warn_of_unused,
)
from gridfolk.worlds.economy.api.agents import PLANNER_CLASS, BaseAgent
from gridfolk.worlds.economy.api.built_in import BuiltInComponent
from gridfolk.worlds.economy.api.component import component_registry
from gridfolk.worlds.economy.api.contract import AGENTS
from gridfolk.worlds.economy.api.entities import HOUSE
from gridfolk.worlds.economy.api.module import Kernels, first_world, on_arrays, run_on_world
from gridfolk.worlds.economy.api.options import Amount
from gridfolk.worlds.economy.api.terrain import COL, ROW
from gridfolk.worlds.economy.api.world import BUILT
from gridfolk.worlds.economy.builtin_components.skills import (
    NO_SKILL,
    SKILL_DISTRIBUTIONS,
    draw_skill,
    pay_multiplier,
)
from gridfolk.worlds.economy.runtime.layout import FieldSpec, FieldSpecs, observe_field

SKILL_SHAPE = 4.0
_EVERYONE = -1


class BuildOptions(Settings):
    payment: Amount = Field(10, description="Coin for a house, at the lowest skill")
    payment_max_skill_multiplier: Amount = Field(1, ge=1, description="the most that skill multiplies it by")
    skill_dist: Literal["none", "pareto", "lognormal"] = Field(
        "none", description="how `build_skill` is drawn: `none`, `pareto` or `lognormal`"
    )
    build_labor: Amount = Field(10.0, description="Labor for a house")

    def warn_of_unused(self) -> None:
        warn_of_unused(
            self, ["payment_max_skill_multiplier"], self.skill_dist == "none", "with skill_dist none"
        )


@component_registry.add
class Build(BuiltInComponent):
    """One action: spend `resource_cost` on a house where one stands, and earn `state["build_payment"]`."""

    name = component_type = "Build"
    required_entities = ["Wood", "Stone", "Coin", "House", "Labor"]
    _arguments = BuildOptions
    _log_names = ("builds",)
    _fields = {"build_payment": 0.0, "build_skill": 1}
    _relies_on = {
        **dict.fromkeys(("component_step", "generate_masks"), ("agent_can_build",)),
        "get_metrics": ("component_step",),
    }

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.resource_cost = {"Wood": 1, "Stone": 1}
        # Who built in this step, and how often in this episode.
        self.declare_arrays(built=((self.n_agents,), bool), n_builds=((self.n_agents,), np.int64))

    def get_n_actions(self, agent_cls_name: str) -> int | None:
        return None if agent_cls_name == PLANNER_CLASS else 1

    def get_additional_state_fields(self, agent_cls_name: str) -> dict[str, Any]:
        return (
            {} if agent_cls_name == PLANNER_CLASS else {**self._fields, "build_payment": float(self.payment)}
        )

    def _cost(self) -> Array:
        for unknown in self.resource_cost.keys() - self.resources:
            raise UnknownNameError(
                f"{unknown!r} is no resource here; {suggest(unknown, self.resources)}", ["resource_cost"]
            )
        return np.array([self.resource_cost.get(name, 0) for name in self.resources], np.float64)

    def additional_reset_steps_kernels(self, state: Any) -> Kernels:
        distribution, highest = (
            SKILL_DISTRIBUTIONS.index(self.skill_dist),
            float(self.payment_max_skill_multiplier),
        )
        yield Compiled(_draw_skills, distribution=distribution, payment=float(self.payment), highest=highest)

    def agent_can_build(self, agent: BaseAgent) -> bool:
        """Whether it holds `resource_cost`, and stands on a cell with no resource and no landmark."""

        def decide(state: Arrays, rows: Rows) -> bool:
            return _can_build(
                state.layers[0], state.loc[0, agent.idx], state.inventory[0, agent.idx], self._cost()
            )

        return bool(on_arrays(self.world, decide))

    def component_step_kernels(self, state: Any, builder: int = _EVERYONE) -> Kernels:
        maps = self.world.maps
        yield Compiled(
            _build_houses,
            builder=builder,
            channel=maps.channel(HOUSE),
            plane=maps.plane(HOUSE),
            cost=self._cost(),
            build_labor=float(self.build_labor),
        )

    def component_step(self) -> None:
        """Agent by agent, for a subclass with its own `agent_can_build`."""
        self._own(self.world.arrays).built[0] = False
        for agent in self.world.get_random_order_agents():
            if agent.get_component_action(self.name) == 1 and self.agent_can_build(agent):
                run_on_world(self, Build.component_step_kernels, agent.idx)
        on_arrays(self.world, lambda state, rows: self._log_step())

    def dense_log_entry(self, state: Arrays) -> list[dict[str, Any]]:
        built = state.built[0].tolist()
        if not any(built):
            return []
        return [
            {
                "builder": agent,
                "loc": state.loc[0, agent].astype(int),
                "income": state.build_payment.item(0, agent),
            }
            for agent in state.turn_order[0].tolist()
            if built[agent]
        ]

    def observation_fields(self, compact: bool) -> FieldSpecs:
        return {AGENTS: {"build_payment": FieldSpec(), "build_skill": FieldSpec()}}

    def generate_observations_kernels(self, state: Any) -> Kernels:
        yield Compiled(
            observe_field, values="build_payment", unit=float(self.payment), column=state.agent_at[0]
        )
        yield Compiled(observe_field, values="build_skill", unit=1.0, column=state.agent_at[1])

    def generate_masks_kernels(self, state: Any) -> Kernels:
        yield Compiled(_allow_building, cost=self._cost())

    def generate_masks(self, completions: int = 0) -> dict[Any, Any]:
        builders = (agent for agent in self.world.agents if agent.has_component(self.name))
        return {agent.idx: np.array([self.agent_can_build(agent)], np.float32) for agent in builders}

    def get_metrics(self) -> dict[str, float]:
        """A subclass with its own `component_step` may have logged houses that no kernel counted."""
        builders = [event["builder"] for event in self._logged_with("builder")]
        counts = self._own(self.world.arrays).n_builds[0]
        counts[:] = np.maximum(counts, [builders.count(idx) for idx in range(self.n_agents)])
        return first_world(self, on_arrays(self.world, partial(Build.get_metrics_batch, self)))

    def _outcomes(self, state: Arrays, rows: Rows) -> dict[str, Array]:
        return {"houses": self._own(state).n_builds[rows]}

    def get_metrics_batch(self, state: Arrays, rows: Rows) -> dict[str, Array]:
        builds = self._own(state).n_builds[rows]
        houses = state.layers[rows, :, :, self.world.maps.channel(HOUSE)] > 0
        by_agent = {f"{agent}/n_builds": builds[:, agent] for agent in range(self.n_agents)}
        return {**by_agent, "total_builds": houses.sum(axis=(1, 2))}


@kernel(vectorize=False)
def _draw_skills(
    rows: Rows,
    rng: Array,
    build_skill: Array,
    build_payment: Array,
    n_builds: Array,
    distribution: int,
    payment: float,
    highest: float,
) -> None:
    for world in rows:
        skill, pay = build_skill[world], build_payment[world]
        for agent in range(len(skill)):
            skill[agent], pay[agent], n_builds[world, agent] = 1.0, payment, 0
            if distribution != NO_SKILL:
                skill[agent] = draw_skill(rng, world, distribution, SKILL_SHAPE, -1.0, 0.5)
                pay[agent] *= pay_multiplier(skill[agent], highest)


@kernel(inline=True, vectorize=False)
def _can_build(layers: Array, place: Array, inventory: Array, cost: Array) -> bool:
    for resource in range(len(cost)):
        if cost[resource] and inventory[resource] < cost[resource]:
            return False
    if not on_grid(place[ROW], place[COL], layers.shape[0], layers.shape[1]):
        return False
    for channel in range(layers.shape[2]):
        if layers[place[ROW], place[COL], channel] > 0:
            return False
    return True


@kernel(vectorize=False)
def _build_houses(
    rows: Rows,
    builder: int,
    rng: Array,
    turn_order: Array,
    choice: Array,
    column: int,
    layers: Array,
    owners: Array,
    loc: Array,
    channel: int,
    plane: int,
    inventory: Array,
    cost: Array,
    coin: int,
    build_payment: Array,
    endogenous: Array,
    labor: int,
    build_labor: float,
    built: Array,
    n_builds: Array,
    agent_labels: Array,
) -> None:
    """Let everyone build who wants to and can; or just `builder`, for whom that is already decided."""
    for world in rows:
        if builder == _EVERYONE:
            random_order(rng, world, turn_order[world])
        for turn in range(loc.shape[1] if builder == _EVERYONE else 1):
            agent = turn_order[world, turn] if builder == _EVERYONE else builder
            place, held = loc[world, agent], inventory[world, agent]
            if builder == _EVERYONE:
                builds = choice[world, agent, column] == 1 and _can_build(layers[world], place, held, cost)
            else:
                builds = on_grid(place[ROW], place[COL], layers.shape[1], layers.shape[2])
            built[world, agent] = builds
            if builds:
                for resource in range(len(cost)):
                    held[resource] -= cost[resource]
                layers[world, place[ROW], place[COL], channel] = 1
                owners[world, plane, place[ROW], place[COL]] = agent
                held[coin] += build_payment[world, agent]
                endogenous[world, agent, labor] += build_labor
                n_builds[world, agent] += 1
                agent_labels[world, agent, BUILT] = True


@kernel(vectorize=False)
def _allow_building(
    rows: Rows, layers: Array, loc: Array, inventory: Array, cost: Array, mask: Array, start: int
) -> None:
    for world in rows:
        for agent in range(loc.shape[1]):
            mask[world, agent, start] = _can_build(
                layers[world], loc[world, agent], inventory[world, agent], cost
            )
