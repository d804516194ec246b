"""Chemistry's options."""

from typing import Literal, Self

from pydantic import Field, model_validator

from gridfolk._base.errors import InputError
from gridfolk._base.limits import MAX_HORIZON
from gridfolk._base.settings import Settings, Whole
from gridfolk.worlds.chemistry.substrate import Substrate

MAX_PLAYERS = 60


class ChemistryOptions(Settings):
    num_players: Whole = Field(8, ge=1, le=MAX_PLAYERS, description=f"from 1 to {MAX_PLAYERS}")
    max_episode_steps: Whole = Field(1000, ge=1, le=MAX_HORIZON, description="step limit; also `max_steps`")
    observation: Literal["structured", "flat", "compact", "rgb"] = Field(
        "structured", description="`structured`, `flat`, `compact` or `rgb`"
    )
    global_observations: bool = Field(False, description="players see the whole map, not 11 x 11 cells")
    flatten_observations: bool = Field(False, description="another way to say `observation: flat`")
    substrate: Substrate | None = Field(
        None, description="compounds, reactions and a map of your own, in place of the id's"
    )

    @property
    def form(self) -> str:
        """The kind of observation, however it was asked for."""
        return "flat" if self.flatten_observations else self.observation

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.flatten_observations and self.observation in ("compact", "rgb"):
            raise InputError(
                f"means observation: flat, so it cannot go with {self.observation}", ["flatten_observations"]
            )
        return self
