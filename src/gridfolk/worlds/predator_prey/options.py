"""The options of `PredatorPrey-v0`, and the agents that they ask for."""

import re
from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, model_validator

from gridfolk._base.errors import InputError
from gridfolk._base.limits import MAX_AGENTS, MAX_HORIZON, MAX_MAP_SIDE
from gridfolk._base.settings import Real, Settings, Whole
from gridfolk.worlds.predator_prey.core.agent import Agent
from gridfolk.worlds.predator_prey.observations.radius import DEFAULT_RADIUS, MAX_RADIUS
from gridfolk.worlds.predator_prey.reset import obstacle_count
from gridfolk.worlds.predator_prey.rewards.kernels import BaseAmounts
from gridfolk.worlds.predator_prey.state import as_moves

SIDES = ("predator", "prey")
MAX_SPEED = MAX_MAP_SIDE


def _with_lower_case_side(agent_type: str) -> str:
    return re.sub("^(predator|prey)", lambda side: side[0].lower(), agent_type, flags=re.IGNORECASE)


Count = Annotated[Whole, Field(ge=1, le=MAX_AGENTS)]
Speed = Annotated[Whole, Field(ge=0, le=MAX_SPEED)]
Stamina = Annotated[Whole, Field(ge=0)]
Name = Annotated[str, Field(min_length=1, max_length=200)]
AgentType = Annotated[Name, AfterValidator(_with_lower_case_side)]


class Roster(Settings):
    predators: Count = Field(2, description="number of predators")
    prey: Count = Field(2, description="number of prey")
    predator_speed: Speed = Field(1, description="cells a step")
    prey_speed: Speed = Field(1, description="cells a step")
    predator_stamina: Stamina | None = Field(None, description="moves an episode, if any speed is above 1")
    prey_stamina: Stamina | None = Field(None, description="the same for prey; null means no limit")
    predator_prefix: Name = Field("predator", description="names are this, `_` and a number from 1")
    prey_prefix: Name = Field("prey", description="the same for prey")
    predator_type: AgentType = Field(
        "predator", description="the `agent_type`; one that starts with neither side's name makes bystanders"
    )
    prey_type: AgentType = Field("prey", description="the same for prey")

    def side(self, side: str) -> list[Agent]:
        """New agents for one of `SIDES`."""
        prefix, kind, speed, stamina = (
            getattr(self, f"{side}_{option}") for option in ("prefix", "type", "speed", "stamina")
        )
        count = self.predators if side == "predator" else self.prey
        agents = [Agent(kind, f"{side}_{number}", f"{prefix}_{number}") for number in range(1, count + 1)]
        for agent in agents:
            agent.agent_speed, agent.stamina = speed, as_moves(stamina)
        return agents

    def agents(self) -> list[Agent]:
        return [agent for side in SIDES for agent in self.side(side)]

    @model_validator(mode="after")
    def _distinct_and_few(self) -> Self:
        if self.predator_prefix == self.prey_prefix:
            raise InputError("must differ from the predators' prefix", ["prey_prefix"])
        if self.predators + self.prey > MAX_AGENTS:
            raise InputError(
                f"makes {self.predators + self.prey} agents; the limit is {MAX_AGENTS}", ["prey"]
            )
        return self


class ParamsBySide(Settings):
    predator: dict[str, Any] = Field(default_factory=dict)
    prey: dict[str, Any] = Field(default_factory=dict)


class _Board(Settings):
    size: Whole = Field(10, ge=2, le=MAX_MAP_SIDE, description="the side of the square grid")
    obstacle_percentage: Real = Field(10.0, ge=0, le=100, description="the share of cells with an obstacle")
    max_steps: Annotated[Whole, Field(ge=1, le=MAX_HORIZON)] | None = Field(
        500, description="the limit on sub-steps; null means none"
    )
    capture_threshold: Whole = Field(1, ge=1, le=MAX_HORIZON, description="captures that end an episode")
    allow_cell_sharing: bool = Field(True, description="agents of one side may stand on the same cell")
    block_agents_by_obstacles: bool = Field(True, description="obstacles stop moves; if not, they only cost")


class _Interface(Settings):
    observation: Name = Field(
        "local_radius",
        description="`local_radius`, `compact`, `default`, `local_only`, `absolute`, `relative` or a plug-in",
    )
    local_radius: Whole = Field(
        DEFAULT_RADIUS, ge=0, le=MAX_RADIUS, description="that observation's default `radius`"
    )
    observation_params: dict[str, Any] = Field(default_factory=dict, description="the observation's params")
    per_agent: ParamsBySide = Field(
        default_factory=lambda: ParamsBySide.parse({}),
        description="`{predator: ..., prey: ...}`: params that replace those for one side",
    )
    actions: Name = Field("discrete_5", description="`discrete_5`, `cross`, `speed_discrete_5` or a plug-in")
    action_params: dict[str, Any] = Field(default_factory=dict, description="the action space's params")


# Tables list the fields of the last base first.
class PredatorPreyOptions(BaseAmounts, _Interface, Roster, _Board):
    @property
    def obstacles(self) -> int:
        return obstacle_count(self.size, self.obstacle_percentage, self.predators + self.prey)

    @property
    def substeps(self) -> int:
        return max(self.predator_speed, self.prey_speed, 1)

    @model_validator(mode="after")
    def _agents_fit(self) -> Self:
        if (agents := self.predators + self.prey) > self.size**2:
            raise InputError(
                f"too many agents: {agents} do not fit on a {self.size}x{self.size} grid", ["size"]
            )
        return self
