"""Reading the arguments of scenarios and components."""

import inspect
import reprlib
from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import Field

from gridfolk._base.errors import InputError, InputTypeError, suggest
from gridfolk._base.limits import MAX_AGENTS, MAX_HORIZON, MAX_MAP_SIDE
from gridfolk._base.settings import Real, SettingRow, Settings, Whole

MAX_COMPONENTS = 100
Amount = Annotated[Real, Field(ge=0, le=1e100)]
Share = Annotated[Real, Field(ge=0, le=1)]
_Side = Annotated[Whole, Field(ge=1, le=MAX_MAP_SIDE)]
_PASSED_BY_THE_ENVIRONMENT = ("self", "world", "inventory_scale")


class EnvironmentOptions(Settings):
    """`BaseEnvironment`'s arguments. Their defaults stand in its signature."""

    components: Any = Field(description="a list of `(name, kwargs)` or `{name: kwargs}`, in order of play")
    n_agents: Whole = Field(ge=1, lt=MAX_AGENTS, description="mobile agents, or `{class: count}`")
    world_size: tuple[_Side, _Side] = Field(description="rows and columns")
    episode_length: Whole = Field(
        ge=1, le=MAX_HORIZON, description="steps in an episode; in a batch also `max_steps`"
    )
    multi_action_mode_agents: bool = Field(description="agents act in every subspace at once")
    multi_action_mode_planner: bool = Field(description="the planner acts in every subspace at once")
    flatten_observations: bool = Field(description="numbers and vectors are joined into `flat`")
    flatten_masks: bool = Field(description="one mask, not a dict by subspace; a batch's is always flat")
    allow_observation_scaling: bool = Field(
        description="holdings are observed times 0.01, and time as a share"
    )
    dense_log_frequency: Annotated[Whole, Field(ge=1)] | None = Field(
        description="log every so many episodes; not in a batch of several"
    )
    world_dense_log_frequency: Whole = Field(ge=1, description="a log holds the map every so many steps")
    collate_agent_step_and_reset_data: bool = Field(
        description="join the mobile agents' results under `a`; object API only"
    )


def take_options(owner: object, options: type[Settings], kwargs: dict[str, Any]) -> Settings:
    """Move the arguments that `options` declares out of `kwargs`, checked, into attributes of `owner`."""
    taken = {key: kwargs.pop(key) for key in list(kwargs) if key.lower() in options.model_fields}
    parsed = options.parse(taken)
    for name, value in parsed:
        setattr(owner, name, value)
    return parsed


def option_classes(cls: type) -> list[type[Settings]]:
    """The settings that the built-in bases of a class take, the most basic first."""
    return [vars(base)["_arguments"] for base in reversed(cls.__mro__) if "_arguments" in vars(base)]


def argument_table(cls: type) -> list[SettingRow]:
    """The arguments of a class's constructors, from those of its bases to its own."""
    rows: dict[str, SettingRow] = {}
    meanings = {row.name: row.meaning for row in EnvironmentOptions.table()}
    for base in reversed(cls.__mro__[:-1]):
        parameters = inspect.signature(base.__init__).parameters if "__init__" in vars(base) else {}  # type: ignore[misc]
        for name, parameter in parameters.items():
            if parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
                default = "required" if parameter.default is parameter.empty else parameter.default
                rows[name] = SettingRow(name, default, meanings.get(name, ""))
    for options in option_classes(cls):
        rows |= {row.name: row._replace(default=rows.get(row.name, row).default) for row in options.table()}
    return [row for name, row in rows.items() if name not in _PASSED_BY_THE_ENVIRONMENT]


def refuse_unknown(cls: type, kwargs: Mapping[str, Any], fixed: str = "") -> None:
    for name in kwargs:
        known = [row.name for row in argument_table(cls) if row.name != fixed]
        raise InputTypeError(f"unknown argument of {cls.__name__}; {suggest(name, known)}", [name])


def component_list(components: Any) -> list[tuple[str, dict[str, Any]]]:
    """Each component's name and arguments, from `(name, kwargs)`, `{name: kwargs}` or a bare name."""
    if not isinstance(components, list | tuple) or len(components) > MAX_COMPONENTS:
        wanted = f"a list of up to {MAX_COMPONENTS} components"
        raise InputError(f"must be {wanted}, not {reprlib.repr(components)}", ["components"])
    found: list[tuple[str, dict[str, Any]]] = []
    for index, entry in enumerate(components):
        pair = entry
        if isinstance(entry, str):
            pair = (entry, None)
        elif isinstance(entry, Mapping) and len(entry) == 1:
            (pair,) = entry.items()
        match pair:
            case [str(name), None]:
                found.append((name, {}))
            case [str(name), Mapping() as kwargs]:
                found.append((name, {str(key): value for key, value in kwargs.items()}))
            case _:
                wanted = "(name, kwargs) or {name: kwargs}"
                raise InputError(f"must be {wanted}, not {reprlib.repr(entry)}", ["components", index])
    return found
