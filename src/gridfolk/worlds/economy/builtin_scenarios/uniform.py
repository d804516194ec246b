"""Wood-and-stone worlds whose sources are drawn anew at each reset."""

import math
from collections.abc import Mapping
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import Field

from gridfolk._base.errors import InputError
from gridfolk._base.limits import MAX_MAP_SIDE
from gridfolk._base.settings import Real, Settings, Whole
from gridfolk.engine import Array, Arrays, Rows
from gridfolk.worlds.economy.api.contract import batch_array, method_error
from gridfolk.worlds.economy.api.environment import scenario_registry
from gridfolk.worlds.economy.api.module import ONE_ROW
from gridfolk.worlds.economy.api.options import Amount, Share
from gridfolk.worlds.economy.builtin_scenarios.clumps import STONE_ZONE, WOOD_ZONE, deal_zones, draw_sources
from gridfolk.worlds.economy.builtin_scenarios.wood_and_stone import GOODS, WoodAndStone

_GAPS = ((0.2, 0.35), (0.65, 0.8))
_Halfwidth = Annotated[Whole, Field(ge=0, le=3)]
_Health = Annotated[Real, Field(gt=0)]
_Partitions = Annotated[Whole, Field(ge=1, le=MAX_MAP_SIDE)]
_Zones = Annotated[Whole, Field(ge=0)]


class UniformOptions(Settings):
    starting_wood_coverage: Amount = Field(
        0.025, description="a share of the cells; from 1, a number of them"
    )
    wood_regen_halfwidth: _Halfwidth = Field(0, description="how far other sources count towards regrowth")
    wood_regen_weight: Share = Field(0.01, description="the chance to regrow, amid sources")
    wood_max_health: _Health = Field(1, description="the most that a cell holds")
    wood_clumpiness: Share = Field(0.35, description="the share of sources that grow beside others")
    starting_stone_coverage: Amount = Field(
        0.025, description="likewise; the two shares sum to less than 0.5"
    )
    stone_regen_halfwidth: _Halfwidth = Field(0, description="as for wood")
    stone_regen_weight: Share = Field(0.01, description="as for wood")
    stone_max_health: _Health = Field(1, description="as for wood")
    stone_clumpiness: Share = Field(0.5, description="as for wood")
    gradient_steepness: Real = Field(
        8, ge=1, description="how strongly sources keep to their side of the map"
    )
    checker_source_blocks: bool = Field(False, description="sources lie only where row + column is odd")


class ZoneOptions(Settings):
    num_partitions_row: _Partitions = Field(8, description="blocks from top to bottom")
    num_partitions_col: _Partitions = Field(8, description="blocks from left to right")
    num_wood_zones: _Zones = Field(6, description="blocks with wood only")
    num_stone_zones: _Zones = Field(6, description="blocks with stone only")
    num_wood_and_stone_zones: _Zones = Field(4, description="blocks with both")


