"""Wood-and-stone worlds with a fixed map."""

import os
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import BeforeValidator, Field

from gridfolk._base.errors import InputError
from gridfolk._base.settings import Settings, Whole, section
from gridfolk.engine import Array, Arrays, Rows, kernel, random_order
from gridfolk.worlds.economy.api.environment import scenario_registry
from gridfolk.worlds.economy.api.options import Share
from gridfolk.worlds.economy.api.terrain import COL, OFF_MAP, ROW, nearest_open_cell, random_open_cell
from gridfolk.worlds.economy.builtin_components.build import SKILL_SHAPE, Build
from gridfolk.worlds.economy.builtin_components.skills import ranked_multipliers
from gridfolk.worlds.economy.builtin_scenarios.layouts import STONE, WATER, WOOD, load_layout
from gridfolk.worlds.economy.builtin_scenarios.wood_and_stone import GOODS, WoodAndStone

_CORNERS = ((False, True), (True, False), (False, False), (True, True))
"""For each quarter of the ranks, whether it starts at the bottom, and whether on the right."""
_Path = Annotated[
    str, BeforeValidator(lambda path: os.fspath(path) if isinstance(path, os.PathLike) else path)
]
_Ranks = Annotated[list[Whole], BeforeValidator(lambda ranks: [ranks] if np.isscalar(ranks) else ranks)]


class LayoutOptions(Settings):
    env_layout_file: _Path = Field(
        "quadrant_25x25_20each_30clump.txt", description="a bundled name or a path"
    )
    resource_regen_prob: Share = Field(0.01, description="a source's chance to regrow in a step")
    fixed_four_skill_and_loc: bool = Field(
        False, description="deal out fixed, ranked payments, each with its own corner to start in"
    )


class SplitOptions(Settings):
    water_row: Whole | None = Field(None, description="the row of water; by default the middle one")
    skill_rank_of_top_agents: _Ranks | None = Field(
        None, description="the ranks that start above the water; by default 0, the best paid"
    )


@scenario_registry.add
class LayoutFromFile(WoodAndStone):
    """The map comes from a file: `W` for wood, `S` for stone, `@` for water, and `;` after each row."""

    name = "layout_from_file/simple_wood_and_stone"
    required_entities = [*GOODS, "Water"]
    _arguments: ClassVar[type[Settings]] = LayoutOptions

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        with section("env_layout_file"):
            cells = load_layout(self.env_layout_file, *self.world_size)
        self._sources, self._water = np.stack([cells == WOOD, cells == STONE]), cells == WATER
        self._require_room(np.count_nonzero(~self._water) >= self.n_agents)
        if self.fixed_four_skill_and_loc:
            self._ranked_payments("fixed_four_skill_and_loc")

    def _regrowth(self) -> list[tuple[float, int, float]]:
        return [(self.resource_regen_prob, 0, 1)] * len(GOODS)

    def _ranked_payments(self, purpose: str) -> Array:
        """The expected payments of n builders, from the lowest."""
        build = next((component for component in self.components if isinstance(component, Build)), None)
        if build is None or build.skill_dist != "pareto":
            raise InputError(f"{purpose} needs Build with skill_dist 'pareto'", ["components"])
        return build.payment * np.array(
            ranked_multipliers(self.n_agents, build.payment_max_skill_multiplier, SKILL_SHAPE)
        )

    def reset_starting_layout_batch(self, state: Arrays, rows: Rows) -> None:
        self._lay_out(state, rows, self._sources, self._water)

    def _arrange(self, state: Arrays, rows: Rows) -> None:
        if self.fixed_four_skill_and_loc:
            self._deal(
                state, rows, self._ranked_payments("fixed_four_skill_and_loc"), self._corner_cells(), False
            )

    def _deal(self, state: Arrays, rows: Rows, payments: Array, starts: Array, at_random: bool) -> None:
        ranks = (state.turn_order, state.build_payment, payments, starts)
        self._require_room(_deal_ranks(rows, *self._terrain(state), *ranks, at_random))

    def _corner_cells(self) -> Array:
        (height, width), cells = self.world_size, []
        groups = [4 * rank // self.n_agents for rank in range(self.n_agents)]
        for rank, group in enumerate(groups):
            (down, across), (bottom, right) = divmod(rank - groups.index(group), 4), _CORNERS[group]
            cells.append((height - 1 - down if bottom else down, width - 1 - across if right else across))
        return np.array(cells, np.int64)


@scenario_registry.add
class SplitLayout(LayoutFromFile):
    """A row of water parts the map, and chosen skill ranks start above it."""

    name = "split_layout/simple_wood_and_stone"
    _arguments = SplitOptions

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        height, n = self.world_size[0], self.n_agents
        if self.fixed_four_skill_and_loc:
            raise InputError(
                "must be false in split_layout, which places agents itself", ["fixed_four_skill_and_loc"]
            )
        self._ranked_payments("split_layout")
        self.water_row: int = height // 2 if self.water_row is None else self.water_row
        if not 0 < self.water_row < height - 1:
            raise InputError(
                f"must lie strictly between 0 and {height - 1}, not {self.water_row}", ["water_row"]
            )
        above = [0] if self.skill_rank_of_top_agents is None else self.skill_rank_of_top_agents
        if not set() < set(above) < set(range(n)):
            raise InputError(
                f"must name some but not all of 0 to {n - 1}, not {above}", ["skill_rank_of_top_agents"]
            )
        self.skill_rank_of_top_agents: list[int] = above
        self._sources[:, self.water_row], self._water[self.water_row] = False, True

    def _arrange(self, state: Arrays, rows: Rows) -> None:
        above, below = (0, self.water_row), (self.water_row + 1, self.world_size[0])
        bands = [above if rank in self.skill_rank_of_top_agents else below for rank in range(self.n_agents)]
        best_first = self._ranked_payments("split_layout")[::-1].copy()
        self._deal(state, rows, best_first, np.array(bands, np.int64), True)


@kernel(vectorize=False)
def _deal_ranks(
    rows: Rows,
    rng: Array,
    layers: Array,
    owners: Array,
    loc: Array,
    solid: Array,
    order: Array,
    payment: Array,
    payments: Array,
    starts: Array,
    at_random: bool,
) -> bool:
    """Each rank starts at its cell in `starts`, or `at_random` between its two rows there."""
    for world in rows:
        places = loc[world]
        for agent in range(len(places)):
            places[agent, ROW] = places[agent, COL] = OFF_MAP
        random_order(rng, world, order[world])
        for rank in range(len(places)):
            ranked, first, second = np.int64(order[world, rank]), starts[rank, 0], starts[rank, 1]
            terrain: Any = (layers[world], owners[world], places, solid, ranked, first, second)
            if at_random:
                row, col = random_open_cell(rng[world : world + 1], *terrain)
            else:
                row, col = nearest_open_cell(*terrain)
            if row == OFF_MAP:
                return False
            places[ranked, ROW], places[ranked, COL], payment[world, ranked] = row, col, payments[rank]
    return True
