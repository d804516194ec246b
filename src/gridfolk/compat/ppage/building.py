"""PPAGE's three functions that go from a config folder to an env."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from gymnasium import spaces
from pydantic import Field, field_validator

from gridfolk._base.errors import InputError
from gridfolk._base.settings import Settings, Whole, section
from gridfolk.compat.ppage.config_files import USUAL_EXPERIMENT, read_configs
from gridfolk.compat.ppage.config_folder import Folder
from gridfolk.engine import Group, WorldSpec
from gridfolk.plugins import running
from gridfolk.rendering import checked_mode
from gridfolk.rewards import RewardSettings, build_term, checked_rewards, rewarded_agents, term_class
from gridfolk.worlds.predator_prey import (
    FAMILY,
    MAX_WINDOW,
    SIDES,
    Agent,
    GridWorldEnv,
    PredatorPreyOptions,
    Roster,
    SpeedWrapper,
    single_env,
)


class EnvExtras(Settings):
    """The keys of a config folder that are no options of the world."""

    seed: Whole | None = Field(None, ge=0)
    render_mode: str | None = None
    window_size: Whole = Field(600, ge=1, le=MAX_WINDOW)
    normalized: bool = False

    @field_validator("render_mode")
    @classmethod
    def _known_mode(cls, mode: str | None) -> str | None:
        try:
            return None if mode is None or mode.lower() == "none" else checked_mode(mode)
        except InputError as error:
            raise InputError(error.cause) from None

    @field_validator("normalized")
    @classmethod
    def _never_normalized(cls, normalized: bool) -> bool:
        if normalized:
            raise InputError("true is not supported, and does nothing in PPAGE either; set it to false")
        return normalized


class StackedReward:
    """A `rewards` section as the `reward_fn` of a single env."""

    def __init__(self, rewards: Mapping[str, Any], roster: Roster) -> None:
        settings, spec = RewardSettings.parse(rewards), _names_only(roster)
        self._with_base = settings.base.enabled
        self._terms = []
        for index, entry in enumerate(settings.shaping):
            with section("shaping", index):
                paid = {
                    name for name, pays in zip(spec.agents, rewarded_agents(entry, spec), strict=True) if pays
                }
                self._terms.append((build_term(term_class(entry, FAMILY), entry), paid))

    def __call__(self, env: Any) -> dict[str, float]:
        names = [agent.agent_name for agent in env.agents]
        total: dict[str, float] = env.base_reward() if self._with_base else dict.fromkeys(names, 0.0)
        for term, paid in self._terms:
            with running(term.compute, names):
                rewards = term.compute(env)
            for name, reward in checked_rewards(term.compute, rewards, names).items():
                if name in paid:
                    total[name] += reward
        return total


def load_all_configs(
    config_dir: str | os.PathLike[str], experiment_file: str | os.PathLike[str] = USUAL_EXPERIMENT
) -> dict[str, Any]:
    """The parsed files under `env`, `agents`, `observations`, `rewards`, `actions` and `experiment`.

    Without an `experiment.yaml`, the only `experiment_*.yaml` is taken. The folder's plug-ins are loaded.
    """
    configs = read_configs(Path(config_dir), experiment_file)
    Folder(configs).plugins()
    return configs


def build_agents(agent_config: Mapping[str, Any]) -> list[Agent]:
    """The predators and then the prey that `configs["agents"]` describes."""
    folder = Folder({"agents": agent_config})
    folder.warn_of_unknown_keys()
    return folder.parse(Roster).agents()


def build_environment(configs: Mapping[str, Any]) -> SpeedWrapper:
    """The env that `load_all_configs` describes, with all four hooks set."""
    folder = Folder(configs)
    folder.warn_of_unknown_keys()
    folder.plugins()
    options, extras = folder.parse(PredatorPreyOptions, max_steps=None), folder.parse(EnvExtras)
    return SpeedWrapper(
        hooked_env(folder, options, folder.rewards(), **extras.model_dump(exclude={"normalized"}))
    )


def hooked_env(
    folder: Folder, options: PredatorPreyOptions, rewards: Mapping[str, Any], **more: Any
) -> GridWorldEnv:
    """Build every plug-in that a folder names, which also finds the mistakes in their parameters."""
    with folder.under():
        env = single_env(GridWorldEnv, options, **more)
    with folder.under("rewards"):
        env.reward_fn = StackedReward(rewards, options)
    return env


def _names_only(roster: Roster) -> WorldSpec:
    """Enough of a spec to say whom `applies_to` names."""
    unused = spaces.Box(0, 1, (1,)), spaces.Discrete(1)
    names = {side: tuple(agent.agent_name for agent in roster.side(side)) for side in SIDES}
    return WorldSpec(tuple(Group(side, agents, *unused) for side, agents in names.items()))
