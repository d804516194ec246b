"""Moving about, and picking up what lies on the ground."""

from typing import Any, Literal

import numpy as np
from pydantic import Field

from gridfolk._base.settings import Settings
from gridfolk.engine import Array, Arrays, Compiled, Rows, kernel, on_grid, random_order, random_uniform
from gridfolk.worlds.economy.api.agents import PLANNER_CLASS
from gridfolk.worlds.economy.api.built_in import BuiltInComponent
from gridfolk.worlds.economy.api.component import component_registry
from gridfolk.worlds.economy.api.contract import AGENTS
from gridfolk.worlds.economy.api.module import Kernels
from gridfolk.worlds.economy.api.options import Amount
from gridfolk.worlds.economy.api.terrain import COL, ROW, can_occupy, open_cells
from gridfolk.worlds.economy.api.world import FIRST_GATHERED
from gridfolk.worlds.economy.builtin_components.skills import NO_SKILL, SKILL_DISTRIBUTIONS, draw_skill
from gridfolk.worlds.economy.runtime.layout import FieldSpec, FieldSpecs, observe_field

MOVES = ("left", "right", "up", "down")
ROW_MOVE = np.array([0, 0, -1, 1])
COL_MOVE = np.array([-1, 1, 0, 0])


class GatherOptions(Settings):
    move_labor: Amount = Field(1.0, description="Labor for a move")
    collect_labor: Amount = Field(1.0, description="Labor for picking something up")
    skill_dist: Literal["none", "pareto", "lognormal"] = Field(
        "none", description="how `bonus_gather_prob` is drawn: `none`, `pareto` or `lognormal`"
    )


@component_registry.add
class Gather(BuiltInComponent):
    """Actions 1 to 4 move left, right, up and down. Moved or not, an agent collects from its cell."""

    name = "Gather"
    required_entities = ["Coin", "House", "Labor"]
    _arguments = GatherOptions
    _log_names = ("gathers",)
    _fields = {"bonus_gather_prob": 0.0}

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        # What each agent picked up in this step.
        self.declare_arrays(gathered=((self.n_agents, len(self.world._layers.on_map)), np.int8))

    def get_n_actions(self, agent_cls_name: str) -> int | None:
        return None if agent_cls_name == PLANNER_CLASS else len(MOVES)

    def additional_reset_steps_kernels(self, state: Any) -> Kernels:
        yield Compiled(
            _draw_bonus, bonus="bonus_gather_prob", distribution=SKILL_DISTRIBUTIONS.index(self.skill_dist)
        )

    def component_step_kernels(self, state: Any) -> Kernels:
        yield Compiled(
            _gather,
            bonus="bonus_gather_prob",
            pickups=self.world._layers.pickups,
            move_labor=float(self.move_labor),
            collect_labor=float(self.collect_labor),
        )

    def dense_log_entry(self, state: Arrays) -> list[dict[str, Any]]:
        gathered, names = state.gathered[0].tolist(), self.world._layers.on_map
        if not any(map(any, gathered)):
            return []
        return [
            {"agent": agent, "resource": names[kind], "n": count, "loc": state.loc[0, agent].tolist()}
            for agent in state.turn_order[0].tolist()
            for kind, count in enumerate(gathered[agent])
            if count
        ]

    def observation_fields(self, compact: bool) -> FieldSpecs:
        return {AGENTS: {"bonus_gather_prob": FieldSpec()}}

    def generate_observations_kernels(self, state: Any) -> Kernels:
        yield Compiled(observe_field, values="bonus_gather_prob", unit=1.0, column=state.agent_at[0])

    def generate_masks_kernels(self, state: Any) -> Kernels:
        yield _allow_moves


@kernel(vectorize=False)
def _draw_bonus(rows: Rows, rng: Array, bonus: Array, distribution: int) -> None:
    for world in rows:
        for agent in range(bonus.shape[1]):
            skill = (
                0.0 if distribution == NO_SKILL else draw_skill(rng, world, distribution, 3.0, -2.022, 0.938)
            )
            bonus[world, agent] = min(2.0, skill) / 2


@kernel(inline=True)
def _beside(place: Array, move: int) -> tuple[int, int]:
    return place[ROW] + ROW_MOVE[move], place[COL] + COL_MOVE[move]


@kernel(vectorize=False)
def _gather(
    rows: Rows,
    rng: Array,
    turn_order: Array,
    layers: Array,
    owners: Array,
    loc: Array,
    solid: Array,
    choice: Array,
    column: int,
    endogenous: Array,
    labor: int,
    move_labor: float,
    inventory: Array,
    bonus: Array,
    gathered: Array,
    agent_labels: Array,
    pickups: Array,
    collect_labor: float,
    served: Array,
) -> None:
    for world in rows:
        random_order(rng, world, turn_order[world])
        for turn in range(loc.shape[1]):
            # As in its other callers, so that `can_occupy` is compiled once.
            agent: Any = np.int64(turn_order[world, turn])
            move, place = choice[world, agent, column] - 1, loc[world, agent]
            if 0 <= move < len(MOVES):
                row, col = _beside(place, move)
                if can_occupy(layers[world], owners[world], loc[world], solid, agent, row, col):
                    place[ROW], place[COL] = row, col
                    endogenous[world, agent, labor] += move_labor
            on_map = served[agent] & on_grid(place[ROW], place[COL], layers.shape[1], layers.shape[2])
            for kind in range(len(pickups)):
                channel, resource, count = pickups[kind, 0], pickups[kind, 1], 0
                if on_map and layers[world, place[ROW], place[COL], channel] >= 1:
                    count = 2 if random_uniform(rng, world) < bonus[world, agent] else 1
                    layers[world, place[ROW], place[COL], channel] -= 1
                    inventory[world, agent, resource] += count
                    endogenous[world, agent, labor] += collect_labor
                    agent_labels[world, agent, FIRST_GATHERED + resource] = True
                gathered[world, agent, kind] = count


@kernel(inline=True)
def open_moves(layers: Array, owners: Array, loc: Array, solid: Array, agent: int) -> int:
    """One bit for each of `MOVES` that the agent can make."""
    cells = (_beside(loc[agent], 0), _beside(loc[agent], 1), _beside(loc[agent], 2), _beside(loc[agent], 3))
    return open_cells(layers, owners, loc, solid, agent, cells)


@kernel(vectorize=False)
def _allow_moves(
    rows: Rows, layers: Array, owners: Array, loc: Array, solid: Array, mask: Array, start: int
) -> None:
    for world in rows:
        for agent in range(loc.shape[1]):
            moves = open_moves(layers[world], owners[world], loc[world], solid, agent)
            for move in range(len(MOVES)):
                mask[world, agent, start + move] = moves >> move & 1
