"""The `rewards` section of an experiment, which is also the `rewards=` option of every world."""

from typing import Any

from pydantic import ConfigDict, Field, field_validator, model_validator

from gridfolk._base.errors import InputError
from gridfolk._base.settings import Real, Settings


class BaseTerm(Settings):
    """The world's own reward. Further keys set its amounts, in worlds that have any."""

    model_config = ConfigDict(extra="allow")
    enabled: bool = Field(True, description="whether agents are paid the world's own reward")


class ShapingTerm(Settings):
    """One plug-in term. Further keys go to its constructor, like those under `params`."""

    model_config = ConfigDict(extra="allow")
    name: str = Field(description="a registered name, or `module:Class`")
    weight: Real = Field(1.0, description="scales the term")
    applies_to: list[str] | None = Field(None, description="groups or agents; the others get 0")
    params: dict[str, Any] = Field(default_factory=dict, description="arguments for the constructor")

    @field_validator("applies_to", mode="before")
    @classmethod
    def _one_or_many(cls, value: object) -> object:
        if value == []:
            raise InputError("names nobody; leave it out to pay everyone")
        return [value] if isinstance(value, str) else value

    @property
    def arguments(self) -> dict[str, Any]:
        return {**self.params, **(self.model_extra or {})}

    @model_validator(mode="after")
    def _each_argument_once(self) -> "ShapingTerm":
        for twice in sorted(self.params.keys() & {"weight", *(self.model_extra or {})}):
            raise InputError("belongs beside `name` or under `params`, not both", ["params", twice])
        return self


class RewardSettings(Settings):
    base: BaseTerm = Field(default_factory=lambda: BaseTerm.parse({}), description="the world's own reward")
    shaping: list[ShapingTerm] = Field(default_factory=list, description="terms that add to it")

    @model_validator(mode="after")
    def _base_once(self) -> "RewardSettings":
        listed = [index for index, term in enumerate(self.shaping) if term.name.lower() == "base"]
        if len(listed) + self.base.enabled > 1:
            remedy = " or set base.enabled to false" if len(listed) == 1 else ""
            raise InputError(
                f"base would be paid twice; remove this entry{remedy}", ["shaping", listed[-1], "name"]
            )
        return self
