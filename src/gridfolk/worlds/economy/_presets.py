"""From a world id and its options to a scenario's constructor and arguments."""

import copy
import inspect
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, Self

from pydantic import Field

from gridfolk._base.errors import GridfolkError, InputError, PluginError
from gridfolk._base.settings import SettingRow, Settings
from gridfolk.worlds.economy._component import component_registry
from gridfolk.worlds.economy._environment import BaseEnvironment, require_complete, scenario_registry
from gridfolk.worlds.economy._options import REQUIRED, argument_table, component_list

_LABOR_AND_TAX = {
    "components": [{"SimpleLabor": {}}, {"PeriodicBracketTax": {"period": 2}}],
    "n_agents": 4,
    "world_size": [1, 1],
    "episode_length": 2,
}
PRESETS: dict[str, tuple[str, dict[str, Any]]] = {
    "gathertradebuild-v0": (
        "layout_from_file/simple_wood_and_stone",
        {
            "components": [
                {"Build": {"skill_dist": "pareto", "payment_max_skill_multiplier": 3}},
                {"ContinuousDoubleAuction": {"max_num_orders": 5}},
                {"Gather": {"skill_dist": "pareto"}},
                {"PeriodicBracketTax": {}},
            ],
            "n_agents": 4,
            "world_size": [25, 25],
            "fixed_four_skill_and_loc": True,
            "planner_gets_spatial_info": False,
        },
    ),
    "onestepeconomy-v0": ("one-step-economy", _LABOR_AND_TAX),
}
_FALLBACKS = {"components": [{"Gather": {}}], "n_agents": 4, "world_size": [25, 25]}
"""For required arguments that neither the options nor the scenario's own constructor supply."""


class EconomyOptions(Settings):
    """The options that belong to the batch, not to the scenario's constructor."""

    observation: Literal["standard", "compact"] = Field("standard", description="`standard` or `compact`")
    pool_saez_samples: bool = Field(
        False, description="after each tax day, make all worlds' newest Saez samples the global buffer"
    )


@dataclass
class Blueprint:
    """How to build one scenario, as often as needed."""

    scenario: type[BaseEnvironment]
    arguments: dict[str, Any]
    options: EconomyOptions

    @classmethod
    def of(cls, world_id: str, options: Mapping[str, Any]) -> Self:
        name, preset = PRESETS.get(world_id.lower(), (world_id, {}))
        scenario = scenario_registry.get(name)
        require_complete(scenario)
        known = {row.name.lower(): row.name for row in argument_table(scenario)}
        own: dict[str, Any] = {}
        changes: dict[str, Any] = {}
        arguments = dict(preset)
        for key, value in options.items():
            lower = str(key).lower()
            if lower in EconomyOptions.model_fields and lower not in known:
                own[lower] = value
            elif lower not in known and _component_named(lower):
                changes[key] = value
            else:
                arguments[known.get(lower, key)] = value
        for name, parameter in inspect.signature(scenario).parameters.items():
            if name in _FALLBACKS and parameter.default is parameter.empty:
                arguments.setdefault(
                    name, (name == "components" and scenario.component_set) or _FALLBACKS[name]
                )
        if changes:
            listed = arguments.get("components", scenario.component_set)
            arguments["components"] = _changed(
                _FALLBACKS["components"] if listed is None else listed, changes
            )
        return cls(scenario, arguments, EconomyOptions.parse(own))

    def build(self) -> BaseEnvironment:
        try:
            env = self.scenario(**copy.deepcopy(self.arguments))
        except InputError as error:
            missing = str(error.key[0]) if error.key and error.cause == REQUIRED else ""
            if missing not in _FALLBACKS or missing in self.arguments:
                raise
            self.arguments[missing] = _FALLBACKS[missing]
            return self.build()
        except GridfolkError:
            raise
        except Exception as error:
            raise PluginError.caused_by(f"building {self.scenario.__name__}", error) from error
        if "world" not in vars(env):
            raise PluginError(f"{self.scenario.__name__}.__init__ must call super().__init__")
        return env

    def table(self) -> list[SettingRow]:
        given = {**_FALLBACKS, **({"components": own} if (own := self.scenario.component_set) else {})}
        rows = [row for row in argument_table(self.scenario) if row.name != "seed"]
        rows = [row._replace(default=given.get(row.name)) if row.default is None else row for row in rows]
        return [
            *(row._replace(default=self.arguments.get(row.name, row.default)) for row in rows),
            *EconomyOptions.table(),
        ]


def _component_named(name: str) -> str | None:
    """The registered name that a name or shorthand stands for."""
    if component_registry.has(name):
        return component_registry.get(name).name
    short = (
        entry
        for entry in component_registry.entries
        if str(component_registry.get(entry).component_type).lower() == name.lower()
    )
    return next(short, None)


def _changed(components: Any, changes: Mapping[str, Any]) -> list[tuple[str, dict[str, Any]]]:
    """Options named after a component update its arguments, or add it at the end. `false` removes it."""
    listed = component_list(components)
    for key, change in changes.items():
        cls_names = [
            {name.lower(), str(component_registry.get(name).component_type).lower()} for name, _ in listed
        ]
        at = next((index for index, names in enumerate(cls_names) if key.lower() in names), len(listed))
        if change is False:
            del listed[at : at + 1]
        elif change is None or change is True or isinstance(change, Mapping):
            name, before = listed[at] if at < len(listed) else (str(_component_named(key)), {})
            after = change if isinstance(change, Mapping) else {}
            replaced = {str(argument).lower() for argument in after}
            listed[at : at + 1] = [
                (name, {k: v for k, v in before.items() if k.lower() not in replaced} | dict(after))
            ]
        else:
            raise InputError(
                f"must be a mapping of the component's arguments, or false, not {change!r}", [key]
            )
    return listed
