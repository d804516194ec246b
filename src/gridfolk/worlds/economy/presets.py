"""From a world id and its options to a scenario's constructor and arguments."""

import copy
import inspect
import reprlib
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal, Self

from pydantic import Field, TypeAdapter, ValidationError

from gridfolk._base.errors import GridfolkError, InputError, MissingKeyError, PluginError
from gridfolk._base.settings import SettingRow, Settings
from gridfolk.engine import rename_max_steps
from gridfolk.worlds.economy.api.component import component_registry
from gridfolk.worlds.economy.api.contract import AGENTS
from gridfolk.worlds.economy.api.environment import BaseEnvironment, require_complete, scenario_registry
from gridfolk.worlds.economy.api.options import (
    EnvironmentOptions,
    argument_table,
    component_list,
    option_classes,
)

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
class ScenarioConfig:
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
        if "max_steps" not in known:
            options = rename_max_steps(options, "episode_length")
        for key, value in options.items():
            lower = str(key).lower()
            if lower in EconomyOptions.model_fields and lower not in known:
                own[lower] = value
            elif lower not in known and _component_called(lower):
                changes[key] = value
            else:
                arguments[known.get(lower, key)] = value
        for required, parameter in inspect.signature(scenario).parameters.items():
            if required in _FALLBACKS and parameter.default is parameter.empty:
                arguments.setdefault(required, _fallbacks(scenario)[required])
        if changes:
            listed = arguments.get("components", _fallbacks(scenario)["components"])
            arguments["components"] = _changed(listed, changes)
        return cls(scenario, arguments, EconomyOptions.parse(own))

    def build(self) -> BaseEnvironment:
        try:
            env = self.scenario(**copy.deepcopy(self.arguments))
        except MissingKeyError as error:
            missing = str(error.key[0])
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

    def resolved(self, env: BaseEnvironment) -> dict[str, Any]:
        """Every option of a scenario that was just built from this, and of its components."""
        listed = self.arguments.get("components", self.scenario.component_set) or ()
        passed = {}
        with suppress(InputError):  # a user's constructor may take its components in a form of its own
            passed = {component_registry.get(name).name: kwargs for name, kwargs in component_list(listed)}
        values = _arguments_of(env, self.arguments) | dict(self.options)
        if AGENTS not in env.world._classes:
            values["n_agents"] = {name: at.stop - at.start for name, at in env.world._classes.items()}
        values["components"] = [component.name for component in env.components]
        for component in env.components:
            for name, value in _arguments_of(component, passed.get(component.name, {})).items():
                values[f"{component.name}.{name}"] = value
        return {name: value for name, value in values.items() if name != "seed"}

    def table(self) -> list[SettingRow]:
        rows = []
        for row in argument_table(self.scenario):
            unset = row.default is None or str(row.default) == "required"
            default = _fallbacks(self.scenario).get(row.name, row.default) if unset else row.default
            rows.append(row._replace(default=self.arguments.get(row.name, default)))
        # A batch has a seed of its own.
        return [*(row for row in rows if row.name != "seed"), *EconomyOptions.table()]


def _arguments_of(part: Any, passed: Mapping[str, Any]) -> dict[str, Any]:
    """Built-in arguments as they were understood, and a user's as they were passed."""
    defaults = {row.name: row.default for row in argument_table(type(part))}
    classes = option_classes(type(part))
    if isinstance(part, BaseEnvironment):
        classes.append(EnvironmentOptions)
    understood = {name: getattr(part, name) for options in classes for name in options.model_fields}
    return (
        defaults | {key: value for key, value in passed.items() if key.lower() not in understood} | understood
    )


def _fallbacks(scenario: type[BaseEnvironment]) -> dict[str, Any]:
    own = scenario.component_set
    return _FALLBACKS if own is None else {**_FALLBACKS, "components": own}


def _names_of(component: str) -> set[str]:
    """Its name and shorthand, in lower case."""
    cls = component_registry.get(component)
    return {cls.name.lower(), (cls.component_type or cls.name).lower()}


def _component_called(key: str) -> str | None:
    if component_registry.has(key):
        return key
    return next((name for name in component_registry.entries if key.lower() in _names_of(name)), None)


def _changed(components: Any, changes: Mapping[str, Any]) -> list[tuple[str, dict[str, Any]]]:
    """Options named after a component update its arguments, or add it at the end. `false` removes it."""
    listed = component_list(components)
    for key, change in changes.items():
        at = next((at for at, (name, _) in enumerate(listed) if key.lower() in _names_of(name)), len(listed))
        name, before = listed[at] if at < len(listed) else (str(_component_called(key)), {})
        if isinstance(change, Mapping):
            replaced = {str(argument).lower() for argument in change}
            kept = {argument: value for argument, value in before.items() if argument.lower() not in replaced}
            listed[at : at + 1] = [(name, {**kept, **change})]
        elif change is None or _is_wanted(key, change):
            listed[at : at + 1] = [(name, before)]
        else:
            del listed[at : at + 1]
    return listed


def _is_wanted(key: str, switch: Any) -> bool:
    try:
        return TypeAdapter(bool).validate_python(switch)
    except ValidationError:
        wanted = "a mapping of the component's arguments, or false"
        raise InputError(f"must be {wanted}, not {reprlib.repr(switch)}", [key]) from None


_SMALL_AND_FRESH = {"hidden_layers": [64, 64], "epochs": 1, "minibatch_size": 1024}
# Acting costs labor long before it pays, so with a usual entropy bonus the agent who starts farthest from
# the resources learns to stand idle. It does so late in a short run too, unless the bonus stays high.
_RESTLESS = {"entropy_coef": 0.25, "final_entropy_coef": 0.08}
_ON_A_MAP = {"gamma": 0.98, "lr": 2e-3, "n_steps": 16, "minibatch_size": 512, **_RESTLESS}
# The planner's choice pays at the next tax day.
_PLANNER_ON_A_MAP = {
    "gamma": 0.998,
    "gae_lambda": 0.99,
    "n_steps": 128,
    "entropy_coef": 0.01,
    "final_entropy_coef": 0.0,
}
_ONE_STEP = {"gamma": 1.0, "gae_lambda": 1.0, "n_steps": 4, "entropy_coef": 0.3, "final_entropy_coef": 0.01}
# Agents must see varied rates, and learn faster than the planner, or it overtaxes those who do not yet react.
_PLANNER_IN_ONE_STEP = {"lr": 5e-4, "entropy_coef": 0.1, "final_entropy_coef": 0.02}
# Steps in Python cost more than learning from them does.
_IN_A_USERS_SCENARIO = {**_SMALL_AND_FRESH, "epochs": 4, "minibatch_size": 512}


def learner_defaults(world_id: str, learner: str) -> dict[str, Any]:
    if learner not in ("ippo", "mappo"):
        return {}
    name = world_id.lower()
    if name in ("onestepeconomy-v0", "one-step-economy"):
        return {**_SMALL_AND_FRESH, **_ONE_STEP, "planner": _PLANNER_IN_ONE_STEP}
    if name == "gathertradebuild-v0" or name.endswith("/simple_wood_and_stone"):
        return {**_SMALL_AND_FRESH, **_ON_A_MAP, "planner": _PLANNER_ON_A_MAP}
    return _IN_A_USERS_SCENARIO
