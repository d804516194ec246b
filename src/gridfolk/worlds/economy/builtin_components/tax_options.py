"""The bracket tax's arguments, and the brackets and rates that they imply."""

from typing import Annotated, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field, model_validator

from gridfolk._base.errors import InputError
from gridfolk._base.limits import MAX_HORIZON
from gridfolk._base.settings import Real, Settings, Whole
from gridfolk.engine import Array, warn_of_unused
from gridfolk.worlds.economy.api.options import Amount, Share
from gridfolk.worlds.economy.builtin_components.tax_rules import TOLERANCE, annealed

PLANNED, FEDERAL, FIXED, SAEZ = (
    "model_wrapper",
    "us-federal-single-filer-2018-scaled",
    "fixed-bracket-rates",
    "saez",
)
FEDERAL_RATES = (0.10, 0.12, 0.22, 0.24, 0.32, 0.35, 0.37)
MAX_BRACKETS = 100
_FEDERAL_CUTOFFS = (0, 9700, 39475, 84200, 160725, 204100, 510300)


class TaxOptions(Settings):
    tax_model: Literal[
        "model_wrapper", "us-federal-single-filer-2018-scaled", "fixed-bracket-rates", "saez"
    ] = Field("model_wrapper", description=f"who sets rates: the planner, `{FEDERAL}`, `{FIXED}` or `{SAEZ}`")
    period: Whole = Field(100, ge=1, le=MAX_HORIZON, description="steps between collections")
    disable_taxes: bool = Field(False, description="all rates are 0; the observations keep their keys")
    keep_revenue: bool = Field(False, description="the revenue goes to the planner, not back to the agents")
    rate_min: Share = Field(0.0, description="the lowest rate")
    rate_max: Share = Field(1.0, description="the highest rate")
    rate_disc: Real = Field(0.05, ge=1e-4, description="the step between the planner's rates")
    bracket_spacing: Literal["us-federal", "linear", "log"] = Field(
        "us-federal", description="`us-federal` (7 brackets), `linear` or `log`"
    )
    n_brackets: Whole = Field(5, ge=2, le=MAX_BRACKETS, description="for `linear` and `log`")
    top_bracket_cutoff: Amount = Field(100, ge=10, description="for `linear` and `log`")
    usd_scaling: Amount = Field(1000.0, ge=1e-100, description="dollars to the Coin, for `us-federal`")
    fixed_bracket_rates: list[Share] | None = Field(None, description=f"one for each bracket, for `{FIXED}`")
    pareto_weight_type: Literal["inverse_income", "uniform"] = Field(
        "inverse_income", description="Saez's welfare weights: `inverse_income` or `uniform`"
    )
    saez_fixed_elas: Amount | None = Field(None, description="an elasticity to use in place of the estimate")
    tax_annealing_schedule: Annotated[list[Real], Field(min_length=2, max_length=2)] | None = Field(
        None, description="`[warmup, slope]`: the share of `rate_max` allowed is slope x (episodes - warmup)"
    )

    def warn_of_unused(self) -> None:
        federal, model = self.bracket_spacing == "us-federal", self.tax_model
        spacing = f"with bracket_spacing {self.bracket_spacing}"
        warn_of_unused(self, ["n_brackets", "top_bracket_cutoff"], federal, spacing)
        warn_of_unused(self, ["usd_scaling"], not federal, spacing)
        for names, models in (
            (["fixed_bracket_rates"], [FIXED]),
            (["pareto_weight_type", "saez_fixed_elas"], [SAEZ]),
            (["rate_disc"], [PLANNED]),
            (["rate_min"], [PLANNED, SAEZ]),
        ):
            warn_of_unused(self, names, model not in models, f"with tax_model {model}")
            warn_of_unused(self, names, model in models and self.disable_taxes, "with disable_taxes")
        rates = ["rate_max", "keep_revenue", "tax_annealing_schedule"]
        warn_of_unused(self, rates, self.disable_taxes, "with disable_taxes")

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.rate_min > self.rate_max and not self.disable_taxes:
            raise InputError(f"{self.rate_min} is above rate_max, {self.rate_max}", ["rate_min"])
        if self.tax_model == FEDERAL and self.bracket_spacing != "us-federal":
            raise InputError(f"must be us-federal with the tax_model {FEDERAL}", ["bracket_spacing"])
        brackets = len(_FEDERAL_CUTOFFS) if self.bracket_spacing == "us-federal" else self.n_brackets
        if self.tax_model == FIXED and len(self.fixed_bracket_rates or ()) != brackets:
            raise InputError(
                f"{FIXED} needs one rate for each of the {brackets} brackets", ["fixed_bracket_rates"]
            )
        return self


def bracket_cutoffs(spacing: str, count: int, top: float, usd_scaling: float) -> Array:
    if spacing == "us-federal":
        return np.array(_FEDERAL_CUTOFFS) / usd_scaling
    if spacing == "linear":
        return np.arange(count) * float(top) / (count - 1)
    return np.array([0.0, *(top / 2**halvings for halvings in reversed(range(count - 1)))])


def bracket_labels(cutoffs: Array) -> list[str]:
    labels: list[str] = []
    for index, cutoff in enumerate(cutoffs):
        label = f"{int(cutoff):03d}"
        labels.append(f"{label}_{index}" if label in labels else label)
    return labels


def rate_grid(lowest: float, highest: float, step: float) -> Array:
    count = int((highest - lowest + TOLERANCE) / step) + 1
    return np.minimum(lowest + step * np.arange(count), highest)


def annealed_tax_limit(
    completions: int, warmup_period: float, slope: float, final_max_tax_value: float = 1.0
) -> float:
    """The highest rate allowed after this many episodes."""
    return annealed(completions, float(warmup_period), float(slope)) * final_max_tax_value


def annealed_tax_mask(completions: int, warmup_period: float, slope: float, tax_values: ArrayLike) -> Array:
    """float32: 1 for each rate whose size is within that limit. The largest size is the final limit."""
    sizes = np.abs(tax_values)
    limit = annealed_tax_limit(completions, warmup_period, slope, sizes.max())
    return np.asarray(sizes <= limit + TOLERANCE, np.float32)
