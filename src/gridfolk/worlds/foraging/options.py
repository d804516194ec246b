"""Foraging's options, and the ids that imply them."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BeforeValidator, Field, model_validator

from gridfolk._base.catalogue import FORAGING_PRESETS
from gridfolk._base.errors import InputError, UnknownNameError, suggest
from gridfolk._base.limits import MAX_AGENTS, MAX_HORIZON, MAX_MAP_SIDE
from gridfolk._base.settings import Real, Settings, Whole, as_whole
from gridfolk.engine import Array, rename_max_steps

MAX_FOODS = 1000
MAX_LEVEL = 10**6
_GRAMMAR = "Foraging[-grid][-{s}s]-{N}x{N}-{P}p-{F}f[-coop][-ind][-pen]-v{1|2|3}"
_ID = re.compile(
    r"Foraging(?P<grid>-grid)?(?:-(?P<sight>\d{1,9})s)?-(?P<side>\d{1,9})x(?P=side)-(?P<players>\d{1,9})p"
    r"-(?P<foods>\d{1,9})f(?P<coop>-coop)?(?P<ind>-ind)?(?P<pen>-pen)?-v(?P<version>[123])",
    re.IGNORECASE | re.ASCII,
)


def _as_levels(value: Any) -> int | tuple[int, ...]:
    many = isinstance(value, list | tuple) or np.ndim(value) == 1
    levels = tuple(map(as_whole, value if many else [value]))
    for level in levels:
        if not 1 <= level <= MAX_LEVEL:
            raise InputError(f"a level must be from 1 to {MAX_LEVEL:,}, not {level}")
    return levels if many else levels[0]


Levels = Annotated[int | tuple[int, ...], BeforeValidator(_as_levels)]
Side = Annotated[Whole, Field(ge=3, le=MAX_MAP_SIDE)]


class ForagingOptions(Settings):
    players: Whole = Field(ge=1, le=MAX_AGENTS, description="number of players")
    field_size: tuple[Side, Side] = Field(description="rows and columns")
    max_num_food: Whole = Field(ge=1, le=MAX_FOODS, description="food slots; fewer may find room")
    sight: Whole = Field(ge=1, le=MAX_MAP_SIDE, description="view radius")
    min_player_level: Levels = Field(1, description="one number, or one for each player")
    max_player_level: Levels = Field(2, description="inclusive; one number, or one for each player")
    min_food_level: Levels = Field(1, description="one number, or one for each slot")
    max_food_level: Levels | None = Field(
        None, description="inclusive; null means the sum of the three lowest player levels"
    )
    force_coop: bool = Field(False, description="every food takes its maximum level")
    max_episode_steps: Whole = Field(50, ge=1, le=MAX_HORIZON, description="step limit; also `max_steps`")
    normalize_reward: bool = Field(True, description="a cleared board pays 1 in all")
    penalty: Real = Field(0.0, description="cost of a failed load")
    observation: Literal["standard", "compact"] = Field("standard", description="`standard` or `compact`")
    grid_observation: bool = Field(False, description="the standard observation is a grid, not a vector")
    observe_agent_levels: bool = Field(True, description="players' levels are observed")
    spawn_version: Literal[1, 2, 3] = Field(3, description="which version's starts to draw")
    truncate_at_limit: bool = Field(
        False, description="the Gymnasium env reports the step limit as truncation, like all the others"
    )

    @classmethod
    def for_id(cls, world_id: str, options: Mapping[str, Any]) -> Self:
        chosen = rename_max_steps(options, "max_episode_steps")
        names = {str(key).lower() for key in chosen}
        implied = {name: value for name, value in _implied_by(world_id).items() if name not in names}
        return cls.parse(implied | chosen)

    @property
    def player_levels(self) -> Array:
        """int32 (players, 2): the range of each player's level."""
        return _ranges(self.min_player_level, self.max_player_level, self.players)

    @property
    def food_levels(self) -> Array:
        """int32 (slots, 2): the range of each slot's level. A maximum of 0 depends on the players."""
        return _ranges(self.min_food_level, self.max_food_level or 0, self.max_num_food)

    @property
    def top_player_level(self) -> int:
        return int(self.player_levels.max())

    @property
    def top_food_level(self) -> int:
        return int(self.food_levels[:, 1].max() or np.sort(self.player_levels[:, 1])[:3].sum())

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        for kind, count in (("player", self.players), ("food", self.max_num_food)):
            for name in (f"min_{kind}_level", f"max_{kind}_level"):
                if isinstance(levels := getattr(self, name), tuple) and len(levels) != count:
                    raise InputError(f"needs one level or a list of {count}, not of {len(levels)}", [name])
        for kind, ranges in (("player", self.player_levels), ("food", self.food_levels)):
            for low, high in ranges:
                if low > high > 0:
                    raise InputError(f"{low} is above max_{kind}_level, {high}", [f"min_{kind}_level"])
        weakest = np.sort(self.player_levels[:, 0])[:3].sum()
        if self.max_food_level is None and not self.force_coop and self.food_levels.max() > weakest:
            raise InputError(
                f"is above {weakest}, the least that the three lowest players can add up to; "
                "lower it or set max_food_level",
                ["min_food_level"],
            )
        margin = int(self.spawn_version == 1)
        cells = (self.field_size[0] - margin) * (self.field_size[1] - margin)
        if self.players > cells:
            raise InputError(
                f"{self.players} do not fit on the {cells} starting cells of field_size", ["players"]
            )
        return self


def _ranges(low: int | tuple[int, ...], high: int | tuple[int, ...], count: int) -> Array:
    return np.column_stack([np.broadcast_to(low, count), np.broadcast_to(high, count)]).astype(np.int32)


def _implied_by(world_id: str) -> dict[str, Any]:
    parts = _ID.fullmatch(world_id)
    if parts is None:
        raise UnknownNameError(
            f"unknown world {world_id!r}; {suggest(world_id, FORAGING_PRESETS)}. Ids have the form {_GRAMMAR}"
        )
    side = int(parts["side"])
    return {
        "players": int(parts["players"]),
        "field_size": (side, side),
        "max_num_food": int(parts["foods"]),
        "sight": int(parts["sight"] or side),
        "max_food_level": 1 if parts["ind"] else None,
        "force_coop": bool(parts["coop"]),
        "penalty": 0.1 if parts["pen"] else 0.0,
        "grid_observation": bool(parts["grid"]),
        "spawn_version": int(parts["version"]),
    }
