"""The warehouse's options, the ids that imply them, and the floor that they describe."""

import re
import warnings
from collections.abc import Mapping
from enum import Enum
from typing import Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from gridfolk._base.catalogue import WAREHOUSE_PRESETS
from gridfolk._base.errors import InputError, UnknownNameError, suggest
from gridfolk._base.limits import MAX_AGENTS, MAX_HORIZON, MAX_MAP_SIDE
from gridfolk._base.settings import Settings, Whole, section
from gridfolk.engine import read_map

_SIZES = {"tiny": (1, 3), "small": (2, 3), "medium": (2, 5), "large": (3, 5)}
_REWARD_TYPES = {"indiv": "individual", "global": "global", "twostage": "two_stage"}
_GRAMMAR = (
    "rware[-{s}s]-{tiny|small|medium|large}[-{h}h]-{P}ag[-easy|-hard]-v2 or "
    "rware[-{s}s]-{rows}x{columns}-{h}h-{P}ag-{Q}req-{indiv|global|twostage}-v2"
)
_ID = re.compile(
    r"rware(?:-(?P<sensor_range>\d{1,9})s)?"
    r"-(?:(?P<size>tiny|small|medium|large)|(?P<shelf_rows>\d{1,9})x(?P<shelf_columns>\d{1,9})(?=-\d+h))"
    r"(?:-(?P<column_height>\d{1,9})h)?-(?P<n_agents>\d{1,9})ag"
    r"(?(size)(?:-(?P<level>easy|hard))?"
    r"|-(?P<request_queue_size>\d{1,9})req-(?P<reward>indiv|global|twostage))-v2",
    re.ASCII,
)
_FORMULA = ("shelf_rows", "shelf_columns", "column_height")


class WarehouseOptions(Settings):
    n_agents: Whole = Field(ge=1, le=MAX_AGENTS, description="number of robots")
    request_queue_size: Whole = Field(ge=0, description="shelves requested at a time; fewer than there are")
    shelf_rows: Whole = Field(ge=1, le=MAX_MAP_SIDE, description="blocks of racks, down the floor")
    shelf_columns: Whole = Field(ge=1, lt=MAX_MAP_SIDE // 3, description="blocks across it; an odd number")
    column_height: Whole = Field(8, ge=1, le=MAX_MAP_SIDE, description="racks down a block")
    layout: str | None = Field(None, description="a text map in place of those three")
    sensor_range: Whole = Field(1, ge=0, le=MAX_MAP_SIDE, description="view radius")
    reward_type: Literal["individual", "global", "two_stage"] = Field(
        "individual", description="`individual`, `global` or `two_stage`"
    )
    max_steps: Whole | None = Field(500, ge=0, le=MAX_HORIZON, description="step limit; null or 0 for none")
    max_inactivity_steps: Whole | None = Field(
        None, ge=0, le=MAX_HORIZON, description="the episode terminates after so many steps with no delivery"
    )
    observation: Literal["standard", "compact"] = Field("standard", description="`standard` or `compact`")
    normalised_coordinates: bool = Field(False, description="the standard observation scales them to 0 to 1")
    msg_bits: Whole = Field(0, description="only 0: robots send no messages")
    truncate_at_limit: bool = Field(
        False, description="the Gymnasium env reports the step limit as truncation, like all the others"
    )

    @classmethod
    def for_id(cls, world_id: str, options: Mapping[str, Any]) -> Self:
        chosen = {key: value.name if isinstance(value, Enum) else value for key, value in options.items()}
        names = {str(key).lower() for key in chosen}
        implied = _implied_by(world_id)
        parsed = cls.parse({name: value for name, value in implied.items() if name not in names} | chosen)
        for name in _FORMULA if parsed.layout is not None else ():
            if getattr(parsed, name) != implied.get(name, cls.model_fields[name].default):
                warnings.warn(f"the option {name} has no effect beside layout", stacklevel=1)
        return parsed

    @property
    def floor(self) -> str:
        """The map: `x` is a rack, `.` corridor and `g` a goal."""
        if self.layout is not None:
            return self.layout.lower()
        block = self.column_height + 1
        height, width = block * self.shelf_rows + 2, 3 * self.shelf_columns + 1
        if height > MAX_MAP_SIDE:
            raise InputError(f"make the floor {height:,} cells long, past {MAX_MAP_SIDE}", ["shelf_rows"])
        floor, middle = np.full((height, width), "x"), slice(width // 2 - 1, width // 2 + 1)
        floor[:, ::3] = floor[::block] = floor[-1] = floor[-block - 1 :, middle] = "."
        floor[-1, middle] = "g"
        return "\n".join(map("".join, floor.tolist()))

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.msg_bits:
            raise InputError("must be 0, as robots send no messages here", ["msg_bits"])
        if self.shelf_columns % 2 == 0:
            raise InputError(f"must be odd, not {self.shelf_columns}", ["shelf_columns"])
        text = self.floor
        with section("layout"):
            floor = read_map(text, "x.g")
            if "g" not in text:
                raise InputError("has no goal; mark one with g")
        if self.n_agents > floor.size:
            raise InputError(f"{self.n_agents} robots do not fit on {floor.size} cells", ["n_agents"])
        if self.request_queue_size >= (shelves := text.count("x")):
            cause = f"must be less than the number of shelves, {shelves}, not {self.request_queue_size}"
            raise InputError(cause, ["request_queue_size"])
        return self


def _implied_by(world_id: str) -> dict[str, Any]:
    match = _ID.fullmatch(world_id.lower())
    if match is None:
        hint = suggest(world_id, WAREHOUSE_PRESETS)
        raise UnknownNameError(f"unknown world {world_id!r}; {hint}. Ids have the form {_GRAMMAR}")
    implied: dict[str, Any] = {key: int(part) for key, part in match.groupdict("").items() if part.isdigit()}
    if match["size"]:
        implied["shelf_rows"], implied["shelf_columns"] = _SIZES[match["size"]]
        implied["request_queue_size"] = int(
            implied["n_agents"] * {"easy": 2, "hard": 0.5}.get(match["level"], 1)
        )
    else:
        implied["reward_type"] = _REWARD_TYPES[match["reward"]]
    return implied