@scenario_registry.add
class Uniform(WoodAndStone):
    """Stone lies towards the top, and wood towards the bottom."""

    name = "uniform/simple_wood_and_stone"
    _arguments: ClassVar[type[Settings]] = UniformOptions
    _relies_on = {**WoodAndStone._relies_on, "reset_starting_layout": ("make_source_prob_maps",)}

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if (covered := self._source_counts().sum() / math.prod(self.world_size)) >= 0.5:
            cause = (
                f"with starting_stone_coverage it covers {covered:.2f} of the map, and must stay below 0.5"
            )
            raise InputError(cause, ["starting_wood_coverage"])
        self.world.declare_array("source_weights", (len(GOODS), *self.world_size))
        self.world._per_episode.add("source_weights")

    def _source_counts(self) -> Array:
        coverage = np.array([self.starting_wood_coverage, self.starting_stone_coverage], np.float64)
        return np.where(coverage < 1, coverage * math.prod(self.world_size), coverage)

    def _regrowth(self) -> list[tuple[float, int, float]]:
        return [
            (self.wood_regen_weight, self.wood_regen_halfwidth, self.wood_max_health),
            (self.stone_regen_weight, self.stone_regen_halfwidth, self.stone_max_health),
        ]

    def _weigh_cells(self, state: Arrays, rows: Rows) -> None:
        # Only ratios count, and shares of the height cannot overflow.
        height = self.world_size[0]
        wood = (np.arange(height)[:, None] / max(1, height - 1)) ** self.gradient_steepness
        state.source_weights[rows] = np.stack([wood, wood[::-1]])

    def make_source_prob_maps(self) -> Mapping[str, Array]:
        """For Wood and for Stone, each cell's weight (H, W) in the draw of sources."""
        self._weigh_cells(self.world.arrays, ONE_ROW)
        return dict(zip(GOODS, self.world.arrays.source_weights[0].copy(), strict=True))

    def reset_starting_layout(self) -> None:
        method, weights = "make_source_prob_maps", self.make_source_prob_maps()
        if not isinstance(weights, Mapping) or not weights.keys() >= {*GOODS}:
            raise method_error(self, method, "must return a dict with the keys 'Wood' and 'Stone'")
        checked = [batch_array(self, method, good, weights[good], tuple(self.world_size)) for good in GOODS]
        self.world.arrays.source_weights[0] = checked
        self._draw(self.world.arrays, ONE_ROW)

    def reset_starting_layout_batch(self, state: Arrays, rows: Rows) -> None:
        self._weigh_cells(state, rows)
        self._draw(state, rows)

    def _draw(self, state: Arrays, rows: Rows) -> None:
        sources = np.empty((len(rows), len(GOODS), *self.world_size), bool)
        targets = self._source_counts() * (2 if self.checker_source_blocks else 1)
        clumpiness = np.array([self.wood_clumpiness, self.stone_clumpiness], np.float64)
        draw_sources(rows, state.rng, state.source_weights, targets, clumpiness, sources)
        if self.checker_source_blocks:
            sources &= np.indices(self.world_size).sum(axis=0) % 2 == 1
        self._lay_out(state, rows, sources)


@scenario_registry.add
class MultiZone(Uniform):
    """The map is tiled with blocks, some of which are zones of wood, of stone or of both."""

    name = "multi_zone/simple_wood_and_stone"
    _arguments = ZoneOptions

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._zones()

    def _zones(self) -> Array:
        blocks = self.num_partitions_row * self.num_partitions_col
        counts = [self.num_wood_zones, self.num_stone_zones, self.num_wood_and_stone_zones]
        if sum(counts) > blocks:
            raise InputError(
                f"there are {sum(counts)} zones in all, and only {blocks} blocks", ["num_wood_zones"]
            )
        return np.repeat([WOOD_ZONE, STONE_ZONE, WOOD_ZONE | STONE_ZONE, 0], [*counts, blocks - sum(counts)])

    def _weigh_cells(self, state: Arrays, rows: Rows) -> None:
        blocks = (int(self.num_partitions_row), int(self.num_partitions_col))
        deal_zones(rows, state.rng, self._zones(), *blocks, state.source_weights)


@scenario_registry.add
class Quadrant(Uniform):
    """Water with gaps parts the map in four. Wood lies towards the top, and stone towards the left."""

    name = "quadrant/simple_wood_and_stone"
    required_entities = [*GOODS, "Water"]

    def _cross(self) -> tuple[Array, Array]:
        """The middle row and column, and the part of them that is water."""
        (height, width), cross = self.world_size, np.zeros(self.world_size, bool)
        cross[height // 2] = cross[:, width // 2] = True
        water = np.zeros_like(cross)
        for line in (water[height // 2], water[:, width // 2]):
            along = (np.arange(len(line)) + 0.5) / len(line)
            line |= ~np.any([(low <= along) & (along <= high) for low, high in _GAPS], axis=0)
        return cross, water

    def _weigh_cells(self, state: Arrays, rows: Rows) -> None:
        longest = max(2, *self.world_size) - 1
        up, left = (np.indices(self.world_size)[:, ::-1, ::-1] / longest) ** (self.gradient_steepness / 2)
        state.source_weights[rows] = np.stack([up, left]) * (up + left) * ~self._cross()[1]

    def _lay_out(self, state: Arrays, rows: Rows, sources: Array, water: Array | None = None) -> None:
        cross, water = self._cross()
        super()._lay_out(state, rows, sources & ~cross, water)
